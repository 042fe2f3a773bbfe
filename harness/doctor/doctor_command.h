#pragma once

#include "harness/cli/command.h"

namespace lockstep {

Command doctor_command();

}  // namespace lockstep
