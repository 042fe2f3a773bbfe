#pragma once

#include <cstdint>
#include <unordered_set>

#include "gpu/virtual/interpreter/schedule.h"

namespace lockstep::vgpu {

// Whether a launch is getting anywhere: memory changes, threads exit, or loops reach states that they have not been in.
class Progress {
 public:
  uint64_t memory_version() const { return memory_version_; }
  void note_change() {
    ++memory_version_;
    idle_turns_ = 0;
  }
  void note_exit() {
    ++exits_;
    idle_turns_ = 0;
  }
  void note_life_elsewhere() { idle_turns_ = 0; }  // in a launch that runs beside this one
  uint64_t exits() const { return exits_; }
  bool is_idle() const { return idle_turns_ != 0; }

  bool has_counted_tries = false;  // a wait has given way though it never came round to the same state
  uint64_t work = 0;               // roughly, the instructions that warps have run

  bool has_seen(uint64_t fingerprint) {
    if (seen_.size() == kMostStates) seen_.clear();
    const bool is_new = seen_.insert(mixed(fingerprint, memory_version_)).second;
    if (is_new) idle_turns_ = 0;
    return !is_new;
  }

  // One of `blocks` stalled blocks gets a turn, since nothing else can run.
  void note_idle_turn(uint64_t blocks) {
    ++idle_turns_;
    blocks_ = blocks;
  }
  // While in doubt, every round of every loop is looked at.
  bool is_in_doubt() const { return idle_turns_ > blocks_; }
  bool is_deadlocked() const { return idle_turns_ > kIdleRounds * blocks_; }

 private:
  static constexpr size_t kMostStates = 1 << 19;
  static constexpr uint64_t kIdleRounds = 32;

  uint64_t memory_version_ = 1, exits_ = 0, idle_turns_ = 0, blocks_ = 0;
  std::unordered_set<uint64_t> seen_;
};

}  // namespace lockstep::vgpu
