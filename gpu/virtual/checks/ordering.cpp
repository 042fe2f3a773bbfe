#include "gpu/virtual/checks/ordering.h"

#include <algorithm>
#include <utility>

namespace lockstep::vgpu {
namespace {

using Node = SyncGraph::Node;
using Flag = LaunchOrder::Flag;
constexpr Node kNothing = SyncGraph::kNothing;

Node join_lanes(SyncGraph& graph, Node joined, const WarpOrder::Nodes& nodes, LaneMask lanes) {
  Node previous = kNothing;
  for (const int lane : EachLane(lanes)) {
    if (nodes[lane] != previous) joined = graph.join(joined, previous = nodes[lane]);
  }
  return joined;
}

// For each lane of the warp, the latest time up to which any of `lanes` has met it.
std::array<Time, kWarpSize> seen_by(const WarpOrder& order, LaneMask lanes) {
  std::array<Time, kWarpSize> seen{};
  for (const int lane : EachLane(lanes)) {
    for (int other = 0; other < kWarpSize; ++other) seen[other] = std::max(seen[other], order.seen[lane][other]);
  }
  return seen;
}

// A cluster of one block is that block.
Scope scope_in(const BlockOrder& block, Scope scope) {
  return scope == Scope::cluster && !block.is_in_cluster ? Scope::block : scope;
}

// As all who can reach it see it. In shared memory those are its owner's cluster.
Flag widest_flag(const Target& target, int lane) {
  return {target.address(lane), target.shared != nullptr ? target.shared->owner : Flag::kDevice};
}

// CUTLASS arrives at other blocks' mbarriers with the default scope, which is the block. So theirs is
// ignored.
bool has_scoped_shared_flag(const BlockOrder& block, const Target& target, const MemoryAccess& access) {
  return target.shared != nullptr && block.is_in_cluster && !access.is_mbarrier;
}

// Each of these lanes of these warps comes to know, and to have fenced, what any of them has.
void pool_knowledge(SyncGraph& graph, const BlockOrder& block, std::span<WarpOrder> warps, LaneMask lanes) {
  for (const auto nodes : {&WarpOrder::known, &WarpOrder::fenced_for_block, &WarpOrder::fenced_for_device,
                           &WarpOrder::fenced_for_cluster}) {
    if (nodes == &WarpOrder::fenced_for_cluster && !block.is_in_cluster) break;
    Node pooled = kNothing;
    for (const WarpOrder& warp : warps) pooled = join_lanes(graph, pooled, warp.*nodes, lanes);
    for (WarpOrder& warp : warps) {
      for (const int lane : EachLane(lanes)) (warp.*nodes)[lane] = pooled;
    }
  }
  for (const Scope scope : {Scope::block, Scope::device}) {
    if (std::ranges::none_of(warps, [&](WarpOrder& warp) { return (warp.unacquired[scope] & lanes) != 0; })) continue;
    for (WarpOrder& warp : warps) warp.unacquired[scope] |= lanes;
  }
}

}  // namespace

Node release(CheckedWarp& warp, LaneMask lanes) {
  WarpOrder& order = warp.order();
  SyncGraph& graph = warp.checks().graph;
  const uint64_t block = warp.block_order().number;
  Node known = join_lanes(graph, kNothing, order.known, lanes);
  if (!order.seen.empty()) {
    const std::array<Time, kWarpSize> seen = seen_by(order, lanes);
    for (LaneMask rest = ~lanes; rest != 0;) {
      const Time time = seen[first_lane(rest)];
      LaneMask met = 0;
      for (const int other : EachLane(rest)) met |= seen[other] == time ? lane_bit(other) : 0;
      rest &= ~met;
      if (time != 0)
        known = graph.release({.block = block, .warp = warp.index(), .lanes = met, .lane_time = time}, known);
    }
  }
  order.now = warp.checks().timeline.tick();
  return graph.release({block, warp.block_order().barrier_time, warp.index(), order.synced, lanes, order.now}, known);
}

Node fenced_for_cluster(CheckedWarp& warp, LaneMask lanes) {
  const WarpOrder& order = warp.order();
  return join_lanes(warp.checks().graph, kNothing,
                    warp.block_order().is_in_cluster ? order.fenced_for_cluster : order.fenced_for_block, lanes);
}

void observe(CheckedWarp& warp, LaneMask lanes, Node released) {
  WarpOrder& order = warp.order();
  warp.block_order().has_used_sync_graph = true;
  for (const int lane : EachLane(lanes)) {
    const Node known = warp.checks().graph.join(order.known[lane], released);
    if (known == std::exchange(order.known[lane], known)) continue;
    order.unacquired.block |= lane_bit(lane);
    order.unacquired.device |= lane_bit(lane);
  }
}

void observe_from_afar(CheckedWarp& warp, int lane, Node released) {
  observe(warp, lane_bit(lane), released);
  warp.order().has_just_observed |= lane_bit(lane);
  warp.order().just_observed[lane] = released;
}

void come_after(CheckedWarp& warp, LaneMask lanes, Node released, Scope scope) {
  observe(warp, lanes, released);
  acquire(warp, lanes, scope);
}

void join_cluster(BlockOrder& block, uint64_t cluster, Time start) {
  block.is_in_cluster = true;
  block.cluster = cluster;
  block.cluster_start = start;
  for (WarpOrder& warp : block.warps) {
    warp.fenced_for_cluster = {};
    warp.cluster_floor = warp.mbarrier_floor = start;
  }
}

void begin_block(BlockOrder& block, uint64_t number, size_t warps) {
  block.number = number;
  block.turns.clear();
  block.released = {};
  block.has_used_sync_graph = block.has_taken_lock = block.is_in_cluster = false;
  block.first_wait = block.first_trigger = 0;
  block.acquired = {};
  block.acquired_too_narrowly = block.heard = kNothing;
  if (!block.cached_lines.empty()) block.cached_lines = decltype(block.cached_lines)();
  block.warps.resize(warps);
  for (WarpOrder& warp : block.warps) {
    warp.synced = warp.converged = warp.has_fenced = warp.about_to_raise = warp.has_just_observed = 0;
    warp.unacquired = {};
    warp.has_waited = warp.has_triggered = 0;
    warp.seen.clear();
    warp.known = warp.fenced_for_block = warp.fenced_for_device = {};
    warp.recent_loads.clear();
    warp.copy_sources.clear();
  }
}

// A block gets new times only if another has run meanwhile, of its own launch or not.
void begin_turn(LaunchChecks& checks, BlockOrder& block) {
  auto& turns = checks.order.turns;
  if (!turns.empty() && turns.back().second == block.number && turns.back().first > checks.timeline.start()) return;
  const Time now = turns.emplace_back(checks.timeline.tick(), block.number).first;
  if (block.turns.empty()) block.barrier_time = now;
  block.turns.push_back({now, now});
  for (WarpOrder& warp : block.warps) warp.now = now;
}

void order_block(LaunchChecks& checks, BlockOrder& block) {
  block.barrier_time = checks.timeline.tick();
  for (WarpOrder& warp : block.warps) {
    warp.now = block.barrier_time;
    warp.has_fenced = warp.has_just_observed = 0;
    warp.seen.clear();
  }
  if (block.has_used_sync_graph) pool_knowledge(checks.graph, block, block.warps, kAllLanes);
}

void arrive_at_barrier(CheckedWarp& warp, uint32_t barrier) {
  Node& released = warp.block_order().released[barrier];
  released = warp.checks().graph.join(released, release(warp, warp.active));
}

void arrive_with_products(CheckedWarp& warp, uint32_t barrier) {
  const auto [issued, end] = std::exchange(warp.order().ended_products, {});
  if (end == 0) return;
  Node& released = warp.block_order().released[barrier];
  released = warp.checks().graph.release({.block = warp.block_order().number,
                                          .warp = warp.index(),
                                          .lanes = warp.active,
                                          .read_time = issued,
                                          .store = end},
                                         released);
}

void pass_barrier(CheckedWarp& warp, LaneMask lanes, uint32_t barrier) {
  come_after(warp, lanes, warp.block_order().released[barrier], Scope::block);
}

void order_lanes(CheckedWarp& warp, LaneMask lanes) {
  WarpOrder& order = warp.order();
  order.now = warp.checks().timeline.tick();
  if (lanes == warp.live()) {
    order.synced = order.now;
    order.seen.clear();
  } else {
    order.seen.resize(kWarpSize);
    std::array<Time, kWarpSize> seen = seen_by(order, lanes);
    for (const int lane : EachLane(lanes)) seen[lane] = order.now;
    for (const int lane : EachLane(lanes)) order.seen[lane] = seen;
  }
  if (warp.block_order().has_used_sync_graph)
    pool_knowledge(warp.checks().graph, warp.block_order(), {&warp.order(), 1}, lanes);
}

// A cluster's blocks have a cache each, so an acquire for the cluster refreshes it as one for the device does.
void acquire(CheckedWarp& warp, LaneMask lanes, Scope scope) {
  WarpOrder& order = warp.order();
  order.has_just_observed &= ~lanes;
  for (const Scope within : {Scope::block, Scope::device}) {
    if (within != Scope::block && scope_in(warp.block_order(), scope) == Scope::block) break;
    Node& acquired = warp.block_order().acquired[within];
    acquired = join_lanes(warp.checks().graph, acquired, order.known, lanes & order.unacquired[within]);
    order.unacquired[within] &= ~lanes;
  }
}

void fence(CheckedWarp& warp, LaneMask lanes, const MemoryAccess& order) {
  if (!warp.checks().finds_races) return;
  const Scope scope = scope_in(warp.block_order(), order.scope);
  if (order.acquires && scope == Scope::block) {
    Node& narrow = warp.block_order().acquired_too_narrowly;
    narrow =
        join_lanes(warp.checks().graph, narrow, warp.order().just_observed, lanes & warp.order().has_just_observed);
  }
  if (order.acquires) acquire(warp, lanes, order.scope);
  if (!order.releases) return;
  warp.checks().order.has_fenced = warp.block_order().has_used_sync_graph = true;
  warp.order().has_fenced |= lanes;
  warp.order().about_to_raise |= lanes;
  for (const int lane : EachLane(lanes)) {  // one by one: lanes that fence together do not vouch for each other
    warp.order().fenced_for_block[lane] = release(warp, lane_bit(lane));
    if (scope != Scope::block) warp.order().fenced_for_cluster[lane] = warp.order().fenced_for_block[lane];
    if (scope == Scope::device) warp.order().fenced_for_device[lane] = warp.order().fenced_for_block[lane];
  }
}

void pass_on_flags(CheckedWarp& warp, LaneMask lanes) {
  pool_knowledge(warp.checks().graph, warp.block_order(), {&warp.order(), 1}, lanes);
  const int any = first_lane(lanes);
  const Node fenced = warp.order().fenced_for_block[any];
  const Node told = warp.checks().graph.join(warp.order().known[any], fenced);
  if (told == warp.order().known[any]) return;
  warp.block_order().acquired.block = warp.checks().graph.join(warp.block_order().acquired.block, fenced);
  for (const int lane : EachLane(lanes)) warp.order().known[lane] = told;
}

void observe_flag(CheckedWarp& warp, int lane, const Target& target, const MemoryAccess& access) {
  const auto& flags = warp.checks().order.flags;
  const BlockOrder& block = warp.block_order();
  const Flag widest = widest_flag(target, lane);
  if (has_scoped_shared_flag(block, target, access)) {
    const auto own = flags.find({widest.address, widest.block, block.number});
    if (own != flags.end()) observe(warp, lane_bit(lane), own->second.released);
    if (access.scope == Scope::block) return;
  }
  const Flag seen[] = {widest, {widest.address, block.number}, {widest.address, Flag::kCluster + block.cluster}};
  for (const Flag flag : std::span(seen, target.shared != nullptr ? 1 : block.is_in_cluster ? 3 : 2)) {
    const auto found = flags.find(flag);
    if (found == flags.end()) continue;
    const Node released = found->second.released;
    flag.block < Flag::kCluster ? observe(warp, lane_bit(lane), released) : observe_from_afar(warp, lane, released);
  }
}

SyncGraph::Release store_itself(uint64_t block, Stamp store, Time launch) {
  const uint32_t thread = stamps::thread(store);
  return {.block = block,
          .warp = thread / kWarpSize,
          .lanes = lane_bit(static_cast<int>(thread % kWarpSize)),
          .store = store,
          .launch = launch};
}

void observe_store(CheckedWarp& warp, LaneMask lanes, uint64_t block, Stamp store, Time launch) {
  observe(warp, lanes, warp.checks().graph.release(store_itself(block, store, launch), kNothing));
}

void tell_of_barrier(CheckedWarp& warp, const Target& target) {
  const BlockOrder& block = warp.block_order();
  const bool has_passed_one = block.barrier_time != block.turns.front().start;
  if (!has_passed_one && block.heard == kNothing) return;
  const Node told = warp.checks().graph.release(
      {.block = block.number, .block_time = block.barrier_time, .lanes = kAllLanes}, block.heard);
  for (const int lane : EachLane(target.footprint->lanes))
    warp.checks().order.relaxed_stores[target.address(lane)] = {told};
}

void hear_of_barriers(CheckedWarp& warp, const Target& target) {
  LaunchOrder& launch = warp.checks().order;
  if (launch.relaxed_stores.empty()) return;
  Node& heard = warp.block_order().heard;
  for (const int lane : EachLane(target.footprint->lanes)) {
    const auto found = launch.relaxed_stores.find(target.address(lane));
    if (found == launch.relaxed_stores.end() ||
        std::exchange(found->second.listener, warp.block_order().number) == warp.block_order().number)
      continue;
    heard = warp.checks().graph.join(heard, found->second.told);
  }
}

void raise_flag(CheckedWarp& warp, int lane, const Target& target, const MemoryAccess& access, bool keeps_earlier) {
  LaunchOrder& launch = warp.checks().order;
  SyncGraph& graph = warp.checks().graph;
  const BlockOrder& block = warp.block_order();
  const bool is_shared = target.shared != nullptr, has_cluster_flag = block.is_in_cluster && !is_shared;
  const Flag for_device = widest_flag(target, lane), for_cluster{for_device.address, Flag::kCluster + block.cluster};
  const bool is_scoped = has_scoped_shared_flag(block, target, access);
  const Flag for_block = is_shared
                             ? Flag{for_device.address, for_device.block, is_scoped ? block.number : Flag::kDevice}
                             : Flag{for_device.address, block.number};
  const Flag all[] = {for_device, for_block, for_cluster};
  // A store ends what other threads had released, but not its own.
  for (const Flag flag : std::span(all, keeps_earlier ? 0 : has_cluster_flag ? 3 : 2)) {
    const auto found = launch.flags.find(flag);
    if (found == launch.flags.end()) continue;
    if (found->second.block != block.number || found->second.thread != warp.thread(lane)) launch.flags.erase(found);
  }
  const WarpOrder& order = warp.order();
  Node to_block = order.fenced_for_block[lane], to_cluster = order.fenced_for_cluster[lane],
       to_device = order.fenced_for_device[lane];
  if (access.releases) to_block = to_cluster = to_device = release(warp, lane_bit(lane));
  if (is_scoped) to_device = to_cluster;  // nobody else can reach it
  if (is_scoped ? access.scope == Scope::block : access.scope != Scope::device) to_device = kNothing;
  if (access.scope == Scope::block || !has_cluster_flag) to_cluster = kNothing;
  const auto raise = [&](Flag flag, Node released) {
    const SyncGraph::Release itself{
        .block = block.number, .warp = warp.index(), .lanes = lane_bit(lane), .atomic_time = order.now + 1};
    LaunchOrder::Raised& raised = launch.flags[flag];
    raised = {graph.release(itself, graph.join(raised.released, released)), warp.thread(lane), block.number};
  };
  if (to_device != kNothing) raise(for_device, to_device);
  if (to_cluster != to_device && to_cluster != kNothing) raise(for_cluster, to_cluster);
  if ((is_scoped || to_block != to_device) && to_block != kNothing) raise(for_block, to_block);
}

void raise_for_work(CheckedWarp& warp, Address mbarrier, Stamp end, Node released) {
  LaunchOrder& launch = warp.checks().order;
  const uint64_t block = warp.block_order().number;
  Node& raised = launch.flags[{mbarrier, block}].released;
  raised = warp.checks().graph.release({.block = block, .lanes = kAllLanes, .store = end},
                                       warp.checks().graph.join(raised, released));
}

}  // namespace lockstep::vgpu
