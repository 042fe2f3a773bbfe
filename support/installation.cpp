#include "support/installation.h"

#include <cstdlib>

namespace lockstep {

namespace fs = std::filesystem;

std::string_view lockstep_version() { return LOCKSTEP_VERSION; }

fs::path installation_root() {
  if (const char* root = std::getenv("LOCKSTEP_ROOT"); root != nullptr && *root != '\0') return fs::absolute(root);
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  std::error_code ignored;
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (fs::is_regular_file(above / "bin/lockstep", ignored)) return above;
  }
  return folder.parent_path();
}

}  // namespace lockstep
