#include "gpu/virtual/checks/touches.h"

#include "gpu/virtual/model/touched_bytes.h"

namespace lockstep::vgpu {

void note_use_of_host_memory(CheckedWarp& warp, const Target& target) {
  PastPages* past = warp.checks().past;
  if (past == nullptr || !target.region->is_host_visible()) return;
  target.footprint->for_each_stretch(
      [&](size_t offset, size_t length) { past->note_use_of_host_memory(*target.region, offset, length); });
}

void record_touch(CheckedWarp& warp, const Instruction& instruction, const Target& target, bool writes,
                  bool is_update) {
  const AllocationInfo& allocation = target.region->info;
  DeviceTouches& touches = *target.region->touches;
  if (allocation.kind != MemoryKind::managed) touches.allocations.insert(allocation.base);
  note_use_of_host_memory(warp, target);
  if (!touches.are_wanted) return;
  const MemoryAccess& access = instruction.access;
  Touch touch{warp.site(instruction), writes};
  if (is_update || access.is_atomic || access.is_volatile) {
    touch.manner = is_update && writes && !access.includes_host ? Touch::Manner::atomic : Touch::Manner::signal;
  }
  const Footprint& footprint = *target.footprint;
  footprint.for_each_run(footprint.lanes & ~footprint.repeats, [&](int lane, int count) {
    touches.bytes.add(target.address(lane), size_t{footprint.size} * count, touch);
  });
}

}  // namespace lockstep::vgpu
