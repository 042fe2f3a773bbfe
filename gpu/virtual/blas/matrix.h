// Strided matrices in host memory, and the roundings between the four float types.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

#include "support/dtype.h"

namespace lockstep::vgpu {

// Steps count elements, and may be negative. A vector is a matrix of one column.
struct Matrix {
  std::byte* data = nullptr;
  DType dtype = DType::f32;
  int64_t rows = 0, columns = 0;
  int64_t row_step = 1, column_step = 0;

  Matrix transposed() const { return {data, dtype, columns, rows, column_step, row_step}; }
  Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    const int64_t offset = (row * row_step + column * column_step) * static_cast<int64_t>(dtype_bytes(dtype));
    return {data + offset, dtype, height, width, row_step, column_step};
  }
};

// Free of branches, so that loops over it become vector code.
inline float round_to_f16(float value) {
  constexpr float kSmallestNormal = 0x1p-14F, kLargest = 65504.0F;
  const float binade = std::bit_cast<float>(std::bit_cast<uint32_t>(value) & 0x7f800000);
  const float shifter = std::min(std::max(binade, kSmallestNormal), 0x1p16F) * 0x1p13F;
  const float rounded = (std::fabs(value) + shifter) - shifter;
  return std::copysign(rounded > kLargest ? std::numeric_limits<float>::infinity() : rounded, value);
}

// To nearest even, for the formats that share f32's exponent.
template <int kDigits>
float round_to_digits(float value) {
  constexpr int kDropped = 24 - kDigits;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = (bits + (1U << (kDropped - 1)) - 1 + (bits >> kDropped & 1)) >> kDropped << kDropped;
  return std::isnan(value) ? value : std::bit_cast<float>(rounded);
}

// Copies a matrix to or from plain numbers, in which element (i, j) is values[i + j * column_step]. Storing rounds.
template <class Real>
void load(const Matrix& matrix, Real* values, int64_t column_step);
template <class Real>
void store(const Matrix& matrix, const Real* values, int64_t column_step);

}  // namespace lockstep::vgpu
