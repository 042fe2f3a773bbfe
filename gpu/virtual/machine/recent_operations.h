// The operations that may still be running on a card, kept so that rerun.h can run them again. They are kept only in a
// program that has a kernel with a fence, and only while streams or programmatic launches let some overlap.
#pragma once

#include <algorithm>
#include <deque>
#include <set>

#include "gpu/virtual/interpreter/machine_state.h"

namespace lockstep::vgpu {

struct RecentOperation {
  struct Operand {
    Range range;
    AccessKind kind;
  };

  Timeline::Entry entry;
  Time end = 0;
  StreamClock after;  // with the kernels ahead
  int device = 0;
  bool has_written_for_host = false;
  uint64_t work = 0;  // roughly, in instructions of a warp

  std::vector<Operand> operands;  // of a copy or a library's call

  Program* program = nullptr;
  LaunchShape shape;
  std::vector<std::byte> arguments;
  uint64_t number = 0;  // among the launches
  std::vector<Time> starts_ahead;
  std::unordered_set<Address> shared_flags;
};

class RecentOperations {
 public:
  explicit RecentOperations(MachineState& machine) : machine_(machine) {}

  void expect(const Program& program) { has_fences_ |= program.releases_to_device; }
  // Before an operation begins. Gives whether it is to be kept, and then machine.past saves what it overwrites.
  bool make_room(const Queue& queue, const Program* program);
  // For the current operation, which the caller fills in.
  RecentOperation& add(const Queue& queue);
  // Once that has ended, if it is a launch. Reruns it with those that it has relied on.
  void settle(Reliance reliance);

  // For changes to memory outside any operation.
  void before_write(const Region& region, size_t offset, size_t length);
  void before_free(const Region& region);
  void clear();
  void restart();

 private:
  // Work that reruns may do. It is counted and not timed, so that a seed repeats.
  struct Allowance {
    static constexpr int64_t kFull = int64_t{1} << 23;

    void earn(uint64_t work) { left = std::min(left + static_cast<int64_t>(work), kFull + static_cast<int64_t>(work)); }
    void spend(uint64_t work) { left -= static_cast<int64_t>(work); }
    bool is_spent() const { return left <= 0; }

    int64_t left = kFull;
  };

  void drop_oldest();
  void drop_what_the_host_has_read(const Queue& queue);
  size_t first_from(Time wanted);  // that can still be rerun
  Time start_of_neighbours(size_t first) const;
  void rerun(size_t first, bool is_new);

  MachineState& machine_;
  std::deque<RecentOperation> operations_;
  bool has_fences_ = false;
  std::set<std::tuple<const Program*, Site, const CodeMap*, Site>> known_reliances_;
  Allowance for_first_orders_, for_more_orders_;
};

}  // namespace lockstep::vgpu
