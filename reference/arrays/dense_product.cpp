// The only file that sees Eigen, which picks its vector instructions when it is compiled. The AVX2 build renames
// Eigen's namespace, or the linker would merge the two builds' templates.

#include "reference/arrays/dense_product.h"

#include <Eigen/Core>

#ifndef LOCKSTEP_INSTRUCTION_SET
#define LOCKSTEP_INSTRUCTION_SET portable
#endif

namespace lockstep::LOCKSTEP_INSTRUCTION_SET {

namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// For a few rows of `a`, where repacking `b` for a blocked product would cost more than it saves.
template <int kRows>
void add_thin_product(int64_t n, int64_t depth, const double* a, const double* b, double* c) {
  using Eight = Eigen::Array<double, 8, 1>;
  int64_t j = 0;
  for (; j + 8 <= n; j += 8) {
    Eight sums[kRows];
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) sums[i] = Eight::Map(c + i * n + j);
    for (int64_t k = 0; k < depth; ++k) {
      const Eight row = Eight::Map(b + k * n + j);
#pragma GCC unroll 4
      for (int i = 0; i < kRows; ++i) sums[i] += a[i * depth + k] * row;
    }
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) Eight::Map(c + i * n + j) = sums[i];
  }
  for (int64_t k = 0; k < depth && j < n; ++k) {
    for (int i = 0; i < kRows; ++i) {
      for (int64_t rest = j; rest < n; ++rest) c[i * n + rest] += a[i * depth + k] * b[k * n + rest];
    }
  }
}

}  // namespace

void add_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c) {
  constexpr int64_t kFewRows = 8;
  if (m > kFewRows) {
    Matrix::Map(c, m, n).noalias() += Matrix::Map(a, m, depth) * Matrix::Map(b, depth, n);
    return;
  }
  int64_t i = 0;
  for (; i + 4 <= m; i += 4) add_thin_product<4>(n, depth, a + i * depth, b, c + i * n);
  for (; i < m; ++i) add_thin_product<1>(n, depth, a + i * depth, b, c + i * n);
}

}  // namespace lockstep::LOCKSTEP_INSTRUCTION_SET
