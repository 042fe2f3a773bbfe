#pragma once

// What a process is handed when it starts.

#include <string>
#include <vector>

namespace lockstep {

// Empty if it is not set.
std::string environment_variable(const char* name);

// As the exec functions take arguments and variables: a null pointer comes last. They point into `texts`.
std::vector<char*> pointers_to(std::vector<std::string>& texts);

}  // namespace lockstep
