// A form is one spelling of an instruction, with what it should give. To add one, write a line such as
//
//   BINARY("add.rz.f32", F32, F32, F32, a + b)
//
// The types are the result's and the sources'. The expression runs on the host, for each element of a pair, and for a
// real result it is one unrounded operation: the runner rounds it as the name's modifiers say.
#pragma once

#include <math.h>
#include <stdint.h>

namespace lockstep::conformance {

using Real = long double;  // holds every operand exactly

struct Format {
  enum Kind : uint8_t { unsigned_integer, signed_integer, count, real, real_without_infinity };
  Kind kind;
  int bits, fraction_bits, elements;
};

template <class Register, class Host, Format::Kind kKind, int kBits, int kFractionBits = 0, int kElements = 1>
struct Operand {
  using Bits = Register;
  using Value = Host;
  static constexpr Format format() { return {kKind, kBits, kFractionBits, kElements}; }
};

using U16 = Operand<uint16_t, uint16_t, Format::unsigned_integer, 16>;
using S16 = Operand<uint16_t, int16_t, Format::signed_integer, 16>;
using U32 = Operand<uint32_t, uint32_t, Format::unsigned_integer, 32>;
using S32 = Operand<uint32_t, int32_t, Format::signed_integer, 32>;
using U64 = Operand<uint64_t, uint64_t, Format::unsigned_integer, 64>;
using S64 = Operand<uint64_t, int64_t, Format::signed_integer, 64>;
using Count = Operand<uint32_t, uint32_t, Format::count, 32>;  // 0 to 71
using U8x4 = Operand<uint32_t, uint8_t, Format::unsigned_integer, 8, 0, 4>;
using S8x4 = Operand<uint32_t, int8_t, Format::signed_integer, 8, 0, 4>;
using U16x2 = Operand<uint32_t, uint16_t, Format::unsigned_integer, 16, 0, 2>;
using S16x2 = Operand<uint32_t, int16_t, Format::signed_integer, 16, 0, 2>;
using F16 = Operand<uint16_t, Real, Format::real, 16, 10>;
using F16x2 = Operand<uint32_t, Real, Format::real, 16, 10, 2>;
using B16 = Operand<uint16_t, Real, Format::real, 16, 7>;  // bfloat16
using B16x2 = Operand<uint32_t, Real, Format::real, 16, 7, 2>;
using E4m3x2 = Operand<uint16_t, Real, Format::real_without_infinity, 8, 3, 2>;
using E5m2x2 = Operand<uint16_t, Real, Format::real, 8, 2, 2>;
using Tf32 = Operand<uint32_t, Real, Format::real, 19, 10>;  // shifted down
using F32 = Operand<uint32_t, Real, Format::real, 32, 23>;
using F32x2 = Operand<uint64_t, Real, Format::real, 32, 23, 2>;
using F64 = Operand<uint64_t, Real, Format::real, 64, 52>;

// An asm constraint must be a literal.
#define CONSTRAINT_U16 "h"
#define CONSTRAINT_S16 "h"
#define CONSTRAINT_U32 "r"
#define CONSTRAINT_S32 "r"
#define CONSTRAINT_U64 "l"
#define CONSTRAINT_S64 "l"
#define CONSTRAINT_Count "r"
#define CONSTRAINT_U8x4 "r"
#define CONSTRAINT_S8x4 "r"
#define CONSTRAINT_U16x2 "r"
#define CONSTRAINT_S16x2 "r"
#define CONSTRAINT_F16 "h"
#define CONSTRAINT_F16x2 "r"
#define CONSTRAINT_B16 "h"
#define CONSTRAINT_B16x2 "r"
#define CONSTRAINT_E4m3x2 "h"
#define CONSTRAINT_E5m2x2 "h"
#define CONSTRAINT_Tf32 "r"
#define CONSTRAINT_F32 "r"
#define CONSTRAINT_F32x2 "l"
#define CONSTRAINT_F64 "l"

struct Sample {
  uint64_t sources[3], result;
};

struct Form {
  const char* name;
  void (*kernel)(Sample*);
  Format result, sources[3];
  Real (*expected)(Real a, Real b, Real c);
  // Of an approximation: how far it may err, given the spacing of results there. Infinite where nothing is promised.
  Real (*allowed)(Real a, Real b, Real truth, Real ulp);
};

bool add_form(const Form& form);
bool check_forms();
bool check_matrices();

// Whether the launch just made has run. It has not on a card that is too old for it; any other error ends the program.
bool has_run(const char* name);

inline void add_to_digest(uint64_t& digest, uint64_t bits) {
  digest = (digest ^ bits ^ digest >> 29) * 0x9e3779b97f4a7c15;
}

#define FORM_NUMBERED(N, name, D, A, B, C, statement, expectation, bound) \
  static __global__ void form_##N(Sample* samples) {                      \
    Sample& sample = samples[blockIdx.x * 256 + threadIdx.x];             \
    [[maybe_unused]] const A::Bits a = sample.sources[0];                 \
    [[maybe_unused]] const B::Bits b = sample.sources[1];                 \
    [[maybe_unused]] const C::Bits c = sample.sources[2];                 \
    D::Bits d;                                                            \
    statement;                                                            \
    sample.result = d;                                                    \
  }                                                                       \
  static Real expected_##N(Real first, Real second, Real third) {         \
    [[maybe_unused]] const A::Value a = first;                            \
    [[maybe_unused]] const B::Value b = second;                           \
    [[maybe_unused]] const C::Value c = third;                            \
    return static_cast<D::Value>(expectation);                            \
  }                                                                       \
  static const bool added_##N =                                           \
      add_form({name, form_##N, D::format(), {A::format(), B::format(), C::format()}, expected_##N, bound});
#define FORM_COUNTED(...) FORM_NUMBERED(__VA_ARGS__)
#define INLINE_PTX(text, D, A, B, C) \
  asm("{" text "}" : "=" CONSTRAINT_##D(d) : CONSTRAINT_##A(a), CONSTRAINT_##B(b), CONSTRAINT_##C(c))
#define BOUND(allowed) +[](Real a, Real b, Real truth, Real ulp) -> Real { return allowed; }

// `text` writes %0 from %1, %2 and %3.
#define SEQUENCE(name, D, A, B, C, text, expectation) \
  FORM_COUNTED(__COUNTER__, name, D, A, B, C, INLINE_PTX(text, D, A, B, C), expectation, nullptr)
#define UNARY(name, D, A, expectation) SEQUENCE(name, D, A, A, A, name " %0, %1;", expectation)
#define BINARY(name, D, A, B, expectation) SEQUENCE(name, D, A, B, B, name " %0, %1, %2;", expectation)
#define TERNARY(name, D, A, B, C, expectation) SEQUENCE(name, D, A, B, C, name " %0, %1, %2, %3;", expectation)
#define PREDICATE(name, A, sources, expectation) \
  SEQUENCE(name, U32, A, A, A, ".reg .pred p;" name " p, " sources "; selp.u32 %0, 1, 0, p;", expectation)
#define APPROXIMATE(name, T, sources, truth, allowed) \
  FORM_COUNTED(__COUNTER__, name, T, T, T, T, INLINE_PTX(name " %0, " sources ";", T, T, T, T), truth, BOUND(allowed))

// Written from the PTX manual, for expectations.
inline Real least(Real a, Real b) { return a == b ? (signbit(a) ? a : b) : fminl(a, b); }
inline Real most(Real a, Real b) { return -least(-a, -b); }
inline Real clamped(Real value, Real low, Real high) { return fminl(fmaxl(value, low), high); }
inline Real nearest_even(Real value) { return isinf(value) ? value : copysignl(value - remainderl(value, 1), value); }

}  // namespace lockstep::conformance
