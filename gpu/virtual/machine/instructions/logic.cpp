// Bitwise logic, shifts and bit fields.
#include <algorithm>
#include <bit>

#include "gpu/virtual/machine/instructions/table.h"

namespace lockstep::vgpu {
namespace {

template <class T>
constexpr uint32_t kBits = 8 * sizeof(T);

template <class T>
T bit_and(T a, T b) {
  return a & b;
}

template <class T>
T bit_or(T a, T b) {
  return a | b;
}

template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}

template <class T>
T bit_not(T a) {
  return ~a;
}

template <class T>
T shift_left(T a, uint32_t by) {
  return (a << (by & (kBits<T> - 1))) & (by < kBits<T> ? ~T{0} : 0);
}

template <class T>
T shift_right(T a, uint32_t by) {
  const auto shifted = static_cast<T>(a >> std::min(by, kBits<T> - 1));
  return std::is_signed_v<T> || by < kBits<T> ? shifted : 0;
}

constexpr uint32_t kShiftsLeft = 1, kClamps = 2;

uint32_t funnel_shift(Mode mode, uint32_t low, uint32_t high, uint32_t by) {
  const uint64_t both = uint64_t{high} << 32 | low;
  by = mode.has(kClamps) ? std::min(by, 32U) : by % 32;
  return static_cast<uint32_t>(mode.has(kShiftsLeft) ? both << by >> 32 : both >> by);
}

template <class T>
T extract_field(T a, uint32_t start, uint32_t length) {
  start &= 0xff;
  length &= 0xff;
  if (length == 0) return 0;
  const uint32_t spare = kBits<T> - std::min(length, kBits<T>);
  return static_cast<T>(static_cast<T>(static_cast<uint64_t>(shift_right(a, start)) << spare) >> spare);
}

template <class T>
T insert_field(T field, T into, uint32_t start, uint32_t length) {
  const T mask = shift_left<T>(~shift_left<T>(~T{0}, length & 0xff), start & 0xff);
  return (into & ~mask) | (shift_left(field, start & 0xff) & mask);
}

uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
  const uint64_t both = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const auto byte = static_cast<uint32_t>(both >> 8 * (selectors & 7) & 0xff);
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

template <class T>
uint32_t count_ones(T a) {
  return std::popcount(a);
}

template <class T>
uint32_t count_leading_zeros(T a) {
  return std::countl_zero(a);
}

void decode_logic(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Flow flow = decoder.name() == "and" ? Flow::bit_and : decoder.name() == "or" ? Flow::bit_or : Flow::computed;
  const Handler handler = for_cell(type, [&]<class T>(T) {
    if (flow == Flow::computed) return decoder.fast<bit_xor<T>>();
    return flow == Flow::bit_and ? decoder.fast<bit_and<T>>() : decoder.fast<bit_or<T>>();
  });
  decoder.emit_typed(handler, type, {type, type}).flow = flow;
}

void decode_not(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_typed(for_cell(type, [&]<class T>(T) { return decoder.fast<bit_not<T>>(); }), type, {type});
}

void moves(Instruction& instruction, int first_inputs) {
  instruction.flow = Flow::moved;
  instruction.moved_inputs = (1U << first_inputs) - 1;
}

void decode_shift(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = decoder.name() == "shl"
                              ? for_cell(type, [&]<class T>(T) { return decoder.fast<shift_left<T>>(); })
                              : for_integer(decoder, type, [&]<class T>(T) { return decoder.fast<shift_right<T>>(); });
  moves(decoder.emit_typed(handler, type, {type, Type::u32}), 1);
}

void decode_funnel_shift(Decoder& decoder) {
  const uint32_t mode = (decoder.take("l") ? kShiftsLeft : 0) | (decoder.take("clamp") ? kClamps : 0);
  decoder.ignore({"r", "wrap", "b32"});
  Instruction& instruction =
      decoder.emit_typed(decoder.fast<funnel_shift>(), Type::b32, {Type::b32, Type::b32, Type::u32});
  instruction.mode = mode;
  moves(instruction, 2);
}

void decode_extract_field(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_integer(decoder, type, []<class T>(T) -> Handler { return lanewise<extract_field<T>>; });
  moves(decoder.emit_typed(handler, type, {type, Type::u32, Type::u32}), 1);
}

void decode_insert_field(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_cell(type, [&]<class T>(T) { return decoder.fast<insert_field<T>>(); });
  moves(decoder.emit_typed(handler, type, {type, type, Type::u32, Type::u32}), 2);
}

void decode_permute(Decoder& decoder) {
  decoder.take("b32");
  moves(decoder.emit_typed(lanewise<permute_bytes>, Type::b32, {Type::b32, Type::b32, Type::b32}), 2);
}

void decode_count(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_cell(type, [&]<class T>(T) {
    return decoder.name() == "popc" ? decoder.fast<count_ones<T>>() : decoder.fast<count_leading_zeros<T>>();
  });
  decoder.emit_typed(handler, Type::u32, {type});
}

constexpr InstructionRow kRows[] = {
    {"and", Operands::integer, decode_logic},        {"or", Operands::integer, decode_logic},
    {"xor", Operands::integer, decode_logic},        {"not", Operands::integer, decode_not},
    {"shl", Operands::integer, decode_shift},        {"shr", Operands::integer, decode_shift},
    {"shf", Operands::integer, decode_funnel_shift}, {"bfe", Operands::integer, decode_extract_field},
    {"bfi", Operands::integer, decode_insert_field}, {"prmt", Operands::integer, decode_permute},
    {"popc", Operands::integer, decode_count},       {"clz", Operands::integer, decode_count},
};

}  // namespace

InstructionRows logic_rows() { return kRows; }

}  // namespace lockstep::vgpu
