#pragma once

#include <memory>
#include <string>

#include "harness/backend/activity.h"
#include "harness/backend/device.h"

namespace lockstep {

struct Setting {
  std::string plugin, device, checks;
};

std::unique_ptr<Device> open_device(const Setting& setting, void* plugin_library);

// Answers jobs until the parent hangs up, or until a case leaves the process unfit for another.
void serve(const Setting& setting, Activity& activity);

}  // namespace lockstep
