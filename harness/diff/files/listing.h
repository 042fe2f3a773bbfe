#pragma once

#include <filesystem>
#include <vector>

#include "harness/diff/files/stored_tensor.h"

namespace lockstep {

enum class Subfolders { skip, include };

// The tensors of a .npy, .npz or safetensors file, whatever its name, or of the files with such endings in a folder.
// Names are distinct: a .npy file's stem or an archive's key, after the subfolder, and after the archive's own stem if
// keys repeat. Throws bad input, also if there is no tensor.
std::vector<StoredTensor> list_tensors(const std::filesystem::path& path, Subfolders subfolders);

// The files in a folder and its subfolders that list_tensors passes over, hidden ones apart. None for a file.
std::vector<std::string> files_passed_over(const std::filesystem::path& path);

// Reads all of it.
Tensor read_tensor(const StoredTensor& stored);

}  // namespace lockstep
