#pragma once

#include "gpu/virtual/ir/function.h"

namespace lockstep::vgpu {

// Lets consecutive mma that share their A run as one. For code whose registers have their rows.
void find_rows_of_products(Function& function);

}  // namespace lockstep::vgpu
