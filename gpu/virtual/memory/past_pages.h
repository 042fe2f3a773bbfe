// What global memory held before recent operations wrote to it, so that they can be run again.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "gpu/virtual/memory/host_pages.h"

namespace lockstep::vgpu {

class PastPages {
 public:
  // Pages that are saved from now on are as they were at this time.
  void set_time(Time time);
  // Before these bytes change.
  void save(const Region& region, size_t offset, size_t length);
  void note_use_of_host_memory(const Region& region, size_t offset, size_t length) {
    host.note_use(region, offset, length, time_);
  }
  Time last_write_for_host() const { return last_write_for_host_; }
  void save_before_free(const Region& region);

  // Fills `bytes` with what stood at that offset at that time.
  void read(const Region& region, size_t offset, std::span<std::byte> bytes, Time time) const;
  // As it was at that time, wholly defined and with no history. The caller owns its storage.
  std::unique_ptr<Region> copy(const Region& region, Time time, size_t& copied_bytes) const;

  void forget_before(Time time);
  // Once this is so, nothing more is saved, and the past is lost.
  bool is_full() const { return bytes_ > kMostBytes; }
  void give_up() { bytes_ += 2 * kMostBytes; }
  bool is_half_full() const { return bytes_ > kMostBytes / 2; }

  HostPages host;

 private:
  static constexpr size_t kPageSize = 4096, kMostBytes = size_t{256} << 20;

  using Key = std::pair<Address, Time>;

  void save_pages(const Region& region, size_t offset, size_t length);
  void restore(Address first, std::span<std::byte> bytes, Address base, Time time) const;

  std::map<Key, std::vector<std::byte>> pages_;
  std::deque<Key> by_age_;
  std::map<Address, Time> frees_;
  std::array<Address, 64> just_saved_{};
  Time time_ = 0, last_write_for_host_ = 0;
  size_t bytes_ = 0;
};

}  // namespace lockstep::vgpu
