// Addresses and barriers within a cluster, and the order between a kernel and the one that depends on it.
#include "gpu/virtual/interpreter/cluster.h"

#include "gpu/virtual/checks/early_launch.h"
#include "gpu/virtual/instructions/table.h"

namespace lockstep::vgpu {
namespace {

// A generic address has the shared one in its low half.
void map_to_block(Registers& registers, const Instruction& instruction) {
  const uint32_t own = warp_of(registers).block().rank();
  for (const int lane : EachLane(registers.active)) {
    const uint64_t address = registers.bits(instruction.inputs[0], lane);
    const auto rank = static_cast<uint32_t>(registers.bits(instruction.inputs[1], lane));
    registers.set_bits(instruction.outputs[0], lane, address >> 32 << 32 | addresses::in_block(address, rank, own));
  }
}

void give_rank(Registers& registers, const Instruction& instruction) {
  const uint32_t own = warp_of(registers).block().rank();
  for (const int lane : EachLane(registers.active)) {
    registers.set_bits(instruction.outputs[0], lane,
                       addresses::rank_in(registers.bits(instruction.inputs[0], lane)).value_or(own));
  }
}

void decode_map_address(Decoder& decoder) {
  decoder.take("shared::cluster");
  const Type type = decoder.take_type();
  decoder.emit_typed(map_to_block, type, {type, Type::u32}).opcode = Opcode::query;
}

void decode_rank_of_address(Decoder& decoder) {
  decoder.take("shared::cluster");
  decoder.emit_typed(give_rank, Type::u32, {decoder.take_type()}).opcode = Opcode::query;
}

void await_grids(Registers& registers, const Instruction&) {
  Warp& warp = warp_of(registers);
  if (!await_predecessors(warp, warp.active)) warp.held_back = warp.active;
}

void trigger(Registers& registers, const Instruction&) { let_dependents_start(warp_of(registers)); }

void decode_grid_dependency(Decoder& decoder) {
  const auto action = decoder.take_one_of({"wait", "launch_dependents"});
  if (!action) decoder.unsupported();
  decoder.translation().program().has_trigger |= action == 1;
  emit_control(decoder, Control::poll).handler = action == 0 ? await_grids : trigger;
}

}  // namespace

void decode_cluster_barrier(Decoder& decoder) {
  decoder.take("aligned");
  if (decoder.take("wait")) {
    decoder.take("acquire");
    emit_control(decoder, Control::poll).handler = wait_for_cluster;
    return;
  }
  if (!decoder.take("arrive")) decoder.unsupported();
  decoder.emit(arrive_in_cluster, {}, {}).mode = decoder.take_one_of({"release", "relaxed"}).value_or(0);
}

InstructionRows cluster_rows() {
  static constexpr InstructionRow kRows[] = {
      {"mapa", Operands::any, decode_map_address},
      {"getctarank", Operands::any, decode_rank_of_address},
      {"griddepcontrol", Operands::any, decode_grid_dependency},
  };
  return kRows;
}

}  // namespace lockstep::vgpu
