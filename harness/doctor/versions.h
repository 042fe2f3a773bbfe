#pragma once

// The versions of NVIDIA's libraries, as far as names and headers tell them.

#include <compare>
#include <string>
#include <string_view>

#include "harness/doctor/loader.h"

namespace lockstep {

struct Version {
  int major = 0, minor = 0;  // zeros where unknown
  auto operator<=>(const Version&) const = default;
};

Version parse_version(std::string_view text);

// "libcudart" of "libcudart.so.12", and of a wheel's "libcudart-d0da41ae.so.11.0".
std::string family_of(std::string_view library_name);

// Whether the library's name carries the major version of the CUDA that it came with.
bool is_tied_to_cuda_version(std::string_view library_name);

// The numbers after ".so.".
std::string version_in_name(std::string_view library_name);

// Of the driver, the runtime, cuBLAS and cuDNN; otherwise "". It runs none of the library's code.
std::string read_version(const Library& library);

}  // namespace lockstep
