// A vector holds a quarter of a register of sums as it lies: two rows, each with its four even or odd columns.
#include "gpu/virtual/instructions/common_product.h"
#include "gpu/virtual/instructions/float_bits.h"
#include "gpu/virtual/instructions/half_cells.h"
#include "gpu/virtual/model/quads.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace lockstep::vgpu {

#if defined(__x86_64__)
namespace {

#define LOCKSTEP_WITH_F16C [[gnu::target("avx2,fma,f16c"), gnu::flatten]]

using Singles = float __attribute__((vector_size(32)));

constexpr size_t kRowPairs = 8, kFoursOfSteps = 4;

template <bool kIsBfloat>
LOCKSTEP_WITH_F16C Singles widen_eight(__m128i codes) {
  return kIsBfloat ? _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(codes), 16)) : _mm256_cvtph_ps(codes);
}

// For each four steps of depth, the two rows of a pair side by side.
template <bool kIsBfloat>
LOCKSTEP_WITH_F16C void widen_a(const uint32_t* const* tiles, Singles (&a)[kFoursOfSteps][kRowPairs]) {
#pragma GCC unroll 16
  for (size_t i = 0; i < 2 * kRowPairs; ++i) {
    const auto* rows = reinterpret_cast<const __m128i*>(tiles[i / 4]) + i % 4 * 2;
    a[i / kRowPairs * 2][i % kRowPairs] = widen_eight<kIsBfloat>(_mm_unpacklo_epi64(rows[0], rows[1]));
    a[i / kRowPairs * 2 + 1][i % kRowPairs] = widen_eight<kIsBfloat>(_mm_unpackhi_epi64(rows[0], rows[1]));
  }
}

// For the even columns and the odd ones, a vector with step i in its low half and step 4 + i in its high half.
template <bool kIsBfloat>
LOCKSTEP_WITH_F16C void widen_b(const uint32_t* tile, std::array<Singles, 4> (&b)[2]) {
#pragma GCC unroll 2
  for (size_t parity = 0; parity < 2; ++parity) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      b[parity][i] = widen_eight<kIsBfloat>(reinterpret_cast<const __m128i*>(tile)[2 * i + parity]);
    }
    transpose_quads(b[parity]);
  }
}

template <bool kIsBfloat>
LOCKSTEP_WITH_F16C void multiply_by_pairs(const TileProduct& product) {
  const size_t column_tiles = product.shape.n / 8;
  Singles a[kFoursOfSteps][kRowPairs];
  widen_a<kIsBfloat>(product.a.registers, a);
  for (size_t column = 0; column < column_tiles; ++column) {
    std::array<Singles, 4> b[2][2];
    widen_b<kIsBfloat>(product.b.registers[column], b[0]);
    widen_b<kIsBfloat>(product.b.registers[column_tiles + column], b[1]);
    const uint32_t* const* from = product.addends + 4 * column;
    uint32_t* const* const to = product.sums + 4 * column;
#pragma GCC unroll 1
    for (size_t four = 0; four < kFoursOfSteps; ++four, from = to) {
      Singles columns[2][4];
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i) {
        columns[i / 4][i % 4] =
            _mm256_broadcast_ps(reinterpret_cast<const __m128*>(&b[four / 2][i / 4][i % 4]) + four % 2);
      }
      const uint32_t* const addends[] = {from[0], from[1], from[2], from[3]};
      uint32_t* const sums[] = {to[0], to[1], to[2], to[3]};
#pragma GCC unroll 8
      for (size_t pair = 0; pair < kRowPairs; ++pair) {
        const Singles steps = a[four][pair];
        const Singles rows[] = {_mm256_permute_ps(steps, 0x00), _mm256_permute_ps(steps, 0x55),
                                _mm256_permute_ps(steps, 0xaa), _mm256_permute_ps(steps, 0xff)};
#pragma GCC unroll 2
        for (size_t parity = 0; parity < 2; ++parity) {
          Singles terms = rows[0] * columns[parity][0];
#pragma GCC unroll 3
          for (size_t at = 1; at < 4; ++at) terms = _mm256_fmadd_ps(rows[at], columns[parity][at], terms);
          const size_t index = pair / 4 * 2 + parity;
          reinterpret_cast<Singles*>(sums[index])[pair % 4] =
              reinterpret_cast<const Singles*>(addends[index])[pair % 4] + terms;
        }
      }
    }
    const auto sum = [to](size_t i) -> Singles& { return reinterpret_cast<Singles*>(to[i / 4])[i % 4]; };
    Singles has_nan{};
#pragma GCC unroll 8
    for (size_t i = 0; i < 2 * kRowPairs; i += 2) {
      has_nan = _mm256_or_ps(has_nan, _mm256_cmp_ps(sum(i), sum(i + 1), _CMP_UNORD_Q));
    }
    if (_mm256_movemask_ps(has_nan) == 0) continue;
    for (size_t i = 0; i < 2 * kRowPairs; ++i) sum(i) = sum(i) <= INFINITY ? sum(i) : Singles{} + canonical(NAN);
  }
}

LOCKSTEP_WITH_F16C bool are_plain_bfloats(const uint32_t* const* tiles, size_t count) {
  __m256i most = _mm256_setzero_si256();
  for (size_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (size_t at = 0; at < 4; ++at) {
      most = _mm256_max_epi16(most, reinterpret_cast<const __m256i*>(tiles[i])[at] & _mm256_set1_epi16(INT16_MAX));
    }
  }
  return _mm256_movemask_epi8(_mm256_cmpgt_epi16(most, _mm256_set1_epi16(kLargestPlainBfloat))) == 0;
}

}  // namespace

bool try_narrow_product(const TileProduct& product) {
  if (!kUsesF16c) return false;
  if (product.a.type == Type::f16) return multiply_by_pairs<false>(product), true;
  if (!are_plain_bfloats(product.a.registers, 4) || !are_plain_bfloats(product.b.registers, product.shape.n / 4))
    return false;
  multiply_by_pairs<true>(product);
  return true;
}
#else
bool try_narrow_product(const TileProduct&) { return false; }
#endif

}  // namespace lockstep::vgpu
