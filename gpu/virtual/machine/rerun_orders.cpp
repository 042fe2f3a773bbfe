#include "gpu/virtual/machine/rerun_orders.h"

#include <algorithm>

#include "gpu/virtual/model/card.h"

namespace lockstep::vgpu {

// Strict turns show a lock that tests and then sets. A single change shows a count that is off by one, so it comes near
// either end of the leader's accesses first, and then at all the others, or at some that the seed picks. A fault
// among three kernels or more may need any order of them.
std::vector<RerunOrder> further_orders(const RerunSummary& first, uint64_t seed) {
  constexpr uint64_t kRounds = 64, kNearTheEnds = 8, kLongestStretch = 4;
  const uint64_t most_accesses = std::max(first.accesses_of_others, first.accesses_of_last);
  std::vector<RerunOrder> orders;
  const auto draw = [&] { return mixed(seed, orders.size()); };
  if (most_accesses > 1)
    orders.push_back({.seed = draw(), .last_leads = false, .first_stretch = 1, .longest_stretch = 1});
  for (uint64_t round = 1; round <= kRounds && round < most_accesses; ++round) {
    for (const bool last_leads : {false, true}) {
      const uint64_t accesses = last_leads ? first.accesses_of_last : first.accesses_of_others;
      if (round >= accesses) continue;
      const uint64_t from_an_end = round % 2 != 0 ? (round + 1) / 2 : accesses - round / 2;
      const uint64_t stretch = round > kNearTheEnds && accesses > kRounds ? 1 + draw() % accesses : from_an_end;
      orders.push_back({draw(), last_leads, stretch});
      if (round <= kNearTheEnds)
        orders.push_back({draw(), last_leads, (round + 1) / 2, 1 + (round + 1) % 2 * (kLongestStretch - 1)});
    }
  }
  for (uint64_t round = 0; first.flag_users > 2 && round < 2 * kRounds; ++round) {
    const RerunOrder shuffled{
        .seed = draw(), .first_stretch = 1, .longest_stretch = 1 + round % 2, .is_shuffled = true};
    orders.insert(orders.begin() + static_cast<ptrdiff_t>(std::min<size_t>(orders.size(), 2 * round + 2)), shuffled);
  }
  return orders;
}

size_t Lead::choose(size_t count) const {
  return order_.is_shuffled ? mixed(~order_.seed, changes_) % count : is_last_ ? count - 1 : 0;
}

// Changes are costly, so they thin out once there have been many.
void Lead::note_accesses(bool of_last, uint64_t count) {
  constexpr uint64_t kEagerChanges = 256;
  if (accesses_left(of_last) == 0) return;
  left_ -= std::min(left_, count);
  if (left_ != 0) return;
  is_last_ = !is_last_;
  const uint64_t longest = order_.longest_stretch << std::min<uint64_t>(++changes_ / kEagerChanges, 32);
  if (longest != 0) left_ = 1 + mixed(order_.seed, changes_) % longest;
}

}  // namespace lockstep::vgpu
