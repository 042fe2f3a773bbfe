// Bulk copies and wgmma reach memory by a way of their own, which the PTX manual calls a proxy. They see what a thread
// has written only if a proxy fence lies somewhere on the path of happens-before from that write to them.
//
// The manual asks for a fence in more places: after cp.async, after mbarrier.init, and before such work overwrites what
// a thread has accessed. CUTLASS or Triton leave each of those out, so none is checked.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// `proxies` has a bit for each Proxy.
void fence_proxies(CheckedWarp& warp, LaneMask lanes, uint32_t proxies);

// For two atomic accesses, of this launch or another: whether just one of them is a bulk reduction.
inline bool crosses_proxies(const LaunchChecks& checks, const Instruction& later, Stamp earlier) {
  return checks.timeline.is_bulk_reduction(stamps::time(earlier)) != (later.access.agent == Agent::proxy);
}

// One lane's asynchronous read of one object.
class ProxyCheck {
 public:
  ProxyCheck(CheckedWarp& warp, const Instruction& access, int lane, const Region& region, Proxy proxy)
      : warp_(warp), access_(access), lane_(lane), region_(region), proxy_(proxy) {}

  // Reports the writes to these bytes that lack a fence. Gives whether they are fenced for the whole block.
  bool check(size_t offset, size_t length);

 private:
  const ProxyFence* fence_after(Moment write, uint64_t block);
  bool comes_after(const ProxyFence& fence, uint64_t block, Moment write) const;
  void report(Moment write, size_t offset) const;

  CheckedWarp& warp_;
  const Instruction& access_;
  const int lane_;
  const Region& region_;
  const Proxy proxy_;
};

}  // namespace lockstep::vgpu
