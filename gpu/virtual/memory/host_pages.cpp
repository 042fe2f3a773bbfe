#include "gpu/virtual/memory/host_pages.h"

#include <algorithm>
#include <string_view>

namespace lockstep::vgpu {
namespace {

constexpr size_t kHostPageSize = 4096;

size_t hash_of_page(Address first, size_t size) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(first), size});
}

}  // namespace

void HostPages::compare(const Pages::value_type& entry) {
  const auto& [first, page] = entry;
  if (page.user > outdated_until_ && hash_of_page(first, page.size) != page.hash) outdated_until_ = page.user;
}

void HostPages::note_use(const Region& region, size_t offset, size_t length, Time operation) {
  for (size_t at = offset / kHostPageSize * kHostPageSize; at < offset + length; at += kHostPageSize) {
    const auto page = pages_.try_emplace(region.info.base + at).first;
    if (page->second.user == operation) continue;
    compare(*page);
    page->second = {.size = std::min(kHostPageSize, region.info.size - at), .user = operation};
    in_use_.push_back(page);
  }
}

void HostPages::end_operation() {
  for (const auto page : in_use_) page->second.hash = hash_of_page(page->first, page->second.size);
  in_use_.clear();
}

void HostPages::before_free(const Region& region) {
  const auto first = pages_.lower_bound(region.info.base),
             end = pages_.lower_bound(region.info.base + region.info.size);
  std::for_each(first, end, [&](const auto& page) { compare(page); });
  pages_.erase(first, end);
}

Time HostPages::outdated_until(Time since) {
  for (const auto& page : pages_) {
    if (page.second.user >= since) compare(page);
  }
  return outdated_until_;
}

}  // namespace lockstep::vgpu
