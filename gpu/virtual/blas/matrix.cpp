#include "gpu/virtual/blas/matrix.h"

namespace lockstep::vgpu {
namespace {

// How each type lies in memory. Hosts differ in the NaNs that they make, so one NaN is stored for all.
template <class Real, class Bits>
struct Native {
  using Stored = Real;
  static Real widen(Real stored) { return stored; }
  static Real narrow(Real value) { return std::isnan(value) ? std::bit_cast<Real>(~Bits{0} >> 1) : value; }
};

struct Half {
  using Stored = uint16_t;
  static constexpr float kRebias = 0x1p112F;
  static float widen(uint16_t bits) {
    const uint32_t magnitude = (bits & 0x7fffU) << 13;
    const bool special = (bits & 0x7c00) == 0x7c00;
    const float value =
        special ? std::bit_cast<float>(magnitude | 0x7f800000) : std::bit_cast<float>(magnitude) * kRebias;
    return bits & 0x8000 ? -value : value;
  }
  static uint16_t narrow(float value) {
    if (std::isnan(value)) return 0x7fff;
    const auto bits = std::bit_cast<uint32_t>(round_to_f16(value) / kRebias);
    return static_cast<uint16_t>((bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff));
  }
};

struct BrainFloat {
  using Stored = uint16_t;
  static float widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static uint16_t narrow(float value) {
    return std::isnan(value) ? 0x7fff : static_cast<uint16_t>(std::bit_cast<uint32_t>(round_to_digits<8>(value)) >> 16);
  }
};

// Double arithmetic is for f64 alone, and float arithmetic for the other three.
template <class Real, class Visitor>
void with_layout(DType dtype, Visitor visit) {
  if constexpr (std::is_same_v<Real, double>) {
    visit(Native<double, uint64_t>{});
  } else if (dtype == DType::f16) {
    visit(Half{});
  } else if (dtype == DType::bf16) {
    visit(BrainFloat{});
  } else {
    visit(Native<float, uint32_t>{});
  }
}

template <class Action>
void for_each_element(int64_t rows, int64_t columns, int64_t row_step, int64_t column_step, Action act) {
  for (int64_t j = 0; j < columns; ++j) {
    if (row_step == 1) {
      for (int64_t i = 0; i < rows; ++i) act(i, j, i + j * column_step);
    } else {
      for (int64_t i = 0; i < rows; ++i) act(i, j, i * row_step + j * column_step);
    }
  }
}

}  // namespace

template <class Real>
void load(const Matrix& matrix, Real* values, int64_t column_step) {
  with_layout<Real>(matrix.dtype, [&]<class Layout>(Layout) {
    const auto* stored = reinterpret_cast<const typename Layout::Stored*>(matrix.data);
    for_each_element(
        matrix.rows, matrix.columns, matrix.row_step, matrix.column_step,
        [=](int64_t i, int64_t j, int64_t at) { values[i + j * column_step] = Layout::widen(stored[at]); });
  });
}

template <class Real>
void store(const Matrix& matrix, const Real* values, int64_t column_step) {
  with_layout<Real>(matrix.dtype, [&]<class Layout>(Layout) {
    auto* stored = reinterpret_cast<typename Layout::Stored*>(matrix.data);
    for_each_element(
        matrix.rows, matrix.columns, matrix.row_step, matrix.column_step,
        [=](int64_t i, int64_t j, int64_t at) { stored[at] = Layout::narrow(values[i + j * column_step]); });
  });
}

template void load(const Matrix&, float*, int64_t);
template void load(const Matrix&, double*, int64_t);
template void store(const Matrix&, const float*, int64_t);
template void store(const Matrix&, const double*, int64_t);

}  // namespace lockstep::vgpu
