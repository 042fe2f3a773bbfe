#include "gpu/virtual/checks/other_streams.h"

#include "gpu/virtual/checks/caches.h"
#include "gpu/virtual/checks/contests.h"
#include "gpu/virtual/checks/earlier_kernels.h"

namespace lockstep::vgpu {

std::optional<RaceCause> judge_by_shared_flags(CheckedWarp& warp, const Instruction& instruction, int lane,
                                               Address address, Stamp earlier, const LaunchFindings::Key& key,
                                               const std::function<Finding()>& describe) {
  LaunchChecks& checks = warp.checks();
  const Time time = stamps::time(earlier);
  const StreamId stream = checks.timeline.entry_at(time).stream;
  for (const Predecessor* kernel : checks.overlap.kernels) {
    const bool is_its_own = time >= kernel->start && time <= kernel->end;
    if (!is_its_own && time > kernel->after.of(stream)) continue;
    const Moment end = is_its_own ? end_of(*kernel, earlier) : Moment{kAllBlocks, stamps::first_at(kernel->start)};
    if (covers_end(checks.order.graph, published(checks), *kernel, end)) return std::nullopt;
    if (covers_end(checks.order.graph, warp.order().known[lane], *kernel, end)) {
      if (instruction.access.cache == Cache::read_only) return RaceCause::read_only_cache;
      return missing_acquire(warp, instruction, lane, address, end.block, end.stamp, kernel->start);
    }
    const auto cause = judge_by_contests(warp, instruction, lane, address, {*kernel, end}, key, describe);
    if (cause != RaceCause::no_order) return cause;
  }
  return RaceCause::no_order;
}

}  // namespace lockstep::vgpu
