#include <array>

#include "gpu/virtual/ptx/declaration.h"
#include "gpu/virtual/ptx/lexer.h"
#include "gpu/virtual/ptx/reader.h"

namespace lockstep::vgpu::ptx {
namespace {

class BodyReader {
 public:
  BodyReader(const Unit& unit, const Function& function) : lexer_(unit.text, function.body) {}

  Body read() {
    lexer_.expect("{");
    open_scope();
    while (scope_ >= 0) read_item();
    return std::move(body_);
  }

 private:
  using Place = std::array<uint32_t, 3>;  // file, line, column

  void open_scope() {
    if (++depth_ > kDeepestScope) lexer_.fail("fewer nested braces");
    lexer_.note_declaration();
    body_.scopes.push_back({.parent = scope_});
    scope_ = static_cast<int>(body_.scopes.size()) - 1;
  }

  void read_item() {
    Scope& scope = body_.scopes[scope_];
    if (lexer_.accept("{")) {
      open_scope();
    } else if (lexer_.accept("}")) {
      scope_ = scope.parent;
      --depth_;
    } else if (lexer_.accept(".loc")) {
      read_position();
    } else if (lexer_.accept(".pragma")) {
      lexer_.skip_past(";");
    } else if (at_declaration(lexer_)) {
      for (Variable& variable : read_declaration(lexer_)) scope.variables.push_back(std::move(variable));
    } else if (!lexer_.accept(";")) {
      read_label_or_statement(scope);
    }
  }

  Place read_place() {
    Place place{};
    for (uint32_t& number : place) number = static_cast<uint32_t>(lexer_.count(INT32_MAX));
    return place;
  }

  // "inlined_at" names a place, and means the latest position there.
  int position_at(const Place& place) {
    const auto found = latest_at_.find(place);
    return found != latest_at_.end() ? found->second : add_position(place, -1);
  }

  int add_position(const Place& place, int inlined_at) {
    lexer_.require_within(body_.positions.size() + 1, kMostPositions, "source positions in one function");
    body_.positions.push_back({place[0], place[1], inlined_at});
    return latest_at_[place] = static_cast<int>(body_.positions.size()) - 1;
  }

  void read_position() {
    const Place place = read_place();
    int inlined_at = -1;
    while (lexer_.accept(",")) {
      if (lexer_.accept("inlined_at")) {
        inlined_at = position_at(read_place());
      } else {
        lexer_.expect("function_name");
        read_operand(0);
      }
    }
    const int position = add_position(place, inlined_at);
    if (place[1] != 0) position_ = position;  // line 0 marks code that the compiler made up
  }

  void read_label_or_statement(Scope& scope) {
    Statement statement{.scope = static_cast<uint32_t>(scope_), .position = position_};
    if (lexer_.accept("@")) {
      statement.guard.negated = lexer_.accept("!");
      statement.guard.name = lexer_.name();
    }
    statement.opcode = lexer_.name();
    if (lexer_.accept(":")) return read_labelled(scope, statement.opcode);
    lexer_.require_within(statement.opcode.size(), kLongestOpcode, "characters in an opcode");
    lexer_.require_within(body_.statements.size() + 1, kMostStatements, "statements in one function");
    if (lexer_.peek() != ";") statement.operands = read_operands(0);
    lexer_.expect(";");
    body_.statements.push_back(std::move(statement));
  }

  void read_labelled(Scope& scope, std::string_view label) {
    lexer_.note_declaration();
    if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      lexer_.skip_past(";");
    } else if (lexer_.accept(".branchtargets")) {
      for (const Operand& target : read_operands(0)) scope.jump_tables[label].push_back(target.name);
    } else {
      scope.labels[label] = body_.statements.size();
    }
  }

  std::vector<Operand> read_operands(int depth) {
    std::vector<Operand> operands;
    do {
      operands.push_back(read_operand(depth));
      if (lexer_.accept("|")) {
        Operand second = read_operand(depth);
        operands.back() = {.kind = Operand::Kind::list, .elements = {operands.back(), std::move(second)}};
      }
    } while (lexer_.accept(","));
    return operands;
  }

  Operand read_list(std::string_view closing, int depth) {
    Operand list{.kind = Operand::Kind::list};
    if (lexer_.peek() != closing) list.elements = read_operands(depth + 1);
    lexer_.expect(closing);
    return list;
  }

  Operand read_operand(int depth) {
    if (depth > kDeepestOperand) lexer_.fail("fewer nested brackets");
    lexer_.require_within(++operands_, kMostOperands, "operands in one function");
    if (lexer_.accept("{")) return read_list("}", depth);
    if (lexer_.accept("(")) return read_list(")", depth);
    if (lexer_.accept("[")) {
      Operand list = read_list("]", depth);
      if (list.elements.size() != 1) return list;  // a texture and its coordinates
      return {.kind = Operand::Kind::address, .name = list.elements[0].name, .value = list.elements[0].value};
    }
    Operand operand;
    if (lexer_.at_number()) {
      operand = lexer_.number();
    } else {
      operand.negated = lexer_.accept("!");
      operand.name = lexer_.name();
    }
    while (lexer_.accept("+") || lexer_.peek() == "-") operand.value += lexer_.number().value;
    return operand;
  }

  Lexer lexer_;
  Body body_;
  int scope_ = -1, depth_ = 0, position_ = -1;
  size_t operands_ = 0;
  std::map<Place, int> latest_at_;
};

}  // namespace

Body read_body(const Unit& unit, const Function& function) { return BodyReader(unit, function).read(); }

}  // namespace lockstep::vgpu::ptx
