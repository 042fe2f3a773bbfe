// What the floating-point families have in common.
#pragma once

#include <bit>
#include <cmath>

#include "gpu/virtual/machine/code/decoder.h"
#include "gpu/virtual/machine/code/float_environment.h"

namespace lockstep::vgpu {

// A floating-point instruction's mode: its Rounding, and these.
inline constexpr uint32_t kRoundingBits = 3, kFlushes = 4, kSaturates = 8;

inline Rounding rounding_of(uint32_t mode) { return static_cast<Rounding>(mode & kRoundingBits); }

inline uint32_t take_float_mode(Decoder& decoder) {
  const uint32_t rounding = decoder.take_one_of({"rn", "rm", "rp", "rz"}).value_or(0);
  return rounding | (decoder.take("ftz") ? kFlushes : 0) | (decoder.take("sat") ? kSaturates : 0);
}

// Which NaN the host makes depends on how the compiler ordered the operands, so all become the card's usual one.
inline float canonical(float value) { return value == value ? value : std::bit_cast<float>(0x7fffffffU); }
inline double canonical(double value) { return value == value ? value : std::bit_cast<double>(0xfff8000000000000U); }

inline float flushed(float value) { return std::abs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value; }
inline float flushed(Mode mode, float value) { return mode.has(kFlushes) ? flushed(value) : value; }
inline double flushed(Mode, double value) { return value; }

template <class T>
T saturated(T value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

template <class T>
T finished(Mode mode, T value) {
  return mode.has(kSaturates) ? saturated(flushed(mode, value)) : canonical(flushed(mode, value));
}

// Runs `Inner` while the host rounds as the instruction's mode says.
template <Handler Inner>
void rounded(Registers& registers, const Instruction& instruction) {
  const FloatEnvironment environment(rounding_of(instruction.mode));
  asm volatile("" ::: "memory");
  Inner(registers, instruction);
  asm volatile("" ::: "memory");
}

uint16_t to_f16(double value, Rounding rounding = Rounding::nearest);
uint16_t to_bf16(double value, Rounding rounding = Rounding::nearest);

inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline float from_f16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const float finite = std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  const uint32_t wide = magnitude >= 0x7c00 ? 0x7f800000 | magnitude << 13 : std::bit_cast<uint32_t>(finite);
  return canonical(std::bit_cast<float>(wide | (bits & 0x8000U) << 16));
}

}  // namespace lockstep::vgpu
