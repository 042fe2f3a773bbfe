// The values that each flag has had, from one launch to the next. Kernels run one after the other, so this is all that
// lets a kernel meet another that is still at work. shared_flags.h says how.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "gpu/virtual/memory/target.h"
#include "gpu/virtual/shadow/sync_graph.h"

namespace lockstep::vgpu {

class CheckedWarp;
struct MemoryAccess;
struct Predecessor;

struct FlagTrail {
  struct Change {
    uint64_t before;
    SyncGraph::Node released;  // by its launch with this, in that one's graph
    bool is_idle;              // it left the value as it was
    bool follows_trigger;
    bool is_held, gives_back;  // by its block, if the flag is a lock
    uint64_t block;
    Stamp write;
  };

  std::vector<Change> changes;  // the latest, with none left out
  uint64_t value = 0;           // after the last
  uint32_t size = 0, launches = 0;
  Time last_launch = 0;
  Time last_unkept = 0;  // of the changes
};

class FlagTrails {
 public:
  bool is_empty() const { return trails_.empty(); }
  const FlagTrail* find(Address flag) const;
  const std::deque<std::shared_ptr<Predecessor>>& kernels() const { return kernels_; }

  // For an atomic or volatile write to global memory, once it has raised its flag. Gives whether it is in a trail.
  bool note_write(CheckedWarp& warp, const MemoryAccess& access, const Target& target, int lane, uint64_t before,
                  uint64_t after);
  // For a launch that has ended, and has written a flag or read that of another.
  void keep(std::shared_ptr<Predecessor> kernel) { kernels_.push_back(std::move(kernel)); }
  void forget_old_kernels(const Timeline& timeline);  // as a launch begins

 private:
  void forget(const Predecessor& kernel);

  std::unordered_map<Address, FlagTrail> trails_;
  std::deque<std::shared_ptr<Predecessor>> kernels_;  // the oldest first
};

inline uint64_t low_bytes(uint64_t bits, size_t size) {
  return size < sizeof bits ? bits % (uint64_t{1} << 8 * size) : bits;
}

// The bytes of a lane's access, if it has at most eight.
uint64_t value_at(const Target& target, int lane);

}  // namespace lockstep::vgpu
