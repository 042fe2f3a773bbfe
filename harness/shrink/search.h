#pragma once

// Looks for the smallest case that still fails. It only asks questions, and knows nothing of devices.

#include <functional>
#include <string>
#include <vector>

#include "cases/case.h"

namespace lockstep {

enum class Answer { same_failure, passes, something_else, out_of_time };

struct Oracle {
  std::function<Answer(const Case&)> ask;
  // For a failure that comes and goes: how often a candidate must not show it, and whether `sched` changes each time.
  int64_t tries = 1;
  bool new_schedules = false;
};

struct Smallest {
  Case found;
  std::vector<std::string> needs;  // whole sentences
};

Smallest find_smallest(const Case& failing, const Oracle& oracle);

}  // namespace lockstep
