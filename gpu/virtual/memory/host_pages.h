// The pages of pinned and managed memory that recent operations have used. The host changes them unseen, and an
// operation cannot be run again once it has.
#pragma once

#include <map>
#include <vector>

#include "gpu/virtual/memory/region.h"

namespace lockstep::vgpu {

class HostPages {
 public:
  // Before the bytes move, for the operation that began at that time.
  void note_use(const Region& region, size_t offset, size_t length, Time operation);
  void end_operation();
  void before_free(const Region& region);

  // When the latest operation began that used a page which the host has changed since. It looks for changes to the
  // pages that were used from `since` on.
  Time outdated_until(Time since);

 private:
  struct Page {
    size_t size = 0, hash = 0;  // as its last user left it
    Time user = 0;
  };
  using Pages = std::map<Address, Page>;

  void compare(const Pages::value_type& page);

  Pages pages_;
  std::vector<Pages::iterator> in_use_;
  Time outdated_until_ = 0;
};

}  // namespace lockstep::vgpu
