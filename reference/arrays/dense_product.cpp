// The only file that sees Eigen, which picks its vector instructions when it is compiled. The AVX2 build renames
// Eigen's namespace, or the linker would merge the two builds' templates.

#include "reference/arrays/dense_product.h"

#include <Eigen/Core>

#ifndef LOCKSTEP_INSTRUCTION_SET
#define LOCKSTEP_INSTRUCTION_SET portable
#endif

namespace lockstep::LOCKSTEP_INSTRUCTION_SET {

void add_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  // Below this, repacking the weights for a blocked product costs more than it saves.
  constexpr int64_t kFewRows = 6;
  const Eigen::Map<const Matrix> left(a, m, depth), right(b, n, depth);
  Eigen::Map<Matrix> result(c, m, n);
  if (m >= kFewRows) {
    result.noalias() += left * right.transpose();
    return;
  }
  for (int64_t row = 0; row < m; ++row) result.row(row).transpose().noalias() += right * left.row(row).transpose();
}

}  // namespace lockstep::LOCKSTEP_INSTRUCTION_SET
