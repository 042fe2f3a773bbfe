// The instruction set, in families. To add an instruction, write what it does to one lane as a small function, write
// a function that decodes it (see decoder/decoder.h), and add a row to the table at the end of its family's file.
#pragma once

#include <span>
#include <string_view>

#include "gpu/virtual/decoder/decoder.h"

namespace lockstep::vgpu {

// Tells rows of one name apart, by the last type that the statement names.
enum class Operands : uint8_t {
  any,
  integer,   // and untyped bits, and predicates
  floating,  // f32 and f64
  half,      // f16, bf16 and their pairs
};

struct InstructionRow {
  std::string_view name;
  Operands operands;
  void (*decode)(Decoder&);
};

using InstructionRows = std::span<const InstructionRow>;

InstructionRows approximate_rows();
InstructionRows atomic_rows();
InstructionRows bulk_rows();
InstructionRows call_rows();
InstructionRows carry_rows();
InstructionRows cluster_rows();
InstructionRows compare_rows();
InstructionRows control_rows();
InstructionRows convert_rows();
InstructionRows floating_rows();
InstructionRows half_rows();
InstructionRows integer_rows();
InstructionRows logic_rows();
InstructionRows matrix_product_rows();
InstructionRows matrix_transfer_rows();
InstructionRows mbarrier_rows();
InstructionRows memory_rows();
InstructionRows move_rows();
InstructionRows square_matrix_rows();
InstructionRows video_rows();
InstructionRows warp_rows();
InstructionRows warpgroup_rows();

void decode_instruction(Decoder& decoder);
// Forms that share their name with another family's.
void decode_warp_sync(Decoder& decoder);
void decode_async_arrival(Decoder& decoder);
void decode_async_store_to_cluster(Decoder& decoder);
void decode_bulk_copy(Decoder& decoder, bool reduces);
void decode_cluster_barrier(Decoder& decoder);
void decode_proxy_fence(Decoder& decoder);
void decode_first_link(Decoder& decoder);  // of a carry chain
void decode_matrix_product(Decoder& decoder);
void decode_approximation(Decoder& decoder);
void decode_approximate_division(Decoder& decoder, bool has_full_range);

// In a survey, notes which of two integers is the greater. Equal ones count as neither `below` nor `above`.
enum class Distinction : uint32_t;
void emit_comparison_note(Decoder& decoder, Distinction distinction, Slot a, Slot b);

// Takes .lt or its like.
uint32_t take_relation(Decoder& decoder);
bool relation_holds(uint32_t relation, int64_t a, int64_t b);

// Calls choose(T()) with the C++ type of a PTX integer type of 16 bits or more.
template <class Choose>
Handler for_integer(Decoder& decoder, Type type, Choose choose) {
  if (type == Type::s16) return choose(int16_t());
  if (type == Type::s32) return choose(int32_t());
  if (type == Type::s64) return choose(int64_t());
  if (type == Type::u16 || type == Type::b16) return choose(uint16_t());
  if (type == Type::u32 || type == Type::b32) return choose(uint32_t());
  if (type == Type::u64 || type == Type::b64) return choose(uint64_t());
  decoder.unsupported();
}

// Calls choose(T()) with the unsigned type of the cells that hold `type`: for results whose low bits need no others.
template <class Choose>
Handler for_cell(Type type, Choose choose) {
  return size_of(type) == 8 ? choose(uint64_t()) : choose(uint32_t());
}

template <class Choose>
Handler for_floating(Decoder& decoder, Type type, Choose choose) {
  if (type == Type::f32) return choose(float());
  if (type == Type::f64) return choose(double());
  decoder.unsupported();
}

// For instructions that are made of smaller ones.
enum class Logic : uint8_t { bit_and, bit_or, bit_xor };
void emit_logic(Decoder& decoder, Logic logic, Slot result, Slot a, Slot b);
Instruction& emit_control(Decoder& decoder, Control control, std::vector<Slot> inputs = {});
// Of operands 1 and 2, as .lo or .hi says.
Slot emit_half_product(Decoder& decoder, Type type);
// These two are checked as any access is.
Instruction& emit_load(Decoder& decoder, Space space, Decoder::Pointer from, Type type, std::vector<Slot> outputs);
void emit_store(Decoder& decoder, Space space, Decoder::Pointer to, Type type, std::vector<Slot> values);
// Waits for the whole warp, and orders its lanes' accesses.
void emit_warp_sync(Decoder& decoder);
// Waits for the whole warp and runs the handler on all lanes' registers at once.
Instruction& emit_warp_wide(Decoder& decoder, Handler handler, std::vector<Slot> outputs, std::vector<Slot> inputs);

}  // namespace lockstep::vgpu
