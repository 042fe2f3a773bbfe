// f32, f64 and f16, and the approximations with the bounds of the PTX manual and the CUDA programming guide.
#include "gpu/virtual/conformance/form.cuh"

namespace lockstep::conformance {

#define ROUNDED_FORMS(modifiers, T)                   \
  BINARY("add" modifiers, T, T, T, a + b)             \
  BINARY("mul" modifiers, T, T, T, a* b)              \
  TERNARY("fma" modifiers, T, T, T, T, fmal(a, b, c)) \
  BINARY("div" modifiers, T, T, T, a / b)             \
  UNARY("sqrt" modifiers, T, T, sqrtl(a))
#define IN_ONE_ROUNDING(mode)               \
  ROUNDED_FORMS(mode ".f32", F32)           \
  ROUNDED_FORMS(mode ".f64", F64)           \
  UNARY("cvt" mode ".f32.f64", F32, F64, a) \
  UNARY("cvt" mode ".f32.s32", F32, S32, a) \
  UNARY("cvt" mode ".f64.u64", F64, U64, a) \
  UNARY("cvt" mode ".f16.f32", F16, F32, a) \
  UNARY("cvt" mode ".f16.f64", F16, F64, a)
IN_ONE_ROUNDING(".rn")
IN_ONE_ROUNDING(".rz")
IN_ONE_ROUNDING(".rm")
IN_ONE_ROUNDING(".rp")
ROUNDED_FORMS(".rz.ftz.f32", F32)

#define TO_WHOLE(mode, whole)                      \
  UNARY("cvt" mode ".f32.f32", F32, F32, whole(a)) \
  UNARY("cvt" mode ".f64.f64", F64, F64, whole(a)) \
  UNARY("cvt" mode ".s32.f32", S32, F32, isnan(a) ? 0 : clamped(whole(a), INT32_MIN, INT32_MAX))
TO_WHOLE(".rni", nearest_even)
TO_WHOLE(".rzi", truncl)
TO_WHOLE(".rmi", floorl)
TO_WHOLE(".rpi", ceill)
UNARY("cvt.rmi.f16.f16", F16, F16, floorl(a))
UNARY("cvt.rpi.ftz.u32.f32", U32, F32, isnan(a) ? 0 : clamped(ceill(a), 0, UINT32_MAX))
UNARY("cvt.rzi.s16.f16", S16, F16, isnan(a) ? 0 : clamped(truncl(a), INT16_MIN, INT16_MAX))
UNARY("cvt.rzi.s32.f64", S32, F64, clamped(truncl(a), INT32_MIN, INT32_MAX))
UNARY("cvt.rzi.s64.f32", S64, F32, clamped(truncl(a), INT64_MIN, INT64_MAX))
UNARY("cvt.rzi.u64.f64", U64, F64, isnan(a) ? 0x1p63L : clamped(truncl(a), 0, UINT64_MAX))
UNARY("cvt.rn.f32.u16", F32, U16, a)
UNARY("cvt.rn.f32.u32", F32, U32, a)
UNARY("cvt.rm.f32.s64", F32, S64, a)
UNARY("cvt.rp.f32.u64", F32, U64, a)
UNARY("cvt.rn.f16.s32", F16, S32, a)
UNARY("cvt.f32.f16", F32, F16, a)
UNARY("cvt.f64.f16", F64, F16, a)
UNARY("cvt.ftz.f64.f32", F64, F32, a)
UNARY("cvt.sat.f32.f32", F32, F32, a)

#define OTHER_FORMS(type, T)                          \
  BINARY("sub.rn" type, T, T, T, a - b)               \
  BINARY("min" type, T, T, T, least(a, b))            \
  BINARY("max" type, T, T, T, most(a, b))             \
  UNARY("abs" type, T, T, fabsl(a))                   \
  UNARY("neg" type, T, T, -a)                         \
  PREDICATE("setp.ne" type, T, "%1, %2", a<b || a> b) \
  PREDICATE("setp.geu" type, T, "%1, %2", !(a < b))
OTHER_FORMS(".f32", F32)
OTHER_FORMS(".ftz.f32", F32)
OTHER_FORMS(".f64", F64)
UNARY("rcp.rn.f32", F32, F32, 1 / a)
UNARY("rcp.rp.f64", F64, F64, 1 / a)
TERNARY("fma.rn.sat.f32", F32, F32, F32, F32, fmal(a, b, c))
BINARY("copysign.f64", F64, F64, F64, copysignl(b, a))
BINARY("set.nan.f32.f64", F32, F64, F64, isunordered(a, b))
PREDICATE("testp.finite.f32", F32, "%1", isfinite(a))
PREDICATE("testp.notanumber.f64", F64, "%1", isnan(a))
PREDICATE("testp.subnormal.f32", F32, "%1", a != 0 && fabsl(a) < 0x1p-126L)

BINARY("add.f16", F16, F16, F16, a + b)
BINARY("sub.f16x2", F16x2, F16x2, F16x2, a - b)
BINARY("mul.f16x2", F16x2, F16x2, F16x2, a* b)
BINARY("add.ftz.sat.f16x2", F16x2, F16x2, F16x2, a + b)
TERNARY("fma.rn.f16x2", F16x2, F16x2, F16x2, F16x2, fmal(a, b, c))
UNARY("neg.f16x2", F16x2, F16x2, -a)
UNARY("abs.ftz.f16", F16, F16, fabsl(a))
PREDICATE("setp.lt.f16", F16, "%1, %2", a < b)
BINARY("set.le.f16x2.f16x2", F16x2, F16x2, F16x2, a <= b)
BINARY("set.gtu.ftz.u32.f16x2", U16x2, F16x2, F16x2, a <= b ? 0 : 0xffff)

static Real wave_bound(Real angle) {
  return fabsl(angle) <= 2 * M_PI ? exp2l(-20.5) : fabsl(angle) <= 100 * M_PI ? exp2l(-14.7) : INFINITY;
}

// A bound in ulp from the rounded truth is half an ulp more from the truth.
APPROXIMATE("ex2.approx.f32", F32, "%1", exp2l(a), 2.5 * ulp)
APPROXIMATE("ex2.approx.ftz.f32", F32, "%1", exp2l(a), 2.5 * ulp)
APPROXIMATE("rcp.approx.ftz.f32", F32, "%1", 1 / a, ulp)
APPROXIMATE("div.full.f32", F32, "%1, %2", a / b, 2 * ulp)
APPROXIMATE("div.approx.ftz.f32", F32, "%1, %2", a / b, fabsl(b) > 0x1p126L ? INFINITY : 2 * ulp)
APPROXIMATE("sqrt.approx.f32", F32, "%1", sqrtl(a), truth * 0x1p-23L)
APPROXIMATE("rsqrt.approx.f32", F32, "%1", 1 / sqrtl(a), truth* exp2l(-22.9))
APPROXIMATE("lg2.approx.f32", F32, "%1", log2l(a), isfinite(truth) ? fmaxl(fabsl(truth), 1) * 0x1p-22L : 0)
APPROXIMATE("sin.approx.f32", F32, "%1", sinl(a), wave_bound(a))
APPROXIMATE("cos.approx.ftz.f32", F32, "%1", cosl(a), wave_bound(a))
APPROXIMATE("tanh.approx.f32", F32, "%1", tanhl(a), fabsl(truth) * 0x1p-11L)
APPROXIMATE("ex2.approx.f16x2", F16x2, "%1", exp2l(a), ulp == 0 ? 0 : fmaxl(truth * exp2l(-9.9), ulp))
APPROXIMATE("tanh.approx.f16", F16, "%1", tanhl(a), exp2l(-10.987))

// The math library is built on those approximations, and must keep its own bounds.
#define SINGLE_FUNCTION(function, ulps)                                                                              \
  FORM_COUNTED(__COUNTER__, #function "f", F32, F32, F32, F32, d = __float_as_uint(function##f(__uint_as_float(a))), \
               function##l(a), BOUND(((ulps) + 0.5) * ulp))
#define DOUBLE_FUNCTION(function, ulps)                                                     \
  FORM_COUNTED(__COUNTER__, #function, F64, F64, F64, F64,                                  \
               d = __double_as_longlong(function(__longlong_as_double(a))), function##l(a), \
               BOUND(((ulps) + 0.5) * ulp))
SINGLE_FUNCTION(exp, 2)
SINGLE_FUNCTION(expm1, 1)
SINGLE_FUNCTION(log, 1)
SINGLE_FUNCTION(log1p, 1)
SINGLE_FUNCTION(tanh, 2)
SINGLE_FUNCTION(erf, 2)
SINGLE_FUNCTION(sin, 2)
DOUBLE_FUNCTION(exp, 1)
DOUBLE_FUNCTION(log, 1)
DOUBLE_FUNCTION(log1p, 1)
DOUBLE_FUNCTION(tanh, 1)

}  // namespace lockstep::conformance
