#include "gpu/virtual/checks/races.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/virtual/checks/caches.h"
#include "gpu/virtual/checks/early_launch.h"
#include "gpu/virtual/checks/flags.h"
#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/other_streams.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/checks/race_wording.h"
#include "gpu/virtual/model/launch_shape.h"
#include "gpu/virtual/shadow/stream_race.h"

namespace lockstep::vgpu {
namespace {

constexpr const char* kAdviceOnIssue =
    "A bulk copy or a wgmma may begin at once. Its thread must first wait, at a barrier or an mbarrier, for all who "
    "use that memory before it.";

// Decides, for one warp's access, whether an earlier one that conflicts with it is ordered before it.
class WarpJudge final : public Judge {
 public:
  WarpJudge(CheckedWarp& warp, const Instruction& instruction, const Target& target)
      : warp_(warp), checks_(warp.checks()), instruction_(instruction), target_(target) {}

  bool is_own_block(Stamp stamp) const override {
    const Time time = stamps::time(stamp);
    const auto& turns = warp_.block_order().turns;
    return time >= turns.back().start ||
           std::partition_point(turns.begin(), turns.end(), [&](auto turn) { return turn.end < time; })->start <= time;
  }

  void suspect(Stamp earlier, Stamp later, size_t offset) override {
    const Time time = stamps::time(earlier);
    const bool is_own_launch = time >= checks_.timeline.start();
    const uint64_t block = is_own_launch ? block_at(time) : 0;
    const bool is_own = is_own_launch && block == warp_.block_order().number;
    const bool are_atomic = is_atomic(stamps::kind(earlier)) && is_atomic(stamps::kind(later));
    const bool are_in_scope = (is_own || !(stamps::has_block_scope(earlier) || stamps::has_block_scope(later)) ||
                               (is_own_launch && share_a_cluster(earlier, later, block))) &&
                              !(are_atomic && crosses_proxies(checks_, instruction_, earlier));
    if (are_in_scope && are_atomic) return;
    const bool are_flags = are_in_scope && !instruction_.access.is_updated && are_used_as_flag(checks_, earlier, later);
    if (!is_own_launch) {
      if (checks_.timeline.is_ordered(time)) return;
      if (are_flags && reads_from(earlier)) observe_other_kernels_store(warp_, lanes_at(lane_of(later)), earlier);
      if (!are_flags && !are_harmless_stores(earlier, later)) judge_other_stream(earlier, later, offset);
      return;
    }
    if (target_.shared == nullptr && !checks_.async.works.empty() && judge_async_work(earlier, later, offset)) return;
    const int lane = lane_of(later);
    if (is_own && is_ordered_in_block(warp_, earlier, lane)) return;
    if (instruction_.access.cache == Cache::read_only) return;  // check_read_only_load() has reported it
    if (are_flags && !reads_from(earlier)) return;
    if (checks_.graph.covers(warp_.order().known[lane], block, earlier)) {
      if (are_flags || (target_.shared != nullptr && !is_own)) return;  // no cache stands before another block's memory
      const Address address = target_.region->info.base + offset;
      if (const auto cause = missing_acquire(warp_, instruction_, lane, address, block, earlier)) {
        report_data_race(*cause, earlier, later, offset, block);
      }
    } else if (are_flags) {
      const bool only_tests = instruction_.access.is_volatile && instruction_.access.use == ValueUse::tested;
      if (only_tests && has_glimpsed(lane, block, earlier)) return;
      observe_store(warp_, lanes_at(lane), block, only_tests ? glimpse_of(earlier) : earlier);
    } else if (!are_harmless_stores(earlier, later)) {
      const bool repeats_store = are_stores(earlier, later) && stamps::site(earlier) == stamps::site(later);
      if (!repeats_store && has_glimpsed(lane, block, earlier)) return;
      report_data_race(cause_of_unordered(earlier, later, block), earlier, later, offset, block);
    }
  }

  // ld.global.nc is outside the memory model, so nothing orders a write of its own launch before it.
  [[gnu::noinline]] void check_read_only_load(Stamp load) {
    target_.region->history->find_own_writes(
        *target_.footprint, checks_.timeline, [&](Stamp write, int lane, size_t offset) {
          report_data_race(RaceCause::read_only_cache, write, load + lane, offset, block_at(stamps::time(write)));
        });
  }

  Severity severity(Stamp earlier, Stamp later) const {
    if (!are_stores(earlier, later)) return Severity::error;
    if (instruction_.access.agent == Agent::proxy) {
      const std::byte* stored = checks_.async.stored_bytes;
      const bool is_same =
          stored != nullptr && std::memcmp(stored, target_.bytes(lane_of(later)), target_.footprint->size) == 0;
      return is_same ? Severity::warning : Severity::error;
    }
    const bool is_same = are_one_instruction(earlier, later) ? stored_by(lane_of(later)) == stored_by(lane_of(earlier))
                                                             : changes_nothing(lane_of(later));
    return is_same ? Severity::warning : Severity::error;
  }

 private:
  static int lane_of(Stamp stamp) { return static_cast<int>(stamps::thread(stamp) % kWarpSize); }
  static uint32_t warp_of(Stamp stamp) { return stamps::thread(stamp) / kWarpSize; }

  // Neighbouring lanes mostly ask about the same turn.
  uint64_t block_at(Time time) {
    if (time >= turn_.start && time < turn_.end) return turn_block_;
    const auto& turns = checks_.order.turns;
    const auto next =
        std::partition_point(turns.begin() + 1, turns.end(), [&](auto turn) { return turn.first <= time; });
    turn_ = {next[-1].first, next == turns.end() ? stamps::kLastTime : next->first};
    return turn_block_ = next[-1].second;
  }

  // For two accesses of which at least one has a narrow scope: whether each such scope holds both threads.
  [[gnu::noinline]] bool share_a_cluster(Stamp earlier, Stamp later, uint64_t block) const {
    const auto reaches_cluster = [&](Stamp access) {
      return !stamps::has_block_scope(access) || checks_.order.cluster_sites.contains(stamps::site(access));
    };
    const BlockOrder& own = warp_.block_order();
    return own.is_in_cluster && cluster_of_block(checks_.findings.shape(), block) == own.cluster &&
           reaches_cluster(earlier) && reaches_cluster(later);
  }

  // Gives false if the earlier access is a thread's own.
  [[gnu::noinline]] bool judge_async_work(Stamp earlier, Stamp later, size_t offset) {
    const AsyncWork* work = work_issued_at(checks_.async.works, stamps::time(earlier));
    if (work == nullptr) return false;
    const int lane = lane_of(later);
    if (lanes_not_after(warp_, lane_bit(lane), work->global_done) == 0) return true;
    if (severity(earlier, later) == Severity::warning) {
      report_data_race(RaceCause::same_value, earlier, later, offset, work->block);
    } else {
      report_conflict(warp_, instruction_,
                      {*work, writes(stamps::kind(earlier)), writes(stamps::kind(later)), lane, target_, offset});
    }
    return true;
  }

  // A volatile store that a thread has read without waiting for it is known by this stamp, which no access has.
  static Stamp glimpse_of(Stamp store) { return store & ~stamps::kQualifier; }

  bool has_glimpsed(int lane, uint64_t block, Stamp earlier) const {
    return stamps::is_volatile(earlier) && writes(stamps::kind(earlier)) &&
           checks_.graph.covers(warp_.order().known[lane], block, glimpse_of(earlier));
  }

  bool reads_from(Stamp earlier) const {
    return stamps::kind(earlier) == AccessKind::write && instruction_.opcode != Opcode::store;
  }

  // The lanes that access the same address as this one.
  LaneMask lanes_at(int lane) const {
    const Footprint& footprint = *target_.footprint;
    LaneMask lanes = 0;
    for (const int other : EachLane(footprint.lanes)) {
      lanes |= footprint.offsets[other] == footprint.offsets[lane] ? lane_bit(other) : 0;
    }
    return lanes;
  }

  std::array<std::byte, 32> stored_by(int lane) const {
    std::array<std::byte, 32> bytes{};
    const size_t size = instruction_.access.element_size;
    for (size_t i = 0; i < instruction_.access.elements; ++i) {
      const uint64_t bits = warp_.bits(instruction_.inputs[1 + i], lane);
      std::memcpy(&bytes[i * size], &bits, size);
    }
    return bytes;
  }

  static bool are_stores(Stamp a, Stamp b) {
    return stamps::kind(a) == AccessKind::write && stamps::kind(b) == AccessKind::write;
  }

  bool are_one_instruction(Stamp earlier, Stamp later) const {
    const Footprint& footprint = *target_.footprint;
    const int lane = lane_of(later), other = lane_of(earlier);
    return earlier - other == later - lane && has_lane(footprint.lanes, other) &&
           footprint.offsets[other] == footprint.offsets[lane];
  }

  bool changes_nothing(int lane) const {
    return std::memcmp(stored_by(lane).data(), target_.bytes(lane), target_.footprint->size) == 0;
  }

  // Many threads may raise one volatile flag. And where many hold one result, as after a butterfly reduction, one line
  // may have them all store it to shared memory: Triton does, since that is cheaper than to choose one.
  bool are_harmless_stores(Stamp earlier, Stamp later) const {
    if (!are_stores(earlier, later)) return false;
    const bool is_same = severity(earlier, later) == Severity::warning;
    if (target_.shared == nullptr) return is_same && stamps::is_volatile(earlier) && stamps::is_volatile(later);
    if (stamps::site(earlier) != stamps::site(later)) return false;
    if (is_same || instruction_.access.replicas == 0) return is_same;
    const int lane = lane_of(later);
    if (are_one_instruction(earlier, later)) {
      // The earlier lane's replica that has rounded as this lane has.
      const int twin = (lane_of(earlier) & ~instruction_.access.replicas) | (lane & instruction_.access.replicas);
      return has_lane(lanes_at(lane), twin) && stored_by(twin) == stored_by(lane);
    }
    for (const int other : EachLane(lanes_at(lane))) {
      if (changes_nothing(other)) return true;
    }
    return false;
  }

  RaceCause cause_of_unordered(Stamp earlier, Stamp later, uint64_t block) const {
    if (severity(earlier, later) == Severity::warning) return RaceCause::same_value;
    if (stamps::kind(earlier) != AccessKind::read) return RaceCause::no_order;
    const bool is_own_warp = block == warp_.block_order().number && warp_of(earlier) == warp_of(later);
    if (is_own_warp && stamps::time(earlier) < warp_.order().converged && instruction_.access.agent == Agent::thread) {
      return RaceCause::only_a_shuffle;
    }
    const bool has_heard = checks_.graph.covers(warp_.block_order().heard, block, earlier);
    return has_heard ? RaceCause::no_release : RaceCause::no_order;
  }

  // The site of a plain load that races with an atomic or volatile write.
  static Site plain_load(Stamp a, Stamp b) {
    if (stamps::kind(a) != AccessKind::read) std::swap(a, b);
    const bool fits = stamps::kind(a) == AccessKind::read && (is_atomic(stamps::kind(b)) || stamps::is_volatile(b));
    return fits ? stamps::site(a) : kNoSite;
  }

  void report_data_race(RaceCause cause, Stamp earlier, Stamp later, size_t offset, uint64_t block) {
    const auto [low, high] = std::minmax({stamps::site(earlier), stamps::site(later)});
    const bool is_own = block == warp_.block_order().number;
    const bool is_own_warp = is_own && warp_of(earlier) == warp_of(later);
    const RaceReach reach_in_block = is_own_warp ? RaceReach::warp : RaceReach::block;
    const LaunchFindings::Key key{.kind = FindingKind::data_race,
                                  .site = low,
                                  .other_site = high,
                                  .severity = severity_of(cause),
                                  .plain_load = plain_load(earlier, later),
                                  .reach = is_own ? reach_in_block : RaceReach::grid};
    checks_.findings.add(key, [&] {
      Finding finding =
          data_race(cause, earlier, later, key.reach, target_.region->place(static_cast<int64_t>(offset)));
      finding.allocation = target_.region->info.name;
      if (cause == RaceCause::no_order && target_.shared != nullptr) {
        if (!is_own && !stamps::has_block_scope(earlier) && !stamps::has_block_scope(later))
          finding.advice = "The blocks of a cluster run in any order: order them with cluster.sync(), or an mbarrier.";
        if (instruction_.access.agent == Agent::proxy) finding.advice = kAdviceOnIssue;
      } else if (cause == RaceCause::no_order && instruction_.access.agent == Agent::proxy &&
                 is_atomic(stamps::kind(later))) {
        finding.advice = kAdviceOnReductions;
      }
      return checks_.findings.located(
          finding, {warp_.party(warp_.site(instruction_), lane_of(later), action_of(later)),
                    checks_.findings.party(stamps::site(earlier), block, stamps::thread(earlier), action_of(earlier))});
    });
  }

  void judge_other_stream(Stamp earlier, Stamp later, size_t offset) {
    const CodeMap* other = checks_.timeline.entry_at(stamps::time(earlier)).code.get();
    const bool can_excuse = other == checks_.program.code_map().get() || stamps::kind(later) == AccessKind::read;
    judge_stream_conflict({warp_, instruction_, *target_.region, offset, earlier, later},
                          {FindingKind::stream_race, stamps::site(later), stamps::site(earlier),
                           severity(earlier, later), other, can_excuse ? plain_load(earlier, later) : kNoSite});
  }

  CheckedWarp& warp_;
  LaunchChecks& checks_;
  const Instruction& instruction_;
  const Target& target_;
  BlockOrder::Turn turn_{};  // the last that block_at() found
  uint64_t turn_block_ = 0;
};

[[gnu::noinline]] void record_deferred_reads(SharedArray& array, Stamp floor, Judge& judge) {
  for (const SharedArray::DeferredRead& read : array.deferred_reads) {
    Footprint footprint = *read.footprint;
    const auto record = [&](int64_t offset, Stamp stamp) {
      footprint.origin = read.origin + offset;
      array.region.history->add(footprint, {.stamp = stamp, .floor = floor, .warp_sync = read.warp_sync}, nullptr,
                                judge);
    };
    if (read.run == nullptr) {
      record(0, read.stamp);
      continue;
    }
    for (const auto& [offset, site] : read.run->loads)
      record(offset, read.stamp | stamps::make(0, site, AccessKind::read, 0));
  }
  array.drop_deferred_reads();
}

[[gnu::noinline]] void note_cluster_scope(LaunchOrder& order, Stamp access) {
  order.cluster_sites.insert(stamps::site(access));
}

}  // namespace

void record_access(CheckedWarp& warp, const Instruction& instruction, const Target& target, AccessKind kind) {
  const BlockOrder& block = warp.block_order();
  WarpJudge judge(warp, instruction, target);
  AccessHistory& history = *target.region->history;
  Accessor accessor{.stamp = stamps::make(warp.order().now, warp.site(instruction), kind, warp.thread(0)),
                    .barrier = stamps::first_at(block.barrier_time),
                    .warp_sync = stamps::first_at(warp.order().synced)};
  if (target.shared == nullptr) {
    if (is_atomic(kind) ? instruction.access.scope != Scope::device : instruction.access.is_volatile) {
      accessor.stamp |= stamps::kQualifier;
      if (instruction.access.scope == Scope::cluster) note_cluster_scope(warp.checks().order, accessor.stamp);
    }
    if (block.is_early) [[unlikely]] {
      check_overlap(warp, instruction, target, accessor.stamp,
                    [&](Stamp earlier, Stamp later) { return judge.severity(earlier, later) == Severity::warning; });
    }
    if (writes(kind)) save_past(warp, target);
    accessor.is_async = instruction.access.agent == Agent::proxy;
    accessor.may_order_blocks = warp.checks().order.may_order_blocks();
    accessor.may_know_other_kernels = warp.checks().overlap.may_share_flags;
    accessor.block_start = stamps::first_at(block.turns.front().start);
    accessor.run_start = stamps::first_at(block.turns.back().start);
    if (instruction.access.cache == Cache::read_only && history.last_write() >= warp.checks().timeline.start()) {
      judge.check_read_only_load(accessor.stamp);
    }
    history.add(*target.footprint, accessor, &warp.checks().timeline, judge);
    if (warp.checks().program.has_trigger && !writes(kind)) [[unlikely]] {
      note_read_near_trigger(warp, instruction, target, accessor, judge);
    }
    if (warp.checks().program.releases_to_device || (block.is_early && warp.order().has_waited != warp.live())) {
      note_cached_lines(warp, instruction, target);
    }
    return;
  }
  accessor.floor = accessor.barrier;
  if (block.is_in_cluster) [[unlikely]] {  // other blocks come to this memory too, as they do to global memory
    // CUTLASS makes its mbarriers known through a barrier that is relaxed.
    accessor.floor =
        stamps::first_at(instruction.access.is_mbarrier ? warp.order().mbarrier_floor : warp.order().cluster_floor);
    if (is_atomic(kind) && instruction.access.scope == Scope::block && !instruction.access.is_mbarrier) {
      accessor.stamp |= stamps::kQualifier;
    }
    accessor.may_order_blocks = true;
    accessor.block_start = stamps::first_at(block.turns.front().start);
    accessor.run_start = stamps::first_at(block.turns.back().start);
  }
  if (SharedArray& array = *target.shared;
      array.deferred_parts != 0 && (array.deferred_parts & array.parts_of(*target.footprint)) != 0) {
    record_deferred_reads(array, accessor.floor, judge);
  }
  history.add(*target.footprint, accessor, nullptr, judge);
}

void save_pages_of(PastPages& past, const Target& target) {
  target.footprint->for_each_stretch([&](size_t offset, size_t length) { past.save(*target.region, offset, length); });
}

void note_plain_load(CheckedWarp& warp, const Instruction& instruction, const Target& target) {
  constexpr size_t kRemembered = 4;
  std::vector<RecentLoad>& loads = warp.order().recent_loads;
  if (loads.size() == kRemembered) loads.erase(loads.begin());
  RecentLoad& load = loads.emplace_back(RecentLoad{warp.site(instruction), target.region, target.footprint->lanes});
  for (int lane = 0; lane < kWarpSize; ++lane) load.offsets[lane] = target.footprint->offset(lane);
}

void excuse_seeding_loads(CheckedWarp& warp, const Target& compare_and_swap) {
  LaneMask unseeded = compare_and_swap.footprint->lanes;
  for (auto load = warp.order().recent_loads.rbegin(); load != warp.order().recent_loads.rend(); ++load) {
    if (load->region != compare_and_swap.region) continue;
    const LaneMask before = unseeded;
    for (const int lane : EachLane(unseeded & load->lanes)) {
      if (load->offsets[lane] == compare_and_swap.footprint->offset(lane)) unseeded &= ~lane_bit(lane);
    }
    if (unseeded != before) warp.checks().findings.note_seeding_load(load->site);
  }
}

}  // namespace lockstep::vgpu
