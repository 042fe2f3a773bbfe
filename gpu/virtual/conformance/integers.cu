// Integer arithmetic, logic and the video instructions.
#include "gpu/virtual/conformance/form.cuh"

namespace lockstep::conformance {

static __int128 wide(__int128 value) { return value; }
static Real to_s32(Real value) { return clamped(value, INT32_MIN, INT32_MAX); }
static int64_t low_24(int32_t value) { return (value & 0x7fffff) - (value & 0x800000); }
static uint64_t joined(uint64_t high, uint32_t low) { return high << 32 | low; }
static int byte_of(uint64_t word, int index, bool is_signed = false) {
  const int byte = static_cast<int>(word >> 8 * index & 255);
  return is_signed && byte > 127 ? byte - 256 : byte;
}

static uint64_t field(uint64_t a, int width, int start, int length, bool is_signed) {
  const int last = start + length - 1 < width ? start + length - 1 : width - 1;
  const uint64_t fill = is_signed && length > 0 ? a >> last & 1 : 0;
  uint64_t result = 0;
  for (int i = 0; i < width; ++i) result |= (i < length && start + i < width ? a >> (start + i) & 1 : fill) << i;
  return result;
}

static uint32_t ones(int start, int length) { return start > 31 ? 0 : field(~0U, 32, 0, length, false) << start; }
static int highest(uint64_t a) { return a == 0 ? -1 : 63 - __builtin_clzll(a); }
static uint64_t reversed(uint64_t a, int width) {
  return width == 0 ? 0 : (a & 1) << (width - 1) | reversed(a >> 1, width - 1);
}

static int nth_set(uint32_t mask, int base, int offset) {
  for (int at = base, seen = 0; at >= 0 && at<32; at += offset> 0 ? 1 : -1) {
    if ((mask >> at & 1) != 0 && ++seen >= abs(offset)) return at;
    if (offset == 0) break;
  }
  return -1;
}

// source(i) is the selector of byte i.
template <class Source>
static uint32_t permuted(uint32_t a, uint32_t b, Source source) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t byte = byte_of(joined(b, a), source(i) & 7);
    result |= ((source(i) & 8) != 0 ? byte / 128 * 255 : byte) << 8 * i;
  }
  return result;
}

static uint32_t dot4(uint32_t a, bool is_a_signed, uint32_t b, bool is_b_signed) {
  int sum = 0;
  for (int i = 0; i < 4; ++i) sum += byte_of(a, i, is_a_signed) * byte_of(b, i, is_b_signed);
  return sum;
}

#define INTEGER_FORMS(type, T, width)                                                                         \
  BINARY("add." type, T, T, T, wide(a) + b)                                                                   \
  BINARY("sub." type, T, T, T, wide(a) - b)                                                                   \
  BINARY("mul.lo." type, T, T, T, static_cast<uint64_t>(a) * b)                                               \
  TERNARY("mad.hi." type, T, T, T, T, (static_cast<unsigned __int128>(a) * b >> (width)) + c)                 \
  BINARY("min." type, T, T, T, a < b ? a : b)                                                                 \
  BINARY("max." type, T, T, T, a < b ? b : a)                                                                 \
  TERNARY("sad." type, T, T, T, T, c + (a < b ? wide(b) - a : wide(a) - b))                                   \
  BINARY("shr." type, T, T, Count, wide(a) >> b)                                                              \
  PREDICATE("setp.le." type, T, "%1, %2", a <= b)                                                             \
  SEQUENCE("div." type, T, T, T, T,                                                                           \
           ".reg .b" #width " t; or.b" #width " t, %2, 2; and.b" #width " t, t, -2; div." type " %0, %1, t;", \
           wide(a) / static_cast<T::Value>((b | 2) & ~1LL))                                                   \
  SEQUENCE("rem." type, T, T, T, T,                                                                           \
           ".reg .b" #width " t; or.b" #width " t, %2, 2; and.b" #width " t, t, -2; rem." type " %0, %1, t;", \
           wide(a) % static_cast<T::Value>((b | 2) & ~1LL))
INTEGER_FORMS("s16", S16, 16)
INTEGER_FORMS("u32", U32, 32)
INTEGER_FORMS("s32", S32, 32)
INTEGER_FORMS("u64", U64, 64)
INTEGER_FORMS("s64", S64, 64)

UNARY("abs.s16", S16, S16, abs(a))
UNARY("neg.s64", S64, S64, -wide(a))
BINARY("add.sat.s32", S32, S32, S32, to_s32(wide(a) + b))
BINARY("sub.sat.s32", S32, S32, S32, to_s32(wide(a) - b))
BINARY("mul.wide.s16", S32, S16, S16, a* b)
BINARY("mul.wide.u32", U64, U32, U32, wide(a) * b)
TERNARY("mad.lo.s32", S32, S32, S32, S32, wide(a) * b + c)
TERNARY("mad.wide.s32", S64, S32, S32, S64, wide(a) * b + c)
TERNARY("mad.hi.sat.s32", S32, S32, S32, S32, to_s32((wide(a) * b >> 32) + c))
BINARY("mul24.lo.s32", S32, S32, S32, low_24(a) * low_24(b))
BINARY("mul24.hi.u32", U32, U32, U32, wide(a & 0xffffff) * (b & 0xffffff) >> 16)
TERNARY("mad24.hi.s32", S32, S32, S32, S32, (low_24(a) * low_24(b) >> 16) + c)
TERNARY("dp4a.s32.u32", U32, U32, U32, U32, c + dot4(a, true, b, false))
TERNARY("dp4a.u32.s32", U32, U32, U32, U32, c + dot4(a, false, b, true))
TERNARY("dp2a.hi.s32.s32", U32, S32, U32, U32,
        c + (static_cast<int16_t>(a) * byte_of(b, 2, true) + (a >> 16) * byte_of(b, 3, true)))
TERNARY("dp2a.lo.u32.u32", U32, U32, U32, U32, c + (a & 0xffff) * byte_of(b, 0) + (a >> 16) * byte_of(b, 1))

#define IN_WORDS(text) \
  ".reg .b32 a0, a1, b0, b1; mov.b64 {a0, a1}, %1; mov.b64 {b0, b1}, %2;" text "mov.b64 %0, {a0, a1};"
SEQUENCE("add.cc.u32+addc", U64, U64, U64, U64, IN_WORDS("add.cc.u32 a0, a0, b0; addc.u32 a1, a1, b1;"), a + b)
SEQUENCE("sub.cc.u32+subc", U64, U64, U64, U64, IN_WORDS("sub.cc.u32 a0, a0, b0; subc.u32 a1, a1, b1;"), a - b)
SEQUENCE("subc.cc.u32", U64, U64, U64, U64,
         IN_WORDS("sub.cc.u32 a0, a0, b0; subc.cc.u32 a1, a1, b1; subc.u32 a0, 0, 0; mov.b32 a1, 0;"), a < b ? ~0U : 0)
SEQUENCE("mad.lo.cc.u64+madc.hi", U64, U64, U64, U64,
         ".reg .b64 t; mad.lo.cc.u64 t, %1, %2, %3; madc.hi.u64 %0, %1, %2, 0;",
         (static_cast<unsigned __int128>(a) * b + c) >> 64)

BINARY("and.b16", U16, U16, U16, a& b)
BINARY("or.b32", U32, U32, U32, a | b)
BINARY("xor.b64", U64, U64, U64, a ^ b)
UNARY("not.b16", U16, U16, ~a)
UNARY("cnot.b32", U32, U32, a == 0)
BINARY("shl.b16", U16, U16, Count, wide(a) << b)
BINARY("shl.b64", U64, U64, Count, b < 64 ? a << b : 0)
TERNARY("shf.l.wrap.b32", U32, U32, U32, Count, joined(b, a) << c % 32 >> 32)
TERNARY("shf.r.clamp.b32", U32, U32, U32, Count, joined(b, a) >> (c < 32 ? c : 32))
SEQUENCE("lop3.b32", U32, U32, U32, U32, "lop3.b32 %0, %1, %2, %3, 0x1a;", ((a & b) | c) ^ a)
UNARY("popc.b64", U32, U64, __builtin_popcountll(a))
UNARY("clz.b32", U32, U32, 31 - highest(a))
UNARY("brev.b32", U32, U32, reversed(a, 32))
UNARY("brev.b64", U64, U64, reversed(a, 64))
UNARY("bfind.s32", U32, S32, highest(a < 0 ? ~a : a))
UNARY("bfind.shiftamt.u64", U32, U64, a == 0 ? -1 : 63 - highest(a))
TERNARY("bfe.u32", U32, U32, Count, Count, field(a, 32, b, c, false))
TERNARY("bfe.s32", U32, U32, Count, Count, field(a, 32, b, c, true))
TERNARY("bfe.s64", U64, U64, Count, Count, field(a, 64, b, c, true))
SEQUENCE("bfi.b32", U32, U32, Count, Count, "bfi.b32 %0, %1, 0x5a5a5a5a, %2, %3;",
         (0x5a5a5a5a & ~ones(b, c)) | (wide(a) << b & ones(b, c)))
BINARY("szext.clamp.s32", U32, U32, Count, field(a, 32, 0, b, true))
BINARY("szext.wrap.u32", U32, U32, Count, field(a, 32, 0, b % 32, false))
BINARY("bmsk.clamp.b32", U32, Count, Count, ones(a, b))
BINARY("bmsk.wrap.b32", U32, Count, Count, ones(a % 32, b % 32))
SEQUENCE("fns.b32", U32, U32, Count, Count,
         ".reg .b32 s, t; and.b32 s, %2, 31; shr.u32 t, %3, 3; sub.s32 t, t, 4; fns.b32 %0, %1, s, t;",
         nth_set(a, b % 32, static_cast<int>(c / 8) - 4))

#define PERMUTATION(mode, source)              \
  TERNARY("prmt.b32" mode, U32, U32, U32, U32, \
          permuted(a, b, [&, s = static_cast<int>(c % 4)](int i) -> int { return source; }))
PERMUTATION("", c >> 4 * i)
PERMUTATION(".f4e", s + i)
PERMUTATION(".b4e", (s - i) & 7)
PERMUTATION(".rc8", s)
PERMUTATION(".ecl", i > s ? i : s)
PERMUTATION(".ecr", i < s ? i : s)
PERMUTATION(".rc16", s % 2 * 2 + i % 2)

TERNARY("slct.u32.s32", U32, U32, U32, S32, c >= 0 ? a : b)
TERNARY("slct.ftz.u64.f32", U64, U64, U64, F32, c >= 0 ? a : b)
BINARY("set.hi.u32.u16", U32, U16, U16, a > b ? ~0U : 0)
SEQUENCE("setp.lt.xor.s32", U32, S32, S32, S32,
         ".reg .pred p, q; setp.gt.s32 p, %3, 0; setp.lt.xor.s32 p|q, %1, %2, !p; selp.u32 %0, 1, 0, p; @q add.u32 %0, "
         "%0, 2;",
         (a < b) != (c <= 0) ? 1 : 2)

UNARY("cvt.s64.s16", S64, S16, a)
UNARY("cvt.u64.s32", U64, S32, a)
UNARY("cvt.u16.u64", U16, U64, a)
UNARY("cvt.s32.s8", S32, U32, static_cast<int8_t>(a))
UNARY("cvt.s8.u32", S32, U32, static_cast<int8_t>(a))
UNARY("cvt.sat.u8.s32", U32, S32, clamped(a, 0, 255))
UNARY("cvt.sat.s32.u64", S32, U64, to_s32(a))
UNARY("cvt.sat.s16.s64", S16, S64, clamped(a, -32768, 32767))
UNARY("cvt.sat.u64.s32", U64, S32, a < 0 ? 0 : a)
TERNARY("cvt.pack.sat.s8.s32.b32", U32, S32, S32, U32,
        c << 16 | (static_cast<int>(clamped(a, -128, 127)) & 255) << 8 |
            (static_cast<int>(clamped(b, -128, 127)) & 255))

TERNARY("vadd4.s32.s32.s32.sat", S8x4, S8x4, S8x4, S8x4, clamped(a + b, -128, 127))
TERNARY("vsub2.u32.u32.u32.sat", U16x2, U16x2, U16x2, U16x2, a > b ? a - b : 0)
TERNARY("vavrg2.s32.s32.s32", S16x2, S16x2, S16x2, S16x2, roundl((a + b) / 2.0L))
TERNARY("vabsdiff4.u32.u32.u32", U8x4, U8x4, U8x4, U8x4, abs(a - b))
TERNARY("vset4.s32.u32.lt", U8x4, S8x4, U8x4, U8x4, a < b)
TERNARY("vabsdiff2.u32.u32.u32.add", U32, U32, U32, U32,
        c + llabs((a & 0xffffLL) - (b & 0xffff)) + llabs(int64_t{a >> 16} - (b >> 16)))
TERNARY("vshr.u32.u32.u32.clamp.add", U32, U32, Count, U32, (wide(a) >> b) + c)
SEQUENCE("vmax.s32.s32.u32", U32, U32, U32, U32, "vmax.s32.s32.u32 %0.h1, %1.b2, %2.b0, %3;",
         (c & 0xffff) | static_cast<int>(fmax(byte_of(a, 2, true), byte_of(b, 0))) << 16)

}  // namespace lockstep::conformance
