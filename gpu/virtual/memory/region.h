#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/virtual/model/card.h"
#include "gpu/virtual/shadow/access_history.h"
#include "gpu/virtual/shadow/defined_bytes.h"

namespace lockstep::vgpu {

struct DeviceTouches;

// One object in memory, with its shadow state: an allocation, a variable, or one block's copy of a shared array.
class Region {
 public:
  struct Span {
    size_t begin = 0, end = 0;
  };

  Region(AllocationInfo info, std::byte* data, bool is_defined);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  // Bytes that can be accessed: all, or the longest stretch between guards, or none once freed.
  Span open() const { return open_; }
  // The offset, from `offset` on, of the first of `length` bytes that may not be accessed.
  std::optional<int64_t> first_closed(int64_t offset, size_t length) const;
  void set_accessible(Span span, bool accessible);

  bool is_host_visible() const { return reinterpret_cast<Address>(data) == info.base; }
  bool is_freed() const { return is_freed_; }
  void mark_freed();

  // "db (512 bytes)", and "db + 128 (512 bytes)"
  std::string description() const;
  std::string place(int64_t offset) const;

  AllocationInfo info;
  std::byte* data;
  DefinedBytes defined;
  std::optional<AccessHistory> history;  // none where nothing can race
  uint32_t poison = 0x7ff57ff5;          // the word that it was filled with, if it was
  bool has_fresh_undefined = false;      // the running operation has stored computed values, which are not yet poison
  bool has_warned_of_unwritten = false;
  DeviceTouches* touches = nullptr;  // for memory that the host can see
  bool has_flags = false;            // that kernels may share
  bool is_on_device_heap = false;    // from a kernel's malloc

 private:
  Span open_;
  std::vector<Span> guards_;  // in order, and apart
  bool is_freed_ = false;
};

// The finding for an access to `region`, which may be null, that is out of bounds or after its free.
// `access` is like "write of 4 bytes".
Finding bad_access(const Region* region, Address address, size_t length, const std::string& access);
Finding invalid_free(const Region* region, Address address);
Finding wrong_device(const Region& region, int device, const std::string& access);

}  // namespace lockstep::vgpu
