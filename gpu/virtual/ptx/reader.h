// Reads PTX in two steps, so that a library of many kernels costs little until one is launched.
// Text that cannot be read throws Error with ExitCode::could_not_check.
#pragma once

#include <string_view>

#include "gpu/virtual/ptx/syntax.h"
#include "support/error.h"

namespace lockstep::vgpu::ptx {

// Everything but the functions' bodies. The text must outlive the result.
Unit read_unit(std::string_view text);
Body read_body(const Unit& unit, const Function& function);

// The error for a fault at `place`, which points into `text`.
Error damaged(std::string_view text, const char* place, std::string_view fault);
// The same for more `things` than limits.h allows.
Error past_limit(std::string_view text, const char* place, size_t limit, std::string_view things);

}  // namespace lockstep::vgpu::ptx
