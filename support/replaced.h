#pragma once

#include <string>
#include <string_view>

namespace lockstep {

// The text with `to` in place of every `from`, which must not be empty.
inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at; (at = text.find(from)) != std::string_view::npos; text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

}  // namespace lockstep
