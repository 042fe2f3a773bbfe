// What is done to decoded code before it runs. To add a pass, write it in a file here and call it from compile().
#pragma once

#include "gpu/virtual/ir/function.h"
#include "gpu/virtual/modules/module.h"

namespace lockstep::vgpu {

Function compile(Program& program, Module::Definition definition);

void find_value_uses(Function& function);  // first, while the code is as it was decoded
void mark_unset_registers(Function& function);
void find_polls(const Program& program, Function& function);
void find_replicas(Function& function);
void follow_accumulators(Function& function);
void fold_constants(Function& function);
void lay_out_registers(Function& function);
void specialize_accesses(Function& function);

// For each register, the instructions that set it.
using Writers = std::vector<std::vector<Instruction*>>;
Writers find_writers(Function& function);

template <class Code, class Use>
void for_each_read(Code& instruction, Use use) {
  for (auto& slot : instruction.inputs) {
    if (slot.bank == Bank::frame) use(slot);
  }
  if (instruction.is_guarded && instruction.guard.bank == Bank::frame) use(instruction.guard);
}

// Calls use(index of the jump, its target) for every way that the code can jump.
template <class Use>
void for_each_jump(Function& function, Use use) {
  for (uint32_t at = 0; at < function.code.size(); ++at) {
    Instruction& instruction = function.code[at];
    if (instruction.control == Control::branch) use(at, instruction.target);
    if (instruction.control != Control::jump_table) continue;
    for (uint32_t& target : function.jump_tables[instruction.target]) use(at, target);
  }
}

}  // namespace lockstep::vgpu
