KERNEL tanh_forward(long count, OUT(values)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) PUT(values, i, whole_tanh(GET(values, i)));
}

KERNEL tanh_backward(long count, IN(y), OUT(gradient)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    PUT(gradient, i, GET(gradient, i) * (1 - GET(y, i) * GET(y, i)));
  }
}

// It keeps NaN.
real relu(real a) { return a <= 0 ? 0 : a; }

KERNEL highway_forward(long count, IN(x), IN(sums), IN(gate_sums), real gate_offset, OUT(y)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const real t = logistic(GET(gate_sums, i) + gate_offset);
    PUT(y, i, t * relu(GET(sums, i)) + (1 - t) * GET(x, i));
  }
}

KERNEL highway_backward(long count, IN(x), IN(sums), IN(gate_sums), real gate_offset, IN(dy), OUT(d_sums),
                        OUT(d_gate_sums), OUT(dx)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const real a = GET(sums, i), t = logistic(GET(gate_sums, i) + gate_offset), upstream = GET(dy, i);
    PUT(d_sums, i, a <= 0 ? 0 : upstream * t);
    PUT(d_gate_sums, i, upstream * (relu(a) - GET(x, i)) * t * (1 - t));
    PUT(dx, i, upstream * (1 - t));
  }
}

KERNEL log_softmax_forward(long rows, long classes, IN(x), OUT(y)) {
  local Exchange exchange;
  for (long n = get_group_id(0); n < rows; n += get_num_groups(0)) {
    const real2 log_sum = group_log_sum(&exchange, x, x_start + n * classes, classes);
    for (long i = n * classes + get_local_id(0); i < (n + 1) * classes; i += GROUP_SIZE) {
      PUT(y, i, log_probability(GET(x, i), log_sum));
    }
  }
}

KERNEL log_softmax_backward(long rows, long classes, IN(y), IN(dy), OUT(dx)) {
  local Exchange exchange;
  for (long n = get_group_id(0); n < rows; n += get_num_groups(0)) {
    const long first = n * classes + get_local_id(0), end = (n + 1) * classes;
    real total = 0;
    for (long i = first; i < end; i += GROUP_SIZE) total += GET(dy, i);
    total = group_sum(&exchange, total);
    for (long i = first; i < end; i += GROUP_SIZE) PUT(dx, i, GET(dy, i) - exp(GET(y, i)) * total);
  }
}
