// Arithmetic on integers.
#include <algorithm>

#include "gpu/virtual/machine/instructions/table.h"

namespace lockstep::vgpu {
namespace {

template <class T>
T add(T a, T b) {
  return a + b;
}

template <class T>
T subtract(T a, T b) {
  return a - b;
}

template <class T>
T negate(T a) {
  return static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(a));
}

template <class T>
T absolute(T a) {
  return a < 0 ? negate(a) : a;
}

template <class T>
T minimum(T a, T b) {
  return std::min(a, b);
}

template <class T>
T maximum(T a, T b) {
  return std::max(a, b);
}

template <class T>
T multiply_low(T a, T b) {
  return a * b;
}

template <class T>
T multiply_add_low(T a, T b, T c) {
  return a * b + c;
}

template <class T>
T multiply_high(T a, T b) {
  using Signed = std::conditional_t<sizeof(T) == 8, __int128_t, int64_t>;
  using Unsigned = std::conditional_t<sizeof(T) == 8, __uint128_t, uint64_t>;
  using Wide = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;
  return static_cast<T>(Wide{a} * Wide{b} >> 8 * sizeof(T));
}

template <class T>
auto multiply_wide(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  return static_cast<std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>>(Wide{a} * Wide{b});
}

// By zero, a card gives all ones.
template <class T>
T divide(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? negate(a) : static_cast<T>(a / b);
}

template <class T>
T remainder(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : static_cast<T>(a % b);
}

Handler adder(Decoder& decoder, Type type) {
  return for_cell(type, [&]<class T>(T) { return decoder.fast<add<T>>(); });
}

Type take_integer_type(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (!is_integer(type)) decoder.unsupported();
  return type;
}

void decode_add(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  decoder.emit_typed(adder(decoder, type), type, {type, type});
}

void decode_subtract(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  decoder.emit_typed(for_cell(type, [&]<class T>(T) { return decoder.fast<subtract<T>>(); }), type, {type, type});
}

void decode_negate(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  decoder.emit_typed(for_cell(type, [&]<class T>(T) { return decoder.fast<negate<T>>(); }), type, {type});
}

void decode_absolute(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit_typed(for_integer(decoder, type, [&]<class T>(T) -> Handler { return lanewise<absolute<T>>; }), type,
                     {type});
}

void decode_extreme(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_integer(decoder, type, [&]<class T>(T) {
    return decoder.name() == "min" ? decoder.fast<minimum<T>>() : decoder.fast<maximum<T>>();
  });
  decoder.emit_typed(handler, type, {type, type});
}

void decode_division(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_integer(decoder, type, [&]<class T>(T) -> Handler {
    return decoder.name() == "div" ? lanewise<divide<T>> : lanewise<remainder<T>>;
  });
  decoder.emit_typed(handler, type, {type, type});
}

void decode_multiply(Decoder& decoder) {
  const Type type = take_integer_type(decoder);
  const bool adds = decoder.name() == "mad";
  if (decoder.take("lo")) {
    if (adds) {
      decoder.emit_typed(for_cell(type, [&]<class T>(T) { return decoder.fast<multiply_add_low<T>>(); }), type,
                         {type, type, type});
    } else {
      decoder.emit_typed(for_cell(type, [&]<class T>(T) { return decoder.fast<multiply_low<T>>(); }), type,
                         {type, type});
    }
    return;
  }
  const bool is_wide = decoder.take("wide");
  if (is_wide ? size_of(type) == 8 : !decoder.take("hi")) decoder.unsupported();
  const Type result = !is_wide ? type : size_of(type) == 2 ? Type::b32 : Type::b64;
  const Handler handler = for_integer(decoder, type, [&]<class T>(T) -> Handler {
    return is_wide ? decoder.fast<multiply_wide<T>>() : lanewise<multiply_high<T>>;
  });
  const Slot product = adds ? decoder.temporary(result) : decoder.output(0, result);
  decoder.emit(handler, {product}, {decoder.input(1, type), decoder.input(2, type)});
  if (adds) decoder.emit(adder(decoder, result), {decoder.output(0, result)}, {product, decoder.input(3, result)});
}

constexpr InstructionRow kRows[] = {
    {"add", Operands::integer, decode_add},      {"sub", Operands::integer, decode_subtract},
    {"neg", Operands::integer, decode_negate},   {"abs", Operands::integer, decode_absolute},
    {"min", Operands::integer, decode_extreme},  {"max", Operands::integer, decode_extreme},
    {"div", Operands::integer, decode_division}, {"rem", Operands::integer, decode_division},
    {"mul", Operands::integer, decode_multiply}, {"mad", Operands::integer, decode_multiply},
};

}  // namespace

InstructionRows integer_rows() { return kRows; }

}  // namespace lockstep::vgpu
