// Finds the accesses that happen whatever a kernel's atomics give, and whatever it loads after them. A ticket or a lock
// cannot order those after another kernel: see checks/shared_flags.h. In doubt, an access depends on both.
#include <algorithm>

#include "gpu/virtual/ir/control_flow.h"
#include "gpu/virtual/passes/passes.h"

namespace lockstep::vgpu {
namespace {

bool is_tested_atomic(const Instruction& instruction) {
  return instruction.opcode == Opcode::atomic && instruction.access.use != ValueUse::data;
}

// All that follows from the outputs of some instructions. A block's own memory counts as one more register.
class Influence {
 public:
  template <class IsSource>
  Influence(const Function& function, const ControlFlow& flow, IsSource is_source)
      : registers_(function.registers.size()), is_decided_(function.code.size()), is_followed_(function.code.size()) {
    for (bool has_spread = true; std::exchange(has_spread, false);) {
      for (uint32_t at = 0; at < function.code.size(); ++at) {
        const Instruction& instruction = function.code[at];
        if (is_followed_[at] || !(is_source(at) || reaches(instruction, at))) continue;
        is_followed_[at] = has_spread = true;
        for (const Slot output : instruction.outputs) registers_[output.row] = true;
        memory_ |= instruction.opcode >= Opcode::store && instruction.access.space != Space::global;
        if (instruction.control >= Control::branch) decide(flow.decided_by(at));
      }
    }
  }

  bool holds(Slot slot) const { return slot.bank == Bank::frame && registers_[slot.row]; }
  bool decides(const Instruction& instruction, uint32_t at) const {
    return is_decided_[at] || (instruction.is_guarded && holds(instruction.guard));
  }
  bool feeds(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.inputs, [&](Slot input) { return holds(input); });
  }

 private:
  bool reaches(const Instruction& instruction, uint32_t at) const {
    const Space space = instruction.access.space;
    const bool may_be_own = space == Space::shared || space == Space::local || space == Space::generic;
    return decides(instruction, at) || feeds(instruction) || (memory_ && instruction.is_access() && may_be_own);
  }

  void decide(const std::optional<std::vector<uint32_t>>& decided) {
    if (!decided) return is_decided_.assign(is_decided_.size(), true);
    for (const uint32_t at : *decided) is_decided_[at] = true;
  }

  std::vector<bool> registers_, is_decided_, is_followed_;
  bool memory_ = false;
};

}  // namespace

void find_dependents(Function& function) {
  const std::vector<Instruction>& code = function.code;
  const auto first = static_cast<uint32_t>(std::ranges::find_if(code, is_tested_atomic) - code.begin());
  if (!function.is_kernel || first == code.size() ||
      std::ranges::count(code, Control::call, &Instruction::control) != 0)
    return;
  const ControlFlow flow(function);
  const Influence of_atomics(function, flow, [&](uint32_t at) { return is_tested_atomic(code[at]); });
  const Influence of_loads(function, flow, [&](uint32_t at) {
    const MemoryAccess& access = code[at].access;
    return at > first && code[at].opcode == Opcode::load && access.cache != Cache::read_only &&
           (access.space == Space::global || access.space == Space::generic);
  });
  for (uint32_t at = 0; at < code.size(); ++at) {
    Instruction& instruction = function.code[at];
    const bool has_loaded_address =
        instruction.is_access() ? of_loads.holds(instruction.inputs[0]) : of_loads.feeds(instruction);
    instruction.access.depends_on_atomic = of_atomics.decides(instruction, at);
    instruction.access.depends_on_load = of_loads.decides(instruction, at) || has_loaded_address;
  }
}

}  // namespace lockstep::vgpu
