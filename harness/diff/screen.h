#pragma once

// The one loop that touches every element of a diff.

#include <optional>
#include <span>

#include "reports/evidence.h"
#include "support/dtype.h"

namespace lockstep {

// An element agrees if |actual − expected| ≤ absolute + relative·|expected|, or if both are NaN or the same infinity.
struct Tolerance {
  double relative = 0, absolute = 0;

  double budget(double expected) const;
  // In the arithmetic of `screen`, so that the two never disagree.
  bool rejects(float actual, float expected) const;
  bool rejects(double actual, double expected) const;
};

struct Screening {
  Differences differences;
  int64_t bad = 0;
  int64_t shared_nans = 0;
  double largest_expected = 0;  // among finite values
  double budget_used = 0;
  size_t worst = 0;  // the element that used it

  void add(const Screening& other);
};

// Spans must be a multiple of this long. Zeros make harmless padding.
inline constexpr size_t kScreenMultiple = 8;

// An ulp is one of `format`, and 1 without any.
Screening screen(std::span<const float> actual, std::span<const float> expected, Tolerance tolerance,
                 std::optional<FloatFormat> format);
Screening screen(std::span<const double> actual, std::span<const double> expected, Tolerance tolerance,
                 std::optional<FloatFormat> format);

}  // namespace lockstep
