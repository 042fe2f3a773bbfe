#pragma once

// A text file of case lines, one to a line. '#' starts a comment.

#include <filesystem>
#include <string>
#include <vector>

#include "cases/case.h"

namespace lockstep {

struct ListedCase {
  Case listed;
  // A line may go on with these words, as those of remembered failures do.
  std::string backend;  // backend=NAME, up to the end of the line: the case is for that backend alone
  bool flaky = false;   // flaky: it fails under some schedules only
};

// Throws bad input that names the line. `so_far` cases from other files count towards the limit.
std::vector<ListedCase> read_case_list(const std::filesystem::path& path, size_t so_far = 0);
// The same, but without the lines that are for one backend and an unknown operator, which is taken to be its own.
std::vector<ListedCase> read_past_failures(const std::filesystem::path& path);

std::string list_entry(const ListedCase& entry, std::string_view comment);

}  // namespace lockstep
