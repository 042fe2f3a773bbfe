#pragma once

#include "harness/cli/command.h"

namespace lockstep {

Command diff_command();

}  // namespace lockstep
