// Volatile and atomic accesses, which the PTX manual calls strong, and when they serve as flags.
//
// The manual makes a volatile access a relaxed atomic one, under which `*total += x` is no race although it loses
// updates on any card. So in global memory two accesses of which one is volatile are free to meet only as a flag:
// - The reader polls: its value can decide a branch, which passes/find_polls.cpp works out.
// - Or the writer raises: it has fenced since its last atomic.
// Otherwise they are data, and race as plain accesses do. So do two volatile stores of different values, unless
// the second thread has read the first value: it may lower a flag that it has seen. To pass a turn on through the same
// line it must also have waited, which tells that from `if (x > *most) *most = x`.
//
// In shared memory a volatile store is a flag only after a fence. Without one it is the old way of leaning on lanes
// that run in step, and races even with a load whose value is tested.
//
// What it can miss: a race on volatile data that the reader happens to test, or that is stored just after a fence.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// Each checks for races, and observes or raises flags.
[[gnu::noinline]] void check_strong_load(CheckedWarp& warp, const Instruction& load, const Target& target);
[[gnu::noinline]] void check_strong_store(CheckedWarp& warp, const Instruction& store, const Target& target);

// What an atomic has done to memory.
struct Atomic {
  LaneOrder order;
  LaneMask changed = 0;  // the lanes that altered it
};
void check_atomic(CheckedWarp& warp, const Instruction& atomic, const Target& target, const Atomic& event);

// For two accesses that conflict and are not both atomic.
bool are_used_as_flag(const LaunchChecks& checks, Stamp earlier, Stamp later);

}  // namespace lockstep::vgpu
