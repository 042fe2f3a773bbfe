#include "gpu/opencl/common/masks.h"

namespace lockstep::opencl {

Mask prepare_mask(const Pass& pass, const std::string& name, const std::string& rate_key) {
  const Grid values = pass.tensor(name);
  if (!values) return {};
  const double rate = pass.real(rate_key);
  if (pass.is("masks", "drawn") && !pass.is_backward()) {
    // Each mask of a call has random numbers of its own, chosen by its name.
    uint64_t sequence = 0;
    for (const unsigned char letter : name) sequence = sequence * 257 + letter;
    pass.launch_elements(
        "draw_mask", values.count(),
        {pass.memory("mask_seed"), static_cast<int64_t>(sequence), static_cast<int64_t>(rate * 0x1p32), values.memory});
  }
  return {values, rate < 1 ? 1 / (1 - rate) : 0};
}

}  // namespace lockstep::opencl
