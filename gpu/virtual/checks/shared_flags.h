// Flags, counters and locks that a kernel shares with others that may still be running: those ahead of a programmatic
// launch, and those of other streams. Whoever reads one is ordered after what it has released, as within one kernel.
//
// That holds for the order in which the kernels ran, which is one after the other. A launch notes where it has relied
// on that order, and machine/rerun.h then tries others.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "gpu/virtual/memory/target.h"
#include "gpu/virtual/shadow/sync_graph.h"
#include "gpu/virtual/shadow/timeline.h"

namespace lockstep::vgpu {

class CheckedWarp;
struct Instruction;
struct Predecessor;

// Who used each flag last, and what that released, from one launch to the next.
class SharedFlags {
 public:
  struct LastUse {
    const Predecessor* writer = nullptr;
    uint64_t write = 0;                   // its number
    bool is_for_system = false;           // it releases to other devices too
    const Predecessor* tester = nullptr;  // one of its threads has acted on what it found there
  };

  LastUse last_use(Address flag) const;
  void note_write(Address flag, Predecessor& kernel, bool is_for_system);
  void note_test(Address flag, Predecessor& kernel);
  void forget_flags(Address first, size_t bytes);

  // Those that have used a flag, or made something known to later ones, the oldest first.
  const std::deque<std::shared_ptr<Predecessor>>& kernels() const { return kernels_; }
  const Predecessor* kernel_that_began_at(Time start) const;
  void keep(std::shared_ptr<Predecessor> kernel);
  void forget_old_kernels(const Timeline& timeline);  // as a launch begins
  bool has_had_kernels() const { return !kernels_.empty() || forgotten_until_ != 0; }
  Time forgotten_until() const { return forgotten_until_; }

  SyncGraph graph;  // of those kernels and the current one

 private:
  LastUse& use_by(Address flag, Predecessor& kernel);
  void forget(const Predecessor& kernel);

  std::unordered_map<Address, LastUse> uses_;
  std::deque<std::shared_ptr<Predecessor>> kernels_;
  uint64_t numbered_ = 0;
  size_t nodes_ = 0;
  Time forgotten_until_ = 0;
};

// For an atomic or volatile access to global memory. The first comes before it observes or raises any flag, and the
// second after a write has raised them. `changed` has those of its lanes that alter memory.
[[gnu::noinline]] void take_over_flags(CheckedWarp& warp, const Instruction& instruction, const Target& target);
[[gnu::noinline]] void hand_on_flags(CheckedWarp& warp, const Instruction& write, const Target& target, LaneMask lanes,
                                     LaneMask changed);

}  // namespace lockstep::vgpu
