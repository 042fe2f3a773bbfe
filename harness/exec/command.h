#pragma once

#include "harness/cli/command.h"

namespace lockstep {

Command exec_command();

}  // namespace lockstep
