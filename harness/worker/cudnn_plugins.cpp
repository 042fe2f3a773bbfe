#include "harness/worker/cudnn_plugins.h"

#include <fmt/core.h>

#include "harness/exec/binary.h"
#include "support/installation.h"

namespace lockstep {
namespace {

constexpr const char* kNamesLibrary = "lockstep-dnn-names.so";
constexpr const char* kCudnnNotFound =
    "libcudnn.so.9 was not found. Install cuDNN 9, such as NVIDIA's wheel nvidia-cudnn-cu13, and add its lib folder to "
    "LD_LIBRARY_PATH.";

}  // namespace

bool links_cudnn(const std::filesystem::path& plugin) {
  const std::optional<CudaBinary> binary = inspect_binary(plugin);
  return binary && binary->links_cudnn();
}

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

Error needs_a_card(const std::string& backend, const Error& cause) {
  return could_not_check(fmt::format("{} links cuDNN, which runs only on a real GPU and not on the virtual one: {}",
                                     backend, is_missing_cudnn(cause) ? kCudnnNotFound : cause.what()));
}

}  // namespace lockstep
