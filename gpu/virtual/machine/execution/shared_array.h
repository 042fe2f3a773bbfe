#pragma once

#include <deque>
#include <vector>

#include "gpu/virtual/machine/code/program.h"
#include "gpu/virtual/machine/execution/frame.h"
#include "gpu/virtual/machine/memory/region.h"

namespace lockstep::vgpu {

// One block's copy of one shared array.
struct SharedArray {
  // Reads of an array that nobody has written since the last barrier matter only if somebody does before the next.
  // They wait here, outside the access history, and most are simply dropped at that barrier.
  struct DeferredRead {
    const Footprint* footprint;
    size_t origin;
    Stamp stamp, warp_sync;
  };

  SharedArray(const Program::SharedArray& declared, size_t size, int device)
      : storage(size),
        region({addresses::kShared + declared.address, size, MemoryKind::device, device, declared.name}, storage.data(),
               false) {}

  void clear() {
    std::fill(storage.begin(), storage.end(), std::byte{0});
    region.defined.set(0, storage.size(), false);
    origins.clear();
    drop_deferred_reads();
  }

  void drop_deferred_reads() {
    deferred_reads.clear();
    if (!odd_footprints.empty()) odd_footprints.clear();
  }

  std::vector<std::byte> storage;
  Region region;
  std::vector<Origin> origins;  // of its undefined bytes; empty until an undefined value is stored
  std::vector<DeferredRead> deferred_reads;
  std::deque<Footprint> odd_footprints;  // of those that follow no pattern
};

}  // namespace lockstep::vgpu
