// ldmatrix, stmatrix and movmatrix, which move 8 x 8 matrices of halves. Eight lanes give the addresses of each
// matrix's rows, and each of those lanes loads or stores its whole row, so all checks apply. The warp then trades
// halves. It does all that as one, so the accesses are ordered with its others.
#include <algorithm>
#include <cstring>

#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/undefined_flow.h"
#include "gpu/virtual/instructions/parts.h"
#include "gpu/virtual/instructions/table.h"
#include "gpu/virtual/interpreter/warp.h"

namespace lockstep::vgpu {
namespace {

constexpr uint32_t kSide = 8, kWordsInRow = 4;

// How the registers on one side of a trade hold matrices.
enum class Holding : uint8_t {
  rows,      // lane 8 * matrix + row has that row, in four registers
  fragment,  // each matrix has a register, in which lane 4 * row + column / 2 has an element
  mirrored,  // the same for its transpose
};

struct HalfPlace {
  HalfPlace(Holding holding, uint32_t matrix, uint32_t row, uint32_t column) {
    if (holding == Holding::mirrored) std::swap(row, column);
    index = holding == Holding::rows ? column / 2 : matrix;
    lane = static_cast<int>(holding == Holding::rows ? kSide * matrix + row : kWordsInRow * row + column / 2);
    shift = column % 2 * 16;
  }

  uint32_t index, shift;
  int lane;
};

// Half by half, with their undefined bits. A half from a lane that takes no part is undefined.
[[gnu::noinline]] void trade_in_full(Warp& warp, const Instruction& instruction, Holding from, Holding to) {
  UndefinedValues& undefined = warp.frame().undefined;
  std::array<Row, kWordsInRow> words{};
  std::array<std::array<UndefinedValues::Value, kWarpSize>, kWordsInRow> states;
  for (uint32_t at = 0; at < instruction.outputs.size() * kSide * kSide; ++at) {
    const uint32_t matrix = at / (kSide * kSide), row = at / kSide % kSide, column = at % kSide;
    const HalfPlace source(from, matrix, row, column), target(to, matrix, row, column);
    if (!has_lane(warp.active, target.lane)) continue;
    UndefinedValues::Value state;
    if (has_lane(warp.active, source.lane)) {
      const Slot input = instruction.inputs[source.index];
      words[target.index].cells[target.lane] |= (warp.bits(input, source.lane) >> source.shift & 0xffff)
                                                << target.shift;
      state = undefined.at(input, source.lane);
    } else if (warp.checks().finds_undefined) {
      state = {~0U, new_origin(warp, warp.site(instruction), target.lane, "read", "a lane that has exited")};
    }
    const uint64_t bits = (state.bits >> source.shift & 0xffff) << target.shift;
    UndefinedValues::Value& joined = states[target.index][target.lane];
    if (bits != 0) joined = {joined.bits | bits, worse(joined.origin, state.origin)};
  }
  for (size_t i = 0; i < instruction.outputs.size(); ++i) {
    warp.assign(instruction.outputs[i], &words[i], warp.active);
    for (const int lane : EachLane(warp.active)) undefined.set(instruction.outputs[i], lane, states[i][lane]);
  }
}

// The four registers that hold rows, from the first lane of one matrix on.
struct RowWords {
  uint32_t* __restrict a, * __restrict b, * __restrict c, * __restrict d;
};

template <Holding kHolding>
void rows_to_fragment(RowWords rows, uint32_t* __restrict fragment) {
  if constexpr (kHolding == Holding::fragment) {
    for (size_t row = 0; row < kSide; ++row) {
      fragment[4 * row] = rows.a[row];
      fragment[4 * row + 1] = rows.b[row];
      fragment[4 * row + 2] = rows.c[row];
      fragment[4 * row + 3] = rows.d[row];
    }
  } else {
    using Halves = uint16_t __attribute__((vector_size(32)));
    auto* to = reinterpret_cast<Halves*>(fragment);
    for (const uint32_t* words : {rows.a, rows.b, rows.c, rows.d}) {
      const Halves& pairs = *reinterpret_cast<const Halves*>(words);
      *to++ = __builtin_shufflevector(pairs, pairs, 0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    }
  }
}

template <Holding kHolding>
void fragment_to_rows(const uint32_t* __restrict fragment, RowWords rows) {
  if constexpr (kHolding == Holding::fragment) {
    for (size_t row = 0; row < kSide; ++row) {
      rows.a[row] = fragment[4 * row];
      rows.b[row] = fragment[4 * row + 1];
      rows.c[row] = fragment[4 * row + 2];
      rows.d[row] = fragment[4 * row + 3];
    }
  } else {
    using Halves = uint16_t __attribute__((vector_size(32)));
    const auto* from = reinterpret_cast<const Halves*>(fragment);
    for (uint32_t* words : {rows.a, rows.b, rows.c, rows.d}) {
      const Halves& columns = *from++;
      *reinterpret_cast<Halves*>(words) =
          __builtin_shufflevector(columns, columns, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
}

// Inputs and outputs never share a register, since the rows are temporaries.
template <Holding kFrom, Holding kTo>
void trade_rows(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  order_lanes(warp, warp.active);
  if (warp.take_done_ahead()) return;
  if (!warp.may_ignore_undefined(instruction) || warp.active != kAllLanes) {
    return trade_in_full(warp, instruction, kFrom, kTo);
  }
  const Slot* rows = kFrom == Holding::rows ? instruction.inputs.data() : instruction.outputs.data();
  for (size_t matrix = 0; matrix < instruction.outputs.size(); ++matrix) {
    const auto word = [&](size_t index) { return warp.cells<uint32_t>(rows[index]) + kSide * matrix; };
    const RowWords words{word(0), word(1), word(2), word(3)};
    if constexpr (kFrom == Holding::rows) {
      rows_to_fragment<kTo>(words, warp.cells<uint32_t>(instruction.outputs[matrix]));
    } else {
      fragment_to_rows<kFrom>(warp.cells<uint32_t>(instruction.inputs[matrix]), words);
    }
  }
}

void transpose_fragment(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  if (!warp.may_ignore_undefined(instruction) || warp.active != kAllLanes) {
    return trade_in_full(warp, instruction, Holding::fragment, Holding::mirrored);
  }
  Row rows;
  uint32_t* first = rows.cells.data();
  const RowWords words{first, first + kSide, first + size_t{2} * kSide, first + size_t{3} * kSide};
  fragment_to_rows<Holding::fragment>(warp.cells<uint32_t>(instruction.inputs[0]), words);
  rows_to_fragment<Holding::mirrored>(words, warp.cells<uint32_t>(instruction.outputs[0]));
}

// Only the first `mode` lanes give addresses. The others repeat those, whatever their own registers hold.
void repeat_addresses(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  UndefinedValues& undefined = warp.frame().undefined;
  const Slot from = instruction.inputs[0], to = instruction.outputs[0];
  for (const int lane : EachLane(warp.active)) {
    const int source = lane & static_cast<int>(instruction.mode - 1);
    warp.set_bits(to, lane, has_lane(warp.active, source) ? warp.bits(from, source) : 0);
    if (undefined.any()) undefined.set(to, lane, undefined.at(from, source));
  }
}

void take_square_of_halves(Decoder& decoder) {
  decoder.ignore({"sync", "aligned"});
  if (!decoder.take("m8n8") || !decoder.take("b16")) decoder.unsupported();
}

void decode_move_matrix(Decoder& decoder) {
  take_square_of_halves(decoder);
  if (!decoder.take("trans")) decoder.unsupported();
  emit_warp_wide(decoder, vectorized<transpose_fragment>(), {decoder.output(0, Type::b32)},
                 {decoder.input(1, Type::b32)})
      .flow = Flow::shuffled;
}

void decode_rows_transfer(Decoder& decoder) {
  take_square_of_halves(decoder);
  const auto doublings = decoder.take_one_of({"x1", "x2", "x4"});
  if (!doublings) decoder.unsupported();
  const uint32_t matrices = 1U << *doublings;
  const bool loads = decoder.name() == "ldmatrix", transposes = decoder.take("trans");
  const Space space = decoder.take_space();
  Decoder::Pointer pointer = decoder.pointer(loads ? 1 : 0);
  if (kSide * matrices < kWarpSize) {
    const Slot given = std::exchange(pointer.base, decoder.temporary(pointer.base.size == 8 ? Type::b64 : Type::b32));
    Instruction& repetition = emit_warp_wide(decoder, repeat_addresses, {pointer.base}, {given});
    repetition.mode = kSide * matrices;
    repetition.flow = Flow::shuffled;
  }
  std::vector<Slot> rows(kWordsInRow);
  std::ranges::generate(rows, [&] { return decoder.temporary(Type::b32); });

  if (loads) {
    emit_warp_sync(decoder);
    emit_load(decoder, space, pointer, Type::b32, rows).access.feeds_fragments = !transposes;
    const Handler trade = transposes ? vectorized<trade_rows<Holding::rows, Holding::mirrored>>()
                                     : vectorized<trade_rows<Holding::rows, Holding::fragment>>();
    emit_warp_wide(decoder, trade, decoder.outputs(0, Type::b32, matrices), rows).flow = Flow::shuffled;
    return;
  }
  std::vector<Slot> fragments = decoder.inputs(1, Type::b32, matrices);
  for (size_t i = matrices; i < kWordsInRow; ++i) fragments.push_back(fragments[i % matrices]);
  const Handler trade = transposes ? vectorized<trade_rows<Holding::mirrored, Holding::rows>>()
                                   : vectorized<trade_rows<Holding::fragment, Holding::rows>>();
  emit_warp_wide(decoder, trade, rows, fragments).flow = Flow::shuffled;
  emit_store(decoder, space, pointer, Type::b32, rows);
  emit_warp_sync(decoder);
}

}  // namespace

InstructionRows square_matrix_rows() {
  static constexpr InstructionRow kRows[] = {
      {"ldmatrix", Operands::any, decode_rows_transfer},
      {"stmatrix", Operands::any, decode_rows_transfer},
      {"movmatrix", Operands::any, decode_move_matrix},
  };
  return kRows;
}

}  // namespace lockstep::vgpu
