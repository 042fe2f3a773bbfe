#include "harness/doctor/versions.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

struct VersionHeader {
  std::string_view family, file;
  std::vector<std::string> macros;
};

std::optional<int> defined_number(std::string_view header, const std::string& macro) {
  const std::string lead = "#define " + macro + " ";
  const size_t at = header.find(lead);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view digits = trim(header.substr(at + lead.size(), 32));
  int number = 0;
  const bool read = std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc();
  return read ? std::optional(number) : std::nullopt;
}

// Wheels keep no version in a library's file name, but they have its header in ../include.
std::string version_in_header(const VersionHeader& header, const fs::path& library) {
  std::string text;
  try {
    text = read_file(library.parent_path().parent_path() / "include" / header.file);
  } catch (const Error&) {
    return "";
  }
  std::vector<std::string> parts;
  for (const std::string& macro : header.macros) {
    const std::optional<int> number = defined_number(text, macro);
    if (!number) return "";
    if (header.macros.size() == 1) return std::to_string(*number / 1000) + "." + std::to_string(*number % 1000 / 10);
    parts.push_back(std::to_string(*number));
  }
  return join(parts, ".");
}

}  // namespace

Version parse_version(std::string_view text) {
  Version version;
  const char* end = text.data() + text.size();
  const char* dot = std::from_chars(text.data(), end, version.major).ptr;
  if (dot != end) std::from_chars(dot + 1, end, version.minor);
  return version;
}

std::string family_of(std::string_view library_name) {
  const std::string name = fs::path(library_name).filename();
  return name.substr(0, name.find_first_of(".-"));
}

bool is_tied_to_cuda_version(std::string_view library_name) {
  constexpr std::array<std::string_view, 5> kTied = {"libcudart", "libcublas", "libcublasLt", "libnvrtc",
                                                     "libnvJitLink"};
  return std::count(kTied.begin(), kTied.end(), family_of(library_name)) > 0 &&
         parse_version(version_in_name(library_name)).major > 0;
}

std::string version_in_name(std::string_view library_name) {
  const size_t at = library_name.rfind(".so.");
  return at == std::string_view::npos ? "" : std::string(library_name.substr(at + 4));
}

std::string read_version(const Library& library) {
  const std::vector<VersionHeader> headers = {
      {"libcudart", "cuda_runtime_api.h", {"CUDART_VERSION"}},
      {"libcublas", "cublas_api.h", {"CUBLAS_VER_MAJOR", "CUBLAS_VER_MINOR", "CUBLAS_VER_PATCH"}},
      {"libcudnn", "cudnn_version.h", {"CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"}},
  };
  std::error_code ignored;
  const fs::path real = fs::canonical(library.file, ignored);
  const std::string asked = version_in_name(library.name), named = version_in_name(real.filename().string());
  if (family_of(library.name) == "libcuda") return named == asked ? "" : named;
  const auto header = std::find_if(headers.begin(), headers.end(),
                                   [&](const VersionHeader& each) { return each.family == family_of(library.name); });
  if (header == headers.end() || real.empty()) return "";
  if (named.size() > asked.size()) return named;
  const std::string stated = version_in_header(*header, real);
  return parse_version(stated).major == parse_version(asked).major ? stated : asked;
}

}  // namespace lockstep
