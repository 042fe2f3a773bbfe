#include "gpu/virtual/machine/instructions/float_bits.h"

#include <algorithm>

namespace lockstep::vgpu {
namespace {

uint16_t to_16_bits(double value, Rounding rounding, int fraction_bits) {
  if (std::isnan(value)) return 0x7fff;
  const auto bits = std::bit_cast<uint64_t>(value);
  const bool is_negative = bits >> 63 != 0;
  const uint32_t sign = is_negative ? 0x8000 : 0, infinity = 0x7fffU >> fraction_bits << fraction_bits;
  if (value == 0 || std::isinf(value)) return static_cast<uint16_t>(sign | (value == 0 ? 0 : infinity));

  const int bias = (1 << (14 - fraction_bits)) - 1, exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  const uint64_t significand = (bits << 12 >> 12) | uint64_t{1} << 52;
  const int dropped = std::min(52 - fraction_bits + std::max(0, 1 - exponent), 60);
  const uint64_t kept = significand >> dropped, rest = significand - (kept << dropped),
                 half = uint64_t{1} << (dropped - 1);
  const bool is_outward = rounding == (is_negative ? Rounding::down : Rounding::up);
  const bool grows = rounding == Rounding::nearest ? rest + (kept & 1) > half : is_outward && rest != 0;
  const uint64_t magnitude =
      (static_cast<uint64_t>(std::max(exponent - 1, 0)) << fraction_bits) + kept + (grows ? 1 : 0);
  const uint64_t largest = rounding == Rounding::nearest || is_outward ? infinity : infinity - 1;
  return static_cast<uint16_t>(sign | std::min(magnitude, largest));
}

}  // namespace

uint16_t to_f16(double value, Rounding rounding) { return to_16_bits(value, rounding, 10); }
uint16_t to_bf16(double value, Rounding rounding) { return to_16_bits(value, rounding, 7); }

}  // namespace lockstep::vgpu
