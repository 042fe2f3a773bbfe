#include "gpu/virtual/checks/early_launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/caches.h"
#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/shadow/stream_race.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

// No kernel ahead can have waited for the newest, so only a wait of this launch covers that.
bool has_waited(CheckedWarp& warp, int lane) {
  WarpOrder& order = warp.order();
  if (!has_lane(order.has_waited, lane) && warp.checks().overlap.ends &&
      last_of(*warp.checks().overlap.ahead.kernels.back()).is_covered_by(order.known[lane], warp.checks().graph)) {
    order.has_waited |= lane_bit(lane);
  }
  return has_lane(order.has_waited, lane);
}

// What the kernels ahead have released needs no second fence.
void publish(LaunchChecks& checks, const WarpOrder& warp, LaneMask lanes) {
  SyncGraph& graph = checks.graph;
  SyncGraph::Node &all = checks.own->published, previous = SyncGraph::kNothing;
  for (const int lane : EachLane(lanes)) {
    const SyncGraph::Node own = graph.join(warp.fenced_for_device[lane], graph.inherited(warp.known[lane]));
    if (own != std::exchange(previous, own)) all = graph.join(all, own);
  }
}

AccessHistory& late_reads_of(Predecessor& kernel, const Region& region) {
  return kernel.late_reads.try_emplace({region.info.base, region.info.size}, region.info.size).first->second;
}

// Null if it has none.
const AccessHistory* find_late_reads(Predecessor& kernel, const Region& region) {
  if (const auto operands = kernel.late_operands.extract(region.info.base)) {
    for (const Range& range : operands.mapped()) {
      for (size_t row = 0; row < range.rows; ++row) {
        const size_t offset = range.address - region.info.base + row * range.pitch;
        if (offset + range.width > region.info.size) break;  // another allocation has taken its place
        late_reads_of(kernel, region)
            .add_read(offset, range.width, stamps::make(kernel.start, kNoSite, AccessKind::read, 0));
      }
    }
  }
  const auto reads = kernel.late_reads.find({region.info.base, region.info.size});
  return reads != kernel.late_reads.end() ? &reads->second : nullptr;
}

// As a loop does that waits for data to replace a sentinel.
bool awaits_value(const Instruction& instruction, Stamp access) {
  return stamps::kind(access) == AccessKind::atomic_read && !stamps::has_block_scope(access) &&
         instruction.access.use == ValueUse::awaited;
}

// One warp's access, against those of the kernels ahead.
class EarlyAccess {
 public:
  EarlyAccess(CheckedWarp& warp, const Instruction& instruction, const Target& target, Stamp stamp,
              const StoresSameValue& stores_same_value)
      : warp_(warp),
        checks_(warp.checks()),
        instruction_(instruction),
        target_(target),
        stamp_(stamp),
        stores_same_value_(stores_same_value) {}

  // Gives whether it is a race.
  bool check(int lane) {
    const auto& ahead = checks_.overlap.ahead.kernels;
    const size_t offset = target_.footprint->offset(lane), size = target_.footprint->size;
    ++checks_.overlap.questions;
    lane_ = lane;
    has_raced_ = false;
    target_.region->history->find_writes(offset, size, ahead.front()->start, [&](Stamp write, size_t at) {
      const Time start = checks_.timeline.entry_at(stamps::time(write)).operation;
      const auto kernel = std::ranges::find(ahead, start, &Predecessor::start);
      if (kernel != ahead.end()) judge(**kernel, write, at);
    });
    if (!writes(stamps::kind(stamp_))) return has_raced_;
    for (const auto& kernel : ahead) {
      if (const AccessHistory* reads = find_late_reads(*kernel, *target_.region)) {
        Stamp previous = 0;
        reads->find_reads(offset, size, kernel->start, [&](Stamp read, size_t at) {
          if (read != std::exchange(previous, read)) judge(*kernel, read, at);
        });
      }
    }
    return has_raced_;
  }

 private:
  bool is_atomic_to(Stamp earlier) const {
    return stamps::kind(stamp_) != AccessKind::read &&  // volatile or not, that is data
           stamps::is_strong(stamp_) && stamps::is_strong(earlier) &&
           (is_atomic(stamps::kind(stamp_)) || is_atomic(stamps::kind(earlier))) && !stamps::has_block_scope(stamp_) &&
           !stamps::has_block_scope(earlier) && !crosses_proxies(checks_, instruction_, earlier);
  }

  void judge(const Predecessor& kernel, Stamp earlier, size_t offset) {
    if (has_lane(warp_.order().has_waited, lane_)) return;
    SyncGraph& graph = checks_.graph;
    const SyncGraph::Node known = warp_.order().known[lane_];
    const OtherAccess end = end_of(kernel, earlier), whole = last_of(kernel);
    if (awaits_value(instruction_, stamp_) || is_atomic_to(earlier)) return meet_at_flag(end, earlier);
    if (end.is_covered_by(published(checks_), graph) || whole.is_covered_by(published(checks_), graph)) {
      if (std::ranges::any_of(checks_.overlap.ahead.kernels, &Predecessor::has_relied)) rely_on(earlier);
      return;
    }
    if (has_waited(warp_, lane_)) return;
    const bool is_whole_known = whole.is_covered_by(known, graph);
    if (!is_whole_known && !end.is_covered_by(known, graph))
      return report(cause_of_unordered(earlier), earlier, offset, has_lost_order(kernel));
    rely_on(earlier);
    if (!is_whole_known)
      report(fault_of_poll(warp_, instruction_, lane_, target_.address(lane_), end), earlier, offset);
  }

  void meet_at_flag(const OtherAccess& end, Stamp earlier) {
    if (!acts_on_value(instruction_) || !writes(stamps::kind(earlier)) || has_waited(warp_, lane_)) return;
    rely_on(earlier);
    const Address address = target_.address(lane_);
    if (checks_.past != nullptr) checks_.overlap.reliance.flags.insert(address);
    // The lane may go on to lower the flag.
    const ValueUse use = instruction_.access.use;
    const bool is_flag =
        use == ValueUse::awaited || (use > ValueUse::address && checks_.flags.last_use(address).writer != nullptr);
    if (is_flag && end.stamp == earlier && !end.is_covered_by(warp_.order().known[lane_], checks_.graph)) {
      observe_store(warp_, lane_bit(lane_), end.block, earlier, end.launch);
    }
  }

  void rely_on(Stamp earlier) const {
    rely_on_order(checks_, stamps::site(stamp_), stamps::time(earlier), stamps::site(earlier));
  }

  bool has_lost_order(const Predecessor& kernel) const {
    return kernel.end <= checks_.flags.forgotten_until() &&
           (kernel.published != SyncGraph::kNothing || checks_.overlap.has_tested_flag);
  }

  void report(std::optional<RaceCause> cause, Stamp earlier, size_t offset, bool is_undecided = false) {
    if (!cause) return;
    is_undecided &= *cause == RaceCause::no_order;
    const Severity severity = is_undecided ? Severity::warning : severity_of(*cause);
    const CodeMap* other = checks_.timeline.entry_at(stamps::time(earlier)).code.get();
    checks_.findings.add({FindingKind::stream_race, stamps::site(stamp_), stamps::site(earlier), severity, other}, [&] {
      Finding finding = describe(*cause, earlier, offset);
      finding.is_undecided = is_undecided;
      if (is_undecided) finding.advice = kAdviceOnForgotten;
      return finding;
    });
    has_raced_ |= *cause == RaceCause::no_order;
  }

  std::optional<RaceCause> cause_of_unordered(Stamp earlier) const {
    if (!stores_same_value_(earlier, stamp_ + lane_)) return RaceCause::no_order;
    if (stamps::is_volatile(earlier) && stamps::is_volatile(stamp_)) return std::nullopt;
    return RaceCause::same_value;
  }

  Finding describe(RaceCause cause, Stamp earlier, size_t offset) const {
    const Stamp later = stamp_ + lane_;
    const std::string place = target_.region->place(static_cast<int64_t>(offset));
    const Severity wording = cause == RaceCause::same_value ? Severity::warning : Severity::error;
    Finding finding = stream_race(checks_.timeline, earlier, later, wording, place);
    finding.allocation = target_.region->info.name;
    word_as_early_access(finding, checks_.timeline, earlier, later, wording, place);
    if (cause != RaceCause::no_order && cause != RaceCause::same_value) {
      finding.advice = advice_on_stale_bytes(cause, earlier, later, place);
    } else if (checks_.graph.inherited(warp_.order().known[lane_]) != SyncGraph::kNothing) {
      finding.advice += " No flag that this thread has waited for was raised after the other access and a fence.";
    }
    return finding;
  }

  CheckedWarp& warp_;
  LaunchChecks& checks_;
  const Instruction& instruction_;
  const Target& target_;
  const Stamp stamp_;
  const StoresSameValue& stores_same_value_;
  int lane_ = 0;
  bool has_raced_ = false;
};

}  // namespace

void word_as_early_access(Finding& finding, const Timeline& timeline, Stamp ahead, Stamp early, Severity wording,
                          const std::string& place) {
  const auto name_of = [&](Stamp access) {
    return short_kernel_name(timeline.entry_at(stamps::time(access)).code->name());
  };
  finding.message = fmt::format("{} by {} and by {} before it, which a programmatic launch lets it overlap",
                                conflict_text(ahead, early, wording, place), name_of(early), name_of(ahead));
  finding.advice = "Call cudaGridDependencySynchronize(), which is griddepcontrol.wait, before this access.";
}

bool may_be_running(CheckedWarp& warp, int lane, const Predecessor& kernel) {
  if (!warp.checks().timeline.is_ordered(kernel.end)) return true;
  return warp.block_order().is_early && std::ranges::count(warp.checks().own->starts_ahead, kernel.start) != 0 &&
         !has_waited(warp, lane);
}

bool await_predecessors(CheckedWarp& warp, LaneMask lanes) {
  BlockOrder& block = warp.block_order();
  if (!block.is_early) return true;
  LaunchChecks& checks = warp.checks();
  LaunchOverlap& overlap = checks.overlap;
  if (!overlap.ends) {
    if (!std::ranges::all_of(overlap.ahead.kernels, &Predecessor::has_ended)) return false;
    SyncGraph::Node& ends = overlap.ends.emplace(SyncGraph::kNothing);
    for (const auto& kernel : overlap.ahead.kernels) {
      ends = checks.graph.join(ends, still_of_use(checks, *kernel, kernel->learnt));
      ends = checks.graph.release(all_until(kernel->stream, kernel->end), ends);
    }
  }
  warp.order().has_waited |= lanes;
  come_after(warp, lanes, *overlap.ends, Scope::device);
  if (block.first_wait == 0) block.first_wait = checks.timeline.tick();
  overlap.waits_before_trigger.try_emplace(block.number, true);
  return true;
}

void let_dependents_start(CheckedWarp& warp) {
  BlockOrder& block = warp.block_order();
  // Only a block's first trigger has any effect.
  if (block.first_trigger == 0) {
    block.first_trigger = warp.checks().timeline.tick();
    publish(warp.checks(), warp.order(), warp.active);
    if (Pauses* pauses = warp.checks().pauses) pauses->is_due = true;
  }
  const LaneMask may_be_first =
      block.first_trigger > block.barrier_time ? warp.active & ~warp.order().has_triggered : 0;
  warp.order().has_triggered |= warp.active;
  for (const int lane : EachLane(block.is_early ? may_be_first : 0)) {
    if (!has_waited(warp, lane)) warp.checks().overlap.waits_before_trigger[block.number] = false;
  }
}

void trigger_by_exit(LaunchChecks& checks, const BlockOrder& block) {
  if (checks.overlap.leaves == nullptr || block.first_trigger != 0) return;
  for (const WarpOrder& warp : block.warps) publish(checks, warp, kAllLanes);
}

void check_overlap(CheckedWarp& warp, const Instruction& instruction, const Target& target, Stamp stamp,
                   const StoresSameValue& stores_same_value) {
  BlockOrder& block = warp.block_order();
  if (block.first_wait != 0 && block.first_wait < block.barrier_time) {
    block.is_early = false;
    return;
  }
  if (awaits_value(instruction, stamp)) warp.checks().order.awaiting_sites.insert(stamps::site(stamp));
  EarlyAccess access(warp, instruction, target, stamp, stores_same_value);
  for (const int lane : EachLane(target.footprint->lanes & ~warp.order().has_waited)) {
    // The wait that this access lacks would mend the lane's later ones too.
    if (access.check(lane)) warp.order().has_waited |= lane_bit(lane);
  }
}

void note_read_near_trigger(CheckedWarp& warp, const Instruction& instruction, const Target& target, Accessor reader,
                            Judge& judge) {
  const Footprint& footprint = *target.footprint;
  if (warp.block_order().first_trigger != 0) {
    reader.floor = stamps::first_at(warp.checks().own->start);
    return late_reads_of(*warp.checks().own, *target.region).add(footprint, reader, nullptr, judge);
  }
  for (const int lane : EachLane(instruction.access.agent == Agent::async_copy ? footprint.lanes : 0)) {
    warp.order().copy_sources.push_back(
        {target.region, footprint.offset(lane), footprint.size, stamps::site(reader.stamp), lane});
  }
}

void note_source_at_end(CheckedWarp& waiter, const AsyncWork& copy, const Region& region, size_t offset,
                        size_t length) {
  const bool began_before_trigger = copy.issued < waiter.block_order().first_trigger;
  if (!began_before_trigger || !region.history || !waiter.checks().finds_races) return;
  late_reads_of(*waiter.checks().own, region)
      .add_read(offset, length, stamps::make(copy.issued, copy.site, AccessKind::read, copy.thread));
}

void note_sources_at_end(CheckedWarp& waiter, const std::vector<CopySource>& sources, LaneMask lanes) {
  if (waiter.block_order().first_trigger == 0) return;
  for (const CopySource& source : sources) {
    if (!has_lane(lanes, source.lane)) continue;
    const Stamp read = stamps::make(waiter.order().now, source.site, AccessKind::read, waiter.thread(source.lane));
    late_reads_of(*waiter.checks().own, *source.region).add_read(source.offset, source.size, read);
  }
}

}  // namespace lockstep::vgpu
