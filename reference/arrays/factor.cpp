#include "reference/arrays/factor.h"

#include <algorithm>
#include <functional>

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

// The matrix that `member` of the parts makes up, or its transpose, converted element by element.
template <class To, class From, class Convert>
Buffer<To> arrange(std::span<const TrackedPtr> parts, Buffer<From> Tracked::*member, int64_t rows, int64_t width,
                   bool transposed, Convert convert) {
  constexpr int64_t kRowBlock = 16;
  const bool complete =
      std::none_of(parts.begin(), parts.end(), [&](const TrackedPtr& part) { return (*part.*member).empty(); });
  Buffer<To> matrix = complete ? Buffer<To>(rows * width) : Buffer<To>::zeros(rows * width);
  To* out = matrix.data();
  for (const TrackedPtr& part : parts) {
    const From* in = (*part.*member).data();
    const int64_t size = std::ssize(part->values), part_rows = size / width;
    if (in != nullptr && !transposed) std::transform(in, in + size, out, convert);
    for (int64_t first = 0; in != nullptr && transposed && first < part_rows; first += kRowBlock) {
      const int64_t last = std::min(first + kRowBlock, part_rows);
      for (int64_t column = 0; column < width; ++column) {
        for (int64_t row = first; row < last; ++row) out[column * rows + row] = convert(in[row * width + column]);
      }
    }
    out += transposed ? part_rows : size;
  }
  return matrix;
}

void dense_product(int64_t m, int64_t n, int64_t depth, const double* a, const double* b, double* c) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2::add_product(m, n, depth, a, b, c);
#endif
  portable::add_product(m, n, depth, a, b, c);
}

}  // namespace

Factor::Factor(Side side, std::span<const TrackedPtr> parts, int64_t width, bool transposed, bool tracking) {
  int64_t rows = 0;
  bool noisy = false;
  for (const TrackedPtr& part : parts) {
    rows += std::ssize(part->values) / width;
    noisy = noisy || part->noisy();
  }
  const bool sums_over_rows = transposed == (side == Side::left);
  depth_ = sums_over_rows ? rows : width;
  breadth_ = sums_over_rows ? width : rows;
  values_ = arrange<double>(parts, &Tracked::values, rows, width, transposed, std::identity());
  if (!tracking) return;

  squares_ = Buffer<double>(values_.size());
  std::transform(values_.data(), values_.data() + values_.size(), squares_.data(),
                 [](double value) { return value * value; });
  // An infinity makes the result exactly infinite or NaN, which is not the same as tainted.
  gains_ = arrange<float>(parts, &Tracked::values, rows, width, sums_over_rows,
                          [](double value) { return std::isfinite(value) ? static_cast<float>(value) : 0.F; });
  if (parts.size() == 1 && !sums_over_rows) {
    shared_ = parts[0];
  } else if (noisy) {
    deviations_ = arrange<Copies>(parts, &Tracked::deviations, rows, width, sums_over_rows, std::identity());
  }
}

void accumulate_product(const Factor& left, const Factor& right, Tracked& sum, double* squares) {
  const int64_t m = left.breadth_, n = right.breadth_, depth = left.depth_;
  dense_product(m, n, depth, left.values_.data(), right.values_.data(), sum.values.data());
  if (!sum.noisy()) return;
  dense_product(m, n, depth, left.squares_.data(), right.squares_.data(), squares);
  Copies* const out = sum.deviations.data();
  if (left.deviations() != nullptr)
    accumulate_deviations({left.deviations(), right.gains_.data(), out, m, n, depth, n, 1});
  if (right.deviations() != nullptr)
    accumulate_deviations({right.deviations(), left.gains_.data(), out, n, m, depth, 1, n});
}

}  // namespace lockstep
