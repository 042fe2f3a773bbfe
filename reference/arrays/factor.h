#pragma once

#include "reference/arrays/tracked.h"

namespace lockstep {

// One side of a product, prepared for it. Weights are prepared once and serve every step.
class Factor {
 public:
  enum class Side { left, right };

  // `parts`, stacked on each other, are a matrix of `width` columns; the factor is that matrix or its transpose.
  Factor(Side side, std::span<const TrackedPtr> parts, int64_t width, bool transposed, bool tracking);
  static Factor left(const TrackedPtr& matrix, int64_t width, bool tracking) {
    return {Side::left, {&matrix, 1}, width, false, tracking};
  }

  // The length of the axis that the product sums over, and of the other one.
  int64_t depth() const { return depth_; }
  int64_t breadth() const { return breadth_; }

  // Adds left·right to `sum` and, when tracking, the squares of its terms to `squares`.
  friend void accumulate_product(const Factor& left, const Factor& right, Tracked& sum, double* squares);

 private:
  const Copies* deviations() const { return shared_ ? shared_->deviations.data() : deviations_.data(); }

  int64_t depth_, breadth_;
  // Row-major, as the factor is written.
  Buffer<double> values_, squares_;
  // [breadth, depth]. The gains are what the other factor's deviations are multiplied by.
  Buffer<float> gains_;
  Buffer<Copies> deviations_;
  TrackedPtr shared_;  // holds the deviations where they already lie in that order
};

}  // namespace lockstep
