#pragma once

#include <array>
#include <list>
#include <memory>
#include <vector>

#include "gpu/virtual/checks/state.h"
#include "gpu/virtual/interpreter/prefetcher.h"
#include "gpu/virtual/interpreter/schedule.h"
#include "gpu/virtual/model/fast_paths.h"

namespace lockstep::vgpu {

class Block;
class Launch;

// Lanes of a warp that stand at the same instruction of the same frame.
struct Path {
  enum class State : uint8_t { ready, resting, at_barrier, at_collective };

  LaneMask lanes;
  Frame* frame;
  const Instruction* next;
  State state = State::ready;
  uint32_t awaited = 0;  // the barrier's number, or the collective's mask
};

// A copy to shared memory that one cp.async has begun.
struct PendingCopy {
  PendingCopy() {}  // which spares clearing the rows

  std::array<Row, 5> rows;  // the addresses, and then the words
  Row groups;               // how many each lane had committed before
  Site site = kNoSite;
  LaneMask lanes = 0;  // those that have not yet waited for it
  uint8_t elements = 0;
  std::vector<UndefinedValues::Value> undefined;  // by word and lane; empty if all is defined
  std::vector<CopySource> sources;
};

// What the first load of a TileRun has learnt, for those that follow it.
struct TileView {
  const Footprint* footprint = nullptr;  // null if those loads must find out for themselves
  uintptr_t data = 0;                    // what its offsets count from, for a load with no offset of its own
};

// The interpreter. It runs one path at a time: the one in the deepest call and, within that, furthest behind, which
// makes lanes that have parted meet again as early as they can.
class Warp : public CheckedWarp {
 public:
  void start(Launch& launch, Block& block, uint32_t index, LaneMask lanes);
  // Until no path is ready, or the schedule calls for a switch.
  Schedule::Switch run();
  bool wake();  // gives whether any path was resting
  // Lets the lanes at a barrier go on, with the result of its reduction.
  void leave_barrier(uint32_t barrier, uint32_t votes, uint32_t threads);
  // When nothing else in the block can run: reports and runs the collectives that wait for lanes that will never come.
  bool break_collectives();

  Launch& launch() const { return *launch_; }
  Block& block() const { return *block_; }
  bool is_first_in_block() const { return is_first_in_block_; }  // to run
  const std::vector<Path>& paths() const { return paths_; }
  Site last_poll() const { return last_poll_; }

  // For a handler that sees to undefined values itself: whether its inputs are all defined, so that it may take a fast
  // path. If so, its outputs are marked as defined.
  bool may_ignore_undefined(const Instruction& instruction) {
    return kFastPaths && (!frame_->undefined.any() || define_outputs(instruction));
  }

  // Whether a handler may also do the work of instructions that follow its own. It then counts them in `done_ahead`.
  bool can_run_ahead() const { return active == kAllLanes && frame_ != &aside_ && !frame_->undefined.any(); }
  bool take_done_ahead() { return done_ahead != 0 && done_ahead-- != 0; }
  uint32_t done_ahead = 0;

  // Runs an instruction that is no part of the code, on a frame of `rows` rows that `prepare` fills.
  template <class Prepare>
  Frame& run_aside(const Instruction& instruction, LaneMask lanes, uint32_t rows, Prepare prepare) {
    Frame& home = *frame_;
    const LaneMask was_active = active;
    aside_.function = home.function;
    aside_.reserve(rows);
    prepare(aside_);
    enter(aside_, lanes);
    execute(instruction);
    enter(home, was_active);
    return aside_;
  }

  std::list<PendingCopy> pending_copies, spare_copies;  // which are large, and so are never moved
  Instruction completing_store;                         // of those
  Row copy_groups{};
  LaneMask held_back = 0;  // a poll sets this to the lanes that must run it again
  Prefetcher prefetcher;
  std::array<TileView, TileRun::kAtOnce> tile_views;

 private:
  // warp.cpp
  void begin();
  [[gnu::noinline]] bool define_outputs(const Instruction& instruction);
  bool take_path(Path& path);
  Schedule::Switch follow(const Path& path);
  Schedule::Switch hand_over(const Instruction& instruction, LaneMask lanes);
  void enter(Frame& frame, LaneMask lanes);
  void activate(LaneMask lanes);
  void execute(const Instruction& instruction);
  LaneMask guarded(const Instruction& instruction);
  bool names_all_lanes(const Instruction& collective) const;
  void park(LaneMask lanes, Frame* frame, const Instruction* next, Path::State state, uint32_t awaited);
  void park(const Path& path) { park(path.lanes, path.frame, path.next, path.state, path.awaited); }
  void park(LaneMask lanes, const Instruction* next) { park({lanes, frame_, next}); }
  void jump_by_table(const Instruction& instruction);
  void exit(const Instruction& instruction, LaneMask lanes);

  // calls.cpp
  Frame& new_frame(Function& function, LaneMask lanes);
  void call(const Instruction& instruction);
  void call(const Instruction& instruction, size_t callee, LaneMask lanes);
  void return_to_caller();

  // collectives.cpp
  LaneMask meet(const Instruction& instruction);
  void finish_collectives();
  void run_together(const std::vector<Path>& paths);

  // spinning.cpp
  bool should_rest(const Instruction& branch, LaneMask lanes);
  uint64_t fingerprint(const Instruction& branch, LaneMask lanes) const;

  Launch* launch_ = nullptr;
  Block* block_ = nullptr;
  bool has_begun_ = false, is_first_in_block_ = false;
  std::vector<Path> paths_;               // all but the one that is running
  const Instruction* meeting_ = nullptr;  // where the next ready path of this frame stands
  std::vector<std::unique_ptr<Frame>> frames_;
  Frame aside_;

  struct Spin {
    uint32_t loops = 0, idle_polls = 0;
    bool has_polled = false, has_polled_lately = false;
    uint64_t memory_version = 0;
  } spin_;
  Site last_poll_ = kNoSite;
};

// Every handler is given a warp.
inline Warp& warp_of(Registers& registers) { return static_cast<Warp&>(registers); }

}  // namespace lockstep::vgpu
