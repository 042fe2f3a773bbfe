#pragma once

// A plugin that links cuDNN runs only on a card, but it can list its operators anywhere.

#include <filesystem>
#include <string>

#include "harness/exec/environment.h"
#include "support/error.h"

namespace lockstep {

inline constexpr const char* kBuiltWithoutCudnn =
    "this Lockstep was built without cuDNN 9. Run `ci/setup test`, which brings it, or give CMake -DCUDNN_ROOT=DIR, "
    "and build again.";

bool links_cudnn(const std::filesystem::path& plugin);

// Whether a plugin failed to load for want of that library.
bool is_missing_cudnn(const Error& error);

// The virtual GPU's environment, with a library that has cuDNN's names and nothing behind them. Only for describing.
// Throws could-not-check if Lockstep was built without it.
Environment with_cudnn_names(Environment environment);

// `cause` is why the card could not be used.
Error needs_a_card(const std::string& backend, const Error& cause);

}  // namespace lockstep
