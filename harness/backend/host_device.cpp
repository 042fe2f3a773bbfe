#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "cases/case.h"
#include "harness/backend/device.h"
#include "support/error.h"

namespace lockstep {
namespace {

// Each allocation lies between two unmapped pages, so that an overrun past its guard band crashes in the plugin and
// does not damage Lockstep's own memory.
class HostDevice final : public Device {
 public:
  std::string description() const override { return "the host"; }
  DLDevice location() const override { return {kDLCPU, 0}; }

  std::byte* allocate(size_t bytes, const std::string& name) override {
    const size_t usable = whole_pages(bytes);
    void* mapped = mmap(nullptr, usable + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped != MAP_FAILED) {
      std::byte* memory = static_cast<std::byte*>(mapped) + page_;
      if (mprotect(memory, usable, PROT_READ | PROT_WRITE) == 0) return memory;
      release(memory, bytes);
    }
    throw could_not_check(fmt::format("the host has no room for the {} bytes of {}.", bytes, name));
  }
  void release(std::byte* memory, size_t bytes) noexcept override {
    munmap(memory - page_, whole_pages(bytes) + 2 * page_);
  }

  void fill(std::byte* memory, size_t bytes, std::byte value) override { std::fill_n(memory, bytes, value); }
  void upload(std::byte* to, std::span<const std::byte> from) override { std::copy(from.begin(), from.end(), to); }
  void download(std::span<std::byte> to, const std::byte* from) override { std::copy_n(from, to.size(), to.begin()); }
  void copy(std::byte* to, const std::byte* from, size_t bytes, void* /*stream*/) override {
    std::copy_n(from, bytes, to);
  }

  double capacity() const override { return memory_limit_bytes(); }

  Usage usage() override {
    // The allocator counts the small blocks that it caches as used.
    const struct mallinfo2 heap = mallinfo2();
    return {.amounts = {{"bytes of host memory", static_cast<int64_t>(heap.uordblks + heap.hblkhd)}},
            .calls_per_reading = 8,
            .noise = 4096};
  }

 private:
  size_t whole_pages(size_t bytes) const { return (bytes + page_ - 1) / page_ * page_; }

  size_t page_ = static_cast<size_t>(sysconf(_SC_PAGESIZE));
};

}  // namespace

std::unique_ptr<Device> host_device() { return std::make_unique<HostDevice>(); }

}  // namespace lockstep
