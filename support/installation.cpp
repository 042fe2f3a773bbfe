#include "support/installation.h"

#include <dlfcn.h>

#include <cstdlib>

namespace lockstep {

namespace fs = std::filesystem;

namespace {

// The file that holds this code: the running program, or the Python module.
fs::path own_file() {
  Dl_info holder{};
  const bool found = dladdr(reinterpret_cast<const void*>(&own_file), &holder) != 0 && holder.dli_fname != nullptr;
  if (found && std::string_view(holder.dli_fname).ends_with(".so")) return fs::weakly_canonical(holder.dli_fname);
  return fs::read_symlink("/proc/self/exe");
}

}  // namespace

std::string_view lockstep_version() { return LOCKSTEP_VERSION; }

fs::path installation_root() {
  if (const char* root = std::getenv("LOCKSTEP_ROOT"); root != nullptr && *root != '\0') return fs::absolute(root);
  const fs::path folder = own_file().parent_path();
  std::error_code ignored;
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (fs::is_regular_file(above / "bin/lockstep", ignored)) return above;
  }
  return folder.parent_path();
}

}  // namespace lockstep
