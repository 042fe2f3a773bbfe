// Arithmetic on f32 and f64.
#include "gpu/virtual/machine/instructions/float_bits.h"
#include "gpu/virtual/machine/instructions/table.h"

namespace lockstep::vgpu {
namespace {

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kSubtract = [](auto a, auto b) { return a - b; };
constexpr auto kMultiply = [](auto a, auto b) { return a * b; };
constexpr auto kDivide = [](auto a, auto b) { return a / b; };
constexpr auto kFma = [](auto a, auto b, auto c) { return std::fma(a, b, c); };
constexpr auto kReciprocal = [](auto a) { return 1 / a; };
constexpr auto kRoot = [](auto a) { return std::sqrt(a); };
constexpr auto kReciprocalRoot = [](auto a) { return static_cast<decltype(a)>(1 / std::sqrt(double{a})); };
constexpr auto kAbsolute = [](auto a) { return std::abs(a); };
constexpr auto kNegate = [](auto a) { return -a; };
constexpr auto kMinimum = [](auto a, auto b) { return a != a || b < a || (a == b && std::signbit(b)) ? b : a; };
constexpr auto kMaximum = [](auto a, auto b) { return a != a || b > a || (a == b && std::signbit(a)) ? b : a; };
constexpr auto kLog2 = [](auto a) { return static_cast<decltype(a)>(std::log2(double{a})); };
constexpr auto kSine = [](auto a) { return static_cast<decltype(a)>(std::sin(double{a})); };
constexpr auto kCosine = [](auto a) { return static_cast<decltype(a)>(std::cos(double{a})); };
constexpr auto kTanh = [](auto a) { return static_cast<decltype(a)>(std::tanh(double{a})); };

template <const auto& Operation, class... Inputs>
auto plain(Inputs... inputs) {
  return canonical(Operation(inputs...));
}

template <const auto& Operation, class... Inputs>
auto modified(Mode mode, Inputs... inputs) {
  return finished(mode, Operation(flushed(mode, inputs)...));
}

template <class T, size_t>
using Repeated = T;

template <const auto& Operation, size_t... kInput>
void decode_arithmetic(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.ignore({"approx", "full"});
  const uint32_t mode = take_float_mode(decoder);
  const Handler handler = for_floating(decoder, type, [&]<class T>(T) {
    if (mode == 0) return decoder.fast<plain<Operation, Repeated<T, kInput>...>>();
    return decoder.vectorized<rounded<lanewise<modified<Operation, Repeated<T, kInput>...>>>>();
  });
  decoder.emit_typed(handler, type, {(static_cast<void>(kInput), type)...}).mode = mode;
}

// A Taylor series in the distance from the nearest whole number.
float power_of_two(Mode mode, float power) {
  constexpr float kTerms[] = {1.5252734e-5F, 1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F,
                              5.5504109e-2F, 0.24022651F,   0.69314718F,   1};
  constexpr float kRounder = 0x1.8p23F;
  const float x = power > -160 ? (power < 160 ? power : 160) : -160;
  const float whole = (x + kRounder) - kRounder, fraction = x - whole;
  float sum = 0;
#pragma GCC unroll 8
  for (const float term : kTerms) sum = sum * fraction + term;
  const auto exponent = static_cast<int32_t>(whole);
  const auto scale = [](int32_t by) { return std::bit_cast<float>((by + 127) << 23); };
  const float result = sum * scale(exponent >> 1) * scale(exponent - (exponent >> 1));
  return power != power ? canonical(power) : flushed(mode, result);
}

void decode_power_of_two(Decoder& decoder) {
  if (decoder.take_type() != Type::f32 || !decoder.take("approx")) decoder.unsupported();
  decoder.emit_typed(decoder.fast<power_of_two>(), Type::f32, {Type::f32}).mode = take_float_mode(decoder);
}

template <class T>
T with_sign_of(T sign, T magnitude) {
  return std::copysign(magnitude, sign);
}

void decode_copysign(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler handler = for_floating(decoder, type, [&]<class T>(T) { return decoder.fast<with_sign_of<T>>(); });
  decoder.emit_typed(handler, type, {type, type});
}

constexpr InstructionRow kRows[] = {
    {"add", Operands::floating, decode_arithmetic<kAdd, 0, 1>},
    {"sub", Operands::floating, decode_arithmetic<kSubtract, 0, 1>},
    {"mul", Operands::floating, decode_arithmetic<kMultiply, 0, 1>},
    {"div", Operands::floating, decode_arithmetic<kDivide, 0, 1>},
    {"fma", Operands::floating, decode_arithmetic<kFma, 0, 1, 2>},
    {"mad", Operands::floating, decode_arithmetic<kFma, 0, 1, 2>},
    {"rcp", Operands::floating, decode_arithmetic<kReciprocal, 0>},
    {"sqrt", Operands::floating, decode_arithmetic<kRoot, 0>},
    {"rsqrt", Operands::floating, decode_arithmetic<kReciprocalRoot, 0>},
    {"abs", Operands::floating, decode_arithmetic<kAbsolute, 0>},
    {"neg", Operands::floating, decode_arithmetic<kNegate, 0>},
    {"min", Operands::floating, decode_arithmetic<kMinimum, 0, 1>},
    {"max", Operands::floating, decode_arithmetic<kMaximum, 0, 1>},
    {"lg2", Operands::floating, decode_arithmetic<kLog2, 0>},
    {"sin", Operands::floating, decode_arithmetic<kSine, 0>},
    {"cos", Operands::floating, decode_arithmetic<kCosine, 0>},
    {"tanh", Operands::floating, decode_arithmetic<kTanh, 0>},
    {"ex2", Operands::floating, decode_power_of_two},
    {"copysign", Operands::floating, decode_copysign},
};

}  // namespace

InstructionRows floating_rows() { return kRows; }

}  // namespace lockstep::vgpu
