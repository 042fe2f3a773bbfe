#include "gpu/virtual/checks/sampled_access.h"

#include "gpu/virtual/model/sample.h"

namespace lockstep::vgpu {

void record_sampled_access(CheckedWarp& warp, const Instruction& instruction, const Target& target) {
  if (target.region == nullptr || target.shared != nullptr || target.region->info.kind == MemoryKind::constant) return;
  Sample& sample = *warp.checks().sample;
  const Footprint& footprint = *target.footprint;
  footprint.for_each_run(footprint.lanes & ~(footprint.repeats & ~(footprint.follows >> 1)), [&](int lane, int count) {
    const size_t begin = footprint.offset(lane);
    const SampledBytes bytes{target.region->info, target.region->data, begin, begin + size_t{footprint.size} * count};
    if (instruction.opcode == Opcode::atomic) {
      sample.update(bytes, static_cast<AtomicKind>(instruction.mode) != AtomicKind::update ||
                               instruction.access.use >= ValueUse::counted);
    } else if (instruction.opcode >= Opcode::store) {
      sample.store(bytes);
    } else {
      sample.load(bytes, instruction.control == Control::poll);
    }
  });
  warp.checks().findings.is_muted = sample.is_misled();
}

bool has_wrapped(int64_t offset, size_t size) {
  for (int64_t element = 1; element <= 16; element *= 2) {
    const int64_t meant = offset + (element << 32);
    if (offset < 0 && meant >= element << 31 && meant < static_cast<int64_t>(size)) return true;
  }
  return false;
}

}  // namespace lockstep::vgpu
