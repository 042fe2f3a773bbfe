#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/undefined_flow.h"
#include "gpu/virtual/interpreter/launch.h"
#include "gpu/virtual/interpreter/warp.h"
#include "gpu/virtual/modules/module.h"

namespace lockstep::vgpu {
namespace {

void pass(Frame& to, const std::vector<Parameter>& places, const Frame& from, const std::vector<Parameter>& values,
          LaneMask lanes) {
  for (size_t i = 0; i < std::min(places.size(), values.size()); ++i) {
    const size_t size = std::min(places[i].size, values[i].size);
    for (const int lane : EachLane(lanes)) {
      const size_t source = from.place(lane, values[i]), target = to.place(lane, places[i]);
      std::copy_n(from.memory.data() + source, size, to.memory.data() + target);
      std::copy_n(from.origins.data() + source, size, to.origins.data() + target);
    }
  }
}

}  // namespace

Frame& Warp::new_frame(Function& function, LaneMask lanes) {
  constexpr uint64_t kWorkOfACall = 64;
  launch_->progress().work += kWorkOfACall + function.code.size();
  const auto spare = std::find_if(frames_.begin(), frames_.end(), [](const auto& frame) { return frame->lanes == 0; });
  Frame& frame = spare != frames_.end() ? **spare : *frames_.emplace_back(std::make_unique<Frame>());
  frame.start(function, lanes);
  if (function.marks != nullptr) function.marks[FunctionMap::kEntry] = true;
  return frame;
}

void Warp::call(const Instruction& instruction) {
  if (instruction.inputs.empty()) return call(instruction, frame_->function->calls[instruction.target].callee, active);
  require_defined(*this, instruction, instruction.inputs[0], "decides which function is called");
  const uint64_t* pointers = cells<uint64_t>(instruction.inputs[0]);
  const auto& functions = launch_->program().module().functions();
  for (LaneMask rest = active; rest != 0;) {
    const uint64_t pointer = pointers[first_lane(rest)], distance = pointer - addresses::kCode;
    const uint64_t callee = distance / addresses::kFunctionStride;
    if (distance % addresses::kFunctionStride != 0 || callee >= functions.size() ||
        functions[callee].function->is_kernel) {
      launch_->stop(LaunchOutcome::trap, {.message = "a call through a pointer that leads to no device function"},
                    {party(site(instruction), first_lane(rest), "call")});
    }
    LaneMask lanes = 0;
    for (const int lane : EachLane(rest)) lanes |= pointers[lane] == pointer ? lane_bit(lane) : 0;
    call(instruction, callee, lanes);
    rest &= ~lanes;
  }
}

void Warp::call(const Instruction& instruction, size_t callee, LaneMask lanes) {
  constexpr uint32_t kDeepestContext = 32;  // or recursion would make sites without end
  if (frame_->depth == addresses::kDeepestCall) {
    launch_->stop(LaunchOutcome::trap,
                  {.message = fmt::format("the stack overflows: calls are {} deep", addresses::kDeepestCall)},
                  {party(site(instruction), first_lane(lanes), "call")});
  }
  Function& function = launch_->program().function(callee);
  Frame& frame = new_frame(function, lanes);
  frame.caller = frame_;
  frame.call = &instruction;
  frame.depth = frame_->depth + 1;
  const bool recurs = frame_->function == &function || frame.depth > kDeepestContext;
  frame.context = recurs ? frame_->context : site(instruction);
  pass(frame, function.parameters, *frame_, frame_->function->calls[instruction.target].arguments, lanes);
  park({lanes, &frame, function.code.data()});
}

void Warp::return_to_caller() {
  Frame& caller = *frame_->caller;
  pass(caller, caller.function->calls[frame_->call->target].results, *frame_, frame_->function->results, active);
  frame_->lanes &= ~active;
  park({active, &caller, frame_->call + 1});
}

}  // namespace lockstep::vgpu
