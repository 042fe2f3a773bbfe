// A vector holds half of a register of sums as it lies: four rows, each with its four even or odd columns.
#include "gpu/virtual/instructions/common_product.h"
#include "gpu/virtual/instructions/float_bits.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace lockstep::vgpu {

#if defined(__x86_64__)
namespace {

constexpr size_t kWideDepth = 16, kStepsInTile = 8;
constexpr int kTruncates = _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC;
constexpr __mmask16 kEveryCell = 0xffff;  // without a mask, GCC 12 warns of its own undefined vectors

// Which of a tile's 64 halves goes where.
struct alignas(64) HalfOrder {
  template <class Source>
  constexpr explicit HalfOrder(Source source) {
    for (uint16_t at = 0; at < 64; ++at) sources[at] = source(at);
  }
  uint16_t sources[64]{};
};

// For four rows at a time, their even steps and then their odd ones.
constexpr HalfOrder kOrderOfA([](int at) { return at / 32 * 32 + at % 16 * 2 + at / 16 % 2; });
// For each step, its even columns and then its odd ones.
constexpr HalfOrder kOrderOfB([](int at) { return (at % 4 * 2 + at / 4 % 2) * 8 + at / 8; });

template <bool kIsBfloat>
LOCKSTEP_WITH_AVX512 void widen_in_order(const uint32_t* tile, const HalfOrder& order, __m512* values) {
  const __m512i low = _mm512_load_si512(tile), high = _mm512_load_si512(tile + 16);
#pragma GCC unroll 2
  for (size_t half = 0; half < 2; ++half) {
    const __m512i codes = _mm512_permutex2var_epi16(low, _mm512_load_si512(order.sources + 32 * half), high);
    const __m256i parts[] = {__builtin_shufflevector(codes, codes, 0, 1, 2, 3),
                             __builtin_shufflevector(codes, codes, 4, 5, 6, 7)};
#pragma GCC unroll 2
    for (const __m256i part : parts) {
      *values++ = kIsBfloat ? _mm512_castsi512_ps(_mm512_maskz_slli_epi32(
                                  kEveryCell, _mm512_maskz_cvtepu16_epi32(kEveryCell, part), 16))
                            : _mm512_maskz_cvtph_ps(kEveryCell, part);
    }
  }
}

LOCKSTEP_WITH_AVX512 bool are_bfloats_in_range(const uint32_t* const* tiles, size_t count) {
  const __m512i magnitude = _mm512_set1_epi16(INT16_MAX);
  __m512i most = _mm512_setzero_si512();
  for (size_t i = 0; i < count; ++i) {
    most = _mm512_max_epi16(
        most, _mm512_max_epi16(_mm512_load_si512(tiles[i]) & magnitude, _mm512_load_si512(tiles[i] + 16) & magnitude));
  }
  return _mm512_cmpgt_epi16_mask(most, _mm512_set1_epi16(kLargestPlainBfloat)) == 0;
}

// Four steps from kFirst on, for all 16 rows. `a` has the two tiles of that depth, and `b` the one.
template <int kFirst>
LOCKSTEP_WITH_AVX512 void add_four_steps(const __m512* a, const __m512* b, __m512 (&sums)[4][2]) {
  constexpr int kFirstPair = kFirst / 2 * 0x55, kSecondPair = kFirstPair + 0x55;  // each repeats one cell of four
  __m512 columns[4][2];
#pragma GCC unroll 8
  for (size_t i = 0; i < 8; ++i) {
    columns[i / 2][i % 2] =
        _mm512_maskz_broadcast_f32x4(kEveryCell, reinterpret_cast<const __m128*>(b)[2 * kFirst + i]);
  }
#pragma GCC unroll 4
  for (size_t quarter = 0; quarter < 4; ++quarter) {
    const __m512 even = a[2 * quarter], odd = a[2 * quarter + 1];
    const __m512 rows[] = {
        _mm512_maskz_permute_ps(kEveryCell, even, kFirstPair), _mm512_maskz_permute_ps(kEveryCell, odd, kFirstPair),
        _mm512_maskz_permute_ps(kEveryCell, even, kSecondPair), _mm512_maskz_permute_ps(kEveryCell, odd, kSecondPair)};
#pragma GCC unroll 2
    for (size_t parity = 0; parity < 2; ++parity) {
      __m512 four = _mm512_maskz_mul_round_ps(kEveryCell, rows[0], columns[0][parity], kTruncates);
#pragma GCC unroll 3
      for (size_t at = 1; at < 4; ++at) four = _mm512_fmadd_round_ps(rows[at], columns[at][parity], four, kTruncates);
      sums[quarter][parity] = _mm512_maskz_add_round_ps(kEveryCell, sums[quarter][parity], four, kTruncates);
    }
  }
}

template <bool kIsBfloat>
LOCKSTEP_WITH_AVX512 bool multiply_widely(const TileProduct& product) {
  const size_t column_tiles = product.shape.n / 8;
  if (kIsBfloat &&
      !(are_bfloats_in_range(product.a.registers, 4) && are_bfloats_in_range(product.b.registers, 2 * column_tiles))) {
    return false;
  }
  __m512 a[16];
#pragma GCC unroll 4
  for (size_t tile = 0; tile < 4; ++tile) widen_in_order<kIsBfloat>(product.a.registers[tile], kOrderOfA, a + 4 * tile);
  const __m512 nan = _mm512_set1_ps(canonical(NAN));
  for (size_t column = 0; column < column_tiles; ++column) {
    const auto index = [&](size_t quarter, size_t parity) { return 4 * column + quarter / 2 * 2 + parity; };
    __m512 b[2][4], sums[4][2];
    widen_in_order<kIsBfloat>(product.b.registers[column], kOrderOfB, b[0]);
    widen_in_order<kIsBfloat>(product.b.registers[column_tiles + column], kOrderOfB, b[1]);
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      sums[i / 2][i % 2] = _mm512_load_ps(product.addends[index(i / 2, i % 2)] + i / 2 % 2 * 16);
    }
    for (size_t deep = 0; deep < kWideDepth / kStepsInTile; ++deep) {
      add_four_steps<0>(a + 8 * deep, b[deep], sums);
      add_four_steps<4>(a + 8 * deep, b[deep], sums);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const __m512 sum = sums[i / 2][i % 2];
      _mm512_store_ps(product.sums[index(i / 2, i % 2)] + i / 2 % 2 * 16, sum <= INFINITY ? sum : nan);
    }
  }
  return true;
}

}  // namespace

bool try_wide_product(const TileProduct& product) {
  return kUsesAvx512 &&
         (product.a.type == Type::f16 ? multiply_widely<false>(product) : multiply_widely<true>(product));
}
#else
bool try_wide_product(const TileProduct&) { return false; }
#endif

}  // namespace lockstep::vgpu
