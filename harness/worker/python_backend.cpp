#include "harness/worker/python_backend.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "support/error.h"
#include "support/file.h"
#include "support/installation.h"
#include "support/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// A wheel has no such folder: there the interpreter knows where the package is.
fs::path python_folder() { return library_folder() / "python"; }

std::string python_interpreter() {
  if (std::string chosen = variable_or_empty("LOCKSTEP_PYTHON"); !chosen.empty()) return chosen;
  if (const std::string active = variable_or_empty("VIRTUAL_ENV"); !active.empty()) return active + "/bin/python";
  std::error_code absent;
  const fs::path built_for = python_folder() / "interpreter";
  if (fs::exists(built_for, absent)) return std::string(trim(read_file(built_for)));
  throw could_not_check(
      "this Lockstep was built without its Python module. Use the command that `pip install` gives, or see "
      "docs/python.md.");
}

}  // namespace

bool is_python_backend(const std::string& name) {
  const std::string place = name.substr(0, name.find(';'));
  const size_t colon = place.rfind(':');
  std::error_code absent;
  if (fs::is_regular_file(name, absent)) return false;
  return place == "torch" || (colon != std::string::npos && place.find('/', colon) == std::string::npos);
}

void become_python_worker(std::span<const std::string> arguments) {
  std::vector<std::string> words{python_interpreter(), "-m", "lockstep._worker"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  if (std::error_code absent; fs::exists(python_folder(), absent)) {
    const std::string others = variable_or_empty("PYTHONPATH");
    setenv("PYTHONPATH", (python_folder().string() + (others.empty() ? "" : ":" + others)).c_str(), 1);
  }
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
  throw could_not_check(fmt::format("{} cannot be started: {}. Set LOCKSTEP_PYTHON to the interpreter to use.",
                                    words.front(), std::strerror(errno)));
}

}  // namespace lockstep
