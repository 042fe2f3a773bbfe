#include "gpu/virtual/checks/early_launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/shadow/stream_race.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostInFlight = 16, kLine = 64;

void report_early_access(LaunchChecks& checks, Stamp earlier, Stamp later, const Region& region, size_t offset) {
  const CodeMap* other = checks.timeline.entry_at(stamps::time(earlier)).code.get();
  checks.findings.add(
      {FindingKind::stream_race, stamps::site(later), stamps::site(earlier), Severity::error, other}, [&] {
        const std::string place = region.place(static_cast<int64_t>(offset));
        Finding finding = stream_race(checks.timeline, earlier, later, Severity::error, place);
        finding.message =
            fmt::format("{} by {} and by {} before it, which a programmatic launch lets it overlap",
                        conflict_text(earlier, later, Severity::error, place),
                        short_kernel_name(checks.timeline.current().code->name()), short_kernel_name(other->name()));
        finding.advice = "Call cudaGridDependencySynchronize(), which is griddepcontrol.wait, before this access.";
        finding.allocation = region.info.name;
        return finding;
      });
}

// Gives those of the lanes that come after none of these waits.
LaneMask not_after_any(CheckedWarp& warp, LaneMask lanes, const std::vector<GridWait>& waits) {
  LaneMask& has_waited = warp.order().has_waited;
  for (auto wait = waits.rbegin(); wait != waits.rend() && (lanes & ~has_waited) != 0; ++wait) {
    for (const int lane : EachLane(wait->lanes)) {
      const Stamp stamp = stamps::make(wait->time, kNoSite, AccessKind::write, wait->warp * kWarpSize + lane);
      has_waited |= lanes & ~lanes_not_after(warp, lanes & ~has_waited, {wait->block, stamp});
    }
  }
  return lanes & ~has_waited;
}

bool is_early(CheckedWarp& warp, int lane) {
  if (not_after_any(warp, lane_bit(lane), warp.block_order().waits) == 0) return false;
  return warp.order().known[lane] == SyncGraph::kNothing ||
         not_after_any(warp, lane_bit(lane), warp.checks().overlap.waits) != 0;
}

// To take a ticket from a counter is not to poll it.
bool polls(const LaunchChecks& checks, const Instruction& instruction, Stamp access) {
  return stamps::kind(access) == AccessKind::atomic_read || instruction.access.acquires ||
         (stamps::kind(access) == AccessKind::atomic_write &&
          checks.order.polling_sites.contains(stamps::site(access)));
}

bool has_raised_flag(const Predecessor& kernel, Address address) {
  return kernel.order && kernel.order->flags.contains({address, LaunchOrder::Flag::kDevice});
}

// They are atomic to each other, or the later one is a loop that waits for data to replace a sentinel.
bool may_meet(const LaunchChecks& checks, const Instruction& instruction, Stamp earlier, Stamp later) {
  if (stamps::kind(later) == AccessKind::read) return false;  // volatile or not, it is data
  if (stamps::kind(later) == AccessKind::atomic_read && instruction.access.use == ValueUse::awaited) return true;
  return stamps::is_strong(later) && stamps::is_strong(earlier) &&
         (is_atomic(stamps::kind(later)) || is_atomic(stamps::kind(earlier))) && !stamps::has_block_scope(later) &&
         !stamps::has_block_scope(earlier) && !crosses_proxies(checks, instruction, earlier);
}

bool may_be_under_way(const std::vector<Predecessor>& predecessors, Stamp write) {
  const Time time = stamps::time(write);
  const auto kernel = std::ranges::lower_bound(predecessors, time, {}, &Predecessor::end);
  if (kernel == predecessors.end() || time < kernel->start) return false;
  if (kernel->published == SyncGraph::kNothing) return true;
  const AsyncWork* work = work_issued_at(kernel->works, time);
  const Moment end = work != nullptr ? work->global_done : Moment{kernel->order->block_at(time), write};
  return end.stamp == 0 || !kernel->order->graph.covers(kernel->published, end.block, end.stamp);
}

// Calls visit(line, bytes) for each line that the lane touches.
template <class Visit>
void for_each_line(const Target& target, int lane, Visit visit) {
  const Address end = target.address(lane) + target.footprint->size;
  for (Address at = target.address(lane), length = 0; at < end; at += length) {
    length = std::min(end - at, kLine - at % kLine);
    visit(at / kLine, ~uint64_t{0} >> (kLine - length) << at % kLine);
  }
}

void note_late_reads(Predecessor& kernel, const Target& target, Stamp stamp) {
  for (const int lane : EachLane(target.footprint->lanes & ~target.footprint->repeats)) {
    for_each_line(target, lane, [&](Address line, uint64_t bytes) {
      kernel.late_reads.try_emplace(line, Predecessor::LateReads{0, stamp + lane}).first->second.bytes |= bytes;
    });
  }
}

// Calls found(earlier, offset) for the accesses of the kernels ahead that may conflict with the lane's.
template <class Found>
void find_rivals(const std::vector<Predecessor>& ahead, const Target& target, int lane, bool writes, Found found) {
  const size_t offset = target.footprint->offset(lane);
  target.region->history->find_since(offset, target.footprint->size, ahead.front().start, [&](Stamp write, size_t at) {
    if (may_be_under_way(ahead, write)) found(write, at);
  });
  for (const Predecessor& kernel : ahead) {
    if (!writes || kernel.late_reads.empty()) continue;
    for_each_line(target, lane, [&](Address line, uint64_t bytes) {
      const auto reads = kernel.late_reads.find(line);
      if (reads != kernel.late_reads.end() && (reads->second.bytes & bytes) != 0) found(reads->second.first, offset);
    });
  }
}

}  // namespace

void await_predecessors(CheckedWarp& warp, LaneMask lanes) {
  BlockOrder& block = warp.block_order();
  LaunchOverlap& overlap = warp.checks().overlap;
  if (!block.is_early || (lanes & ~warp.order().has_waited) == 0) return;
  warp.order().has_waited |= lanes;
  block.waits.push_back({block.number, warp.index(), lanes, warp.checks().timeline.tick()});
  overlap.waits.push_back(block.waits.back());
  overlap.waits_before_trigger.try_emplace(block.number, true);
}

void let_dependents_start(CheckedWarp& warp) {
  BlockOrder& block = warp.block_order();
  LaunchOverlap& overlap = warp.checks().overlap;
  if (block.first_trigger == 0) block.first_trigger = warp.checks().timeline.tick();
  // Only a block's first trigger has any effect.
  const LaneMask may_be_first =
      block.first_trigger > block.barrier_time ? warp.active & ~warp.order().has_triggered : 0;
  warp.order().has_triggered |= warp.active;
  for (const int lane : EachLane(may_be_first)) {
    overlap.own.published = warp.checks().order.graph.join(overlap.own.published, warp.order().fenced_for_device[lane]);
  }
  if (block.is_early && not_after_any(warp, may_be_first, block.waits) != 0) {
    overlap.waits_before_trigger[block.number] = false;
  }
}

void check_overlap(CheckedWarp& warp, const Instruction& instruction, const Target& target, Stamp stamp) {
  LaunchChecks& checks = warp.checks();
  BlockOrder& block = warp.block_order();
  const bool is_write = writes(stamps::kind(stamp));
  if (block.first_trigger != 0 && !is_write) note_late_reads(checks.overlap.own, target, stamp);
  if (!block.waits.empty() && block.waits.front().time < block.barrier_time) block.is_early = false;
  if (!block.is_early) return;
  const std::vector<Predecessor>& ahead = checks.overlap.predecessors;
  LaneMask polling = 0, reported = 0;
  for (const int lane : EachLane(target.footprint->lanes & ~warp.order().has_waited)) {
    const auto raises_it = [&](const Predecessor& kernel) { return has_raised_flag(kernel, target.address(lane)); };
    if (std::ranges::any_of(ahead, raises_it) && polls(checks, instruction, stamp)) polling |= lane_bit(lane);
    find_rivals(ahead, target, lane, is_write, [&](Stamp earlier, size_t offset) {
      if (may_meet(checks, instruction, earlier, stamp) || !(has_lane(reported, lane) || is_early(warp, lane))) return;
      report_early_access(checks, earlier, stamp + lane, *target.region, offset);
      reported |= lane_bit(lane);
    });
  }
  await_predecessors(warp, polling);
  warp.order().has_waited |= reported;  // the wait that this access lacks would mend the lane's later ones too
}

void leave_in_flight(LaunchChecks& checks, std::vector<Predecessor>& in_flight) {
  LaunchOverlap& overlap = checks.overlap;
  in_flight.clear();
  if (!overlap.predecessors.empty() &&
      std::ranges::none_of(overlap.waits_before_trigger, [](const auto& block) { return block.second; })) {
    in_flight.swap(overlap.predecessors);
    if (in_flight.size() == kMostInFlight) in_flight.erase(in_flight.begin());
  }
  Predecessor& own = in_flight.emplace_back(std::move(overlap.own));
  own.start = checks.timeline.start();
  own.end = checks.timeline.now();
  if (own.published == SyncGraph::kNothing && checks.order.flags.empty()) return;
  own.order = std::make_unique<LaunchOrder>(std::move(checks.order));
  own.works = std::move(checks.async.works);
}

}  // namespace lockstep::vgpu
