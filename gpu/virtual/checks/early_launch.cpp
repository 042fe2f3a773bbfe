#include "gpu/virtual/checks/early_launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/shadow/stream_race.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostInFlight = 16;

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

// Gives those of the lanes that come after no wait.
LaneMask early_among(CheckedWarp& warp, LaneMask lanes) {
  LaneMask& has_waited = warp.order().has_waited;
  const std::vector<LaunchOverlap::Wait>& waits = warp.checks().overlap.waits;
  for (auto wait = waits.rbegin(); wait != waits.rend() && (lanes & ~has_waited) != 0; ++wait) {
    for (const int lane : EachLane(wait->lanes)) {
      const Stamp stamp = stamps::make(wait->time, kNoSite, AccessKind::write, wait->warp * kWarpSize + lane);
      has_waited |= lanes & ~lanes_not_after(warp, lanes & ~has_waited, {wait->block, stamp});
    }
  }
  return lanes & ~has_waited;
}

// A flag, or a loop that waits for data to replace a sentinel.
bool polls(const Instruction& instruction, Stamp own, Stamp earlier) {
  if (instruction.control != Control::poll || instruction.outputs.empty() || !writes(stamps::kind(earlier)))
    return false;
  const MemoryAccess& access = instruction.access;
  return stamps::is_strong(earlier) ? access.use != ValueUse::data || access.acquires
                                    : access.use == ValueUse::awaited && !writes(stamps::kind(own));
}

bool are_atomic_to_each_other(const LaunchChecks& checks, const Instruction& instruction, Stamp own, Stamp earlier) {
  return stamps::is_strong(own) && stamps::is_strong(earlier) &&
         (is_atomic(stamps::kind(own)) || is_atomic(stamps::kind(earlier))) && !stamps::has_block_scope(own) &&
         !stamps::has_block_scope(earlier) && !crosses_proxies(checks, instruction, earlier);
}

bool may_be_under_way(const std::vector<Predecessor>& predecessors, Stamp access) {
  const Time time = stamps::time(access);
  const auto kernel = std::ranges::lower_bound(predecessors, time, {}, &Predecessor::end);
  if (kernel == predecessors.end() || time < kernel->start) return false;
  if (!writes(stamps::kind(access)) && !kernel->late_reads.contains(stamps::site(access))) return false;
  return !kernel->order || !kernel->order->graph.covers(kernel->published, kernel->order->block_at(time), access);
}

}  // namespace

void await_predecessors(CheckedWarp& warp, LaneMask lanes) {
  BlockOrder& block = warp.block_order();
  LaunchOverlap& overlap = warp.checks().overlap;
  if (!block.is_early || (lanes & ~warp.order().has_waited) == 0) return;
  warp.order().has_waited |= lanes;
  overlap.waits.push_back({block.number, warp.index(), lanes, warp.checks().timeline.tick()});
  overlap.waits_before_trigger.try_emplace(block.number, true);
  if (block.first_wait == 0) block.first_wait = overlap.waits.back().time;
}

void let_dependents_start(CheckedWarp& warp) {
  BlockOrder& block = warp.block_order();
  LaunchOverlap& overlap = warp.checks().overlap;
  block.has_let_dependents_start = true;
  for (const int lane : EachLane(warp.active)) {
    overlap.own.published = warp.checks().order.graph.join(overlap.own.published, warp.order().fenced_for_device[lane]);
  }
  if (!block.is_early) return;
  bool& has_waited = overlap.waits_before_trigger.try_emplace(block.number, true).first->second;
  has_waited = has_waited && early_among(warp, warp.active) == 0;
}

void check_overlap(CheckedWarp& warp, const Instruction& instruction, const Target& target, Stamp stamp) {
  LaunchChecks& checks = warp.checks();
  BlockOrder& block = warp.block_order();
  const AccessKind kind = stamps::kind(stamp);
  if (block.has_let_dependents_start && !writes(kind)) checks.overlap.own.late_reads.insert(stamps::site(stamp));
  if (block.first_wait != 0 && block.first_wait < block.barrier_time) block.is_early = false;
  if (!block.is_early) return;
  const std::vector<Predecessor>& ahead = checks.overlap.predecessors;
  const bool minds_reads =
      writes(kind) && std::ranges::any_of(ahead, [](const Predecessor& kernel) { return !kernel.late_reads.empty(); });
  const Footprint& footprint = *target.footprint;
  LaneMask polling = 0, reported = 0;
  for (const int lane : EachLane(footprint.lanes & ~warp.order().has_waited)) {
    const auto judge = [&](Stamp earlier, size_t offset) {
      if (!may_be_under_way(ahead, earlier)) return;
      if (polls(instruction, stamp, earlier)) {
        polling |= lane_bit(lane);
      } else if (!are_atomic_to_each_other(checks, instruction, stamp, earlier) &&
                 (has_lane(reported, lane) || early_among(warp, lane_bit(lane)) != 0)) {
        report_early_access(checks, earlier, stamp + lane, *target.region, offset);
        reported |= lane_bit(lane);
      }
    };
    target.region->history->find_since(footprint.offset(lane), footprint.size, ahead.front().start, minds_reads, judge);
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
  if (own.published != SyncGraph::kNothing) own.order = std::make_unique<LaunchOrder>(std::move(checks.order));
}

}  // namespace lockstep::vgpu
