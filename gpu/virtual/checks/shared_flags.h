// Flags, counters and locks that a kernel shares with others that may still be running: those ahead of a programmatic
// launch, and those of other streams. That they have run to their end here must not count as an order.
//
// A poll is given the flag's earlier values one by one, each with what had been released by then. So a thread that
// looks once, or waits for too low a count, goes on as early as it could on a card. One block in four sees the last
// value at once, since a fault may lie on that path too.
//
// An atomic that would have changed an earlier value is a contest. It cannot be moved back, because the other kernel
// has run on what it left. It orders only the accesses that would not have happened with the other outcome:
// - After a ticket, those that depend on it, if no block takes a later one.
// - After a lock, those that meet another holder's while it is held, and those that depend on what was loaded then.
// Since the thread has in fact come second, no flag shows an earlier value from then on.
//
// What it can miss. passes/find_dependents.cpp tells whether an access depends on a value, and not which values would
// let it happen. Once a launch has changed a flag, its threads get no earlier value of that one.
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

// An access by one of LaunchOverlap::kernels, or the start of one.
struct EarlierAccess {
  const Predecessor& kernel;
  Moment end;
};

// For an access to `address` that nothing else orders after the earlier one. If a later ticket undoes the answer, the
// race is reported then.
bool is_ordered_by_contest(CheckedWarp& warp, const Instruction& instruction, Address address,
                           const EarlierAccess& earlier, const LaunchFindings::Key& key,
                           const std::function<Finding()>& describe);

// After a write has raised its flag. The winner of a counter may tell others, or go on to the next as in a tree.
[[gnu::noinline]] void pass_on_ticket(CheckedWarp& warp, const Instruction& write, Address flag);
// For a read of global memory by a block that has contested.
[[gnu::noinline]] void note_load_under_lock(BlockOrder& block, const Instruction& load);

}  // namespace lockstep::vgpu
