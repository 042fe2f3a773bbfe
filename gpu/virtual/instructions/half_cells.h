// Whole registers of f16 or bf16 pairs, to and from f32. The processor's own conversions are used where it has them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/virtual/model/lane_mask.h"

namespace lockstep::vgpu {

extern const bool kUsesF16c;  // only on x86-64

// The low half of each lane's cell comes before its high half.
struct alignas(32) HalfValues {
  static constexpr size_t kCount = size_t{2} * kWarpSize;
  float values[kCount];
};

// A NaN becomes any NaN.
[[gnu::noinline]] void widen_halves(bool is_bfloat, const uint32_t* cells, float* values);
// To the nearest. The only NaN that it may be given is the canonical one.
[[gnu::noinline]] void narrow_to_halves(bool is_bfloat, const float* values, uint32_t* cells);

// a * b + c on pairs of f16, by way of f32 alone. Gives false, with nothing done, where that might round twice.
bool try_to_fuse_f16(const uint32_t* a, const uint32_t* b, const uint32_t* c, uint32_t* result);

}  // namespace lockstep::vgpu
