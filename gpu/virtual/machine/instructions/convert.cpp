// cvt: between integers and floating-point formats.
#include <limits>

#include "gpu/virtual/machine/instructions/float_bits.h"
#include "gpu/virtual/machine/instructions/table.h"

namespace lockstep::vgpu {
namespace {

template <class To, class From>
To resized(From value) {
  return static_cast<To>(value);
}

template <class To, class From>
To to_floating(Mode mode, From value) {
  if constexpr (std::is_floating_point_v<From>) value = flushed(mode, value);
  return finished(mode, static_cast<To>(value));
}

// As the host is set to round.
template <class T>
T to_whole(Mode mode, T value) {
  constexpr T kLeastWhole = std::is_same_v<T, float> ? 0x1p23 : 0x1p52;
  value = flushed(mode, value);
  const T rounder = std::copysign(kLeastWhole, value);
  const T whole = rounding_of(mode.bits) == Rounding::zero ? (std::abs(value) + kLeastWhole) - kLeastWhole
                                                           : (value + rounder) - rounder;
  return finished(mode, std::abs(value) < kLeastWhole ? std::copysign(whole, value) : value);
}

template <class To, class From>
To whole_to_integer(From value) {
  using Limits = std::numeric_limits<To>;
  if (value != value)
    return sizeof(To) == 8 || sizeof(From) == 8 ? static_cast<To>(uint64_t{1} << (8 * sizeof(To) - 1)) : 0;
  if (value <= static_cast<From>(Limits::min())) return Limits::min();
  return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
}

template <uint16_t (*Narrow)(double, Rounding), class From>
uint16_t to_half(Mode mode, From value) {
  return Narrow(finished(mode, value), rounding_of(mode.bits));
}

template <class Choose>
Handler for_any_integer(Decoder& decoder, Type type, Choose choose) {
  if (type == Type::s8) return choose(int8_t());
  return type == Type::u8 ? choose(uint8_t()) : for_integer(decoder, type, choose);
}

void between_integers(Decoder& decoder, Type to, Type from) {
  const Type narrower = size_of(to) <= size_of(from) ? to : from;
  const Handler handler = for_any_integer(decoder, narrower, [&]<class T>(T) {
    return size_of(to) == 8 ? decoder.fast<resized<uint64_t, T>>() : decoder.fast<resized<uint32_t, T>>();
  });
  decoder.emit_typed(handler, to, {narrower}).flow = Flow::moved;
}

void decode_convert(Decoder& decoder) {
  const Type to = decoder.take_type();
  Type from = decoder.take_type();
  if (is_integer(to) && is_integer(from)) return between_integers(decoder, to, from);
  const auto whole_rounding = decoder.take_one_of({"rni", "rmi", "rpi", "rzi"});
  const uint32_t mode = take_float_mode(decoder) | whole_rounding.value_or(0);
  if (decoder.operand_count() != 2) decoder.unsupported();

  Slot value = decoder.input(1, from);
  const auto step = [&](Handler handler, Type type) {
    const Slot result = type == to ? decoder.output(0, to) : decoder.temporary(type);
    decoder.emit(handler, {result}, {value}).mode = is_integer(to) ? mode & ~kSaturates : mode;
    value = result;
    from = type;
    return type == to;
  };
  if (from == Type::f16 && step(decoder.fast<from_f16>(), Type::f32)) return;
  if (from == Type::bf16 && step(decoder.fast<from_bf16>(), Type::f32)) return;
  const auto round_whole = [&]<class T>(T) { return decoder.vectorized<rounded<lanewise<to_whole<T>>>>(); };
  if (whole_rounding && step(for_floating(decoder, from, round_whole), from)) return;

  const auto convert_to = [&](Type type) {
    const auto choose = [&]<class From>(From) {
      return for_floating(decoder, type,
                          [&]<class To>(To) { return decoder.vectorized<rounded<lanewise<to_floating<To, From>>>>(); });
    };
    return step(is_integer(from) ? for_any_integer(decoder, from, choose) : for_floating(decoder, from, choose), type);
  };
  if (to == Type::f16 || to == Type::bf16) {
    if (is_integer(from)) convert_to(Type::f64);
    step(for_floating(decoder, from,
                      [&]<class T>(T) -> Handler {
                        return to == Type::f16 ? lanewise<to_half<to_f16, T>> : lanewise<to_half<to_bf16, T>>;
                      }),
         to);
  } else if (is_integer(to)) {
    step(for_floating(decoder, from,
                      [&]<class From>(From) {
                        return for_any_integer(
                            decoder, to, []<class To>(To) -> Handler { return lanewise<whole_to_integer<To, From>>; });
                      }),
         to);
  } else {
    convert_to(to);
  }
}

constexpr InstructionRow kRows[] = {{"cvt", Operands::any, decode_convert}};

}  // namespace

InstructionRows convert_rows() { return kRows; }

}  // namespace lockstep::vgpu
