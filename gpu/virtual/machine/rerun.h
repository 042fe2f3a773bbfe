// Runs operations a second time, side by side and on a copy of memory, to find the faults that their first order hid.
//
// Why. Kernels run one after the other. If two share a flag, a counter or a lock, the second then finds it as the first
// has left it, and comes after all that it released. On a card the second may look too early or take the lock first.
//
// How it works. One operation leads: it runs as soon as its dependencies let it, and the others only while it waits.
// Whenever they change a shared flag it looks again, so it gets past each wait as early as it could. At one chosen
// access the lead passes from the last operation to the first, or back. The ordinary checks judge this run, and a card
// could make it too, so what they find is a fault. Nothing else of it is kept.
//
// What it can miss: a fault that needs the lead to change twice, or at an access that was not tried. A race
// within one launch, if another has run between its two accesses. Undefined values. And a copy or a library's call is
// not computed again, but writes what it wrote the first time.
#pragma once

#include <span>

#include "gpu/virtual/machine/recent_operations.h"

namespace lockstep::vgpu {

inline constexpr uint64_t kWorkOfAStart = 4096;  // of each operation in a rerun

struct RerunOrder {
  bool last_leads;
  uint64_t lead_changes_at;  // counting the leading side's accesses to shared flags from 1; or 0
  uint64_t seed;
};

struct RerunCost {
  uint64_t work;
  uint64_t accesses_of_others, accesses_of_last;  // to shared flags. The last one's side has all that it must wait for
};

// `operations` are all from some time on. New findings go to the machine's.
RerunCost run_again(MachineState& machine, std::span<const RecentOperation* const> operations, const RerunOrder& order);

// operation.cpp. Checks an operand of the current operation for races, and gives its bytes, or null if they are
// refused.
std::byte* access_again(MachineState& machine, const RecentOperation::Operand& operand);

}  // namespace lockstep::vgpu
