// Moving matrices between memory and fragments: wmma.load and wmma.store. Each becomes ordinary loads or stores, so all
// checks apply. The warp does them as one, so they are ordered with its other accesses.
#include <fmt/core.h>

#include "gpu/virtual/instructions/fragment.h"
#include "gpu/virtual/instructions/parts.h"
#include "gpu/virtual/instructions/table.h"
#include "gpu/virtual/interpreter/launch.h"
#include "gpu/virtual/interpreter/warp.h"

namespace lockstep::vgpu {
namespace {

Slot lane_number(Decoder& decoder) { return decoder.input(ptx::Operand{.name = "%laneid"}, Type::u32); }

uint64_t widened_address(uint32_t address) { return address; }
uint64_t offset_address(uint64_t address, uint64_t offset) { return address + offset; }

Slot address_in(Decoder& decoder, size_t operand) {
  auto [base, offset] = decoder.pointer(operand);
  if (base.size != 8) base = emit_step(decoder, lanewise<widened_address>, Type::u64, {base});
  return emit_step(decoder, fast<offset_address>(), Type::u64, {base, decoder.constant(offset, Type::u64)});
}

// Where an element of lane 0 lies, and how the other lanes' lie from it. It travels as the mode.
struct ElementPlace {
  uint8_t line, depth, run;
  uint8_t bits : 7;
  uint8_t has_adjacent_lines : 1;  // rather than adjacent elements of one line
};

uint64_t element_address(Mode mode, uint64_t matrix, uint32_t stride, uint32_t lane) {
  const auto place = std::bit_cast<ElementPlace>(mode.bits);
  const uint32_t line = place.line + lane / 4, depth = place.depth + lane % 4 * place.run;
  const uint32_t swapped = (line ^ depth) & (0U - place.has_adjacent_lines), bits = place.bits;
  return matrix + (uint64_t{(line ^ swapped) * bits} * stride + uint64_t{(depth ^ swapped) * bits}) / 8;
}

// Inputs: the matrix's address, its stride, and the bits of an element. The mode is the alignment of each row or
// column. Whether a card faults depends on the accesses that ptxas chooses, so this is a finding but no CUDA error.
void check_matrix_alignment(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const int lane = first_lane(warp.active);
  const auto input = [&](size_t index) { return warp.bits(instruction.inputs[index], lane); };
  const uint64_t alignment = instruction.mode, stride = input(1);
  const bool is_start_aligned = input(0) % alignment == 0;
  if (is_start_aligned && stride * input(2) % (8 * alignment) == 0) return;
  const Site site = warp.site(instruction);
  warp.launch().findings().add({FindingKind::misaligned, site}, [&] {
    const std::string part = is_start_aligned ? fmt::format("stride, {} elements,", stride) : "address";
    return warp.launch().findings().located(
        {.message = fmt::format("a wmma matrix's {} is not a multiple of {} bytes", part, alignment)},
        {warp.party(site, lane, "access")});
  });
}

// The matrix in memory that a wmma.load or wmma.store names.
class StoredMatrix {
 public:
  StoredMatrix(Decoder& decoder, Fragment::Role role, Type type, size_t address_operand)
      : decoder_(decoder), fragment_(role, take_matrix_shape(decoder), type), space_(decoder.take_space()) {
    const auto layout = decoder.take_one_of({"row", "col"});
    has_adjacent_lines_ = (layout == 1) != (role == Fragment::Role::b);
    if (!layout || !fragment_.is_valid() || (has_adjacent_lines_ && fragment_.element_bits() < 8))
      decoder.unsupported();
    const uint32_t dense_stride = has_adjacent_lines_ ? fragment_.lines() : fragment_.depth();
    start_ = address_in(decoder, address_operand);
    stride_ = decoder.operand_count() > 2 ? decoder.input(2, Type::u32) : decoder.constant(dense_stride, Type::u32);
    lane_ = lane_number(decoder);
    const Slot element_bits = decoder.constant(fragment_.element_bits(), Type::u32);
    decoder.emit(check_matrix_alignment, {}, {start_, stride_, element_bits}).mode = alignment();
  }

  uint32_t registers() const { return fragment_.registers(); }
  Type register_type() const { return fragment_.register_type(); }

  void load(Slot output, uint32_t index) {
    if (is_register_contiguous()) {
      emit_load(decoder_, space_, pointer(index, 0), register_type(), {output});
      return;
    }
    std::vector<Slot> parts;
    for (uint32_t part = 0; part < fragment_.elements_per_register(); ++part) {
      parts.push_back(decoder_.temporary(part_type()));
      emit_load(decoder_, space_, pointer(index, part), part_type(), {parts.back()});
    }
    emit_pack(decoder_, output, parts);
  }

  void store(Slot value, uint32_t index) {
    if (is_register_contiguous()) return emit_store(decoder_, space_, pointer(index, 0), register_type(), {value});
    for (const uint32_t half : {0, 1}) {
      emit_store(decoder_, space_, pointer(index, half), Type::b16, {emit_half(decoder_, value, half)});
    }
  }

 private:
  // The PTX manual asks for the size of a lane's fragment, and the CUDA guide for 16 bytes. The lesser is held to.
  uint32_t alignment() const { return std::min(registers() * size_of(register_type()), 16U); }
  bool is_register_contiguous() const { return !has_adjacent_lines_ || fragment_.elements_per_register() == 1; }
  Type part_type() const { return fragment_.element_bits() == 8 ? Type::b8 : Type::b16; }

  Decoder::Pointer pointer(uint32_t index, uint32_t part) {
    const auto [line, depth] = fragment_.place(0, index * fragment_.elements_per_register() + part);
    const ElementPlace place{static_cast<uint8_t>(line), static_cast<uint8_t>(depth),
                             static_cast<uint8_t>(fragment_.run()), static_cast<uint8_t>(fragment_.element_bits()),
                             has_adjacent_lines_};
    return {emit_step(decoder_, fast<element_address>(), Type::u64, {start_, stride_, lane_},
                      std::bit_cast<uint32_t>(place))};
  }

  Decoder& decoder_;
  Fragment fragment_;
  Space space_;
  bool has_adjacent_lines_;
  Slot start_, stride_, lane_;
};

void decode_wmma_load(Decoder& decoder) {
  const auto letter = decoder.take_one_of({"a", "b", "c"});
  if (!letter) decoder.unsupported();
  const auto role = static_cast<Fragment::Role>(*letter);
  const Type type = decoder.take_type();
  StoredMatrix matrix(decoder, role, type, 1);
  const bool has_copies = type == Type::f16 && role != Fragment::Role::accumulator;
  const std::vector<Slot> outputs =
      decoder.outputs(0, matrix.register_type(), has_copies ? kWmmaHalfRegisters : matrix.registers());
  for (uint32_t i = 0; i < outputs.size(); ++i) {
    if (i < matrix.registers()) {
      matrix.load(outputs[i], i);
    } else {
      decoder.emit_copy(outputs[i], outputs[i % matrix.registers()]);
    }
  }
}

void decode_wmma_store(Decoder& decoder) {
  if (!decoder.take("store") || !decoder.take("d")) decoder.unsupported();
  StoredMatrix matrix(decoder, Fragment::Role::accumulator, decoder.take_type(), 0);
  uint32_t index = 0;
  for (const Slot value : decoder.inputs(1, matrix.register_type(), matrix.registers())) matrix.store(value, index++);
}

void decode_wmma(Decoder& decoder) {
  decoder.ignore({"sync", "aligned"});
  if (decoder.take("mma")) return decode_matrix_product(decoder);
  emit_warp_sync(decoder);
  decoder.take("load") ? decode_wmma_load(decoder) : decode_wmma_store(decoder);
  emit_warp_sync(decoder);
}

}  // namespace

InstructionRows matrix_transfer_rows() {
  static constexpr InstructionRow kRows[] = {{"wmma", Operands::any, decode_wmma}};
  return kRows;
}

}  // namespace lockstep::vgpu
