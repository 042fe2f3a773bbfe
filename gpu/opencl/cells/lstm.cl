// One step of the LSTM, with a work-item for each unit of each sample. u = xW + bx and q = hR + br are [N, 4H], in the
// order i, f, g, o. Backward works the gates out again, which is cheaper than keeping them.

typedef struct {
  real i, f, g, o, old_c, c;
  real kept;  // g after dropout
  bool i_clipped, f_clipped, g_clipped, o_clipped, c_clipped;
} LstmUnit;

#define LSTM_STEP \
  long hidden, IN(u), IN(q), IN(old_c), IN(peephole_i), IN(peephole_f), IN(peephole_o), IN(candidate_mask), \
      real candidate_scale, long coupled, real clip, real gate_clip
#define PASS_LSTM_STEP \
  hidden, PASS(u), PASS(q), PASS(old_c), PASS(peephole_i), PASS(peephole_f), PASS(peephole_o), PASS(candidate_mask), \
      candidate_scale, coupled, clip, gate_clip

// A limit of 0 is none.
real clamp_noting(real value, real limit, bool* clipped) {
  *clipped = limit > 0 && fabs(value) > limit;
  return *clipped ? copysign(limit, value) : value;
}

real peep(IN(peephole), long j, real value) { return peephole ? GET(peephole, j) * value : 0; }

LstmUnit lstm_unit(long unit, LSTM_STEP) {
  const long j = unit % hidden, first = unit / hidden * 4 * hidden + j;
  real a[4];
  for (int gate = 0; gate < 4; ++gate) a[gate] = GET(u, first + gate * hidden) + GET(q, first + gate * hidden);

  LstmUnit it;
  it.old_c = GET(old_c, unit);
  it.i = logistic(clamp_noting(a[0] + peep(PASS(peephole_i), j, it.old_c), gate_clip, &it.i_clipped));
  it.f = logistic(clamp_noting(a[1] + peep(PASS(peephole_f), j, it.old_c), gate_clip, &it.f_clipped));
  if (coupled) it.f = 1 - it.i;
  it.g = whole_tanh(clamp_noting(a[2], gate_clip, &it.g_clipped));
  it.kept = it.g * GET_OR(candidate_mask, unit, 1) * candidate_scale;
  it.c = clamp_noting(it.f * it.old_c + it.i * it.kept, clip, &it.c_clipped);
  it.o = logistic(clamp_noting(a[3] + peep(PASS(peephole_o), j, it.c), gate_clip, &it.o_clipped));
  return it;
}

KERNEL lstm_forward(long count, LSTM_STEP, OUT(h), OUT(c)) {
  for (long unit = get_global_id(0); unit < count; unit += get_global_size(0)) {
    const LstmUnit it = lstm_unit(unit, PASS_LSTM_STEP);
    PUT(c, unit, it.c);
    PUT(h, unit, it.o * whole_tanh(it.c));
  }
}

KERNEL lstm_backward(long count, LSTM_STEP, IN(dh), IN(dc), OUT(d_gates), OUT(d_old_c)) {
  for (long unit = get_global_id(0); unit < count; unit += get_global_size(0)) {
    const long j = unit % hidden, first = unit / hidden * 4 * hidden + j;
    const LstmUnit it = lstm_unit(unit, PASS_LSTM_STEP);
    const real tanh_c = whole_tanh(it.c), upstream = GET(dh, unit);

    const real da_o = it.o_clipped ? 0 : upstream * tanh_c * it.o * (1 - it.o);
    const real d_clamped = GET(dc, unit) + upstream * it.o * (1 - tanh_c * tanh_c) + peep(PASS(peephole_o), j, da_o);
    const real d_sum = it.c_clipped ? 0 : d_clamped;
    const real df = d_sum * it.old_c;
    const real di = d_sum * it.kept - (coupled ? df : 0);
    const real dg = d_sum * it.i * GET_OR(candidate_mask, unit, 1) * candidate_scale;
    const real da_i = it.i_clipped ? 0 : di * it.i * (1 - it.i);
    const real da_f = it.f_clipped || coupled ? 0 : df * it.f * (1 - it.f);

    PUT(d_gates, first, da_i);
    PUT(d_gates, first + hidden, da_f);
    PUT(d_gates, first + 2 * hidden, it.g_clipped ? 0 : dg * (1 - it.g * it.g));
    PUT(d_gates, first + 3 * hidden, da_o);
    ADD(d_old_c, unit, d_sum * it.f + peep(PASS(peephole_i), j, da_i) + peep(PASS(peephole_f), j, da_f));
  }
}
