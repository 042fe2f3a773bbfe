#pragma once

#include <string>

#include "harness/worker/checks/examiner.h"

namespace lockstep {

// For a case with wrong values: if a small one like it is wrong too, and is right under another convention, a
// sentence that names that convention. Otherwise "".
std::string conventions_hint(const Examiner& examiner);

}  // namespace lockstep
