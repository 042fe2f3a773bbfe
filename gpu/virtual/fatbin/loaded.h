// Fat binaries inside this process, as nvcc's start-up code hands them to the runtime.
#pragma once

#include "gpu/virtual/fatbin/fatbin.h"

namespace lockstep::vgpu {

// The chosen PTX of each translation unit behind a wrapper: one, or with -rdc several that are still to be linked.
std::vector<PackedPtx> registered_ptx(const void* wrapper);

// The program or library in whose memory the address lies.
std::string file_that_holds(const void* address);

}  // namespace lockstep::vgpu
