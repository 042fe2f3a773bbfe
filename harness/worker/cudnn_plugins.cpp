#include "harness/worker/cudnn_plugins.h"

#include "support/installation.h"

namespace lockstep {
namespace {

constexpr const char* kNamesLibrary = "lockstep-dnn-names.so";

}  // namespace

bool is_missing_cudnn(const Error& error) {
  return std::string_view(error.what()).find("libcudnn.so.9: cannot open") != std::string_view::npos;
}

Environment with_cudnn_names(Environment environment) {
  if (environment.empty() || !std::filesystem::exists(library_folder() / "virtual" / kNamesLibrary)) {
    throw could_not_check(kCudnnNotFound);
  }
  environment["LD_PRELOAD"] += std::string(":") + kNamesLibrary;
  return environment;
}

}  // namespace lockstep
