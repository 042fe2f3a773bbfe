// Finds which of a kernel's accesses depend on its atomics, and on which of its loads. A ticket or a lock orders no
// others after another kernel: see checks/shared_flags.h. In doubt, an access depends on all.
#include <algorithm>

#include "gpu/virtual/ir/control_flow.h"
#include "gpu/virtual/passes/passes.h"

namespace lockstep::vgpu {
namespace {

bool is_tested_atomic(const Instruction& instruction) {
  return instruction.opcode == Opcode::atomic && instruction.access.use != ValueUse::data;
}

// A load's bit, or this one for all atomics.
using Sources = uint64_t;
constexpr Sources kAtomics = Sources{1} << 32;

Sources own_source(const Instruction& instruction) {
  if (is_tested_atomic(instruction)) return kAtomics;
  const Space space = instruction.access.space;
  return instruction.opcode == Opcode::load && (space == Space::global || space == Space::generic)
             ? load_bit(instruction)
             : 0;
}

// What each register and instruction follows from. A block's own memory counts as one more register.
class Influence {
 public:
  explicit Influence(const Function& function)
      : registers_(function.registers.size()), deciders_(function.code.size()) {
    const ControlFlow flow(function);
    std::vector<Sources> followed(function.code.size());
    for (bool has_spread = true; std::exchange(has_spread, false);) {
      for (uint32_t at = 0; at < function.code.size(); ++at) {
        const Instruction& instruction = function.code[at];
        const Space space = instruction.access.space;
        const bool is_own =
            instruction.is_access() && (space == Space::shared || space == Space::local || space == Space::generic);
        const Sources sources =
            own_source(instruction) | deciding(instruction, at) | feeding(instruction) | (is_own ? memory_ : 0);
        if (sources == std::exchange(followed[at], sources)) continue;
        has_spread = true;
        for (const Slot output : instruction.outputs) registers_[output.row] |= sources;
        if (is_own && instruction.opcode >= Opcode::store) memory_ |= sources;
        if (instruction.control >= Control::branch) decide(flow.decided_by(at), sources);
      }
    }
  }

  Sources of(Slot slot) const { return slot.bank == Bank::frame ? registers_[slot.row] : 0; }
  Sources deciding(const Instruction& instruction, uint32_t at) const {
    return deciders_[at] | (instruction.is_guarded ? of(instruction.guard) : 0);
  }
  Sources feeding(const Instruction& instruction) const {
    Sources sources = 0;
    for (const Slot input : instruction.inputs) sources |= of(input);
    return sources;
  }

 private:
  void decide(const std::optional<std::vector<uint32_t>>& decided, Sources sources) {
    if (!decided) return deciders_.assign(deciders_.size(), ~Sources{0});
    for (const uint32_t at : *decided) deciders_[at] |= sources;
  }

  std::vector<Sources> registers_, deciders_;
  Sources memory_ = 0;
};

}  // namespace

void find_dependents(Function& function) {
  if (!function.is_kernel || std::ranges::none_of(function.code, is_tested_atomic) ||
      std::ranges::count(function.code, Control::call, &Instruction::control) != 0) {
    return;
  }
  const Influence influence(function);
  for (uint32_t at = 0; at < function.code.size(); ++at) {
    Instruction& instruction = function.code[at];
    const Sources deciding = influence.deciding(instruction, at);
    const Sources placing =
        instruction.is_access() ? influence.of(instruction.inputs[0]) : influence.feeding(instruction);
    instruction.access.depends_on_atomic = (deciding & kAtomics) != 0;
    instruction.access.is_placed_by_atomic = (placing & kAtomics) != 0;
    instruction.access.depends_on_loads = static_cast<uint32_t>(deciding | placing);
  }
}

}  // namespace lockstep::vgpu
