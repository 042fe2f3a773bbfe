#pragma once

#include "reference/arrays/tracked.h"

namespace lockstep {

// A matrix laid out for products that sum along its rows. Weights are prepared once and serve every step.
class Factor {
 public:
  // `matrix` is [rows, depth].
  Factor(TrackedPtr matrix, int64_t rows, int64_t depth, bool tracking);
  // The transpose of the matrices of `width` columns in `parts`, stacked on each other.
  static Factor of_columns(std::span<const TrackedPtr> parts, int64_t width, bool tracking);

  int64_t rows() const { return rows_; }
  int64_t depth() const { return depth_; }

  // Adds a·bᵀ to `sum` and, when tracking, the squares of its terms to `squares`.
  friend void accumulate_product(const Factor& a, const Factor& b, Tracked& sum, double* squares);

 private:
  TrackedPtr matrix_;
  int64_t rows_, depth_;
  Buffer<double> squares_;
  Buffer<float> gains_;  // what the other factor's deviations are multiplied by
};

}  // namespace lockstep
