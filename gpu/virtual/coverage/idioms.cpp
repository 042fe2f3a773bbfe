#include "gpu/virtual/coverage/idioms.h"

#include <algorithm>

namespace lockstep::vgpu {
namespace {

using ptx::Operand;
using ptx::Statement;

bool holds(const Operand& operand, std::string_view name) {
  return operand.name == name || std::ranges::count(operand.elements, name, &Operand::name) > 0;
}

bool mentions(const Statement& statement, std::string_view name) {
  return std::ranges::any_of(statement.operands, [&](const Operand& operand) { return holds(operand, name); });
}

bool is_zero(const Operand& operand) {
  return operand.name.empty() && operand.kind != Operand::Kind::list && operand.value == 0;
}

// The next statement that mentions the result of this one, or the end.
size_t next_use(const ptx::Body& body, size_t at) {
  const std::string_view result = body.statements[at].operands[0].name;
  do {
    ++at;
  } while (at < body.statements.size() && !mentions(body.statements[at], result));
  return at;
}

}  // namespace

bool holds_butterfly_distance(const ptx::Body& body, size_t at) {
  constexpr size_t kReach = 8;
  const Statement& own = body.statements[at];
  for (size_t next = at; next < std::min(at + kReach, body.statements.size()); ++next) {
    const Statement& other = body.statements[next];
    if (!other.opcode.starts_with("shfl.sync.bfly") || other.operands.size() < 3) continue;
    if (next == at ||
        (own.opcode.starts_with("mov.") && !own.operands.empty() && own.operands[0].name == other.operands[2].name))
      return true;
  }
  return false;
}

bool only_feeds_nan_tests(const ptx::Body& body, size_t at) {
  constexpr uint64_t kInfinity32 = 0x7f800000, kInfinity64 = 0x7ff0000000000000;
  const Statement& own = body.statements[at];
  return std::ranges::all_of(body.statements, [&](const Statement& other) {
    if (&other == &own || !mentions(other, own.operands[0].name)) return true;
    const bool tests_order = other.opcode.starts_with("setp.gtu.") || other.opcode.starts_with("setp.le.");
    return tests_order && other.operands.size() == 3 &&
           other.operands[2].value == (other.opcode.ends_with("f64") ? kInfinity64 : kInfinity32);
  });
}

bool is_stored_zero(const ptx::Body& body, size_t at) {
  const Statement& own = body.statements[at];
  if (!own.opcode.starts_with("mov.") || own.operands.size() != 2) return false;
  if (own.operands[1].kind != Operand::Kind::integer || own.operands[1].value != 0) return false;
  const size_t use = next_use(body, at);
  return use < body.statements.size() && body.statements[use].opcode.starts_with("st.") &&
         body.statements[use].operands.back().name == own.operands[0].name;
}

bool ends_with_zero(const ptx::Body& body, size_t at) {
  const Operand& last = body.statements[at].operands.back();
  if (last.kind != Operand::Kind::name || last.negated) return is_zero(last);
  const auto writes = [&](const Statement& other) {
    return !other.operands.empty() && holds(other.operands[0], last.name);
  };
  const auto write = std::find_if(body.statements.rend() - static_cast<ptrdiff_t>(at), body.statements.rend(), writes);
  return write != body.statements.rend() && write->opcode.starts_with("mov.") && write->guard.name.empty() &&
         is_zero(write->operands.back()) && std::ranges::count_if(body.statements, writes) == 1;
}

}  // namespace lockstep::vgpu
