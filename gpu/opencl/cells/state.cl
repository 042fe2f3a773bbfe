// One step of a state, h or c: it takes the cell's proposal, unless zoneout or padding keeps it as it was.

bool keeps_state(IN(mask), INDICES(lengths), long t, long i, long width) {
  return is_padding(PASS(lengths), t, i / width) || GET_OR(mask, i, 1) == 0;
}

// `blend` is the share of the old state, for zoneout in eval.
KERNEL carry_forward(long count, long width, long t, IN(mask), INDICES(lengths), real blend, IN(before), IN(proposal),
                     OUT(after)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const real old = GET(before, i), proposed = GET(proposal, i);
    const real taken = blend > 0 ? blend * old + (1 - blend) * proposed : proposed;
    PUT(after, i, keeps_state(PASS(mask), PASS(lengths), t, i, width) ? old : taken);
  }
}

KERNEL carry_backward(long count, long width, long t, IN(mask), INDICES(lengths), IN(d_after), OUT(d_proposal),
                      OUT(d_before)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const real gradient = GET(d_after, i);
    const bool kept = keeps_state(PASS(mask), PASS(lengths), t, i, width);
    PUT(d_proposal, i, kept ? 0 : gradient);
    if (kept) ADD(d_before, i, gradient);
  }
}
