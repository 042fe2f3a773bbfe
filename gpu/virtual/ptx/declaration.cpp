#include "gpu/virtual/ptx/declaration.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace lockstep::vgpu::ptx {
namespace {

// What all variables of one declaration share.
Variable read_kind(Lexer& lexer) {
  if (!at_declaration(lexer)) lexer.fail("a state space");
  Variable variable{.space = *space_named(lexer.next().substr(1))};
  bool has_type = false, is_pointer = false;
  size_t alignment = 0;
  while (lexer.at_directive()) {
    const std::string_view word = lexer.peek().substr(1);
    if (lexer.accept(".align")) {
      const uint64_t given = lexer.count(kLargestAlignment);
      if (!std::has_single_bit(given)) lexer.fail("an alignment that is a power of two");
      if (!is_pointer) alignment = given;
    } else if (lexer.accept(".attribute")) {
      lexer.expect("(");
      variable.is_managed = lexer.peek() == ".managed";
      lexer.skip_past(")");
    } else if (lexer.accept(".ptr")) {
      is_pointer = true;
    } else if (lexer.accept(".v2") || lexer.accept(".v4")) {
      variable.vector_width = word == "v2" ? 2 : 4;
    } else if (const auto type = type_named(word)) {
      variable.type = *type;
      has_type = true;
      lexer.next();
    } else if (lexer.accept(".texref") || lexer.accept(".surfref") || lexer.accept(".samplerref")) {
      variable.type = Type::b64;
      has_type = true;
    } else if (is_pointer && space_named(word)) {
      lexer.next();
    } else {
      break;
    }
  }
  if (!has_type) lexer.fail("a type");
  variable.size = size_t{size_of(variable.type)} * variable.vector_width;
  variable.alignment = alignment != 0 ? alignment : variable.size;
  return variable;
}

void read_name_and_extents(Lexer& lexer, Variable& variable) {
  lexer.note_declaration();
  variable.name = lexer.name();
  if (lexer.accept("<")) {
    variable.numbered = static_cast<uint32_t>(lexer.count(kMostRegisters));
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    variable.size *= lexer.peek() == "]" ? 0 : lexer.count(kLargestVariable / std::max<size_t>(variable.size, 1));
    lexer.expect("]");
  }
}

// "table", "generic(table)+4"
Relocation read_address(Lexer& lexer) {
  const bool is_wrapped = lexer.accept("generic");
  if (is_wrapped) lexer.expect("(");
  Relocation relocation{.symbol = lexer.name()};
  if (is_wrapped) lexer.expect(")");
  if (lexer.accept("+") || lexer.peek() == "-") relocation.addend = static_cast<int64_t>(lexer.number().value);
  return relocation;
}

void read_element(Lexer& lexer, Variable& variable) {
  const size_t offset = variable.first_value.size();
  const uint32_t size = std::min(size_of(variable.type), 8U);
  lexer.note_values(size_of(variable.type));
  variable.first_value.resize(offset + size_of(variable.type));
  uint32_t first_byte = 0;
  const bool is_masked = lexer.at_number();
  if (is_masked) {
    const uint64_t bits = literal_bits(lexer.number(), variable.type);
    if (!lexer.accept("(")) {
      std::memcpy(&variable.first_value[offset], &bits, size);
      return;
    }
    first_byte = std::countr_zero(bits) / 8 % 8;  // 0xFF00(table) is the address's second byte
  }
  lexer.note_declaration();
  Relocation relocation = read_address(lexer);
  if (is_masked) lexer.expect(")");
  relocation.offset = offset;
  relocation.size = size;
  relocation.first_byte = first_byte;
  variable.relocations.push_back(relocation);
}

void read_first_value(Lexer& lexer, Variable& variable) {
  size_t depth = 0;
  do {
    while (lexer.accept("{")) ++depth;
    if (lexer.peek() != "}") read_element(lexer, variable);
    while (depth > 0 && lexer.accept("}")) --depth;
  } while (depth > 0 && lexer.accept(","));
  if (depth > 0) lexer.fail("'}'");
  if (variable.size == 0) variable.size = variable.first_value.size();
  if (variable.first_value.size() > variable.size) lexer.fail("no more values than the variable holds");
}

}  // namespace

bool at_declaration(const Lexer& lexer) { return lexer.at_directive() && space_named(lexer.peek().substr(1)); }

std::vector<Variable> read_declaration(Lexer& lexer) {
  const Variable kind = read_kind(lexer);
  std::vector<Variable> variables;
  do {
    Variable& variable = variables.emplace_back(kind);
    read_name_and_extents(lexer, variable);
    if (lexer.accept("=")) read_first_value(lexer, variable);
  } while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

std::vector<Variable> read_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    read_name_and_extents(lexer, parameters.emplace_back(read_kind(lexer)));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

uint64_t literal_bits(const Operand& literal, Type type) {
  using Kind = Operand::Kind;
  if (type == Type::pred) return literal.value != 0 ? ~uint32_t{0} : 0;
  const bool keeps_bits = literal.kind == Kind::integer ? type != Type::f32 && type != Type::f64
                                                        : (literal.kind == Kind::f64) == (size_of(type) == 8);
  if (keeps_bits) return literal.value;
  double real = static_cast<double>(static_cast<int64_t>(literal.value));
  if (literal.kind == Kind::f32) real = std::bit_cast<float>(static_cast<uint32_t>(literal.value));
  if (literal.kind == Kind::f64) real = std::bit_cast<double>(literal.value);
  return size_of(type) == 8 ? std::bit_cast<uint64_t>(real) : std::bit_cast<uint32_t>(static_cast<float>(real));
}

}  // namespace lockstep::vgpu::ptx
