// Which side leads when, in each of the reruns of rerun.h. One side is the last operation with all that it must wait
// for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace lockstep::vgpu {

// Both counts are of the leading side's accesses to shared flags.
struct RerunOrder {
  uint64_t seed;
  bool last_leads = true;        // at first
  uint64_t first_stretch = 0;    // after which the lead changes; 0 if it never does
  uint64_t longest_stretch = 0;  // of those that follow; 0 if it changes only once
  bool is_shuffled = false;      // there are no sides, and the lead goes to any operation
  bool is_patient = false;       // a leader that counts its tries goes on until it gives up
};

struct RerunSummary {
  uint64_t work;
  uint64_t accesses_of_others, accesses_of_last;  // to shared flags
  size_t flag_users;                              // among the launches
  bool has_counted_tries;
};

inline RerunOrder first_order(uint64_t seed) { return {seed}; }
// The likeliest to show a fault come first.
std::vector<RerunOrder> further_orders(const RerunSummary& first, uint64_t seed);

class Lead {
 public:
  explicit Lead(const RerunOrder& order) : order_(order), is_last_(order.last_leads), left_(order.first_stretch) {}

  // Among operations that can run, of which the last side's come last.
  size_t choose(size_t count) const;
  // For one side: after how many more accesses it loses the lead, or 0.
  uint64_t accesses_left(bool of_last) const { return of_last == is_last_ || order_.is_shuffled ? left_ : 0; }
  void note_accesses(bool of_last, uint64_t count);

 private:
  const RerunOrder order_;
  bool is_last_;
  uint64_t left_, changes_ = 0;
};

}  // namespace lockstep::vgpu
