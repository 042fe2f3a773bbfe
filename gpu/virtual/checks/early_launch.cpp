#include "gpu/virtual/checks/early_launch.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/caches.h"
#include "gpu/virtual/checks/contests.h"
#include "gpu/virtual/checks/earlier_kernels.h"
#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/shadow/stream_race.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

constexpr size_t kMostInFlight = 16;

// No kernel ahead can have waited for the newest, so only a wait of this launch covers that.
bool has_waited(CheckedWarp& warp, int lane) {
  WarpOrder& order = warp.order();
  if (!has_lane(order.has_waited, lane) &&
      covers_whole(warp.checks().order.graph, order.known[lane], *warp.checks().overlap.ahead.kernels.back())) {
    order.has_waited |= lane_bit(lane);
  }
  return has_lane(order.has_waited, lane);
}

// What the kernels ahead have released needs no second fence.
void publish(LaunchChecks& checks, const WarpOrder& warp, LaneMask lanes) {
  SyncGraph& graph = checks.order.graph;
  SyncGraph::Node &all = checks.overlap.own.published, previous = SyncGraph::kNothing;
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
    lane_ = lane;
    has_raced_ = false;
    is_waiting_ = instruction_.opcode != Opcode::store && is_atomic(stamps::kind(stamp_)) &&
                  has_lane(warp_.order().waits_for_value, lane);
    target_.region->history->find_writes(offset, size, ahead.front()->start, [&](Stamp write, size_t at) {
      const Time time = stamps::time(write);
      const auto kernel = std::ranges::partition_point(ahead, [&](const auto& each) { return each->end < time; });
      if (kernel != ahead.end() && time >= (*kernel)->start) judge(**kernel, write, at);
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
  // As a loop does that waits for data to replace a sentinel.
  bool awaits_value() const {
    return stamps::kind(stamp_) == AccessKind::atomic_read && !stamps::has_block_scope(stamp_) &&
           instruction_.access.use >= ValueUse::awaited;
  }

  bool is_atomic_to(Stamp earlier) const {
    return stamps::kind(stamp_) != AccessKind::read &&  // volatile or not, that is data
           stamps::is_strong(stamp_) && stamps::is_strong(earlier) &&
           (is_atomic(stamps::kind(stamp_)) || is_atomic(stamps::kind(earlier))) && !stamps::has_block_scope(stamp_) &&
           !stamps::has_block_scope(earlier) && !crosses_proxies(checks_, instruction_, earlier);
  }

  void judge(const Predecessor& kernel, Stamp earlier, size_t offset) {
    if (has_lane(warp_.order().has_waited, lane_)) return;
    SyncGraph& graph = checks_.order.graph;
    const SyncGraph::Node known = warp_.order().known[lane_];
    const Moment end = end_of(kernel, earlier);
    if (awaits_value() || is_atomic_to(earlier)) {
      // The lane may go on to lower the flag.
      if (is_waiting_ && writes(stamps::kind(earlier)) && end.stamp == earlier &&
          !covers_end(graph, known, kernel, end))
        observe_store(warp_, lane_bit(lane_), end.block, earlier, kernel.start);
      return;
    }
    if (covers_access(graph, published(checks_), kernel, end)) return;
    auto cause = covers_end(graph, known, kernel, end) ? fault_of_poll(kernel, end) : cause_of_unordered(earlier);
    if (!cause || has_waited(warp_, lane_) || covers_whole(graph, known, kernel)) return;

    const CodeMap* other = checks_.timeline.entry_at(stamps::time(earlier)).code.get();
    LaunchFindings::Key key{FindingKind::stream_race, stamps::site(stamp_), stamps::site(earlier), severity_of(*cause),
                            other};
    const auto finding = [&] { return describe(*cause, earlier, offset, *other); };
    const auto by_contest =
        judge_by_contests(warp_, instruction_, lane_, target_.address(lane_), {kernel, end}, key, finding);
    if (!by_contest) return;
    if (by_contest != RaceCause::no_order) cause = by_contest;
    key.severity = severity_of(*cause);
    checks_.findings.add(key, finding);
    has_raced_ |= *cause == RaceCause::no_order;
  }

  std::optional<RaceCause> fault_of_poll(const Predecessor& kernel, Moment end) const {
    if (instruction_.access.cache == Cache::read_only) return RaceCause::read_only_cache;
    return missing_acquire(warp_, instruction_, lane_, target_.address(lane_), end.block, end.stamp, kernel.start);
  }

  std::optional<RaceCause> cause_of_unordered(Stamp earlier) const {
    if (!stores_same_value_(earlier, stamp_ + lane_)) return RaceCause::no_order;
    if (stamps::is_volatile(earlier) && stamps::is_volatile(stamp_)) return std::nullopt;
    return RaceCause::same_value;
  }

  Finding describe(RaceCause cause, Stamp earlier, size_t offset, const CodeMap& other) const {
    const Stamp later = stamp_ + lane_;
    const std::string place = target_.region->place(static_cast<int64_t>(offset));
    Finding finding = stream_race(checks_.timeline, earlier, later, severity_of(cause), place);
    finding.allocation = target_.region->info.name;
    const Severity wording = cause == RaceCause::same_value ? Severity::warning : Severity::error;
    finding.message =
        fmt::format("{} by {} and by {} before it, which a programmatic launch lets it overlap",
                    conflict_text(earlier, later, wording, place),
                    short_kernel_name(checks_.timeline.current().code->name()), short_kernel_name(other.name()));
    if (cause != RaceCause::no_order && cause != RaceCause::same_value) {
      finding.advice = advice_on_stale_bytes(cause, earlier, later, place);
      return finding;
    }
    finding.advice = "Call cudaGridDependencySynchronize(), which is griddepcontrol.wait, before this access.";
    if (checks_.order.graph.inherited(warp_.order().known[lane_]) != SyncGraph::kNothing) {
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
  bool is_waiting_ = false, has_raced_ = false;
};

}  // namespace

void begin_overlap(LaunchChecks& checks, const Queue& queue, bool can_start_early, uint64_t seed) {
  LaunchOverlap& overlap = checks.overlap;
  overlap.seed = seed;
  overlap.own = {
      .stream = queue.stream, .start = checks.timeline.start(), .device = queue.device, .after = queue.clock};
  if (can_start_early) {
    overlap.leaves = queue.leaves;
    overlap.ahead = queue.ahead;
  }
  auto& ahead = overlap.ahead.kernels;
  std::erase_if(ahead, [&](const auto& kernel) { return kernel->end <= queue.ahead.ended.of(kernel->stream); });
  std::ranges::sort(ahead, {}, &Predecessor::start);
  ahead.erase(std::unique(ahead.begin(), ahead.end()), ahead.end());
  for (const auto& kernel : ahead) {
    overlap.ends = checks.order.graph.release(all_before(*kernel, kernel->end + 1), overlap.ends);
    overlap.kernels.push_back(kernel.get());
  }
  checks.trails.forget_old_kernels(checks.timeline);
  for (const auto& kernel : checks.trails.kernels()) {
    if (kernel->device == queue.device && !checks.timeline.is_ordered(kernel->end))
      overlap.kernels.push_back(kernel.get());
  }
  std::ranges::sort(overlap.kernels, {}, &Predecessor::start);
  const auto has_seen_more = [&](const auto& kernel) {
    const bool may_run_on = std::ranges::count(ahead, kernel) != 0;
    return (kernel->saw_last_values || (may_run_on && kernel->learnt != SyncGraph::kNothing)) &&
           kernel->start > overlap.kernels.front()->start && checks.timeline.is_ordered(kernel->end);
  };
  overlap.sees_last_values =
      overlap.kernels.size() > ahead.size() && std::ranges::any_of(checks.trails.kernels(), has_seen_more);
}

void leave_in_flight(LaunchChecks& checks) {
  LaunchOverlap& overlap = checks.overlap;
  const bool has_flags =
      !overlap.own.flags.empty() || overlap.own.learnt != SyncGraph::kNothing || overlap.own.saw_last_values;
  if (overlap.leaves == nullptr && !has_flags) return;
  const auto own = std::make_shared<Predecessor>(std::move(overlap.own));
  own->end = checks.timeline.now();
  if (own->published != SyncGraph::kNothing || has_flags) {
    own->order = std::make_unique<LaunchOrder>(std::move(checks.order));
    own->works = std::move(checks.async.works);
  }
  if (has_flags) checks.trails.keep(own);
  if (overlap.leaves == nullptr) return;
  const bool passes_them_on =
      !overlap.ahead.kernels.empty() &&
      std::ranges::none_of(overlap.waits_before_trigger, [](const auto& block) { return block.second; });
  *overlap.leaves = passes_them_on ? std::move(overlap.ahead) : InFlight{.ended = own->after};
  auto& kernels = overlap.leaves->kernels;
  kernels.push_back(own);
  if (kernels.size() > kMostInFlight) kernels.erase(kernels.begin(), kernels.end() - kMostInFlight);
}

void await_predecessors(CheckedWarp& warp, LaneMask lanes) {
  BlockOrder& block = warp.block_order();
  if (!block.is_early) return;
  warp.order().has_waited |= lanes;
  observe(warp, lanes, warp.checks().overlap.ends);
  if (block.first_wait == 0) block.first_wait = warp.checks().timeline.tick();
  warp.checks().overlap.waits_before_trigger.try_emplace(block.number, true);
}

void let_dependents_start(CheckedWarp& warp) {
  BlockOrder& block = warp.block_order();
  // Only a block's first trigger has any effect.
  if (block.first_trigger == 0) {
    block.first_trigger = warp.checks().timeline.tick();
    publish(warp.checks(), warp.order(), warp.active);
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
    reader.floor = stamps::first_at(warp.checks().timeline.start());
    return late_reads_of(warp.checks().overlap.own, *target.region).add(footprint, reader, nullptr, judge);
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
  late_reads_of(waiter.checks().overlap.own, region)
      .add_read(offset, length, stamps::make(copy.issued, copy.site, AccessKind::read, copy.thread));
}

void note_sources_at_end(CheckedWarp& waiter, const std::vector<CopySource>& sources, LaneMask lanes) {
  if (waiter.block_order().first_trigger == 0) return;
  for (const CopySource& source : sources) {
    if (!has_lane(lanes, source.lane)) continue;
    const Stamp read = stamps::make(waiter.order().now, source.site, AccessKind::read, waiter.thread(source.lane));
    late_reads_of(waiter.checks().overlap.own, *source.region).add_read(source.offset, source.size, read);
  }
}

}  // namespace lockstep::vgpu
