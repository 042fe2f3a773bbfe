// Flags, counters and locks that a kernel shares with others that may still be running: those ahead of a programmatic
// launch, and those of other streams. That they have run to their end here must not count as an order.
//
// A poll is given the flag's earlier values one by one, each with what had been released by then. So a thread that
// looks once, or waits for too low a count, goes on as early as it could on a card. Under some seeds it sees the last
// value at once, since a fault may lie on that path too.
//
// An atomic that would have changed an earlier value cannot be moved back, because the other kernel has run on what it
// left. contests.h says what that one orders. Its thread has in fact come second, so the launch sees last values from
// then on.
//
// What it can miss. Once a launch has written a flag, its threads get no earlier value of that one.
#pragma once

#include <functional>

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

struct EarlierValues {
  LaneMask lanes = 0;  // these read their value from here, and change nothing
  std::array<uint64_t, kWarpSize> values;
};

inline bool may_share_flags(const CheckedWarp& warp) { return !warp.checks().overlap.kernels.empty(); }

// Before an atomic, with what it would leave in the place of a value. Or with no function, before a strong load.
using Update = std::function<uint64_t(int lane, uint64_t value)>;
[[gnu::noinline]] EarlierValues read_shared_flags(CheckedWarp& warp, const Instruction& instruction,
                                                  const Target& target, const Update& update);

}  // namespace lockstep::vgpu
