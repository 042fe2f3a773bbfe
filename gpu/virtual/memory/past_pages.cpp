#include "gpu/virtual/memory/past_pages.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "gpu/virtual/memory/storage.h"

namespace lockstep::vgpu {
namespace {

// Most of a large allocation may never have been used.
std::vector<std::pair<size_t, size_t>> stretches_in_use(const Region& region) {
  if (region.is_freed()) return {};
  if (region.info.kind == MemoryKind::device && region.info.size >= kSmallestMappedStorage)
    return region.history->touched_pages();
  return {{0, region.info.size}};
}

}  // namespace

void PastPages::set_time(Time time) {
  if (std::exchange(time_, time) != time) just_saved_ = {};
}

void PastPages::save(const Region& region, size_t offset, size_t length) {
  if (region.is_host_visible()) last_write_for_host_ = time_;
  save_pages(region, offset, length);
}

void PastPages::save_pages(const Region& region, size_t offset, size_t length) {
  for (size_t at = offset / kPageSize * kPageSize; at < offset + length && !is_full(); at += kPageSize) {
    const Address page = region.info.base + at;
    if (std::exchange(just_saved_[mixed(page, 0) % just_saved_.size()], page) == page) continue;
    const std::byte* bytes = region.data + at;
    if (!pages_.try_emplace({page, time_}, bytes, bytes + std::min(kPageSize, region.info.size - at)).second) continue;
    by_age_.emplace_back(page, time_);
    bytes_ += kPageSize;
  }
}

void PastPages::save_before_free(const Region& region) {
  save_pages(region, 0, std::min<size_t>(region.info.size, 1));  // so that each free counts towards the bound
  for (const auto& [offset, length] : stretches_in_use(region)) save_pages(region, offset, length);
  frees_[region.info.base] = time_;
}

// Of each page, the first that was saved from that time on.
void PastPages::restore(Address first, std::span<std::byte> bytes, Address base, Time time) const {
  const Address end = first + bytes.size();
  for (auto page = pages_.lower_bound({first - (first - base) % kPageSize, time});
       page != pages_.end() && page->first.first < end;) {
    const auto [address, saved] = page->first;
    if (saved >= time) {
      const Address from = std::max(address, first), to = std::min(address + page->second.size(), end);
      if (from < to) std::memcpy(&bytes[from - first], &page->second[from - address], to - from);
    }
    page = pages_.lower_bound({saved >= time ? address + 1 : address, time});
  }
}

void PastPages::read(const Region& region, size_t offset, std::span<std::byte> bytes, Time time) const {
  if (!region.is_freed()) std::memcpy(bytes.data(), region.data + offset, bytes.size());
  restore(region.info.base + offset, bytes, region.info.base, time);
}

std::unique_ptr<Region> PastPages::copy(const Region& region, Time time, size_t& copied_bytes) const {
  auto copy = std::make_unique<Region>(region.info, nullptr, true);
  copy->is_on_device_heap = region.is_on_device_heap;
  if (const auto freed = frees_.find(region.info.base);
      region.is_freed() && (freed == frees_.end() || freed->second < time)) {
    copy->mark_freed();
    return copy;
  }
  copy->data = allocate_storage(region.info.size);
  if (copy->data == nullptr) throw std::bad_alloc();
  for (const auto& [offset, length] : stretches_in_use(region)) {
    std::memcpy(copy->data + offset, region.data + offset, length);
    copied_bytes += length;
  }
  restore(region.info.base, {copy->data, region.info.size}, region.info.base, time);
  return copy;
}

void PastPages::forget_before(Time time) {
  for (; !by_age_.empty() && by_age_.front().second < time; by_age_.pop_front()) {
    const auto [page, saved] = by_age_.front();
    pages_.erase({page, saved});
    if (const auto freed = frees_.find(page); freed != frees_.end() && freed->second == saved) frees_.erase(freed);
    bytes_ -= kPageSize;
  }
}

}  // namespace lockstep::vgpu
