#include "harness/doctor/device_code.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace lockstep {

// PTX serves every later card, and machine code the later ones of its own generation. The suffix `f` ties PTX to its
// generation too, and `a` ties either to one card.
bool runs_on(std::span<const vgpu::DeviceCode> codes, int capability) {
  return std::any_of(codes.begin(), codes.end(), [&](const vgpu::DeviceCode& code) {
    if (code.suffix == "a") return code.architecture == capability;
    const bool any_generation = code.is_ptx && code.suffix.empty();
    return code.architecture <= capability && (any_generation || code.architecture / 10 == capability / 10);
  });
}

std::vector<std::string> code_names(std::span<const vgpu::DeviceCode> codes) {
  std::vector<std::string> names;
  for (const vgpu::DeviceCode& code : std::set(codes.begin(), codes.end())) {
    names.push_back(fmt::format("{}_{}{}", code.is_ptx ? "compute" : "sm", code.architecture, code.suffix));
  }
  return names;
}

std::string capability_text(int capability) { return fmt::format("{}.{}", capability / 10, capability % 10); }

}  // namespace lockstep
