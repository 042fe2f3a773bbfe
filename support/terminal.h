#pragma once

// Standard output and error. Writing never throws, so a run outlives whoever was reading it.

#include <string_view>

namespace lockstep {

void print_text(std::string_view text);
void print_line(std::string_view line);
void print_error_line(std::string_view line);

// Whether output failed for another reason than a reader that left, such as a full disk.
bool output_was_lost();

bool output_is_terminal();
int terminal_columns();

}  // namespace lockstep
