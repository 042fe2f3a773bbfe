#include "gpu/virtual/passes/passes.h"

#include "gpu/virtual/decoder/translation.h"
#include "gpu/virtual/instructions/matrix_product.h"
#include "gpu/virtual/instructions/table.h"

namespace lockstep::vgpu {

Writers find_writers(Function& function) {
  Writers writers(function.registers.size());
  for (Instruction& instruction : function.code) {
    for (const Slot output : instruction.outputs) writers[output.row].push_back(&instruction);
  }
  return writers;
}

Function compile(Program& program, Module::Definition definition) {
  Function function = Translation(program, definition).run(decode_instruction);
  find_value_uses(function);
  mark_unset_registers(function);
  find_polls(program, function);
  find_replicas(function);
  // Without optimisation, nvcc keeps accumulators in memory, and ptxas waits for each wgmma at once.
  if (!program.module().unit(definition.unit).is_debug) follow_accumulators(function);
  if (kFastPaths) fold_constants(function);
  lay_out_registers(function);
  if (kFastPaths) specialize_accesses(function);
  if (kFastPaths) find_rows_of_products(function);
  return function;
}

}  // namespace lockstep::vgpu
