#pragma once

// Numbers that a person typed. `what` names the key or flag in the message of bad input.

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

uint64_t parse_whole_number(std::string_view text, std::string_view what, uint64_t least = 0,
                            uint64_t most = UINT64_MAX);

// In seconds, from "90", "90s", "1.5m" or "1h30m".
double parse_duration(std::string_view text, std::string_view what);

// "0.4 s", "12 s", "3 min 05 s" or "1 h 30 min".
std::string duration_text(double seconds);

// "1 case" or "3 cases".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace lockstep
