// D = A * B + C on the tensor cores: mma and wmma.mma.
#include "gpu/virtual/instructions/matrix_product.h"

#include <limits>

#include "gpu/virtual/instructions/common_product.h"
#include "gpu/virtual/instructions/float_bits.h"
#include "gpu/virtual/instructions/fragment.h"
#include "gpu/virtual/instructions/table.h"
#include "gpu/virtual/instructions/tile_product.h"
#include "gpu/virtual/instructions/undefined_product.h"
#include "gpu/virtual/interpreter/warp.h"

namespace lockstep::vgpu {
namespace {

using Role = Fragment::Role;

// It travels as a constant, the instruction's first input. The registers of A, B and C follow.
struct ProductForm {
  uint8_t m, n;
  uint16_t k;
  Type a, b, c, d;

  MatrixShape shape() const { return {m, n, k}; }
  // The oldest form is four products side by side, each on eight lanes.
  bool is_fourfold() const { return m == 8 && k == 4 && a == Type::f16; }
};

// The mode holds a Rounding, kStaysFinite, and these.
constexpr uint32_t kCountsDifferences = 256, kAIsColumnMajor = 512, kBIsRowMajor = 1024;

double element_value(Type type, uint64_t bits) {
  const auto word = static_cast<uint32_t>(bits);
  switch (type) {
    case Type::f64:
      return std::bit_cast<double>(bits);
    case Type::f32:
      return std::bit_cast<float>(word);
    case Type::tf32:
      return TensorFloat::value_of(word >> kTensorFloatShift);
    case Type::f16:
      return Half::value_of(word);
    case Type::bf16:
      return Bfloat::value_of(word);
    case Type::e4m3:
      return E4m3::value_of(word);
    case Type::e5m2:
      return E5m2::value_of(word);
    case Type::s32:
      return static_cast<int32_t>(word);
    case Type::s8:
      return static_cast<int8_t>(word);
    case Type::s4:
      return static_cast<int8_t>(word << 4) >> 4;
    default:
      return word;
  }
}

// One of A, B, C and D, as the warp holds it. The four matrices of a fourfold product lie along the diagonal of one.
class WarpMatrix {
 public:
  WarpMatrix(Role role, Type type, ProductForm form, uint32_t mode)
      : fragment_(role, form.shape(), type),
        role_(role),
        type_(type),
        is_fourfold_(form.is_fourfold()),
        is_turned_((mode & (role == Role::a ? kAIsColumnMajor : kBIsRowMajor)) != 0) {}

  bool is_valid() const { return is_fourfold_ || fragment_.is_valid(); }
  Type type() const { return type_; }
  const Fragment& fragment() const { return fragment_; }
  uint32_t registers() const { return elements() / fragment_.elements_per_register(); }
  uint32_t elements() const { return fragment_.elements() * (is_fourfold_ ? 4 : 1); }
  uint32_t lines() const { return is_fourfold_ ? 32 : fragment_.lines(); }
  uint32_t depth() const { return is_fourfold_ && role_ == Role::accumulator ? 32 : fragment_.depth(); }

  MatrixPlace place(int lane, uint32_t element) const {
    if (!is_fourfold_) return fragment_.place(lane, element);
    const uint32_t corner = lane / 4 % 4 * 8, first_line = corner + lane / 16 * 4, own = lane % 4;
    if (role_ != Role::accumulator) {
      return is_turned_ ? MatrixPlace{first_line + element, own} : MatrixPlace{first_line + own, element};
    }
    if (type_ == Type::f16) return {first_line + own, corner + element};
    return {first_line + (own & 1) + (element & 2), corner + (element & 5) + (own & 2)};
  }

 private:
  Fragment fragment_;
  Role role_;
  Type type_;
  bool is_fourfold_, is_turned_;
};

// A matrix gathered from the warp, line by line.
struct GatheredMatrix {
  GatheredMatrix(Warp& warp, const WarpMatrix& matrix, const Slot* slots)
      : depth(matrix.depth()), values(size_t{matrix.lines()} * depth) {
    const UndefinedValues& undefined = warp.frame().undefined;
    const uint32_t width = matrix.fragment().element_bits(), per_register = matrix.fragment().elements_per_register();
    const uint64_t mask = ~uint64_t{0} >> (64 - width);
    if (undefined.any()) origins.resize(values.size(), kDefined);
    for (uint32_t element = 0; element < matrix.elements(); ++element) {
      const Slot slot = slots[element / per_register];
      const uint32_t shift = element % per_register * width;
      for (const int lane : EachLane(warp.active)) {
        const size_t index = index_of(matrix.place(lane, element));
        values[index] = element_value(matrix.type(), warp.bits(slot, lane) >> shift & mask);
        if (origins.empty()) continue;
        if (const auto state = undefined.at(slot, lane); (state.bits >> shift & mask) != 0)
          origins[index] = state.origin;
      }
    }
  }

  size_t index_of(MatrixPlace place) const { return size_t{place.line} * depth + place.depth; }
  std::span<const double> line(uint32_t line) const { return {&values[index_of({line, 0})], depth}; }

  Origin origin_at(MatrixPlace place) const { return origins.empty() ? kDefined : origins[index_of(place)]; }
  Origin origin_in(uint32_t line) const {
    Origin origin = kDefined;
    for (uint32_t at = 0; at < depth && !origins.empty(); ++at) origin = std::max(origin, origin_at({line, at}));
    return origin;
  }

  uint32_t depth;
  std::vector<double> values;
  std::vector<Origin> origins;  // empty when all is defined
};

using MatrixLine = std::span<const double>;

uint64_t integer_dot(Mode mode, MatrixLine a, MatrixLine b, double sum) {
  using Limits = std::numeric_limits<int32_t>;
  for (size_t i = 0; i < a.size(); ++i) sum += mode.has(kCountsDifferences) ? std::abs(a[i] - b[i]) : a[i] * b[i];
  if (mode.has(kStaysFinite)) sum = std::clamp<double>(sum, Limits::min(), Limits::max());
  return static_cast<uint32_t>(static_cast<int64_t>(sum));
}

uint64_t double_dot(MatrixLine a, MatrixLine b, double sum) {
  for (size_t i = 0; i < a.size(); ++i) sum = std::fma(a[i], b[i], sum);
  return std::bit_cast<uint64_t>(canonical(sum));
}

uint64_t dot(Type result, Mode mode, MatrixLine a, MatrixLine b, double start) {
  if (result == Type::s32) return integer_dot(mode, a, b, start);
  return result == Type::f64 ? double_dot(a, b, start) : truncating_dot(result, a, b, start);
}

// Any form and any lanes, element by element. It is the definition of what the vector code must give.
[[gnu::noinline]] void multiply_matrices(Registers& registers, const Instruction& instruction) {
  Warp& warp = warp_of(registers);
  const auto form = std::bit_cast<ProductForm>(warp.bits(instruction.inputs[0], first_lane(warp.active)));
  const Slot* next_input = &instruction.inputs[1];
  const auto gather = [&](Role role, Type type) {
    const WarpMatrix matrix(role, type, form, instruction.mode);
    return GatheredMatrix(warp, matrix, std::exchange(next_input, next_input + matrix.registers()));
  };
  const GatheredMatrix a = gather(Role::a, form.a), b = gather(Role::b, form.b), c = gather(Role::accumulator, form.c);

  const WarpMatrix d(Role::accumulator, form.d, form, instruction.mode);
  const uint32_t width = d.fragment().element_bits(), per_register = d.fragment().elements_per_register();
  for (uint32_t index = 0; index < d.registers(); ++index) {
    for (const int lane : EachLane(warp.active)) {
      uint64_t bits = 0;
      UndefinedValues::Value state;
      for (uint32_t part = 0; part < per_register; ++part) {
        const MatrixPlace place = d.place(lane, index * per_register + part);
        const double addend = c.values[c.index_of(place)];
        bits |= dot(form.d, {instruction.mode}, a.line(place.line), b.line(place.depth), addend) << part * width;
        const Origin origin = std::max({a.origin_in(place.line), b.origin_in(place.depth), c.origin_at(place)});
        if (origin == kDefined) continue;
        state = {state.bits | ~uint64_t{0} >> (64 - width) << part * width, static_cast<Origin>(origin | kComputed)};
      }
      warp.set_bits(instruction.outputs[index], lane, bits);
      warp.frame().undefined.set(instruction.outputs[index], lane, state);
    }
  }
}

// Products of 16 x 8 x 16 with one A are a single wider one, for which A is widened once.
constexpr size_t kMostInARow = 8, kRegistersOfA = 4, kRegistersOfB = 2, kRegistersOfD = 4;

void multiply_row(Warp& warp, ProductForm form, std::span<const Instruction> products) {
  const uint32_t *a[kRegistersOfA], *b[kRegistersOfB * kMostInARow], *c[kRegistersOfD * kMostInARow];
  uint32_t* d[kRegistersOfD * kMostInARow];
  for (size_t i = 0; i < kRegistersOfA; ++i) a[i] = warp.cells<uint32_t>(products[0].inputs[1 + i]);
  for (size_t column = 0; column < products.size(); ++column) {
    const Slot *b_slots = &products[column].inputs[1 + kRegistersOfA], *c_slots = b_slots + kRegistersOfB;
    for (size_t i = 0; i < kRegistersOfB; ++i) b[i * products.size() + column] = warp.cells<uint32_t>(b_slots[i]);
    for (size_t i = 0; i < kRegistersOfD; ++i) {
      c[kRegistersOfD * column + i] = warp.cells<uint32_t>(c_slots[i]);
      d[kRegistersOfD * column + i] = warp.cells<uint32_t>(products[column].outputs[i]);
    }
  }
  form.n *= products.size();
  multiply_tiles({form.shape(), {form.a, a}, {form.b, b}, form.d, c, d});
  warp.done_ahead = products.size() - 1;
}

void multiply_common_matrices(Registers& registers, const Instruction& instruction) {
  constexpr size_t kMostInputs = 32, kMostOutputs = 8;
  Warp& warp = warp_of(registers);
  if (warp.take_done_ahead()) return;
  if (warp.active != kAllLanes) return rounded<multiply_matrices>(warp, instruction);
  const auto form = std::bit_cast<ProductForm>(warp.bits(instruction.inputs[0], 0));
  if (instruction.target != 0 && warp.can_run_ahead())
    return multiply_row(warp, form, {&instruction, instruction.target + 1});
  const uint32_t* inputs[kMostInputs];
  uint32_t* d[kMostOutputs];
  const size_t line_bytes = size_t{form.k} * size_of(form.a);
  const auto *b = inputs + form.m * line_bytes / sizeof(Row), *c = b + form.n * line_bytes / sizeof(Row);
  const auto cells_of = [&](Slot slot) { return warp.cells<uint32_t>(slot); };
  std::transform(instruction.inputs.begin() + 1, instruction.inputs.end(), inputs, cells_of);
  std::ranges::transform(instruction.outputs, d, cells_of);
  multiply_tiles({form.shape(), {form.a, inputs}, {form.b, b}, form.d, c, d, (instruction.mode & kStaysFinite) != 0});
  if (warp.may_ignore_undefined(instruction)) return;
  UndefinedValues& undefined = warp.frame().undefined;
  const Slot *a_slots = &instruction.inputs[1], *b_slots = a_slots + (b - inputs), *c_slots = a_slots + (c - inputs);
  spread_through_product(undefined, {undefined, {a_slots, b_slots}, form.m}, {undefined, {b_slots, c_slots}, form.n},
                         {Role::accumulator, form.shape(), form.d}, c_slots, instruction.outputs);
}

// Whether D can be written as it is computed: each of its registers is no input, or else only its own addend.
bool is_in_place(const std::vector<Slot>& inputs, const std::vector<Slot>& outputs) {
  for (size_t output = 0; output < outputs.size(); ++output) {
    for (size_t input = 0; input < inputs.size(); ++input) {
      const bool is_own_addend = inputs.size() - input == outputs.size() - output;
      if (inputs[input].bank == Bank::frame && inputs[input].row == outputs[output].row && !is_own_addend) return false;
    }
  }
  return true;
}

// Hand-written PTX may name a shape or a pair of factors that no card has. Few products change the type of their sums.
bool is_common(ProductForm form) {
  return is_tile_factor(form.a) && is_tile_factor(form.b) && size_of(form.a) == size_of(form.b) && form.c == form.d &&
         !form.is_fourfold() && form.k * size_of(form.a) <= 32;
}

// The type in which products of this one are summed. f16 stands for f16 and f32.
std::optional<Type> sum_type_of(Type factor) {
  switch (factor) {
    case Type::f64:
      return Type::f64;
    case Type::bf16:
    case Type::tf32:
      return Type::f32;
    case Type::f16:
    case Type::e4m3:
    case Type::e5m2:
      return Type::f16;
    case Type::s8:
    case Type::u8:
    case Type::s4:
    case Type::u4:
    case Type::b1:
      return Type::s32;
    default:
      return std::nullopt;
  }
}

bool sums_in(Type factor, Type sum) {
  return sum_type_of(factor) == sum || (sum_type_of(factor) == Type::f16 && sum == Type::f32);
}

uint32_t take_product_mode(Decoder& decoder, ProductForm form) {
  const auto a_layout = decoder.take_one_of({"row", "col"}), b_layout = decoder.take_one_of({"col", "row"});
  uint32_t mode = (a_layout == 1 ? kAIsColumnMajor : 0) | (b_layout == 1 ? kBIsRowMajor : 0);
  if (mode != 0 && decoder.name() == "mma" && !form.is_fourfold()) decoder.unsupported();
  if (form.d == Type::f64) mode |= take_rounding(decoder);
  if (form.d == Type::f32 || form.d == Type::f16) mode |= static_cast<uint32_t>(Rounding::zero);
  if (form.d == Type::s32) mode |= take_flag(decoder, "satfinite", kStaysFinite);
  if (form.a == Type::b1 && decoder.take("popc") && !decoder.take("and"))
    mode |= take_flag(decoder, "xor", kCountsDifferences);
  return mode;
}

void decode_mma(Decoder& decoder) {
  if (!decoder.take_starting("sp").empty()) decoder.unsupported();
  decoder.ignore({"sync", "aligned"});
  decode_matrix_product(decoder);
}

}  // namespace

void decode_matrix_product(Decoder& decoder) {
  const auto [m, n, k] = take_matrix_shape(decoder);
  ProductForm form{static_cast<uint8_t>(m), static_cast<uint8_t>(n), k, Type::f16, Type::f16};
  form.d = decoder.take_type();
  form.c = decoder.take_type();
  const bool has_copies = !decoder.last_type();  // wmma leaves factors of f16 unnamed
  if (!has_copies) {
    form.a = form.c;
    form.b = decoder.take_type();
    form.c = decoder.take_type();
  }
  if (!sums_in(form.a, form.d) || !sums_in(form.b, form.d) || !sums_in(form.a, form.c)) decoder.unsupported();
  const uint32_t mode = take_product_mode(decoder, form);

  std::vector<Slot> inputs = {decoder.constant(std::bit_cast<uint64_t>(form), Type::b64)};
  const auto add_inputs = [&](size_t operand, Role role, Type type) {
    const WarpMatrix matrix(role, type, form, mode);
    const uint32_t given = has_copies && role != Role::accumulator ? kWmmaHalfRegisters : matrix.registers();
    if (!matrix.is_valid() || given < matrix.registers()) decoder.unsupported();
    const std::vector<Slot> slots = decoder.inputs(operand, matrix.fragment().register_type(), given);
    inputs.insert(inputs.end(), slots.begin(), slots.begin() + matrix.registers());
  };
  add_inputs(1, Role::a, form.a);
  add_inputs(2, Role::b, form.b);
  add_inputs(3, Role::accumulator, form.c);
  const WarpMatrix d(Role::accumulator, form.d, form, mode);
  const std::vector<Slot> outputs = decoder.outputs(0, d.fragment().register_type(), d.registers());
  const bool is_fast = kFastPaths && is_common(form) && is_in_place(inputs, outputs);
  Instruction& product =
      emit_warp_wide(decoder, is_fast ? multiply_common_matrices : rounded<multiply_matrices>, outputs, inputs);
  product.mode = mode;
  product.flow = Flow::shuffled;
}

void find_rows_of_products(Function& function) {
  const Registers constants{{nullptr, function.constants.data()}};
  const auto is_narrow = [&](const Instruction& product) {
    if (product.handler != multiply_common_matrices || product.is_guarded) return false;
    const auto form = std::bit_cast<ProductForm>(constants.bits(product.inputs[0], 0));
    return form.n == 8 && is_common_product({form.shape(), {form.a}, {form.b}, form.d});
  };
  const auto is_same = [](Slot a, Slot b) { return a.bank == b.bank && a.row == b.row; };
  const auto changes = [&](const Instruction& product, const std::vector<Slot>& slots) {
    return std::ranges::find_first_of(product.outputs, slots, is_same) != product.outputs.end();
  };
  const auto fit = [&](const Instruction& a, const Instruction& b) {
    return constants.bits(a.inputs[0], 0) == constants.bits(b.inputs[0], 0) && a.mode == b.mode &&
           std::equal(&a.inputs[1], &a.inputs[1 + kRegistersOfA], &b.inputs[1], is_same) && !changes(a, b.inputs) &&
           !changes(a, b.outputs) && !changes(b, a.inputs);
  };
  std::vector<Instruction>& code = function.code;
  for (size_t first = 0, end = 1; first < code.size(); first = end++) {
    if (!is_narrow(code[first])) continue;
    const auto joins = [&](const Instruction& earlier) { return fit(earlier, code[end]); };
    while (end < code.size() && end - first < kMostInARow && is_narrow(code[end]) &&
           std::all_of(&code[first], &code[end], joins)) {
      ++end;
    }
    code[first].target = end - first - 1;
  }
}

InstructionRows matrix_product_rows() {
  static constexpr InstructionRow kRows[] = {{"mma", Operands::any, decode_mma}};
  return kRows;
}

}  // namespace lockstep::vgpu
