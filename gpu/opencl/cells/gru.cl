// One step of the GRU, with a work-item for each unit of each sample. u = xW + bx and q = hR + br are [N, 3H], in the
// order r, z, n. With reset=before, q's last block is (r ⊙ h)R + br, so r has kernels of its own.

typedef struct {
  real r, z, n, q_n, old_h;
  real fresh;  // n after dropout
} GruUnit;

#define GRU_STEP \
  long hidden, IN(u), IN(q), IN(old_h), IN(candidate_mask), real candidate_scale, long reset_after, long z_keeps
#define PASS_GRU_STEP hidden, PASS(u), PASS(q), PASS(old_h), PASS(candidate_mask), candidate_scale, reset_after, z_keeps

long place_of_reset(long unit, long hidden) { return unit / hidden * 3 * hidden + unit % hidden; }

GruUnit gru_unit(long unit, GRU_STEP) {
  const long first = place_of_reset(unit, hidden);
  GruUnit it;
  it.r = logistic(GET(u, first) + GET(q, first));
  it.z = logistic(GET(u, first + hidden) + GET(q, first + hidden));
  it.q_n = GET(q, first + 2 * hidden);
  it.n = whole_tanh(GET(u, first + 2 * hidden) + (reset_after ? it.r * it.q_n : it.q_n));
  it.fresh = it.n * GET_OR(candidate_mask, unit, 1) * candidate_scale;
  it.old_h = GET(old_h, unit);
  return it;
}

KERNEL gru_forward(long count, GRU_STEP, OUT(h)) {
  for (long unit = get_global_id(0); unit < count; unit += get_global_size(0)) {
    const GruUnit it = gru_unit(unit, PASS_GRU_STEP);
    PUT(h, unit, z_keeps ? it.z * it.old_h + (1 - it.z) * it.fresh : (1 - it.z) * it.old_h + it.z * it.fresh);
  }
}

KERNEL gru_backward(long count, GRU_STEP, IN(dh), OUT(du), OUT(dq), OUT(d_old_h)) {
  for (long unit = get_global_id(0); unit < count; unit += get_global_size(0)) {
    const long first = place_of_reset(unit, hidden);
    const GruUnit it = gru_unit(unit, PASS_GRU_STEP);
    const real upstream = GET(dh, unit);
    const real d_fresh = upstream * (z_keeps ? 1 - it.z : it.z);
    const real da_z = upstream * (z_keeps ? it.old_h - it.fresh : it.fresh - it.old_h) * it.z * (1 - it.z);
    const real da_n = d_fresh * GET_OR(candidate_mask, unit, 1) * candidate_scale * (1 - it.n * it.n);
    ADD(d_old_h, unit, upstream * (z_keeps ? it.z : 1 - it.z));
    PUT(du, first + hidden, da_z);
    PUT(du, first + 2 * hidden, da_n);
    if (!reset_after) continue;

    const real da_r = da_n * it.q_n * it.r * (1 - it.r);
    PUT(du, first, da_r);
    PUT(dq, first, da_r);
    PUT(dq, first + hidden, da_z);
    PUT(dq, first + 2 * hidden, da_n * it.r);
  }
}

KERNEL gru_reset_forward(long count, long hidden, IN(u), IN(q), IN(seen_h), OUT(reset_h)) {
  for (long unit = get_global_id(0); unit < count; unit += get_global_size(0)) {
    const long place = place_of_reset(unit, hidden);
    PUT(reset_h, unit, logistic(GET(u, place) + GET(q, place)) * GET(seen_h, unit));
  }
}

KERNEL gru_reset_backward(long count, long hidden, IN(u), IN(q), IN(seen_h), IN(d_reset_h), OUT(du), OUT(d_seen_h)) {
  for (long unit = get_global_id(0); unit < count; unit += get_global_size(0)) {
    const long place = place_of_reset(unit, hidden);
    const real r = logistic(GET(u, place) + GET(q, place)), upstream = GET(d_reset_h, unit);
    PUT(du, place, upstream * GET(seen_h, unit) * r * (1 - r));
    ADD(d_seen_h, unit, upstream * r);
  }
}
