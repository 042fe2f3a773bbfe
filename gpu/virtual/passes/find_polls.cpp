// Finds what becomes of the values that volatile loads and atomics read, which tells a flag from data. A value that
// leaves the function, or may go to a thread's own memory, cannot be followed and counts as awaited.
#include <algorithm>

#include "gpu/virtual/modules/program.h"
#include "gpu/virtual/passes/passes.h"

namespace lockstep::vgpu {
namespace {

bool is_strong_read(const Instruction& instruction) {
  return instruction.control == Control::poll && instruction.is_access() && !instruction.outputs.empty();
}

// Whether a generic address is plainly made from that of a shared array, as in code built with -G.
bool points_to_shared(const Program& program, Function& function, const Writers& writers, Slot address) {
  constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps && address.bank == Bank::frame; ++step) {
    if (writers[address.row].size() != 1) return false;
    const Instruction& writer = *writers[address.row][0];
    if (writer.is_access() || writer.inputs.empty()) return false;
    address = writer.inputs[0];
  }
  if (address.bank != Bank::constants) return false;
  const uint64_t base = Registers{{nullptr, function.constants.data()}}.bits(address, 0);
  return base <= UINT32_MAX && program.shared_array_near(static_cast<uint32_t>(base)) >= 0;
}

ValueUse use_by_store(const Program& program, Function& function, const Writers& writers, const Instruction& store) {
  const Space space = store.access.space;
  if (space == Space::local || space == Space::param) return ValueUse::awaited;
  if (space != Space::generic) return space == Space::shared ? ValueUse::shared : ValueUse::data;
  if (points_to_shared(program, function, writers, store.inputs[0])) return ValueUse::shared;
  const bool may_be_local = !store.access.is_volatile && (!function.is_kernel || function.local_bytes != 0);
  return may_be_local ? ValueUse::awaited : ValueUse::data;
}

struct Loop {
  uint32_t head, end;
  bool is_counted = true;  // a counter alone decides when it ends
};

// Whether a branch compares a register to which its loop adds a constant.
bool tests_counter(const Function& function, const Writers& writers, const Loop& loop, const Instruction& branch) {
  if (branch.guard.bank != Bank::frame || writers[branch.guard.row].size() != 1) return false;
  const auto counts = [&](Slot slot) {
    return slot.bank == Bank::frame && std::ranges::any_of(writers[slot.row], [&](const Instruction* writer) {
             const std::vector<Slot>& inputs = writer->inputs;
             return writer >= &function.code[loop.head] && writer <= &function.code[loop.end] && !writer->is_access() &&
                    !writer->is_guarded && inputs.size() == 2 && inputs[0].bank == Bank::frame &&
                    inputs[0].row == slot.row && inputs[1].bank == Bank::constants;
           });
  };
  return std::ranges::any_of(writers[branch.guard.row][0]->inputs, counts);
}

// What each instruction's guard is used for. A branch may repeat a loop, leave one or skip some.
std::vector<ValueUse> find_guard_uses(Function& function, const Writers& writers) {
  std::vector<Loop> loops;
  for_each_jump(function, [&](uint32_t at, uint32_t target) {
    if (target <= at) loops.push_back({target, at});
  });
  const auto for_each_decision = [&](auto visit) {
    for_each_jump(function, [&](uint32_t at, uint32_t target) {
      const auto first = std::ranges::lower_bound(loops, at, {}, &Loop::end);
      const auto last = std::ranges::lower_bound(loops, std::max(at + 1, target), {}, &Loop::end);
      // `@p bra next; bra away; next:` is one decision.
      const uint32_t branch = function.code[at].is_guarded ? at : std::max(at, 1U) - 1;
      if (first != last && function.code[branch].control == Control::branch && function.code[branch].is_guarded)
        visit(branch, std::span(first, last));
    });
  };
  for_each_decision([&](uint32_t at, std::span<Loop> decided) {
    Loop& loop = decided.front();
    loop.is_counted &= at < loop.head || tests_counter(function, writers, loop, function.code[at]);
  });
  std::vector<uint32_t> uncounted_before{0};
  for (const Loop& loop : loops) uncounted_before.push_back(uncounted_before.back() + (loop.is_counted ? 0 : 1));
  std::vector<ValueUse> uses(function.code.size(), ValueUse::tested);
  for_each_decision([&](uint32_t at, std::span<Loop> decided) {
    const size_t first = decided.data() - loops.data(), end = first + decided.size();
    const ValueUse use = uncounted_before[end] != uncounted_before[first] ? ValueUse::awaited : ValueUse::counted;
    uses[at] = std::max(uses[at], use);
  });
  return uses;
}

// Whether the code that follows a load, up to the next branch, has a volatile store through the same address.
bool is_overwritten(const Function& function, size_t at) {
  const Instruction& load = function.code[at];
  const Slot address = load.inputs[0];
  const auto is_address = [&](Slot slot) { return slot.bank == address.bank && slot.row == address.row; };
  for (; at < function.code.size() && function.code[at].control != Control::branch; ++at) {
    const Instruction& next = function.code[at];
    if (std::ranges::any_of(next.outputs, is_address)) return false;
    if (next.opcode == Opcode::store && next.access.is_volatile && is_address(next.inputs[0]) &&
        next.access.offset == load.access.offset) {
      return true;
    }
  }
  return false;
}

}  // namespace

void find_polls(const Program& program, Function& function) {
  if (std::ranges::none_of(function.code, is_strong_read)) return;
  std::vector<ValueUse> uses(function.registers.size(), ValueUse::data);
  std::vector<uint32_t> to_follow;
  const auto mark = [&](Slot slot, ValueUse use) {
    if (slot.bank != Bank::frame || uses[slot.row] >= use) return;
    uses[slot.row] = use;
    to_follow.push_back(slot.row);
  };

  const Writers writers = find_writers(function);
  const std::vector<ValueUse> guard_uses = find_guard_uses(function, writers);
  for (size_t at = 0; at < function.code.size(); ++at) {
    const Instruction& instruction = function.code[at];
    if (instruction.is_guarded) mark(instruction.guard, guard_uses[at]);
    if (instruction.is_access()) mark(instruction.inputs[0], ValueUse::address);
    if (instruction.opcode == Opcode::control && instruction.control != Control::collective) {
      for (const Slot input : instruction.inputs) mark(input, ValueUse::awaited);
    }
    for (size_t i = 1; instruction.opcode == Opcode::store && i < instruction.inputs.size(); ++i) {
      mark(instruction.inputs[i], use_by_store(program, function, writers, instruction));
    }
  }
  while (!to_follow.empty()) {
    const uint32_t index = to_follow.back();
    to_follow.pop_back();
    for (Instruction* writer : writers[index]) {
      if (writer->is_access()) {
        writer->access.use = std::max(writer->access.use, uses[index]);
      } else {
        for (const Slot input : writer->inputs) mark(input, uses[index]);
      }
    }
  }
  for (size_t at = 0; at < function.code.size(); ++at) {
    MemoryAccess& access = function.code[at].access;
    if (!is_strong_read(function.code[at]) || !access.is_volatile || access.use > ValueUse::address) continue;
    access.is_updated = is_overwritten(function, at);
  }
}

}  // namespace lockstep::vgpu
