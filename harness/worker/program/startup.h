#pragma once

// What every worker does, whether it is lockstep-worker or a Python process.

#include "harness/backend/activity.h"
#include "harness/backend/plugin_file.h"
#include "harness/worker/protocol.h"

namespace lockstep {

// Null if this process was not started by Lockstep, or has outlived it.
Activity* bind_to_parent();

// The answer to "describe".
Message describe(const PluginFile& plugin);

}  // namespace lockstep
