#include "harness/exec/binary.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <span>

#include "gpu/virtual/fatbin/fatbin.h"
#include "support/error.h"

namespace lockstep {
namespace {

// Reads only the sections that it is asked for: programs with device code can be gigabytes long.
class ElfFile {
 public:
  explicit ElfFile(const std::filesystem::path& path)
      : file_(path, std::ios::binary), bytes_(std::filesystem::file_size(path)) {
    const auto header = read<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)).front();
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) {
      throw bad_input("not a 64-bit ELF file");
    }
    sections_ = read<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    names_ = contents<char>(sections_.at(header.e_shstrndx));
  }

  const Elf64_Shdr* section(std::string_view name) const {
    const auto found = std::find_if(sections_.begin(), sections_.end(), [&](const Elf64_Shdr& section) {
      return text_at(names_, section.sh_name) == name;
    });
    return found == sections_.end() || found->sh_type == SHT_NOBITS ? nullptr : &*found;
  }

  template <class T>
  std::vector<T> contents(const Elf64_Shdr& section) {
    return read<T>(section.sh_offset, section.sh_size);
  }

  std::vector<std::string> needed_libraries() {
    const Elf64_Shdr* dynamic = section(".dynamic");
    if (!dynamic) return {};
    const auto strings = contents<char>(sections_.at(dynamic->sh_link));
    std::vector<std::string> needed;
    for (const Elf64_Dyn& entry : contents<Elf64_Dyn>(*dynamic)) {
      if (entry.d_tag == DT_NEEDED) needed.emplace_back(text_at(strings, entry.d_un.d_val));
    }
    return needed;
  }

  bool imports(std::string_view name) {
    const Elf64_Shdr* symbols = section(".dynsym");
    if (!symbols) return false;
    const auto strings = contents<char>(sections_.at(symbols->sh_link));
    const auto table = contents<Elf64_Sym>(*symbols);
    return std::any_of(table.begin(), table.end(), [&](const Elf64_Sym& symbol) {
      return symbol.st_shndx == SHN_UNDEF && text_at(strings, symbol.st_name) == name;
    });
  }

  bool mentions(std::string_view text) {
    const Elf64_Shdr* constants = section(".rodata");
    const auto bytes = constants ? contents<char>(*constants) : std::vector<char>{};
    return std::string_view(bytes.data(), bytes.size()).find(text) != std::string_view::npos;
  }

 private:
  static std::string_view text_at(std::span<const char> strings, uint64_t offset) {
    if (offset >= strings.size()) return {};
    return {&strings[offset], strnlen(&strings[offset], strings.size() - offset)};
  }

  template <class T>
  std::vector<T> read(uint64_t offset, uint64_t bytes) {
    if (offset > bytes_ || bytes > bytes_ - offset) throw bad_input("the file ends early");
    std::vector<T> items(bytes / sizeof(T));
    file_.seekg(static_cast<std::streamoff>(offset));
    file_.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(items.size() * sizeof(T)));
    if (!file_) throw bad_input("the file cannot be read");
    return items;
  }

  std::ifstream file_;
  uint64_t bytes_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<char> names_;
};

CudaBinary inspect(ElfFile file) {
  CudaBinary binary{.needed = file.needed_libraries()};
  constexpr std::string_view kRuntime = "libcudart.so.";
  for (const std::string& library : binary.needed) {
    if (library.starts_with(kRuntime)) binary.runtime_major = std::atoi(library.c_str() + kRuntime.size());
  }
  // nvcc leaves a fat binary in all that it links, kernels or not, and only a runtime looks for the driver by name.
  binary.static_runtime = binary.runtime_major == 0 && file.section(".nvFatBinSegment") &&
                          !file.imports("__cudaRegisterFatBinary") && file.mentions("libcuda.so.1");
  if (!binary.static_runtime && !file.imports("__cudaRegisterFunction")) return binary;
  for (const char* name : {".nv_fatbin", "__nv_relfatbin"}) {
    const Elf64_Shdr* section = file.section(name);
    if (!section) continue;
    const auto bytes = file.contents<std::byte>(*section);
    for (const vgpu::FatBinary& fat : vgpu::read_fat_binaries(bytes)) {
      binary.has_device_code = true;
      binary.has_ptx |= !fat.ptx.empty();
    }
  }
  return binary;
}

}  // namespace

bool CudaBinary::links_cudnn() const {
  return std::any_of(needed.begin(), needed.end(),
                     [](const std::string& name) { return name.starts_with("libcudnn"); });
}

std::optional<CudaBinary> inspect_binary(const std::filesystem::path& file) {
  try {
    return inspect(ElfFile(file));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::optional<std::string> virtual_gpu_obstacle(const CudaBinary& binary) {
  if (binary.links_cudnn()) return "it links cuDNN, which runs only on a real GPU";
  if (binary.static_runtime) {
    return fmt::format("it links the CUDA runtime statically. {}", vgpu::kSharedRuntimeAdvice);
  }
  if (binary.runtime_major != 0 && binary.runtime_major != 12 && binary.runtime_major != 13) {
    return fmt::format("it needs the runtime of CUDA {}. Build it with CUDA 12 or 13", binary.runtime_major);
  }
  if (binary.has_device_code && !binary.has_ptx) return vgpu::kNoPtx;
  return std::nullopt;
}

}  // namespace lockstep
