// Tells core/ what a kernel does to memory that the host can see, so that the host's own accesses can be judged.
#pragma once

#include "gpu/virtual/checks/state.h"

namespace lockstep::vgpu {

// Before the bytes move.
[[gnu::noinline]] void note_use_of_host_memory(CheckedWarp& warp, const Target& target);
[[gnu::noinline]] void record_touch(CheckedWarp& warp, const Instruction& instruction, const Target& target,
                                    bool writes, bool is_update);

// An atomic update that changed nothing counts as a read: it is how a kernel polls.
inline void note_touch(CheckedWarp& warp, const Instruction& instruction, const Target& target, bool writes,
                       bool is_update = false) {
  if (target.region != nullptr && target.region->touches != nullptr) [[unlikely]] {
    record_touch(warp, instruction, target, writes, is_update);
  }
}

}  // namespace lockstep::vgpu
