#pragma once

#include "harness/cli/command.h"

namespace lockstep {

Command run_command();
Command replay_command();

}  // namespace lockstep
