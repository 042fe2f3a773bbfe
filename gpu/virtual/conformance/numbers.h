// Reading and rounding numbers by plain arithmetic, which shares nothing with the virtual GPU's work on bits.
#pragma once

#include <math.h>

#include "gpu/virtual/conformance/form.cuh"

namespace lockstep::conformance {

inline bool is_real(Format format) { return format.kind >= Format::real; }
inline uint64_t low_bits(uint64_t bits, int count) { return count == 64 ? bits : bits & ((uint64_t{1} << count) - 1); }
inline int bias_of(Format format) { return (1 << (format.bits - format.fraction_bits - 2)) - 1; }
inline Real least_normal(Format format) { return ldexpl(1, 1 - bias_of(format)); }

inline Real largest(Format format) {
  if (format.kind == Format::real_without_infinity) return 448;
  return ldexpl(2 - ldexpl(1, -format.fraction_bits), bias_of(format));
}

inline Real spacing_at(Format format, Real value) {
  return ldexpl(1, ilogbl(fmaxl(fabsl(value), least_normal(format))) - format.fraction_bits);
}

inline Real value_of(Format format, uint64_t bits) {
  const bool is_negative = (bits >> (format.bits - 1) & 1) != 0;
  if (!is_real(format)) {
    const Real value = low_bits(bits, format.bits);
    return format.kind == Format::signed_integer && is_negative ? value - ldexpl(1, format.bits) : value;
  }
  const int exponent = static_cast<int>(low_bits(bits, format.bits - 1) >> format.fraction_bits);
  const Real fraction = ldexpl(low_bits(bits, format.fraction_bits), -format.fraction_bits);
  Real magnitude = exponent == 0 ? fraction * least_normal(format) : ldexpl(1 + fraction, exponent - bias_of(format));
  if (magnitude > largest(format)) magnitude = fraction == 0 ? INFINITY : NAN;
  return is_negative ? -magnitude : magnitude;
}

// `to_whole` rounds as wanted.
inline Real rounded(Format format, Real value, Real (*to_whole)(Real)) {
  if (!isfinite(value) || value == 0) return value;
  const Real spacing = spacing_at(format, value), result = to_whole(value / spacing) * spacing;
  if (fabsl(result) <= largest(format)) return result;
  const bool grows = to_whole(copysignl(0.75, value)) != 0;
  return copysignl(grows ? INFINITY : largest(format), value);
}

inline uint64_t next_random(uint64_t& state) {
  state += 0x9e3779b97f4a7c15;
  const uint64_t mixed = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
  return (mixed ^ mixed >> 27) * 0x94d049bb133111eb >> 7 ^ mixed;
}

}  // namespace lockstep::conformance
