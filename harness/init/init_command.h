#pragma once

#include "harness/cli/command.h"

namespace lockstep {

Command init_command();

}  // namespace lockstep
