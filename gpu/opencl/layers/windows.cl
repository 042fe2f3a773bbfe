// Convolution and pooling over x [N, frames, channels], in windows of `width` frames that begin every `stride`.
// In backward each element of x collects from the windows that cover it, so nothing needs atomics.

#define WINDOWS long frames, long channels, long width, long stride, long windows

// The gradient of x from that of its unfolded windows, [N, windows, width·channels].
KERNEL fold_windows(long count, WINDOWS, IN(d_unfolded), long adds, OUT(dx)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const long n = i / channels / frames, frame = i / channels % frames, c = i % channels;
    real total = adds ? GET(dx, i) : 0;
    for (long window = min(frame / stride, windows - 1); window >= 0 && frame - window * stride < width; --window) {
      total += GET(d_unfolded, ((n * windows + window) * width + frame - window * stride) * channels + c);
    }
    PUT(dx, i, total);
  }
}

// `winners` gets each window's winning tap, and how many taps share its gradient.
KERNEL max_pool_forward(long count, WINDOWS, IN(x), long shares_ties, global int2* winners, long last_wins_ties,
                        long last_nan_wins, long skips_nan, long indexes_from_window, INDICES(indices), OUT(y),
                        STRIDES(y)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const long n = i / channels / windows, window = i / channels % windows, c = i % channels;
    const long first = (n * frames + window * stride) * channels + c;
    real best = GET(x, first);
    int winner = 0, sharers = 1;
    for (int tap = 1; tap < width; ++tap) {
      const real value = GET(x, first + tap * channels);
      const bool tied = value == best;
      const bool wins = isnan(value)  ? !skips_nan && (last_nan_wins || !isnan(best))
                        : isnan(best) ? skips_nan
                                      : value > best || (tied && last_wins_ties);
      if (tied && shares_ties) ++sharers;
      if (!wins) continue;
      best = value;
      winner = tap;
      sharers = 1;
    }
    PUT(y, PLACE(y, n, window, c), best);
    winners[i] = (int2)(winner, sharers);
    if (indices) INDEX(indices, i) = indexes_from_window ? winner : window * stride + winner;
  }
}

KERNEL max_pool_backward(long count, WINDOWS, IN(x), long shares_ties, global const int2* winners, IN(dy), STRIDES(dy),
                         OUT(dx)) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const long n = i / channels / frames, frame = i / channels % frames, c = i % channels;
    real total = 0;
    for (long window = min(frame / stride, windows - 1); window >= 0 && frame - window * stride < width; --window) {
      const int2 winner = winners[(n * windows + window) * channels + c];
      const long place = (n * frames + window * stride + winner.x) * channels + c;
      const bool has_share = place == i || (shares_ties && GET(x, place) == GET(x, i));
      if (has_share) total += GET(dy, PLACE(dy, n, window, c)) / winner.y;
    }
    PUT(dx, i, total);
  }
}
