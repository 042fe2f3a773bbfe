#pragma once

// Where Lockstep's own files are. The build tree and an installed tree have the same shape.

#include <filesystem>
#include <string_view>

namespace lockstep {

std::string_view lockstep_version();

// The folder that holds bin/, lib/ and share/: LOCKSTEP_ROOT if that is set, or else the nearest folder above the
// running program, or the Python module, that has bin/lockstep.
std::filesystem::path installation_root();

inline std::filesystem::path own_program() { return installation_root() / "bin/lockstep"; }
inline std::filesystem::path library_folder() { return installation_root() / "lib/lockstep"; }
inline std::filesystem::path data_folder() { return installation_root() / "share/lockstep"; }

}  // namespace lockstep
