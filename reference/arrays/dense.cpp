// The only file that sees Eigen, which picks its vector instructions when it is compiled. The AVX2 build renames
// Eigen's namespace, or the linker would merge the two builds' templates.

#include "reference/arrays/dense.h"

#include <Eigen/Core>

#ifndef LOCKSTEP_INSTRUCTION_SET
#define LOCKSTEP_INSTRUCTION_SET portable
#endif

namespace lockstep::LOCKSTEP_INSTRUCTION_SET {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Packet = Eigen::Array<double, DenseKernels::kPacket, 1>;
constexpr int64_t kPanelWidth = DenseKernels::kPanelWidth, kPacket = DenseKernels::kPacket;
constexpr int kPacketsAcross = kPanelWidth / kPacket;

void add_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c) {
  Matrix::Map(c, m, n).noalias() += Matrix::Map(a, m, depth) * Matrix::Map(b, depth, n);
}

// So much of a panel stays in the first-level cache, with room for the next part to arrive.
constexpr int64_t kDepthBlock = 128;

// Some rows of `a` times `terms` rows of one panel, of which the first `columns` count.
template <int kRows>
void add_tile(int64_t n, int64_t depth, int64_t terms, int64_t columns, const double* a, const double* panel,
              double* c) {
  Packet sums[kRows][kPacketsAcross];
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kPacketsAcross; ++i) sums[i / kPacketsAcross][i % kPacketsAcross].setZero();
  for (int64_t k = 0; k < terms; ++k) {
#pragma GCC unroll 12
    for (int i = 0; i < kRows * kPacketsAcross; ++i) {
      const int row = i / kPacketsAcross, j = i % kPacketsAcross;
      sums[row][j] += a[row * depth + k] * Packet::Map(panel + k * kPanelWidth + j * kPacket);
    }
  }
#pragma GCC unroll 12
  for (int i = 0; i < kRows * kPacketsAcross; ++i) {
    const int row = i / kPacketsAcross, j = i % kPacketsAcross;
    double* const out = c + row * n + j * kPacket;
    if ((j + 1) * kPacket <= columns) {
      Packet::Map(out) += sums[row][j];
    } else {
      const Packet partial = sums[row][j];
      for (int64_t rest = 0; j * kPacket + rest < columns; ++rest) out[rest] += partial[rest];
    }
  }
}

void add_panel_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c) {
  for (int64_t j = 0; j < n; j += kPanelWidth) {
    for (int64_t k = 0; k < depth; k += kDepthBlock) {
      const int64_t terms = depth - k < kDepthBlock ? depth - k : kDepthBlock;
      const double* const panel = b + j * depth + k * kPanelWidth;
      // Each tile after the first fetches its share of the next part, which follows in memory.
      const double* ahead = panel + terms * kPanelWidth;
      const int64_t share = m >= 8 && j + kPanelWidth < n ? terms * kPanelWidth / (m / 4 - 1) : 0;
      int64_t i = 0;
      for (; i + 4 <= m; i += 4) {
        for (int64_t at = 0; i > 0 && at < share; at += 8) __builtin_prefetch(ahead + at, 0, 2);
        if (i > 0) ahead += share;
        add_tile<4>(n, depth, terms, n - j, a + i * depth + k, panel, c + i * n + j);
      }
      for (; i < m; ++i) add_tile<1>(n, depth, terms, n - j, a + i * depth + k, panel, c + i * n + j);
    }
  }
}

void exponentiate(double* values, int64_t count) {
  // Eigen's exp stops short of the ends of the range.
  constexpr double kReach = 700;
  for (int64_t i = 0; i < count; i += kPacket) {
    const Packet arguments = Packet::Map(values + i);
    Packet::Map(values + i) = arguments.exp();
    if (arguments.abs().sum() < kReach) continue;
    for (int64_t j = 0; j < kPacket; ++j) {
      if (!(__builtin_fabs(arguments[j]) < kReach)) values[i + j] = __builtin_exp(arguments[j]);
    }
  }
}

}  // namespace

const DenseKernels kDense{add_product, add_panel_product, exponentiate};

}  // namespace lockstep::LOCKSTEP_INSTRUCTION_SET
