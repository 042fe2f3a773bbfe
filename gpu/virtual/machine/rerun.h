// Runs operations a second time, side by side and on a copy of memory, to find the faults that their first order hid.
//
// Why. Kernels run one after the other. If two share a flag, a counter or a lock, the second then finds it as the first
// has left it, and comes after all that it released. On a card the second may look too early or take the lock first.
//
// How it works. One operation leads: it runs as soon as its dependencies let it, and the others only while it waits.
// Whenever they change a shared flag it looks again, so it gets past each wait as early as it could. At chosen accesses
// the lead changes sides. The ordinary checks judge this run, and a card could make it too, so what they find is a
// fault. Nothing else of it is kept.
//
// A copy or a library's call is not computed again. If it reads what it read the first time, it writes what it wrote
// then. Otherwise it never ends, since all that follows it, the host's decisions too, may have depended on that.
//
// What it can miss: a fault that needs an order which was not tried, a race within one launch if another has run
// between its two accesses, and undefined values.
#pragma once

#include <span>

#include "gpu/virtual/machine/recent_operations.h"
#include "gpu/virtual/machine/rerun_orders.h"

namespace lockstep::vgpu {

inline constexpr uint64_t kWorkOfAStart = 4096;  // of each operation in a rerun

// `operations` are all from some time on. New findings go to the machine's.
RerunSummary run_again(MachineState& machine, std::span<const RecentOperation* const> operations,
                       const RerunOrder& order);

// operation.cpp. Checks an operand of the current operation for races, and gives its bytes, or null if they are
// refused.
std::byte* access_again(MachineState& machine, const RecentOperation::Operand& operand);

}  // namespace lockstep::vgpu
