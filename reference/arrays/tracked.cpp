#include "reference/arrays/tracked.h"

#include <algorithm>

namespace lockstep {
namespace {

template <class T>
void copy_run(const Buffer<T>& source, const Run& run, Buffer<T>& view) {
  if (run.repeats) {
    std::fill_n(view.data() + run.view, run.count, source[run.source]);
  } else {
    std::copy_n(source.data() + run.source, run.count, view.data() + run.view);
  }
}

}  // namespace

Tracked Tracked::zeros(size_t size, bool noisy) {
  Tracked zeros;
  zeros.values = Buffer<double>::zeros(size);
  zeros.deviations = Buffer<Copies>::zeros(noisy ? size : 0);
  zeros.algebraic = true;
  return zeros;
}

Tracked Tracked::exact(std::span<const double> values, int digits) {
  Tracked exact(values.size(), false);
  std::copy(values.begin(), values.end(), exact.values.data());
  exact.digits = digits;
  exact.algebraic = true;
  return exact;
}

void copy_runs(const Tracked& source, std::span<const Run> runs, Tracked& view) {
  if (source.noisy() && !view.noisy()) view.deviations = Buffer<Copies>::zeros(view.size());
  for (const Run& run : runs) {
    copy_run(source.values, run, view.values);
    if (source.noisy()) copy_run(source.deviations, run, view.deviations);
  }
  view.digits = std::max(view.digits, source.digits);
  view.algebraic = view.algebraic && source.algebraic;
}

Tracked view_of(const Tracked& source, std::span<const Run> runs, int64_t size) {
  int64_t covered = 0;
  for (const Run& run : runs) covered += run.count;
  Tracked view = covered == size ? Tracked(size, source.noisy()) : Tracked::zeros(size, source.noisy());
  view.algebraic = true;
  copy_runs(source, runs, view);
  return view;
}

}  // namespace lockstep
