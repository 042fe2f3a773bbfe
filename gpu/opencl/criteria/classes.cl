// The criteria over class indices. A label out of range is treated as an ignored one.

#define TARGETS long classes, INDICES(labels), IN(weights), long ignore_index

// `terms` holds each row's term and its weight in a mean. It is null if the terms are themselves the loss.
void give_term(global real2* terms, OUT(loss), long n, real term, real weight) {
  if (terms) {
    terms[n] = (real2)(term, weight);
  } else {
    PUT(loss, n, term);
  }
}

// The gradient of a row's term. `scale` is null if the terms are themselves the loss.
real term_gradient(IN(dloss), global const real* scale, long n) {
  return scale ? GET(dloss, 0) * *scale : GET(dloss, n);
}

bool label_counts(long label, long classes, long ignore_index) {
  return label != ignore_index && in_range(label, classes);
}

// One work-group and no atomics, so that a loss has the same bits on every run.
KERNEL reduce_loss(long one, long rows, global const real2* terms, long mean, long guards_zero, OUT(loss),
                   global real* scale) {
  local Exchange exchange;
  real2 sums = 0;
  for (long n = get_local_id(0); n < rows; n += GROUP_SIZE) sums += terms[n];
  const real total = group_sum(&exchange, sums.x), weight = group_sum(&exchange, sums.y);
  if (get_local_id(0) == 0) {
    const real divisor = mean ? weight : 1;
    const bool guarded = divisor == 0 && guards_zero;
    PUT(loss, 0, guarded ? 0 : divisor == 0 ? NAN : total / divisor);
    *scale = guarded ? 0 : 1 / divisor;
  }
}

KERNEL nll_forward(long rows, TARGETS, IN(x), global real2* terms, OUT(loss)) {
  for (long n = get_global_id(0); n < rows; n += get_global_size(0)) {
    const long label = INDEX(labels, n);
    const bool counts = label_counts(label, classes, ignore_index);
    const real weight = counts ? GET_OR(weights, label, 1) : 0;
    give_term(terms, PASS(loss), n, counts ? -weight * GET(x, n * classes + label) : 0, weight);
  }
}

KERNEL nll_backward(long count, TARGETS, IN(dloss), global const real* scale, OUT(dx)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const long n = i / classes, k = i % classes;
    const bool is_target = k == INDEX(labels, n) && k != ignore_index;
    PUT(dx, i, is_target ? -GET_OR(weights, k, 1) * term_gradient(PASS(dloss), scale, n) : 0);
  }
}

// The weight of class k in row n's term, apart from the label's own. Soft targets come in place of labels.
real spread_share(IN(soft_targets), IN(weights), real smoothing, long classes, long n, long k) {
  return GET_OR(weights, k, 1) * ((1 - smoothing) * GET_OR(soft_targets, n * classes + k, 0) + smoothing / classes);
}

// A work-group for each row. It saves the row's normaliser, so the log-probabilities are never written out.
KERNEL cross_entropy_forward(long rows, TARGETS, IN(x), IN(soft_targets), real smoothing, global real2* log_sums,
                             global real2* terms, OUT(loss)) {
  local Exchange exchange;
  const long spread_classes = soft_targets || smoothing > 0 ? classes : 0;
  for (long n = get_group_id(0); n < rows; n += get_num_groups(0)) {
    const real2 log_sum = group_log_sum(&exchange, x, x_start + n * classes, classes);
    real term = 0, weight = 1;
    for (long k = get_local_id(0); k < spread_classes; k += GROUP_SIZE) {
      term -= spread_share(PASS(soft_targets), PASS(weights), smoothing, classes, n, k) *
              log_probability(GET(x, n * classes + k), log_sum);
    }
    term = group_sum(&exchange, term);

    if (get_local_id(0) == 0) {
      if (labels) {
        const long label = INDEX(labels, n);
        const bool counts = label_counts(label, classes, ignore_index);
        weight = counts ? GET_OR(weights, label, 1) : 0;
        term = counts ? term - (1 - smoothing) * weight * log_probability(GET(x, n * classes + label), log_sum) : 0;
      }
      give_term(terms, PASS(loss), n, term, weight);
      log_sums[n] = log_sum;
    }
  }
}

KERNEL cross_entropy_backward(long rows, TARGETS, IN(x), IN(soft_targets), real smoothing, global const real2* log_sums,
                              long skips_ignored_rows, IN(dloss), global const real* scale, OUT(dx)) {
  local Exchange exchange;
  const bool is_spread = soft_targets || smoothing > 0;
  for (long n = get_group_id(0); n < rows; n += get_num_groups(0)) {
    real shares = 0;
    for (long k = get_local_id(0); is_spread && k < classes; k += GROUP_SIZE) {
      shares += spread_share(PASS(soft_targets), PASS(weights), smoothing, classes, n, k);
    }
    shares = group_sum(&exchange, shares);

    const long label = labels ? INDEX(labels, n) : -1;
    const bool ignored = labels && !label_counts(label, classes, ignore_index);
    const real upstream = ignored ? 0 : term_gradient(PASS(dloss), scale, n);
    const real own = labels && !ignored ? (1 - smoothing) * GET_OR(weights, label, 1) * upstream : 0;
    const real total = is_spread ? own + shares * upstream : own;
    for (long k = get_local_id(0); k < classes; k += GROUP_SIZE) {
      real slope = exp(log_probability(GET(x, n * classes + k), log_sums[n])) * total;
      if (k == label) slope -= own;
      if (is_spread) slope -= spread_share(PASS(soft_targets), PASS(weights), smoothing, classes, n, k) * upstream;
      PUT(dx, n * classes + k, ignored && skips_ignored_rows ? 0 : slope);
    }
  }
}

// Nothing is sorted: a work-group counts the classes that rank ahead of the label.
KERNEL classification_error(long rows, long classes, INDICES(labels), IN(scores), long top, long last_wins_ties,
                            long skips_nan, OUT(errors)) {
  local Exchange exchange;
  for (long n = get_group_id(0); n < rows; n += get_num_groups(0)) {
    const long label = INDEX(labels, n);
    const real own = in_range(label, classes) ? GET(scores, n * classes + label) : 0;
    long ahead = 0;
    for (long k = get_local_id(0); k < classes; k += GROUP_SIZE) {
      const real score = GET(scores, n * classes + k);
      const bool leading_nan = !skips_nan && isnan(score);
      const bool tied = score == own || (leading_nan && isnan(own));
      ahead += tied ? (last_wins_ties ? k > label : k < label) : score > own || leading_nan;
    }
    const real all_ahead = group_sum(&exchange, ahead);
    const bool can_be_chosen = in_range(label, classes) && (!skips_nan || own > -INFINITY);
    if (get_local_id(0) == 0) PUT(errors, n, can_be_chosen && all_ahead < top ? 0 : 1);
  }
}
