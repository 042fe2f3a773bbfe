#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);

// The word as a POSIX shell must be given it; unchanged where that is safe.
std::string shell_word(std::string_view word);

// The candidate that `word` most likely misspells, or "" when none is close.
std::string nearest_spelling(std::string_view word, std::span<const std::string> candidates);

// The end of an error message: "Did you mean 'lstm'?", or else the list of what is valid.
std::string spelling_advice(std::string_view word, std::span<const std::string> candidates);

}  // namespace lockstep
