#include "gpu/virtual/checks/async_work.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/checks/proxies.h"
#include "gpu/virtual/checks/races.h"
#include "gpu/virtual/checks/touches.h"

namespace lockstep::vgpu {
namespace {

using Chunk = AsyncLedger::Chunk;

// Checks one access against the work on chunk after chunk. Neighbours mostly have the same.
class LedgerCheck {
 public:
  LedgerCheck(CheckedWarp& warp, const Instruction& instruction, const Target& target, bool writes)
      : warp_(warp), instruction_(instruction), target_(target), writes_(writes) {}

  void check(const Chunk& chunk, size_t offset, LaneMask lanes) {
    if (chunk.writer != 0 && (chunk.writer != writer_ || (lanes & unsure_of_writer_) != 0)) {
      unsure_of_writer_ = check_work(writer_ = chunk.writer, true, offset, lanes);
    }
    if (!writes_ || chunk.readers == 0 || (chunk.readers == readers_ && (lanes & unsure_of_readers_) == 0)) return;
    unsure_of_readers_ = 0;
    for (const WorkId* id = target_.shared->ledger->list(readers_ = chunk.readers); *id != 0; ++id) {
      unsure_of_readers_ |= check_work(*id, false, offset, lanes);
    }
  }

  // A store mostly has one reader, so it does not pay to ask for the whole warp, as check_work() does.
  void check_stores(size_t offset, size_t length, LaneMask lanes) {
    AsyncLedger& ledger = *target_.shared->ledger;
    if (!ledger.has_stores()) return;
    const Time floor = warp_.block_order().is_in_cluster ? warp_.order().cluster_floor : 0;
    WorkId previous = 0;
    for (size_t at = offset; at < offset + length; at += AsyncLedger::kWord) {
      const WorkId id = ledger.store_at(at);
      if (id == 0 || std::exchange(previous, id) == id) continue;
      const AsyncWork& store = warp_.checks().async.work(id);
      if (store.shared_done.stamp != 0 && stamps::time(store.shared_done.stamp) < floor) continue;
      if (const LaneMask unaware = lanes_not_after(warp_, lanes, store.shared_done); unaware != 0) {
        report_conflict(warp_, instruction_, {store, true, writes_, first_lane(unaware), target_, at});
      }
    }
  }

 private:
  // Gives the lanes that do not come after it, except for those that it has just reported.
  LaneMask check_work(WorkId id, bool work_writes, size_t offset, LaneMask lanes) {
    AsyncWork& work = warp_.checks().async.work(id);
    const uint64_t block = warp_.block_order().number;
    if (work.knowing_block != block) work.knowing_warps = 0;
    if (has_lane(work.knowing_warps, static_cast<int>(warp_.index()))) return 0;
    const LaneMask unaware = lanes_not_after(warp_, warp_.live(), work.shared_done);
    if (unaware == 0) {
      work.knowing_block = block;
      work.knowing_warps |= 1U << warp_.index();
    } else if ((unaware & lanes) != 0) {
      report_conflict(warp_, instruction_, {work, work_writes, writes_, first_lane(unaware & lanes), target_, offset});
    }
    return unaware & ~lanes;
  }

  CheckedWarp& warp_;
  const Instruction& instruction_;
  const Target& target_;
  const bool writes_;
  WorkId writer_ = 0;
  uint32_t readers_ = 0;
  LaneMask unsure_of_writer_ = 0, unsure_of_readers_ = 0;
};

// Against what threads have done to these chunks. A whole warp takes one for each lane.
void check_beginning(CheckedWarp& warp, const Instruction& access, LaneMask issuers, Target target,
                     std::span<const uint32_t> chunks) {
  const AccessKind kind = access.opcode == Opcode::store ? AccessKind::write : AccessKind::read;
  Footprint footprint{.size = AsyncLedger::kChunk};
  target.footprint = &footprint;
  while (!chunks.empty()) {
    footprint.lanes = 0;
    for (const int lane : EachLane(issuers)) {
      if (chunks.empty()) break;
      footprint.lanes |= lane_bit(lane);
      footprint.offsets[lane] = chunks.front();
      chunks = chunks.subspan(1);
    }
    issuers == kAllLanes ? check_races(warp, access, target, kind) : record_access(warp, access, target, kind);
  }
}

const char* advice_on(const AsyncWork& work, bool is_in_shared) {
  if (work.kind == AsyncWork::Kind::product) {
    return "Its warps must pass a wgmma.wait_group that covers it, and only then let others reuse the memory.";
  }
  if (work.kind == AsyncWork::Kind::signalling_copy) {
    return "Wait for the right phase of the copy's mbarrier first. No other barrier waits for a copy.";
  }
  if (work.kind == AsyncWork::Kind::store) {
    return "Wait for the right phase of the store's mbarrier first. The cluster's barrier does not wait for st.async.";
  }
  return is_in_shared ? "Its thread must commit it and pass cp.async.bulk.wait_group.read, and only then let others "
                        "reuse the memory."
                      : "Its thread must commit it and pass a cp.async.bulk.wait_group without .read first.";
}

// An access that falls within the time of some work.
struct Overlap {
  Site site;
  bool is_async, writes, work_writes, is_in_shared;
  const Region& region;
  size_t offset;
};

// access(action) gives the party that made it.
template <class Access>
void report_overlap(LaunchChecks& checks, const AsyncWork& work, const Overlap& overlap, Access access) {
  const auto [low, high] = std::minmax(overlap.site, work.site);
  checks.findings.add({.kind = FindingKind::data_race, .site = low, .other_site = high, .reach = RaceReach::grid}, [&] {
    const std::string action = fmt::format("{}{}", overlap.is_async ? "async " : "", overlap.writes ? "write" : "read");
    return checks.findings.located(
        {.message = fmt::format("{} {} of {} while {} may still be {} it", overlap.is_async ? "an" : "a", action,
                                overlap.region.place(static_cast<int64_t>(overlap.offset)), name_of(work.kind),
                                overlap.work_writes ? "writing" : "reading"),
         .allocation = overlap.region.info.name,
         .advice = advice_on(work, overlap.is_in_shared)},
        {access(action), party_of(checks, work, overlap.work_writes ? "async write" : "async read")});
  });
}

}  // namespace

WorkId begin_issue(CheckedWarp& warp, Site site, int lane, AsyncWork::Kind kind) {
  std::vector<AsyncWork>& works = warp.checks().async.works;
  warp.order().now = warp.checks().timeline.tick();
  works.push_back({kind, site, warp.block_order().number, warp.thread(lane), warp.order().now});
  return static_cast<WorkId>(works.size());
}

// In a new turn, no earlier access to global memory is taken to be ordered without asking the judge.
void end_issue(CheckedWarp& warp) {
  BlockOrder& block = warp.block_order();
  end_turn(warp.checks(), block);
  const Time now = warp.checks().timeline.tick();
  block.turns.push_back({now, now});
  for (WarpOrder& other : block.warps) other.now = now;
}

void claim_shared(CheckedWarp& warp, const Instruction& access, WorkId id, LaneMask issuers, SharedArray& array,
                  std::span<const uint32_t> chunks) {
  if (!warp.checks().finds_races || !array.ledger) return;
  AsyncOrder& async = warp.checks().async;
  AsyncLedger& ledger = *array.ledger;
  const bool writes = access.opcode == Opcode::store;
  const Target target{.data = array.region.data, .region = &array.region, .shared = &array};
  // A thread's groups end in order.
  const auto supersedes = [&, &own = async.work(id)](WorkId other) {
    const AsyncWork& work = async.work(other);
    return work.kind == own.kind && work.block == own.block && work.thread == own.thread;
  };
  LedgerCheck rivals(warp, access, target, writes);
  std::vector<uint32_t> touched_by_threads;
  uint32_t old_readers = ~0U, new_readers = 0;
  for (const uint32_t offset : chunks) {
    Chunk& chunk = ledger.at(offset);
    if (chunk.writer != id) rivals.check(chunk, offset, issuers);
    rivals.check_stores(offset, AsyncLedger::kChunk, issuers);
    if (chunk.is_written || (writes && chunk.is_read)) touched_by_threads.push_back(offset);
    if (writes) {
      chunk = {.writer = id};
      continue;
    }
    if (chunk.readers != old_readers) new_readers = ledger.with_reader(old_readers = chunk.readers, id, supersedes);
    chunk.readers = new_readers;
  }
  check_beginning(warp, access, issuers, target, touched_by_threads);
  ProxyCheck proxies(warp, access, first_lane(issuers), array.region, Proxy::async_shared);
  for (const uint32_t offset : touched_by_threads) {
    Chunk& chunk = ledger.at(offset);
    if (chunk.needs_fence && proxies.check(offset, AsyncLedger::kChunk)) chunk.needs_fence = false;
  }
}

void claim_stored_words(WorkId id, SharedArray& array, size_t offset, size_t length) {
  for (size_t at = offset; array.ledger && at < offset + length; at += AsyncLedger::kWord) {
    array.ledger->store_at(at) = id;
  }
}

void claim_global(CheckedWarp& warp, const Instruction& access, const Target& target, AccessKind kind, Proxy proxy) {
  note_touch(warp, access, target, writes(kind), is_atomic(kind));
  if (!target.region->history || !warp.checks().finds_races) return;
  record_access(warp, access, target, kind);
  if (kind != AccessKind::read) return;
  const int lane = first_lane(target.footprint->lanes);
  ProxyCheck(warp, access, lane, *target.region, proxy).check(target.footprint->offset(lane), target.footprint->size);
}

void check_source_at_end(LaunchChecks& checks, const AsyncWork& copy, const Region& region, size_t offset,
                         size_t length) {
  if (!region.history || !checks.finds_races) return;
  region.history->find_writes(offset, length, copy.issued, [&](Stamp write, size_t at) {
    const Site site = stamps::site(write);
    const Time time = stamps::time(write);
    report_overlap(checks, copy,
                   {.site = site,
                    .is_async = work_issued_at(checks.async.works, time) != nullptr,
                    .writes = true,
                    .region = region,
                    .offset = at},
                   [&](const std::string& action) {
                     return checks.findings.party(site, checks.order.block_at(time), stamps::thread(write), action);
                   });
  });
}

Moment present_moment(CheckedWarp& warp, int lane) {
  return {warp.block_order().number,
          stamps::make(warp.checks().timeline.tick(), kNoSite, AccessKind::read, warp.thread(lane))};
}

void check_against_async_work(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                              AccessKind kind) {
  if (instruction.access.agent == Agent::proxy) return;
  const Footprint& footprint = *target.footprint;
  LedgerCheck rivals(warp, instruction, target, writes(kind));
  for (const int lane : EachLane(footprint.lanes)) {
    rivals.check_stores(footprint.offset(lane), footprint.size, lane_bit(lane));
    for (size_t offset = footprint.offset(lane), at = 0; at < footprint.size; at += AsyncLedger::kChunk) {
      Chunk& chunk = target.shared->ledger->at(offset + at);
      rivals.check(chunk, offset + at, lane_bit(lane));
      (writes(kind) ? chunk.is_written : chunk.is_read) = true;
      if (writes(kind)) chunk.needs_fence = instruction.access.agent == Agent::thread;
    }
  }
}

const AsyncWork* work_issued_at(const std::vector<AsyncWork>& works, Time time) {
  const auto found = std::ranges::lower_bound(works, time, {}, &AsyncWork::issued);
  const bool is_found = found != works.end() && found->issued == time;
  return is_found && found->kind != AsyncWork::Kind::product ? &*found : nullptr;
}

LaneMask lanes_not_after(CheckedWarp& warp, LaneMask lanes, Moment moment) {
  if (moment.stamp == 0) return lanes;
  const bool is_own = moment.block == warp.block_order().number;
  SyncGraph::Node asked = SyncGraph::kNothing;
  bool covers = false;
  for (const int lane : EachLane(lanes)) {
    const bool is_ordered = is_own && is_ordered_in_block(warp, moment.stamp, lane);
    if (const SyncGraph::Node known = warp.order().known[lane]; !is_ordered && known != asked) {
      covers = warp.checks().graph.covers(asked = known, moment.block, moment.stamp);
    }
    if (is_ordered || covers) lanes &= ~lane_bit(lane);
  }
  return lanes;
}

void report_conflict(CheckedWarp& warp, const Instruction& instruction, const AsyncConflict& conflict) {
  const Site site = warp.site(instruction);
  report_overlap(warp.checks(), conflict.work,
                 {site, instruction.access.agent == Agent::proxy, conflict.lane_writes, conflict.work_writes,
                  conflict.target.shared != nullptr, *conflict.target.region, conflict.offset},
                 [&](const std::string& action) { return warp.party(site, conflict.lane, action); });
}

Party party_of(const LaunchChecks& checks, const AsyncWork& work, std::string action) {
  return checks.findings.party(work.site, work.block, work.thread, std::move(action));
}

const char* name_of(AsyncWork::Kind kind) {
  if (kind == AsyncWork::Kind::store) return "an st.async";
  return kind == AsyncWork::Kind::product ? "a wgmma" : "an asynchronous copy";
}

}  // namespace lockstep::vgpu
