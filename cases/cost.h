#pragma once

#include "cases/case.h"

namespace lockstep {

// Roughly the milliseconds that one core takes to check the case on the virtual GPU. It follows from the description
// alone, so every machine makes the same plan and the same shards.
double estimate_cost(const Case& checked);

}  // namespace lockstep
