// What passes between the checks and machine/rerun.h, which runs kernels again in other orders.
#pragma once

#include <set>
#include <tuple>
#include <unordered_set>

#include "gpu/virtual/model/addresses.h"
#include "gpu/virtual/shadow/stamp.h"

namespace lockstep::vgpu {

// How a launch has relied on having run after operations that a card may run beside it.
struct Reliance {
  bool is_empty() const { return sites.empty(); }

  Time since = stamps::kLastTime;                          // when the first of those began
  Time further_since = stamps::kLastTime;                  // the same for what those have relied on
  std::set<std::tuple<Site, const CodeMap*, Site>> sites;  // of its own access, and of the other's
  std::unordered_set<Address> flags;                       // that it shares with them
};

// In a rerun, a block pauses after a write that changes a shared flag, after a trigger, and after one chosen access.
struct Pauses {
  void note_access(Address address) { is_due |= flags.contains(address) && ++accesses == chosen_access; }
  void note_change(Address address) {
    if (flags.contains(address)) is_due = has_flag_changed = true;
  }

  const std::unordered_set<Address>& flags;
  uint64_t chosen_access = 0, accesses = 0;
  bool is_due = false, has_flag_changed = false;
};

}  // namespace lockstep::vgpu
