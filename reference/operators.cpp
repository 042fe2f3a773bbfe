#include "reference/operators.h"

#include "support/error.h"
#include "support/text.h"

namespace lockstep {

std::span<const Operator> all_operators() {
  static const std::vector<Operator> operators = [] {
    std::vector<Operator> all;
    for (const auto family : {cell_operators, criterion_operators, layer_operators, model_operators}) {
      for (Operator& op : family()) all.push_back(std::move(op));
    }
    return all;
  }();
  return operators;
}

const Operator& operator_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Operator& op : all_operators()) {
    if (op.name == name) return op;
    names.push_back(op.name);
  }
  throw bad_input("There is no operator '" + std::string(name) + "'. " + spelling_advice(name, names));
}

}  // namespace lockstep
