#include "gpu/virtual/instructions/half_cells.h"

#include "gpu/virtual/instructions/narrow_formats.h"
#include "gpu/virtual/model/fast_paths.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

namespace lockstep::vgpu {

#if defined(__x86_64__)
const bool kUsesF16c = [] {
  unsigned unused = 0, features = 0;
  return kUsesAvx2 && __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_F16C) != 0;
}();
#endif

namespace {

struct HalfCodec {
  void (*widen)(const uint16_t* codes, float* values);
  void (*narrow)(const float* values, uint16_t* codes);
};

template <class Format>
constexpr HalfCodec kPlainCodec = {[](const uint16_t* codes, float* values) {
                                     std::transform(codes, codes + HalfValues::kCount, values, Format::value_of);
                                   },
                                   [](const float* values, uint16_t* codes) {
                                     for (size_t i = 0; i < HalfValues::kCount; ++i)
                                       codes[i] = static_cast<uint16_t>(Format::code_of(values[i]));
                                   }};

void widen_bfloats(const uint16_t* __restrict codes, float* __restrict values) {
  for (size_t i = 0; i < HalfValues::kCount; ++i) values[i] = std::bit_cast<float>(uint32_t{codes[i]} << 16);
}

void narrow_to_bfloats(const float* __restrict values, uint16_t* __restrict codes) {
  for (size_t i = 0; i < HalfValues::kCount; ++i) {
    const auto bits = std::bit_cast<uint32_t>(values[i]);
    codes[i] = static_cast<uint16_t>((values[i] == values[i] ? bits + 0x7fff + (bits >> 16 & 1) : bits) >> 16);
  }
}

HalfCodec bfloat_codec() {
  return kFastPaths ? HalfCodec{vectorized<widen_bfloats>(), vectorized<narrow_to_bfloats>()} : kPlainCodec<Bfloat>;
}

#if defined(__x86_64__)
[[gnu::target("avx,f16c")]] void widen_by_f16c(const uint16_t* codes, float* values) {
#pragma GCC unroll 8
  for (size_t i = 0; i < HalfValues::kCount; i += 8) {
    _mm256_storeu_ps(values + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(codes + i))));
  }
}

[[gnu::target("avx,f16c")]] void narrow_by_f16c(const float* values, uint16_t* codes) {
#pragma GCC unroll 4
  for (size_t i = 0; i < HalfValues::kCount; i += 16) {  // a narrower store would stall the load that follows
    const __m128i low = _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT);
    const __m128i high = _mm256_cvtps_ph(_mm256_loadu_ps(values + i + 8), _MM_FROUND_TO_NEAREST_INT);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(codes + i), _mm256_set_m128i(high, low));
  }
}

// A sum that f32 has rounded can mislead only if it lies on a tie of f16. Those are easy to tell among normal results.
[[gnu::target("avx2,fma,f16c")]] bool fuse_by_f16c(const __m128i* a, const __m128i* b, const __m128i* c,
                                                   __m256i* result) {
  constexpr size_t kVectors = HalfValues::kCount / 16;
  __m256i codes[kVectors], doubts = _mm256_setzero_si256(), least = _mm256_set1_epi16(-1), most = doubts;
#pragma GCC unroll 4
  for (size_t i = 0; i < kVectors; ++i) {
    __m128i halves[2];
#pragma GCC unroll 2
    for (size_t at = 2 * i; at < 2 * i + 2; ++at) {
      const __m256 sum = _mm256_fmadd_ps(_mm256_cvtph_ps(a[at]), _mm256_cvtph_ps(b[at]), _mm256_cvtph_ps(c[at]));
      const __m256i dropped = _mm256_castps_si256(sum) & _mm256_set1_epi32(0x1fff);
      doubts |= _mm256_cmpeq_epi32(dropped, _mm256_set1_epi32(0x1000));
      halves[at % 2] = _mm256_cvtps_ph(sum, _MM_FROUND_TO_NEAREST_INT);
    }
    codes[i] = _mm256_set_m128i(halves[1], halves[0]);
    const __m256i magnitudes = codes[i] & _mm256_set1_epi16(0x7fff);
    least = _mm256_min_epu16(least, _mm256_sub_epi16(magnitudes, _mm256_set1_epi16(1)));  // a zero is always right
    most = _mm256_max_epu16(most, magnitudes);
  }
  doubts |= _mm256_subs_epu16(_mm256_set1_epi16(0x400), least) | _mm256_subs_epu16(most, _mm256_set1_epi16(0x7c00));
  if (_mm256_testz_si256(doubts, doubts) == 0) return false;
#pragma GCC unroll 4
  for (size_t i = 0; i < kVectors; ++i) result[i] = codes[i];
  return true;
}

HalfCodec f16_codec() { return kUsesF16c ? HalfCodec{widen_by_f16c, narrow_by_f16c} : kPlainCodec<Half>; }
#else
HalfCodec f16_codec() { return kPlainCodec<Half>; }
#endif

const HalfCodec kHalfCodecs[] = {f16_codec(), bfloat_codec()};

}  // namespace

#if defined(__x86_64__)
bool try_to_fuse_f16(const uint32_t* a, const uint32_t* b, const uint32_t* c, uint32_t* result) {
  const auto halves = [](const uint32_t* cells) { return reinterpret_cast<const __m128i*>(cells); };
  return kUsesF16c && fuse_by_f16c(halves(a), halves(b), halves(c), reinterpret_cast<__m256i*>(result));
}
#else
bool try_to_fuse_f16(const uint32_t*, const uint32_t*, const uint32_t*, uint32_t*) { return false; }
#endif

void widen_halves(bool is_bfloat, const uint32_t* cells, float* values) {
  kHalfCodecs[is_bfloat ? 1 : 0].widen(reinterpret_cast<const uint16_t*>(cells), values);
}

void narrow_to_halves(bool is_bfloat, const float* values, uint32_t* cells) {
  kHalfCodecs[is_bfloat ? 1 : 0].narrow(values, reinterpret_cast<uint16_t*>(cells));
}

}  // namespace lockstep::vgpu
