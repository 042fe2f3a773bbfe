// A register of A or B is a tile of eight lines of 16 bytes. Two registers of f32 are an 8 x 8 tile of sums, with the
// even columns in the first. So a vector holds one row of a tile here, with its even columns before its odd ones.
#include "gpu/virtual/instructions/tile_product.h"

#include <limits>

#include "gpu/virtual/instructions/common_product.h"
#include "gpu/virtual/instructions/float_bits.h"
#include "gpu/virtual/instructions/half_cells.h"
#include "gpu/virtual/model/quads.h"

namespace lockstep::vgpu {
namespace {

using FourSingles = float __attribute__((vector_size(16)));
using TileRow = float __attribute__((vector_size(32)));

constexpr size_t kTileLines = 8, kAddedAtOnce = 4, kMostInTile = sizeof(Row), kDeepestProduct = 32, kMostOfA = 512;

using TileSums = std::array<TileRow, kTileLines>;

// Where a vector holds this column.
constexpr size_t place_of_column(size_t column) { return column % 2 * 4 + column / 2; }

// To the digits of f32, but with no largest value.
double truncated(double value) {
  if (std::abs(value) < std::numeric_limits<float>::min()) return static_cast<float>(value);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> 29 << 29);
}

template <class Code, class Widen>
void widen_each(const uint32_t* __restrict cells, float* __restrict values, Widen widen) {
  for (size_t i = 0; i < sizeof(Row) / sizeof(Code); ++i) values[i] = widen(reinterpret_cast<const Code*>(cells)[i]);
}

void widen_small_or_large(Type type, const uint32_t* cells, float* values) {
  const auto itself = [](auto code) { return static_cast<float>(code); };
  switch (type) {
    case Type::tf32:
      return widen_each<uint32_t>(cells, values, [](uint32_t code) {
        return std::bit_cast<float>(code >> kTensorFloatShift << kTensorFloatShift);
      });
    case Type::e4m3:
      return widen_each<uint8_t>(cells, values, [](uint32_t code) { return E4m3::value_of(code); });
    case Type::e5m2:
      return widen_each<uint8_t>(cells, values, [](uint32_t code) { return E5m2::value_of(code); });
    case Type::s8:
      return widen_each<int8_t>(cells, values, itself);
    default:
      return widen_each<uint8_t>(cells, values, itself);
  }
}

// Gives whether f32 has the range for sums of their products. Unless those are fused, it must also hold each exactly.
template <bool kFuses>
bool widen_tile(Type type, const uint32_t* cells, float* values, size_t count) {
  if (type == Type::f16 || type == Type::bf16) {
    widen_halves(type == Type::bf16, cells, values);
  } else {
    widen_small_or_large(type, cells, values);
  }
  if (type != Type::bf16 && type != Type::tf32) return true;
  uint32_t doubts = 0;
  for (size_t first = 0; first < count; first += kWarpSize) {
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      const float magnitude = std::abs(values[first + lane]);
      doubts |= to_cell<bool>((magnitude > kLargestPlainFactor) |
                              (!kFuses & (magnitude < 1 / kLargestPlainFactor) & (magnitude != 0)));
    }
  }
  return doubts == 0;
}

// Four steps of depth, from the eight lines of a tile of B to a vector each.
void transpose_steps(const float* lines, size_t line_length, TileRow* steps) {
  const auto line = [&](size_t index) { return *reinterpret_cast<const FourSingles*>(lines + index * line_length); };
  std::array<TileRow, kAddedAtOnce> pairs;
#pragma GCC unroll 4
  for (size_t i = 0; i < kAddedAtOnce; ++i) {
    pairs[i] = __builtin_shufflevector(line(2 * i), line(2 * i + 1), 0, 1, 2, 3, 4, 5, 6, 7);
  }
  transpose_quads(pairs);
#pragma GCC unroll 4
  for (size_t i = 0; i < kAddedAtOnce; ++i) steps[i] = pairs[i];
}

// Between two rows of a tile, and their even and odd columns. It is its own inverse.
void trade_halves(const TileRow& a, const TileRow& b, TileRow& first, TileRow& second) {
  first = __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
  second = __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15);
}

void make_canonical(TileRow& row) { row = row <= INFINITY ? row : TileRow{} + canonical(NAN); }

void load_singles(const uint32_t* const* registers, TileSums& sums) {
  const auto *even = reinterpret_cast<const TileRow*>(registers[0]),
             *odd = reinterpret_cast<const TileRow*>(registers[1]);
#pragma GCC unroll 4
  for (size_t i = 0; i < kTileLines / 2; ++i) trade_halves(even[i], odd[i], sums[2 * i], sums[2 * i + 1]);
}

void store_singles(TileSums& sums, uint32_t* const* registers) {
  auto *even = reinterpret_cast<TileRow*>(registers[0]), *odd = reinterpret_cast<TileRow*>(registers[1]);
#pragma GCC unroll 4
  for (size_t i = 0; i < kTileLines / 2; ++i) {
    make_canonical(sums[2 * i]);
    make_canonical(sums[2 * i + 1]);
    trade_halves(sums[2 * i], sums[2 * i + 1], even[i], odd[i]);
  }
}

void narrow_sums(TileSums& sums, uint32_t* cells) {
  for (TileRow& row : sums) make_canonical(row);
  narrow_to_halves(false, reinterpret_cast<float*>(sums.data()), cells);
}

// One tile of D, from the widened A and a vector for each step of B.
template <bool kFuses>
struct TileFactors {
  const float* a;  // its first tile
  size_t line_length, depth, next_tile;
  const TileRow* b;

  // Calls after_four() whenever the sums have been added to.
  template <class AfterFour>
  void add_to(TileSums& sums, AfterFour after_four) const {
    const float* tile = a;
    for (size_t step = 0, within = 0; step < depth; step += kAddedAtOnce) {
      const TileRow factors[] = {b[step], b[step + 1], b[step + 2], b[step + 3]};
      const float* line = tile + within;
#pragma GCC unroll 8
      for (size_t row = 0; row < kTileLines; ++row, line += line_length) {
        TileRow four = line[0] * factors[0];
#pragma GCC unroll 3
        for (size_t at = 1; at < kAddedAtOnce; ++at) {
          const auto fused = [&](int i) { return std::fma(line[at], factors[at][i], four[i]); };
          four = kFuses ? TileRow{fused(0), fused(1), fused(2), fused(3), fused(4), fused(5), fused(6), fused(7)}
                        : line[at] * factors[at] + four;
        }
        sums[row] += four;
      }
      after_four();
      if ((within += kAddedAtOnce) == line_length) within = 0, tile += next_tile;
    }
  }

  void sum_in_f32(const TileProduct& product, size_t tile) const {
    TileSums sums;
    load_singles(product.addends + 2 * tile, sums);
    add_to(sums, [] {});
    store_singles(sums, product.sums + 2 * tile);
  }

  void sum_in_f16(const TileProduct& product, size_t tile) const {
    TileSums sums;
    widen_halves(false, product.addends[tile], reinterpret_cast<float*>(sums.data()));
    for (TileRow& row : sums) row = __builtin_shufflevector(row, row, 0, 2, 4, 6, 1, 3, 5, 7);
    add_to(sums, [&] {
      Row halves;
      narrow_sums(sums, halves.cells.data());
      widen_halves(false, halves.cells.data(), reinterpret_cast<float*>(sums.data()));
    });
    for (TileRow& row : sums) row = __builtin_shufflevector(row, row, 0, 4, 1, 5, 2, 6, 3, 7);
    narrow_sums(sums, product.sums[tile]);
  }

  // f32 holds the sum of 32 products of bytes exactly.
  void sum_in_integers(const TileProduct& product, size_t tile) const {
    using Limits = std::numeric_limits<int32_t>;
    TileSums sums{};
    add_to(sums, [] {});
    for (size_t parity = 0; parity < 2; ++parity) {
      const uint32_t* addends = product.addends[2 * tile + parity];
      uint32_t* cells = product.sums[2 * tile + parity];
      for (size_t lane = 0; lane < kWarpSize; ++lane) {
        const auto sum =
            static_cast<int64_t>(sums[lane / 4][4 * parity + lane % 4]) + static_cast<int32_t>(addends[lane]);
        cells[lane] =
            static_cast<uint32_t>(product.saturates ? std::clamp<int64_t>(sum, Limits::min(), Limits::max()) : sum);
      }
    }
  }

  // For factors that leave the range of f32, whose sums are always of f32.
  [[gnu::noinline]] void sum_by_elements(const TileProduct& product, size_t tile) const {
    for (size_t element = 0; element < kTileLines * kTileLines; ++element) {
      const size_t row = element / kTileLines, column = element % kTileLines;
      double of_a[kDeepestProduct], of_b[kDeepestProduct];
      for (size_t step = 0; step < depth; ++step) {
        of_a[step] = a[step / line_length * next_tile + row * line_length + step % line_length];
        of_b[step] = b[step][place_of_column(column)];
      }
      const size_t index = 2 * tile + column % 2, lane = element / 2;
      const auto addend = std::bit_cast<float>(product.addends[index][lane]);
      product.sums[index][lane] = truncating_dot(Type::f32, {of_a, depth}, {of_b, depth}, addend);
    }
  }
};

template <bool kFuses>
void multiply_by_tiles(const TileProduct* given) {
  const TileProduct product = *given;
  const int line_shift = product.a.type == Type::tf32                                  ? 2
                         : product.a.type == Type::f16 || product.a.type == Type::bf16 ? 3
                                                                                       : 4;
  const size_t line_length = size_t{1} << line_shift, in_tile = kTileLines * line_length;
  const size_t row_tiles = product.shape.m / kTileLines, column_tiles = product.shape.n / kTileLines;
  const size_t depth_tiles = product.shape.k >> line_shift;

  alignas(32) float a[kMostOfA];
  bool is_a_in_range = true;
  for (size_t tile = 0; tile < row_tiles * depth_tiles; ++tile) {
    is_a_in_range &= widen_tile<kFuses>(product.a.type, product.a.registers[tile], a + tile * in_tile, in_tile);
  }
  for (size_t column = 0; column < column_tiles; ++column) {
    TileRow b[kDeepestProduct];
    bool is_in_range = is_a_in_range;
    for (size_t deep = 0; deep < depth_tiles; ++deep) {
      alignas(32) float lines[kMostInTile];
      is_in_range &=
          widen_tile<kFuses>(product.b.type, product.b.registers[deep * column_tiles + column], lines, in_tile);
      for (size_t at = 0; at < line_length; at += kAddedAtOnce) {
        transpose_steps(lines + at, line_length, b + deep * line_length + at);
      }
    }
    for (size_t row = 0; row < row_tiles; ++row) {
      const TileFactors<kFuses> factors{a + row * in_tile, line_length, product.shape.k, row_tiles * in_tile, b};
      const size_t tile = column * row_tiles + row;
      if (!is_in_range) {
        factors.sum_by_elements(product, tile);
      } else if (product.sum_type == Type::f32) {
        factors.sum_in_f32(product, tile);
      } else if (product.sum_type == Type::s32) {
        factors.sum_in_integers(product, tile);
      } else {
        factors.sum_in_f16(product, tile);
      }
    }
  }
}

}  // namespace

uint32_t truncating_dot(Type result, std::span<const double> a, std::span<const double> b, double sum) {
  for (size_t first = 0; first < a.size(); first += kAddedAtOnce) {
    double four = truncated(a[first] * b[first]);
    for (size_t at = first + 1; at < first + kAddedAtOnce; ++at) four = truncated(four + a[at] * b[at]);
    sum = truncated(sum + four);
    if (result == Type::f16) sum = from_f16(to_f16(sum));
  }
  if (result == Type::f16) return to_f16(sum);
  return std::bit_cast<uint32_t>(canonical(static_cast<float>(std::abs(sum) >= 0x1p128 ? sum * INFINITY : sum)));
}

void multiply_tiles(const TileProduct& product) {
  const bool is_common = is_common_product(product);
  if (is_common && try_wide_product(product)) return;
  // Called through pointers, so that no arithmetic can be moved out of the environment.
  static bool (*const volatile try_narrow)(const TileProduct&) = try_narrow_product;
  static void (*const volatile multiply)(const TileProduct*) =
      kUsesAvx2 ? with_avx2<multiply_by_tiles<true>, const TileProduct*> : multiply_by_tiles<false>;
  const FloatEnvironment truncating(Rounding::zero, FloatEnvironment::Nested{});
  if (!is_common || !try_narrow(product)) multiply(&product);
}

}  // namespace lockstep::vgpu
