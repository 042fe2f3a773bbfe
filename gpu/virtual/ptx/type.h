#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lockstep::vgpu {

// clang-format off
enum class Type : uint8_t {
  pred,
  b8, b16, b32, b64, b128,
  u8, u16, u32, u64,
  s8, s16, s32, s64,
  f16, f16x2, bf16, bf16x2, tf32, f32, f64,
  e4m3, e5m2, e4m3x2, e5m2x2, u16x2, s16x2, b1, u4, s4,
};
// clang-format on

enum class Space : uint8_t { generic, reg, global, constant, shared, local, param };

// Names are given without their dot.
std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

// A predicate counts as four bytes, and a type smaller than a byte as one.
uint32_t size_of(Type type);

inline bool is_signed(Type type) { return type >= Type::s8 && type <= Type::s64; }
inline bool is_integer(Type type) { return type >= Type::b8 && type <= Type::s64; }  // untyped bits included

}  // namespace lockstep::vgpu
