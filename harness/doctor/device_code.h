#pragma once

// Which cards can run the code in a fat binary.

#include <span>
#include <string>
#include <vector>

#include "gpu/virtual/fatbin/fatbin.h"

namespace lockstep {

// `capability` is 86 for 8.6.
bool runs_on(std::span<const vgpu::DeviceCode> codes, int capability);

// As nvcc names them, each once: "sm_80", "compute_90a".
std::vector<std::string> code_names(std::span<const vgpu::DeviceCode> codes);

std::string capability_text(int capability);

}  // namespace lockstep
