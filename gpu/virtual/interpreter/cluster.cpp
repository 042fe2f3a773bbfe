#include "gpu/virtual/interpreter/cluster.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/async_work.h"
#include "gpu/virtual/checks/ordering.h"
#include "gpu/virtual/interpreter/launch.h"
#include "support/error.h"

namespace lockstep::vgpu {
namespace {

// A launch without clusters has one for each block.
Cluster& cluster_of(Warp& warp) {
  Block& block = warp.block();
  if (block.cluster) return *block.cluster;
  if (warp.launch().shape().cluster.count() > 1) throw could_not_check("A block of a cluster cannot run alone.");
  block.cluster = std::make_shared<Cluster>(Cluster{.blocks = {&block}});
  for (const Warp& other : block.warps()) block.cluster->live_threads += std::popcount(other.live());
  return *block.cluster;
}

void try_to_end_phase(Launch& launch, Cluster& cluster) {
  launch.progress().note_change();
  if (cluster.arrived_threads == 0 || cluster.arrived_threads != cluster.live_threads) return;
  cluster.last = std::exchange(cluster.open, {});
  cluster.arrived_threads = 0;
  ++cluster.ended_phases;
}

void leave_cluster(Warp& warp, Cluster& cluster, LaneMask lanes) {
  const Row& arrivals = warp.block().async().warps[warp.index()].cluster_arrivals;
  for (const int lane : EachLane(lanes)) cluster.arrived_threads -= arrivals.cells[lane] > cluster.ended_phases ? 1 : 0;
  cluster.live_threads -= std::popcount(lanes);
  cluster.open.released = warp.checks().graph.join(cluster.open.released, release(warp, lanes));
  try_to_end_phase(warp.launch(), cluster);
}

void report_early_exit(LaunchChecks& checks, const Actor& exit, const Actor& user, std::string_view who,
                       std::string_view advice) {
  checks.findings.add({FindingKind::data_race, exit.site, user.site}, [&] {
    return checks.findings.located(
        {.message = fmt::format("a block exits while {} may still be using its shared memory", who),
         .advice = std::string(advice)},
        {party_of(checks, exit, "exit"), party_of(checks, user, "access")});
  });
}

void report_early_exit(LaunchChecks& checks, const Actor& exit, const Actor& visitor) {
  report_early_exit(checks, exit, visitor, "another block of its cluster", "End the kernel with cluster.sync().");
}

void check_exit(Warp& warp, const AsyncBlock& async) {
  LaunchChecks& checks = warp.checks();
  for (const WorkId id : async.works) {
    const AsyncWork& work = checks.async.work(id);
    if (work.shared_done.stamp != 0) continue;
    report_early_exit(checks, async.exit, {work.site, work.block, work.thread}, name_of(work.kind),
                      "The next block gets that memory. Wait for the work before the last thread exits.");
  }
  if (async.visits.empty() || !checks.finds_races) return;
  SyncGraph& graph = checks.graph;
  SyncGraph::Node known = SyncGraph::kNothing;
  for (const WarpOrder& order : warp.block_order().warps) {
    for (const SyncGraph::Node node : order.known) known = graph.join(known, node);
  }
  for (const auto& [visitor, visit] : async.visits) {
    if (visit.cluster_arrivals < async.cluster_waits || graph.covers(known, visitor.first, visit.stamp)) continue;
    report_early_exit(checks, async.exit, {visit.site, visitor.first, visitor.second});
  }
}

}  // namespace

// Its blocks wait among those that were interrupted, from a rank that the seed picks.
void Launch::start_cluster(uint64_t number) {
  const Dim3 size = shape_.cluster, grid = shape_.grid;
  const Dim3 index = coordinates(number, {grid.x / size.x, grid.y / size.y, grid.z / size.z});
  const auto cluster = std::make_shared<Cluster>();
  cluster->live_threads = static_cast<uint32_t>(size.count() * shape_.block.count());
  const Time start = machine_.timeline.tick();
  for (uint64_t rank = 0; rank < size.count(); ++rank) {
    const Dim3 within = coordinates(rank, size);
    const uint64_t x = index.x * size.x + within.x, y = index.y * size.y + within.y, z = index.z * size.z + within.z;
    Block& block = *interrupted_.emplace_back(start_block(x + grid.x * (y + grid.y * z)));
    block.cluster = cluster;
    join_cluster(block.order(), number, start);
    cluster->blocks.push_back(&block);
  }
  const auto first = interrupted_.end() - static_cast<ptrdiff_t>(size.count());
  std::rotate(first, first + static_cast<ptrdiff_t>(schedule_.lane_order().start % size.count()), interrupted_.end());
}

std::vector<std::unique_ptr<Block>> Launch::retire_from_cluster(std::unique_ptr<Block> block) {
  const std::shared_ptr<Cluster> cluster = std::move(block->cluster);
  cluster->finished.push_back(std::move(block));
  if (cluster->finished.size() < cluster->blocks.size()) return {};
  return std::move(cluster->finished);
}

Block* reach_block(Warp& warp, Site site, int lane, uint32_t rank) {
  if (rank >= warp.launch().shape().cluster.count()) return nullptr;
  Block* owner = cluster_of(warp).blocks[rank];
  if (owner == &warp.block()) return owner;
  LaunchChecks& checks = warp.checks();
  if (warp.block().async().cluster_waits == 0) {
    checks.findings.add({FindingKind::data_race, site}, [&] {
      return checks.findings.located({.message = "an access to the shared memory of a block that may not have started",
                                      .advice = "Call cluster.sync() before the first such access."},
                                     {warp.party(site, lane, "access")});
    });
  }
  if (owner->async().has_exited)
    report_early_exit(checks, owner->async().exit, {site, warp.block().number(), warp.thread(lane)});
  return owner;
}

void note_visit(Warp& warp, Site site, int lane, Block& owner, Stamp stamp) {
  if (&owner == &warp.block()) return;
  const uint32_t arrivals = warp.block().async().warps[warp.index()].cluster_arrivals.cells[lane];
  owner.async().visits[{warp.block().number(), warp.thread(lane)}] = {site, stamp, arrivals};
}

void note_work(Block& owner, LaunchChecks& checks, WorkId id) {
  std::vector<WorkId>& works = owner.async().works;
  if (works.size() == works.capacity()) {
    std::erase_if(works, [&](WorkId other) { return checks.async.work(other).shared_done.stamp != 0; });
  }
  works.push_back(id);
}

void note_async_exit(Warp& warp, LaneMask lanes, Site site, bool is_last) {
  Block& block = warp.block();
  AsyncBlock& async = block.async();
  if (block.cluster) leave_cluster(warp, *block.cluster, lanes);
  if (!is_last) return;
  async.has_exited = true;
  async.exit = {site, block.number(), warp.thread(first_lane(lanes))};
  check_exit(warp, async);
}

void arrive_in_cluster(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  Cluster& cluster = cluster_of(warp);
  AsyncWarp& own = warp.block().async().warps[warp.index()];
  const Site site = warp.site(instruction);
  for (const int lane : EachLane(warp.active)) {
    if (own.cluster_arrivals.cells[lane] > own.cluster_waits.cells[lane]) {
      warp.checks().findings.add({FindingKind::barrier_divergence, site}, [&] {
        return warp.checks().findings.located(
            {.message = "a thread arrives at its cluster's barrier again, without having waited there"},
            {warp.party(site, lane, "arrives")});
      });
    }
    cluster.arrived_threads += own.cluster_arrivals.cells[lane] > cluster.ended_phases ? 0 : 1;
    own.cluster_arrivals.cells[lane] = cluster.ended_phases + 1;
  }
  warp.order().now = warp.checks().timeline.tick();
  if (cluster.open.first_arrival == 0) cluster.open.first_arrival = warp.order().now;
  const bool is_relaxed = instruction.mode != 0;
  cluster.open.has_relaxed_arrival |= is_relaxed;
  const SyncGraph::Node released = is_relaxed ? fenced_for_cluster(warp, warp.active) : release(warp, warp.active);
  cluster.open.released = warp.checks().graph.join(cluster.open.released, released);
  try_to_end_phase(warp.launch(), cluster);
}

// A thread that has not arrived waits for itself.
void wait_for_cluster(Registers& registers, const Instruction&) {
  Warp& warp = warp_of(registers);
  const Cluster& cluster = cluster_of(warp);
  AsyncBlock& async = warp.block().async();
  AsyncWarp& own = async.warps[warp.index()];
  LaneMask passing = 0;
  for (const int lane : EachLane(warp.active)) {
    const uint32_t arrivals = own.cluster_arrivals.cells[lane];
    if (arrivals == own.cluster_waits.cells[lane] || arrivals > cluster.ended_phases) continue;
    own.cluster_waits.cells[lane] = arrivals;
    passing |= lane_bit(lane);
  }
  warp.held_back = warp.active & ~passing;
  if (passing == 0) return;
  warp.launch().progress().note_change();
  async.cluster_waits = cluster.ended_phases;
  come_after(warp, passing, cluster.last.released, Scope::cluster);
  if (passing != warp.live()) return;
  warp.order().mbarrier_floor = cluster.last.first_arrival;
  if (!cluster.last.has_relaxed_arrival) warp.order().cluster_floor = cluster.last.first_arrival;
}

}  // namespace lockstep::vgpu
