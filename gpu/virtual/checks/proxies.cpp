#include "gpu/virtual/checks/proxies.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/async_work.h"

namespace lockstep::vgpu {

void fence_proxies(CheckedWarp& warp, LaneMask lanes, uint32_t proxies) {
  if (!warp.checks().finds_races) return;
  WarpOrder& order = warp.order();
  order.now = warp.checks().timeline.tick();
  warp.checks().async.fences[warp.block_order().number].push_back({proxies, warp.index(), lanes, order.now,
                                                                   warp.block_order().barrier_time, order.synced,
                                                                   order.known[first_lane(lanes)]});
}

bool ProxyCheck::comes_after(const ProxyFence& fence, uint64_t block, Moment write) const {
  const Time time = stamps::time(write.stamp);
  const uint32_t thread = stamps::thread(write.stamp);
  const bool is_own_warp = thread / kWarpSize == fence.warp;
  if (block == write.block && (time < fence.barrier_time || (is_own_warp && time < fence.synced))) return true;
  return warp_.checks().graph.covers(fence.known, write.block, write.stamp);
}

// One of that block's, between the write and this read. The writer's own is the likeliest, and the cheapest to show.
const ProxyFence* ProxyCheck::fence_after(Moment write, uint64_t block) {
  const std::vector<ProxyFence>& fences = warp_.checks().async.fences[block];
  const auto first = std::ranges::upper_bound(fences, stamps::time(write.stamp), {}, &ProxyFence::time);
  const auto is_before_read = [&](const ProxyFence& fence, int lane) {
    const Stamp stamp = stamps::make(fence.time, kNoSite, AccessKind::read, fence.warp * kWarpSize + lane);
    return (fence.proxies & static_cast<uint32_t>(proxy_)) != 0 &&
           lanes_not_after(warp_, lane_bit(lane_), {block, stamp}) == 0;
  };
  const uint32_t thread = stamps::thread(write.stamp);
  const auto writer = static_cast<int>(thread % kWarpSize);
  for (auto fence = first; fence != fences.end() && block == write.block; ++fence) {
    const bool is_own = fence->warp == thread / kWarpSize && has_lane(fence->lanes, writer);
    if (is_own && is_before_read(*fence, writer)) return &*fence;
  }
  for (auto fence = first; fence != fences.end(); ++fence) {
    if (!comes_after(*fence, block, write)) continue;
    for (const int lane : EachLane(fence->lanes)) {
      if (is_before_read(*fence, lane)) return &*fence;
    }
  }
  return nullptr;
}

bool ProxyCheck::check(size_t offset, size_t length) {
  const LaunchChecks& checks = warp_.checks();
  const BlockOrder& own = warp_.block_order();
  // A block finds the stamps of the one before in its shared memory.
  const Time since = proxy_ != Proxy::async_shared ? checks.timeline.start()
                     : own.is_in_cluster           ? own.cluster_start
                                                   : own.turns.front().start;
  bool is_settled = true;
  Stamp previous = 0;
  region_.history->find_writes(offset, length, since, [&](Stamp stamp, size_t at) {
    if (std::exchange(previous, stamp) == stamp || work_issued_at(checks.async.works, stamps::time(stamp)) != nullptr)
      return;
    const Moment write{checks.order.block_at(stamps::time(stamp)), stamp};
    const ProxyFence* fence = fence_after(write, own.number);
    is_settled &= fence != nullptr && fence->time < own.barrier_time && !own.is_in_cluster;
    if (fence != nullptr || (write.block != own.number && fence_after(write, write.block) != nullptr)) return;
    if (lanes_not_after(warp_, lane_bit(lane_), write) == 0) report(write, at);  // or else it is a plain race
  });
  return is_settled;
}

void ProxyCheck::report(Moment write, size_t offset) const {
  LaunchFindings& findings = warp_.checks().findings;
  const Site site = warp_.site(access_), other = stamps::site(write.stamp);
  findings.add({FindingKind::data_race, std::min(site, other), std::max(site, other)}, [&] {
    const std::string place = region_.place(static_cast<int64_t>(offset));
    const bool is_map = proxy_ == Proxy::tensor_map;
    return findings.located(
        {.message = fmt::format("an async read of {}{} after a thread's write, with no proxy fence between them",
                                is_map ? "the tensor map at " : "", place),
         .allocation = region_.info.name,
         .advice = is_map
                       ? "Run fence.proxy.tensormap::generic.acquire on the map before its first use."
                       : "The read may see old bytes. Run fence.proxy.async after the write, and before the barrier."},
        {warp_.party(site, lane_, "async read"),
         findings.party(other, write.block, stamps::thread(write.stamp), "write")});
  });
}

}  // namespace lockstep::vgpu
