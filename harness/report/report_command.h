#pragma once

#include "harness/cli/command.h"

namespace lockstep {

Command report_command();

}  // namespace lockstep
