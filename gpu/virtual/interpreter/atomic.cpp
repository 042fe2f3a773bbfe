#include <cstring>

#include "gpu/virtual/checks/access.h"
#include "gpu/virtual/checks/shared_flags.h"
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

void update_lanes(Warp& warp, const Instruction& instruction, const Target& target, LaneMask lanes, AtomicUpdate update,
                  Atomic& event) {
  const size_t size = instruction.access.element_size;
  for (uint32_t turn = 0; turn < kWarpSize; ++turn) {
    const int lane = event.order.lane(turn);
    if (!has_lane(target.footprint->lanes, lane)) continue;
    event.before[lane] = event.after[lane] = value_at(target, lane);
    if (!has_lane(lanes, lane)) continue;
    const bool is_changed = size == 4   ? update_lane<uint32_t>(warp, instruction, target, lane, update)
                            : size == 8 ? update_lane<uint64_t>(warp, instruction, target, lane, update)
                                        : update_lane<uint16_t>(warp, instruction, target, lane, update);
    if (!is_changed) continue;
    event.changed |= lane_bit(lane);
    event.after[lane] = value_at(target, lane);
  }
}

// Gives the lanes that have read an earlier value, which the atomic leaves as it is.
[[gnu::noinline]] LaneMask read_earlier_values(Warp& warp, const Instruction& instruction, const Target& target,
                                               AtomicUpdate update) {
  const size_t size = instruction.access.element_size;
  const EarlierValues earlier = read_shared_flags(warp, instruction, target, [&](int lane, uint64_t value) {
    const uint64_t operand = low_bytes(warp.bits(instruction.inputs[1], lane), size);
    return low_bytes(update(low_bytes(value, size), operand, warp.bits(instruction.inputs.back(), lane)), size);
  });
  for (const int lane : EachLane(earlier.lanes)) warp.set_bits(instruction.outputs[0], lane, earlier.values[lane]);
  return earlier.lanes;
}

}  // namespace

void run_atomic(Registers& registers, const Instruction& instruction, AtomicUpdate update, AtomicUpdate shared_update) {
  Warp& warp = warp_of(registers);
  Targets targets(warp, instruction, "atomic write");
  for (Target target; targets.next(target);) {
    on_access(warp, instruction, target, BeforeAtomic{});
    const LaneMask lagging = may_share_flags(warp) ? read_earlier_values(warp, instruction, target, update) : 0;
    Atomic event;
    event.order = warp.launch().schedule().lane_order();
    update_lanes(warp, instruction, target, ~lagging, target.shared != nullptr ? shared_update : update, event);
    if ((event.changed | lagging) != 0) warp.launch().progress().note_change();
    on_access(warp, instruction, target, event);
  }
  for (const int lane : EachLane(targets.refused())) {
    for (const Slot output : instruction.outputs) warp.set_bits(output, lane, 0);
  }
}

}  // namespace lockstep::vgpu
