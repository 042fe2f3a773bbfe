#pragma once

#include <span>
#include <string>

#include "cases/case.h"
#include "harness/backend/declaration.h"

namespace lockstep {

struct Support {
  const Declaration* declaration = nullptr;  // the first that takes the case
  std::string reason;                        // why none does
};

Support find_support(std::span<const Declaration> declarations, const Case& wanted, int device_count);

}  // namespace lockstep
