// The commonest product: 16 rows and 16 steps of f16 or bf16, summed in f32. Each form gives false, with nothing done,
// on a processor that lacks its instructions, and for a factor beyond kLargestPlainFactor.
#pragma once

#include <bit>

#include "gpu/virtual/instructions/tile_product.h"

namespace lockstep::vgpu {

inline constexpr auto kLargestPlainBfloat = static_cast<int16_t>(std::bit_cast<uint32_t>(kLargestPlainFactor) >> 16);

inline bool is_common_product(const TileProduct& product) {
  if (product.shape.m != 16 || product.sum_type != Type::f32 || product.a.type != product.b.type) return false;
  // Asked together with m, one wide load of k would wait for two narrow stores.
  return (product.a.type == Type::f16 || product.a.type == Type::bf16) && product.shape.k == 16;
}

bool try_wide_product(const TileProduct& product);    // in AVX-512
bool try_narrow_product(const TileProduct& product);  // in AVX2; the host must be rounding towards zero

}  // namespace lockstep::vgpu
