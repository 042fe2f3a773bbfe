#include <fmt/core.h>

#include "reference/layers/layers.h"

namespace lockstep::layers {

std::string Window::conflict(int64_t frames) const {
  if (frames >= width) return "";
  return fmt::format("a window of width={} does not fit in T={} frames; lower the width or raise T", width, frames);
}

Array unfold(const Array& x, Window window) {
  const int64_t batch = x.size(0), frames = x.size(1), channels = x.size(2), windows = window.count(frames);
  std::vector<int64_t> rows;
  for (int64_t n = 0; n < batch; ++n) {
    for (int64_t t = 0; t < windows; ++t) {
      for (int64_t tap = 0; tap < window.width; ++tap) rows.push_back(n * frames + t * window.stride + tap);
    }
  }
  return reshape(take_rows(reshape(x, {batch * frames, channels}), rows), {batch, windows, window.width, channels});
}

}  // namespace lockstep::layers
