#include "reference/arrays/factor.h"

#include <algorithm>

#include "reference/arrays/dense_product.h"

namespace lockstep {
namespace {

// Two rows of this many deviations stay in the first-level cache.
constexpr int64_t kDepthBlock = 256;

// out[p·p_stride + q·q_stride] += Σₖ deviations[p, k] · gains[q, k]
struct DeviationProduct {
  const Copies* deviations;
  const float* gains;
  Copies* out;
  int64_t p_count, q_count, depth, p_stride, q_stride;

  template <int kP, int kQ>
  void tile(int64_t p, int64_t q, int64_t begin, int64_t end) const {
    Copies sums[kP][kQ] = {};
    for (int64_t k = begin; k < end; ++k) {
#pragma GCC unroll 4
      for (int j = 0; j < kQ; ++j) {
#pragma GCC unroll 2
        for (int i = 0; i < kP; ++i) sums[i][j] += deviations[(p + i) * depth + k] * gains[(q + j) * depth + k];
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < kQ; ++j) {
#pragma GCC unroll 2
      for (int i = 0; i < kP; ++i) out[(p + i) * p_stride + (q + j) * q_stride] += sums[i][j];
    }
  }

  template <int kP>
  void rows(int64_t p, int64_t begin, int64_t end) const {
    int64_t q = 0;
    for (; q + 4 <= q_count; q += 4) tile<kP, 4>(p, q, begin, end);
    for (; q < q_count; ++q) tile<kP, 1>(p, q, begin, end);
  }
};

LOCKSTEP_VECTORIZED void accumulate_deviations(const DeviationProduct& product) {
  const DeviationProduct local = product;  // so that stores cannot seem to change it
  for (int64_t begin = 0; begin < local.depth; begin += kDepthBlock) {
    const int64_t end = std::min(begin + kDepthBlock, local.depth);
    int64_t p = 0;
    for (; p + 2 <= local.p_count; p += 2) local.rows<2>(p, begin, end);
    if (p < local.p_count) local.rows<1>(p, begin, end);
  }
}

template <class T>
void transpose_into(const Buffer<T>& part, int64_t width, T* out, int64_t depth) {
  constexpr int64_t kRowBlock = 16;
  const int64_t rows = static_cast<int64_t>(part.size()) / width;
  for (int64_t first = 0; first < rows; first += kRowBlock) {
    const int64_t last = std::min(first + kRowBlock, rows);
    for (int64_t column = 0; column < width; ++column) {
      for (int64_t row = first; row < last; ++row) out[column * depth + row] = part[row * width + column];
    }
  }
}

void dense_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2::add_product(m, n, depth, a, b, c);
#endif
  portable::add_product(m, n, depth, a, b, c);
}

}  // namespace

Factor::Factor(TrackedPtr matrix, int64_t rows, int64_t depth, bool tracking)
    : matrix_(std::move(matrix)),
      rows_(rows),
      depth_(depth),
      squares_(tracking ? rows * depth : 0),
      gains_(squares_.size()) {
  for (size_t i = 0; i < squares_.size(); ++i) {
    const double value = matrix_->values[i];
    squares_[i] = value * value;
    // An infinity makes the result exactly infinite or NaN, which is not the same as tainted.
    gains_[i] = std::isfinite(value) ? static_cast<float>(value) : 0;
  }
}

Factor Factor::of_columns(std::span<const TrackedPtr> parts, int64_t width, bool tracking) {
  size_t size = 0, noisy_parts = 0;
  for (const TrackedPtr& part : parts) {
    size += part->size();
    noisy_parts += part->noisy() ? 1 : 0;
  }
  const int64_t depth = static_cast<int64_t>(size) / width;
  Tracked columns = noisy_parts == parts.size() ? Tracked(size, true) : Tracked::zeros(size, noisy_parts > 0);
  int64_t first = 0;
  for (const TrackedPtr& part : parts) {
    transpose_into(part->values, width, columns.values.data() + first, depth);
    if (part->noisy()) transpose_into(part->deviations, width, columns.deviations.data() + first, depth);
    first += static_cast<int64_t>(part->size()) / width;
  }
  return {share(std::move(columns)), width, depth, tracking};
}

void accumulate_product(const Factor& a, const Factor& b, Tracked& sum, double* squares) {
  const int64_t m = a.rows_, n = b.rows_, depth = a.depth_;
  dense_product(m, n, depth, a.matrix_->values.data(), b.matrix_->values.data(), sum.values.data());
  if (!sum.noisy()) return;
  dense_product(m, n, depth, a.squares_.data(), b.squares_.data(), squares);
  Copies* const out = sum.deviations.data();
  if (a.matrix_->noisy())
    accumulate_deviations({a.matrix_->deviations.data(), b.gains_.data(), out, m, n, depth, n, 1});
  if (b.matrix_->noisy())
    accumulate_deviations({b.matrix_->deviations.data(), a.gains_.data(), out, n, m, depth, 1, n});
}

}  // namespace lockstep
