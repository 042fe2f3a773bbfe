#pragma once

#include "harness/cli/command.h"
#include "harness/session/bench.h"

namespace lockstep {

struct HuntLimits {
  int64_t runs = 10'000;
  double seconds = Deadline::kNever;
  int jobs = 1;
};

struct Hunted {
  // Of the first run that failed. If none did, of the first that could not be checked, or else of the case as given.
  Record record;
  int64_t runs = 0, hits = 0;
  bool interrupted = false;
};

// Repeats the case under other schedules, and on a real device with other poison, placement and stream delays.
Hunted hunt_case(const Setup& setup, const Case& hunted, const HuntLimits& limits);

Command hunt_command();

}  // namespace lockstep
