#include "harness/exec/environment.h"

#include <fmt/core.h>

#include <vector>

#include "support/environment.h"
#include "support/error.h"
#include "support/text.h"

namespace lockstep {
namespace {

// Second names of the replacements. LD_PRELOAD cannot hold a path with a space, so they are looked up through
// LD_LIBRARY_PATH; under their real names a program's RPATH would win and bring NVIDIA's.
constexpr const char* kLibraries[] = {"lockstep-cudart-13.so", "lockstep-cublas-13.so", "lockstep-cudart-12.so",
                                      "lockstep-cublas-12.so"};

std::string before_inherited(const std::string& value, const char* variable) {
  const std::string inherited = environment_variable(variable);
  return inherited.empty() ? value : value + ":" + inherited;
}

}  // namespace

Environment virtual_gpu_environment(const std::filesystem::path& folder) {
  const std::string path = std::filesystem::absolute(folder).string();
  if (path.find_first_of(":;") != std::string::npos) {
    throw could_not_check(
        fmt::format("the dynamic loader cannot search {}: move Lockstep to a path without ':' or ';'", path));
  }
  Environment environment;
  std::vector<std::string> preload;
#ifdef LOCKSTEP_SANITIZER_RUNTIME
  // Instrumented libraries need the sanitizer's runtime ahead of them, also in programs that were built without it.
  preload.emplace_back(LOCKSTEP_SANITIZER_RUNTIME);
  environment["ASAN_OPTIONS"] = before_inherited("detect_leaks=0", "ASAN_OPTIONS");
#endif
  for (const char* library : kLibraries) {
    if (!std::filesystem::exists(folder / library)) {
      throw could_not_check(
          fmt::format("the virtual GPU is not installed: {} is missing. Build Lockstep where nvcc is on the PATH",
                      (folder / library).string()));
    }
    preload.emplace_back(library);
  }
  environment["LD_PRELOAD"] = before_inherited(join(preload, ":"), "LD_PRELOAD");
  environment["LD_LIBRARY_PATH"] = before_inherited(path, "LD_LIBRARY_PATH");
  return environment;
}

}  // namespace lockstep
