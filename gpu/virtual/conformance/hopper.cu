// bfloat16, tf32, the 8-bit formats and other scalar forms that came with sm_80 to sm_90.
#include "gpu/virtual/conformance/form.cuh"

namespace lockstep::conformance {

BINARY("add.rn.bf16", B16, B16, B16, a + b)
BINARY("sub.rn.bf16x2", B16x2, B16x2, B16x2, a - b)
BINARY("mul.rn.bf16x2", B16x2, B16x2, B16x2, a* b)
TERNARY("fma.rn.bf16x2", B16x2, B16x2, B16x2, B16x2, fmal(a, b, c))
// 1.5 * 2^48 * 10.0625 is a tie, which an addend near 1 breaks about where a double's digits end.
SEQUENCE("fma.rn.bf16.on-a-tie", B16, B16, B16, B16,
         ".reg .b16 x, y; mov.b16 x, 0x57c0; mov.b16 y, 0x4121; fma.rn.bf16 %0, x, y, %1;",
         fmal(0x1.8p48L, 10.0625L, a))
TERNARY("fma.rn.relu.f16", F16, F16, F16, F16, fmal(a, b, c))
UNARY("neg.bf16", B16, B16, -a)
BINARY("min.bf16x2", B16x2, B16x2, B16x2, least(a, b))
BINARY("max.NaN.f16x2", F16x2, F16x2, F16x2, isunordered(a, b) ? NAN : most(a, b))
BINARY("min.NaN.f32", F32, F32, F32, isunordered(a, b) ? NAN : least(a, b))
BINARY("max.xorsign.abs.f32", F32, F32, F32, most(fabsl(a), fabsl(b)) * copysignl(1, a) * copysignl(1, b))
BINARY("set.eq.bf16x2.bf16x2", B16x2, B16x2, B16x2, a == b)
APPROXIMATE("ex2.approx.ftz.bf16x2", B16x2, "%1", exp2l(a), ulp == 0 ? 0 : truth * 0x1p-7L)
APPROXIMATE("tanh.approx.bf16", B16, "%1", tanhl(a), 0x1p-8L)

UNARY("cvt.rn.bf16.f32", B16, F32, a)
UNARY("cvt.rz.bf16.f32", B16, F32, a)
UNARY("cvt.rn.bf16.f64", B16, F64, a)
UNARY("cvt.rp.bf16.s64", B16, S64, a)
UNARY("cvt.rn.bf16.u64", B16, U64, a)
UNARY("cvt.rn.f16.bf16", F16, B16, a)
UNARY("cvt.f32.bf16", F32, B16, a)
UNARY("cvt.rn.relu.satfinite.f16.f32", F16, F32, a)
UNARY("cvt.rn.f16x2.e4m3x2", F16x2, E4m3x2, a)
UNARY("cvt.rn.relu.f16x2.e5m2x2", F16x2, E5m2x2, a)
UNARY("cvt.rn.satfinite.e5m2x2.f16x2", E5m2x2, F16x2, a)

#define TO_PAIR(name, D) SEQUENCE(name, D, F32x2, U32, U32, ".reg .b32 x, y; mov.b64 {x, y}, %1;" name " %0, y, x;", a)
TO_PAIR("cvt.rn.f16x2.f32", F16x2)
TO_PAIR("cvt.rz.relu.bf16x2.f32", B16x2)
TO_PAIR("cvt.rn.satfinite.e4m3x2.f32", E4m3x2)

#define TO_TF32(name) SEQUENCE(name, Tf32, F32, U32, U32, ".reg .b32 t;" name " t, %1; shr.u32 %0, t, 13;", a)
TO_TF32("cvt.rna.tf32.f32")
TO_TF32("cvt.rn.tf32.f32")

BINARY("add.s16x2", S16x2, S16x2, S16x2, a + b)
BINARY("min.u16x2", U16x2, U16x2, U16x2, a < b ? a : b)
BINARY("max.relu.s16x2", S16x2, S16x2, S16x2, fmax(fmax(a, b), 0))
BINARY("min.relu.s32", S32, S32, S32, fmax(fmin(a, b), 0))

}  // namespace lockstep::conformance
