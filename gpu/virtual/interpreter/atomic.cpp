#include <cstring>

#include "gpu/virtual/checks/access.h"
#include "gpu/virtual/interpreter/handlers.h"
#include "gpu/virtual/interpreter/targets.h"

namespace lockstep::vgpu {
namespace {

template <class Bits>
bool update_lane(Warp& warp, const Instruction& instruction, const Target& target, int lane, AtomicUpdate update) {
  bool has_changed = false;
  for (size_t i = 0; i < instruction.access.elements; ++i) {
    std::byte* bytes = target.bytes(lane) + i * sizeof(Bits);
    Bits old = 0;
    std::memcpy(&old, bytes, sizeof old);
    const auto updated = static_cast<Bits>(update(old, static_cast<Bits>(warp.bits(instruction.inputs[1 + i], lane)),
                                                  warp.bits(instruction.inputs.back(), lane)));
    std::memcpy(bytes, &updated, sizeof updated);
    if (!instruction.outputs.empty()) warp.set_bits(instruction.outputs[i], lane, old);
    has_changed |= updated != old;
  }
  return has_changed;
}

// Gives the lanes that have changed memory.
LaneMask update_lanes(Warp& warp, const Instruction& instruction, const Target& target, AtomicUpdate update,
                      LaneOrder order) {
  const size_t size = instruction.access.element_size;
  LaneMask changed = 0;
  for (uint32_t turn = 0; turn < kWarpSize; ++turn) {
    const int lane = order.lane(turn);
    if (!has_lane(target.footprint->lanes, lane)) continue;
    const bool is_changed = size == 4   ? update_lane<uint32_t>(warp, instruction, target, lane, update)
                            : size == 8 ? update_lane<uint64_t>(warp, instruction, target, lane, update)
                                        : update_lane<uint16_t>(warp, instruction, target, lane, update);
    if (is_changed) changed |= lane_bit(lane);
  }
  return changed;
}

}  // namespace

void run_atomic(Registers& registers, const Instruction& instruction, AtomicUpdate update, AtomicUpdate shared_update) {
  Warp& warp = warp_of(registers);
  Targets targets(warp, instruction, "atomic write");
  for (Target target; targets.next(target);) {
    on_access(warp, instruction, target, BeforeAtomic{});
    Atomic event{.order = warp.launch().schedule().lane_order()};
    event.changed =
        update_lanes(warp, instruction, target, target.shared != nullptr ? shared_update : update, event.order);
    if (event.changed != 0) warp.launch().progress().note_change();
    on_access(warp, instruction, target, event);
  }
  for (const int lane : EachLane(targets.refused())) {
    for (const Slot output : instruction.outputs) warp.set_bits(output, lane, 0);
  }
}

}  // namespace lockstep::vgpu
