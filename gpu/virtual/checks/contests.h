// Tickets and locks that a kernel shares with others which may still be running. On a card the atomic could have had
// another outcome, so it orders only some accesses:
// - After a ticket, those that depend on it, if no block takes a later one.
// - After a lock, those that meet another holder's while it is held, and those that depend on what was loaded then.
//
// What it can miss. passes/find_dependents.cpp tells whether an access depends on a value, and not which values would
// let it happen. A lock that is made of a ticket and a poll counts as a flag.
#pragma once

#include <functional>
#include <optional>

#include "gpu/virtual/checks/race_wording.h"
#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

void add_contest(CheckedWarp& warp, int lane, Contest::Kind kind, Address flag);

bool has_given_tickets(const LaunchOverlap& overlap, Address counter);
bool has_last_ticket(const CheckedWarp& warp, Address counter);
// Reports the races of whoever had the last.
void supersede_tickets(LaunchChecks& checks, Address counter);

// An access by one of LaunchOverlap::kernels, or the start of one.
struct EarlierAccess {
  const Predecessor& kernel;
  Moment end;
};

// For a lane's access that nothing else orders after the earlier one. Gives what is wrong, if anything. `key` and
// `describe` are for the race that a later ticket would make of it.
std::optional<RaceCause> judge_by_contests(CheckedWarp& warp, const Instruction& instruction, int lane, Address address,
                                           const EarlierAccess& earlier, const LaunchFindings::Key& key,
                                           const std::function<Finding()>& describe);

// After a write has raised its flag. The winner of a counter may tell others, or go on to the next as in a tree.
[[gnu::noinline]] void pass_on_ticket(CheckedWarp& warp, const Instruction& write, Address flag);
// For a read of global memory by a block that may hold a lock.
[[gnu::noinline]] void note_load_under_lock(BlockOrder& block, const Instruction& load);

}  // namespace lockstep::vgpu
