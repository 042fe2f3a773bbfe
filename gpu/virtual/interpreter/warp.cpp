#include "gpu/virtual/interpreter/warp.h"

#include <algorithm>

#include "gpu/virtual/checks/undefined_flow.h"
#include "gpu/virtual/interpreter/block.h"
#include "gpu/virtual/interpreter/launch.h"
#include "gpu/virtual/ir/lanewise.h"

namespace lockstep::vgpu {

using Switch = Schedule::Switch;

namespace {

// Where `start` begins the else of an if-else that comes straight to an atomic: the instruction at which both sides
// meet.
const Instruction* end_of_polling_else(const Instruction* code, const Instruction* start) {
  const Instruction& leap = start[-1];
  if (leap.control != Control::branch || leap.is_guarded || code + leap.target <= start) return nullptr;
  const Instruction* end = code + leap.target;
  const auto* first = std::find_if(start, end, [](const Instruction& other) { return other.control != Control::none; });
  return first != end && first->control == Control::poll ? end : nullptr;
}

}  // namespace

void Warp::start(Launch& launch, Block& block, uint32_t index, LaneMask lanes) {
  launch_ = &launch;
  block_ = &block;
  index_ = index;
  live_ = lanes;
  checks_ = &launch.checks();
  block_order_ = &block.order();
  order_ = &block_order_->warps[index];
  spin_ = {};
  done_ahead = 0;
  last_poll_ = kNoSite;
  spare_copies.splice(spare_copies.end(), pending_copies);
  paths_.clear();
  has_begun_ = false;
}

// A warp takes over the frames of the one that finished last, which are still in the cache.
void Warp::begin() {
  has_begun_ = true;
  is_first_in_block_ = !std::exchange(block_->has_begun, true);
  std::swap(frames_, block_->warm_frames);
  for (const auto& frame : frames_) frame->lanes = 0;
  Function& kernel = launch_->program().entry();
  const bool may_discard = kernel.value_uses && checks_->finds_races;
  discards = may_discard ? kernel.value_uses->discards_of(*this, kernel.constants.data()) : nullptr;
  paths_.push_back({live_, &new_frame(kernel, live_), kernel.code.data()});
}

Switch Warp::run() {
  if (!has_begun_) begin();
  for (Path path{}; take_path(path);) {
    if (const Switch next = follow(path); next != Switch::none) return next;
  }
  if (live_ == 0) std::swap(frames_, block_->warm_frames);
  return Switch::none;
}

bool Warp::take_path(Path& path) {
  auto best = paths_.end();
  for (auto other = paths_.begin(); other != paths_.end(); ++other) {
    if (other->state != Path::State::ready) continue;
    if (best == paths_.end() || other->frame->depth > best->frame->depth ||
        (other->frame == best->frame && other->next < best->next)) {
      best = other;
    }
  }
  if (best == paths_.end()) return false;
  path.lanes = best->lanes;
  path.frame = best->frame;
  path.next = best->next;
  paths_.erase(best);
  meeting_ = nullptr;
  for (const Path& other : paths_) {
    if (other.state != Path::State::ready || other.frame != path.frame) continue;
    if (meeting_ == nullptr || other.next < meeting_) meeting_ = other.next;
  }
  return true;
}

// Here and above, a path is copied field by field: one wide load of what narrow stores have just written would stall.
void Warp::park(LaneMask lanes, Frame* frame, const Instruction* next, Path::State state, uint32_t awaited) {
  if (lanes == 0) return;
  for (Path& other : paths_) {
    if (other.next == next && other.frame == frame && other.state == state && other.awaited == awaited) {
      other.lanes |= lanes;
      return;
    }
  }
  Path& path = paths_.emplace_back();
  path.lanes = lanes;
  path.frame = frame;
  path.next = next;
  path.state = state;
  path.awaited = awaited;
}

bool Warp::wake() {
  const auto is_resting = [](const Path& path) { return path.state == Path::State::resting; };
  if (std::none_of(paths_.begin(), paths_.end(), is_resting)) return false;
  for (Path path : std::exchange(paths_, {})) {
    if (is_resting(path)) path.state = Path::State::ready;
    park(path);
  }
  return true;
}

void Warp::enter(Frame& frame, LaneMask lanes) {
  frame_ = &frame;
  banks = frame.view().banks;
  activate(lanes);
}

void Warp::activate(LaneMask lanes) {
  active = lanes;
  is_whole = lanes == frame_->lanes;
}

void Warp::execute(const Instruction& instruction) {
  if (frame_->undefined.any()) return execute_tracking_undefined(*this, instruction);
  instruction.handler(*this, instruction);
}

bool Warp::define_outputs(const Instruction& instruction) {
  UndefinedValues& undefined = frame_->undefined;
  if (std::ranges::any_of(instruction.inputs, [&](Slot input) { return undefined.lanes(input) != 0; })) return false;
  for (const Slot output : instruction.outputs) undefined.clear(output, active);
  return true;
}

LaneMask Warp::guarded(const Instruction& instruction) {
  if (!instruction.is_guarded) return active;
  if (frame_->undefined.any()) require_defined(*this, instruction, instruction.guard, "decides a branch");
  const uint32_t* predicates = cells<uint32_t>(instruction.guard);
  const LaneMask holds = instruction.guard.bank == Bank::constants && predicates[0] == 0 ? 0 : mask_of(predicates);
  return active & (instruction.is_guard_negated ? ~holds : holds);
}

// For a collective that the whole warp has come to.
bool Warp::names_all_lanes(const Instruction& collective) const {
  const Slot mask = collective.inputs.back();
  return kFastPaths && mask.bank == Bank::constants && (live_ & ~cells<uint32_t>(mask)[0]) == 0;
}

// Runs a path until it ends, parts, waits, or catches up with another.
Switch Warp::follow(const Path& path) {
  enter(*path.frame, path.lanes);
  const Instruction* const code = frame_->function->code.data();
  const Instruction* const meeting = meeting_;
  bool* const marks = frame_->function->marks;
  const UndefinedValues& undefined = frame_->undefined;
  const Instruction* next = path.next;
  while (next != meeting) {
    const Instruction& instruction = *next++;
    if (instruction.control == Control::none && !instruction.is_guarded && !undefined.any()) [[likely]] {
      instruction.handler(*this, instruction);
      continue;
    }
    if (undefined.any() && instruction.control == Control::branch && instruction.is_guarded) [[unlikely]] {
      if (const Undecided undecided = spoil_undecided(*this, instruction); undecided.lanes != 0) {
        park(undecided.lanes, undecided.next);
        park(path.lanes & ~undecided.lanes, &instruction);
        return Switch::none;
      }
    }
    const LaneMask lanes = guarded(instruction);
    if (instruction.outcome != 0) {
      marks[instruction.outcome] |= lanes != 0;
      marks[instruction.outcome + 1] |= lanes != path.lanes;
    }
    if (lanes == 0) continue;
    if (instruction.control == Control::none) {
      activate(lanes);
      execute(instruction);
      activate(path.lanes);
    } else if (instruction.control == Control::branch) {
      const Instruction* target = code + instruction.target;
      const bool rests = target < next && should_rest(instruction, lanes);
      const Instruction* end = lanes != path.lanes && target > next ? end_of_polling_else(code, target) : nullptr;
      if (end != nullptr && (meeting == nullptr || meeting >= end) && launch_->schedule().flip()) {
        park(path.lanes & ~lanes, next);
        meeting_ = end;
        return follow({lanes, frame_, target});
      }
      if (rests || lanes != path.lanes || (meeting != nullptr && target > meeting)) {
        park({lanes, frame_, target, rests ? Path::State::resting : Path::State::ready});
        park(path.lanes & ~lanes, next);
        return Switch::none;
      }
      next = target;
    } else if (instruction.control == Control::collective && lanes == live_ && names_all_lanes(instruction)) {
      execute(instruction);
    } else {
      park(path.lanes & ~lanes, next);
      return hand_over(instruction, lanes);
    }
  }
  park(path.lanes, next);
  return Switch::none;
}

// Runs an instruction after which the next path is chosen afresh.
Switch Warp::hand_over(const Instruction& instruction, LaneMask lanes) {
  activate(lanes);
  const Instruction* next = &instruction + 1;
  switch (instruction.control) {
    case Control::poll:
      execute(instruction);
      spin_.has_polled = true;
      last_poll_ = site(instruction);
      park({held_back, frame_, &instruction, Path::State::resting});
      park(lanes & ~std::exchange(held_back, 0), next);
      return checks_->pauses != nullptr && checks_->pauses->is_due ? Switch::block : launch_->schedule().after_poll();
    case Control::collective:
      if (const LaneMask waiting = meet(instruction); waiting != 0) finish_collectives();
      break;
    case Control::barrier: {
      const uint32_t barrier = (instruction.mode & Block::kOfWarpgroup) != 0
                                   ? limits::kBarriers + index_ / 4
                                   : cells<uint32_t>(instruction.inputs[0])[first_lane(lanes)] % limits::kBarriers;
      const bool waits = (instruction.mode & Block::kOnlyArrives) == 0;
      park(waits ? Path{lanes, frame_, &instruction, Path::State::at_barrier, barrier} : Path{lanes, frame_, next});
      block_->arrive(*this, instruction, barrier);
      break;
    }
    case Control::jump_table:
      jump_by_table(instruction);
      break;
    case Control::call:
      call(instruction);
      break;
    default:
      if (instruction.control == Control::ret && frame_->caller != nullptr) {
        return_to_caller();
      } else {
        exit(instruction, lanes);
      }
  }
  return Switch::none;
}

void Warp::jump_by_table(const Instruction& instruction) {
  require_defined(*this, instruction, instruction.inputs[0], "decides a branch");
  const std::vector<uint32_t>& table = frame_->function->jump_tables[instruction.target];
  for (const int lane : EachLane(active)) {
    const uint32_t index = cells<uint32_t>(instruction.inputs[0])[lane];
    if (index >= table.size()) {
      launch_->stop(LaunchOutcome::trap, {.message = "a jump past the end of its table"},
                    {party(site(instruction), lane, "jump")});
    }
    if (instruction.outcome != 0) frame_->function->marks[instruction.outcome + 2 + index] = true;
    park(lane_bit(lane), &frame_->function->code[table[index]]);
  }
}

void Warp::exit(const Instruction& instruction, LaneMask lanes) {
  for (Frame* frame = frame_; frame != nullptr; frame = frame->caller) frame->lanes &= ~lanes;
  live_ &= ~lanes;
  if (!paths_.empty()) finish_collectives();
  block_->note_exit(*this, lanes, instruction);
}

void Warp::leave_barrier(uint32_t barrier, uint32_t votes, uint32_t threads) {
  for (size_t i = 0; i < paths_.size();) {
    Path& path = paths_[i];
    if (path.state != Path::State::at_barrier || path.awaited != barrier) {
      ++i;
      continue;
    }
    for (const Slot output : path.next->outputs) {
      const uint32_t mode = path.next->mode;
      const bool holds = (mode & Block::kAll) != 0 ? votes == threads : votes != 0;
      const uint32_t result = (mode & Block::kCounts) != 0 ? votes : to_cell(holds);
      for (const int lane : EachLane(path.lanes)) path.frame->view().set_bits(output, lane, result);
      path.frame->undefined.clear(output, path.lanes);
    }
    ++path.next;
    path.state = Path::State::ready;
    path.awaited = 0;
    if (paths_.size() == 1) return;
    const Path freed = path;  // to join any that it has caught up with
    paths_.erase(paths_.begin() + static_cast<ptrdiff_t>(i));
    park(freed);
  }
}

}  // namespace lockstep::vgpu
