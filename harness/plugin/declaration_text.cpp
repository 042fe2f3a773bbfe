// Reads declarations. To add one, give it a member in Declaration, a row in `all_keys()` and a row in docs/plugins.md.

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "harness/plugin/declaration.h"
#include "harness/plugin/presets.h"
#include "harness/plugin/tensor_names.h"
#include "reference/operator/declared.h"
#include "reference/operators.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/numbers.h"
#include "support/text.h"

namespace lockstep {
namespace {

using Words = std::vector<std::string>;

struct Line {
  std::string text, key;
  Words words;
  std::optional<DType> dtype;
  std::optional<Direction> direction;
};

size_t index_of(const std::string& word, const Words& valid) {
  const auto found = std::find(valid.begin(), valid.end(), word);
  if (found == valid.end()) throw bad_input(fmt::format("'{}' is unknown. {}", word, spelling_advice(word, valid)));
  return static_cast<size_t>(found - valid.begin());
}

size_t choice(const Line& line, const Words& valid) { return index_of(join(line.words, " "), valid); }

// The project's spelling of a type's name. Any other word stays as it is.
std::string respelled(const std::string& word) {
  const std::optional<DType> type = dtype_named(word);
  return type ? std::string(dtype_name(*type)) : word;
}

DType float_type(const std::string& word) {
  index_of(respelled(word), {"f32", "f64", "f16", "bf16"});
  return *dtype_named(word);
}

// NAME=VALUE; the value is "" if there is no "=".
std::pair<std::string, std::string> pair_of(const std::string& word) {
  const size_t equals = word.find('=');
  return {word.substr(0, equals), equals == std::string::npos ? "" : word.substr(equals + 1)};
}

Line parse_line(const std::string& text) {
  const size_t colon = text.find(':');
  if (colon == std::string::npos) throw bad_input("A declaration reads 'key: value'.");
  Words parts = split(trim(std::string_view(text).substr(0, colon)), '.');
  Line line{.text = text, .key = parts.empty() ? "" : parts.back(), .words = words_in(text.substr(colon + 1))};
  for (size_t i = 0; i + 1 < parts.size(); ++i) {
    const size_t prefix = index_of(respelled(parts[i]), {"forward", "backward", "f32", "f64", "f16", "bf16"});
    if (prefix < 2 ? line.direction.has_value() : line.dtype.has_value()) {
      throw bad_input("A line can be limited to one type and one pass. Write a line for each.");
    }
    if (prefix < 2) {
      line.direction = static_cast<Direction>(prefix);
    } else {
      line.dtype = dtype_named(parts[i]);
    }
  }
  return line;
}

void for_each_line(std::string text, const std::function<void(const Line&)>& use) {
  std::replace(text.begin(), text.end(), '\n', ';');
  for (const std::string& part : split(text, ';')) {
    const std::string line(trim(part));
    try {
      if (!line.empty()) use(parse_line(line));
    } catch (const Error& error) {
      throw bad_input(fmt::format("'{}': {}", line, error.what()));
    }
  }
}

void set_options(Declaration& declaration, const Line& line) {
  const std::vector<Option> options = all_options(*declaration.op);
  Words names;
  for (const Option& option : options) names.push_back(option.name);
  for (const std::string& word : line.words) {
    if (word == "all") {
      for (const std::string& name : names) declaration.options.try_emplace(name);
      continue;
    }
    const auto [name, values] = pair_of(word);
    if (name == "dtype") throw bad_input("Types are declared with 'dtypes'.");
    const Option& option = options[index_of(name, names)];
    if (option.kind == Option::Kind::choice && values.find("..") != std::string::npos) {
      throw bad_input(fmt::format("{} has no range. Choose from: {}.", name, join(option.values, ", ")));
    }
    declaration.options[name] = values.empty() ? ValueSet() : parse_value_set({option}, values);
  }
}

void set_gates(Declaration& declaration, const Line& line) {
  const Words& own = declaration.op->gates;
  Words gates = line.words.size() == 1 ? split(line.words[0], ',') : line.words;
  if (!std::is_permutation(gates.begin(), gates.end(), own.begin(), own.end())) {
    throw bad_input(own.empty() ? "This operator has no gates." : "Name each of " + join(own, " ") + " once.");
  }
  declaration.gates = std::move(gates);
}

void add_names(Names& names, const Line& line) {
  if (line.words == Words{"none"}) return names.patterns.clear();
  names.patterns.insert(names.patterns.end(), line.words.begin(), line.words.end());
}

bool names_axes(const std::string& list) { return list.find_first_not_of("0123456789,-") != std::string::npos; }

void set_axes(AxisLayout& layout, const Line& line) {
  for (const std::string& word : line.words) {
    const auto [name, list] = pair_of(word);
    if (names_axes(list)) {
      layout.named_axes.emplace_back(name, split(list, ','));
      continue;
    }
    std::vector<size_t> order;
    for (const std::string& axis : split(list, ',')) order.push_back(parse_whole_number(axis, "an axis"));
    std::vector<size_t> sorted(order.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    if (!std::is_permutation(order.begin(), order.end(), sorted.begin())) {
      throw bad_input("Give each axis once, counting from 0, as in x=2,0,1.");
    }
    layout.axes[name] = order;
  }
}

void add_histories(Declaration& declaration, const Line& line) {
  if (line.words == Words{"none"}) return declaration.histories.clear();
  for (const std::string& word : line.words) {
    const auto [name, list] = pair_of(word);
    const Words parts = split(list, ',');
    if (parts.size() != 3) throw bad_input("A history reads NAME=INITIAL,STEPS,FINAL, as h=h0,y,h_n does.");
    std::erase_if(declaration.histories, [&name = name](const History& history) { return history.name == name; });
    declaration.histories.push_back({name, parts[0], parts[1], parts[2]});
  }
}

void set_malformed(Declaration& declaration, const Line& line) {
  for (const std::string& word : line.words) {
    const auto [fault, reaction] = pair_of(word);
    index_of(fault, {"index", "empty", "no-steps"});
    declaration.malformed[fault] = static_cast<Reaction>(index_of(reaction, {"refuse", "assert", "survive"}));
  }
}

void add_in_place(Declaration& declaration, const Line& line) {
  if (line.words == Words{"none"}) return declaration.in_place.clear();
  for (const std::string& word : line.words) {
    const auto [result, input] = pair_of(word);
    if (result.empty() || input.empty() || result == input || word.find('*') != std::string::npos) {
      throw bad_input("Name each result with the tensor whose memory it may have, as in y=x dx=dy.");
    }
    for (const std::string& name : {result, input}) require_tensor_name(declaration, name);
    declaration.in_place.push_back({result, input});
  }
}

void set_most_elements(Declaration& declaration, const Line& line) {
  declaration.most_elements = parse_whole_number(join(line.words, " "), "the number of elements", 1);
}

void add_types(Declaration& declaration, const Line& line) {
  if (line.words == Words{"none"}) return declaration.precision.types.clear();
  for (const std::string& word : line.words) {
    const auto [name, type] = pair_of(word);
    if (type.empty()) throw bad_input("Give each tensor its type, as in h0=f32, g=case or target=i64.");
    index_of(respelled(type), {"case", "f32", "f64", "f16", "bf16", "i32", "i64"});
    declaration.precision.types.push_back({name, dtype_named(type)});
  }
}

FloatFormat format_in(const Line& line) {
  constexpr std::array kFormats{kF64, kF32, kTf32, kF16, kBf16};
  return kFormats.at(index_of(respelled(join(line.words, " ")), {"f64", "f32", "tf32", "f16", "bf16"}));
}

// What a description must list for its formula to be asked for that form.
std::string advice_on_forms(const Operator& op, const std::string& form) {
  return provenance_of(op) ? fmt::format(" To give it one, add 'algorithms: {}' to its description.", form) : "";
}

void set_algorithm(Declaration& declaration, const Line& line) {
  const Operator& op = *declaration.op;
  const auto [name, steps] = pair_of(join(line.words, ""));
  const auto kind = static_cast<Algorithm::Kind>(index_of(name, algorithm_names()));
  if (has_steps(kind) == steps.empty()) {
    throw bad_input("Write stepwise, scan, or the steps of a chunk as in chunks=64 and division=16.");
  }
  if (kind != Algorithm::Kind::stepwise && !holds(declarable_algorithms(op), kind)) {
    Words known{algorithm_name(Algorithm::Kind::stepwise)};
    for (const Algorithm::Kind other : declarable_algorithms(op)) known.push_back(algorithm_name(other));
    throw bad_input(
        fmt::format("{} has a formula for {} only.{}", op.name, join(known, ", "), advice_on_forms(op, name)));
  }
  declaration.precision.algorithm.kind = kind;
  declaration.precision.algorithm.steps =
      steps.empty() ? 0 : static_cast<int64_t>(parse_whole_number(steps, "the steps of a chunk", 1, INT32_MAX));
}

void set_gradient(Declaration& declaration, const Line& line) {
  const Operator& op = *declaration.op;
  declaration.precision.algorithm.identity = choice(line, {"direct", "identity"}) == 1;
  if (!declaration.precision.algorithm.identity || op.has_identity) return;
  throw bad_input(fmt::format("{} has no formula for such a gradient.{}", op.name, advice_on_forms(op, "identity")));
}

void set_dropconnect(Declaration& declaration, const Line& line) {
  declaration.caller_applies_dropconnect = choice(line, {"kernel", "caller"}) == 1;
  if (declaration.caller_applies_dropconnect) amend(declaration, "options: dropconnect");
}

void apply_preset(Declaration& declaration, const Line& line) {
  const Words names = preset_names();
  const std::string& preset = names[choice(line, names)];
  if ((declaration.op->family == "cell" || declaration.op->family == "recurrence") && provenance_of(*declaration.op)) {
    throw bad_input("A preset knows only the built-in cells. Declare each convention, as in 'transposed: W dW'.");
  }
  amend(declaration, preset_text(preset, declaration.op->name));
}

struct Key {
  std::string name;
  std::function<void(Declaration&, const Line&)> apply;
  bool by_direction = false;
};

// A key with two values, of which the second sets the member.
Key switch_key(std::string name, bool Declaration::*member, Words values) {
  return {std::move(name), [=](Declaration& it, const Line& line) { it.*member = choice(line, values) == 1; }};
}

Key precision_switch_key(std::string name, bool Precision::*member, Words values) {
  return {std::move(name),
          [=](Declaration& it, const Line& line) { it.precision.*member = choice(line, values) == 1; }};
}

Key names_key(std::string name, Names Declaration::*member) {
  return {std::move(name), [=](Declaration& it, const Line& line) { add_names(it.*member, line); }};
}

Key format_key(std::string name, FloatFormat Precision::*member) {
  return {std::move(name), [=](Declaration& it, const Line& line) { it.precision.*member = format_in(line); }};
}

Key layout_key(std::string name, void (*set)(AxisLayout&, const Line&)) {
  const auto apply = [=](Declaration& it, const Line& line) {
    for (const Direction direction : {Direction::forward, Direction::backward}) {
      if (line.direction.value_or(direction) == direction) set(it.layouts.at(static_cast<size_t>(direction)), line);
    }
  };
  return {std::move(name), apply, true};
}

// Those that the verdict reads.
std::vector<Key> precision_keys() {
  return {
      {"types", add_types},
      format_key("storage", &Precision::storage),
      format_key("arithmetic", &Precision::arithmetic),
      format_key("products", &Precision::product_inputs),
      format_key("accumulator", &Precision::accumulator),
      format_key("scalars", &Precision::scalars),
      precision_switch_key("sums", &Precision::truncating_sums, {"rounding", "truncating"}),
      precision_switch_key("stores", &Precision::truncating_stores, {"nearest", "truncating"}),
      precision_switch_key("tanh", &Precision::approximate_tanh, {"accurate", "approximate"}),
      precision_switch_key("sigmoid", &Precision::approximate_sigmoid, {"accurate", "approximate"}),
      {"state", [](Declaration& it, const Line& line) { it.precision.state = format_in(line); }},
      {"algorithm", set_algorithm},
      {"gradient", set_gradient},
  };
}

std::vector<Key> all_keys() {
  std::vector<Key> table{
      {"dtypes", [](Declaration& /*it*/, const Line& /*line*/) {}},  // read before all others
      {"device",
       [](Declaration& it, const Line& line) {
         it.device = static_cast<DeviceKind>(choice(line, {"cuda", "host", "opencl"}));
       }},
      {"options", set_options},
      {"preset", apply_preset},
      {"gates", set_gates},
      switch_key("mask-one", &Declaration::masks_drop, {"keeps", "drops"}),
      {"dropconnect", set_dropconnect},
      switch_key("padding", &Declaration::computes_padding, {"zero", "computed"}),
      layout_key("batch-major",
                 [](AxisLayout& it, const Line& line) {
                   it.batch_major = choice(line, {"no", "yes"}) == 1;
                 }),
      layout_key("transposed", [](AxisLayout& it, const Line& line) { add_names(it.transposed, line); }),
      layout_key("axes", set_axes),
      {"history", add_histories},
      names_key("omits", &Declaration::omits),
      names_key("accumulates", &Declaration::accumulates),
      names_key("overwrites", &Declaration::overwrites),
      {"deterministic",
       [](Declaration& it, const Line& line) {
         it.determinism = static_cast<Determinism>(choice(line, {"no", "forward", "yes"}));
       }},
      {"generator",
       [](Declaration& it, const Line& line) {
         it.generator = static_cast<Generator>(choice(line, {"any", "curand", "triton"}));
       }},
      switch_key("warnings", &Declaration::fails_on_warnings, {"pass", "fail"}),
      switch_key("stream", &Declaration::legacy_stream, {"caller", "legacy"}),
      switch_key("blas", &Declaration::needs_host_pointers, {"any-pointers", "host-pointers"}),
      switch_key("concurrent", &Declaration::is_exclusive, {"yes", "no"}),
      switch_key("graph", &Declaration::can_be_captured, {"no", "yes"}),
      {"in-place", add_in_place},
      {"most-elements", set_most_elements},
      names_key("offset", &Declaration::offset),
      names_key("strided", &Declaration::strided),
      {"malformed", set_malformed},
  };
  for (Key& key : precision_keys()) table.push_back(std::move(key));
  return table;
}

Words names_of(const std::vector<Key>& keys) {
  Words names;
  for (const Key& key : keys) names.push_back(key.name);
  return names;
}

const Key& key_named(const std::string& name) {
  static const std::vector<Key> keys = all_keys();
  return keys[index_of(name, names_of(keys))];
}

std::vector<DType> declared_types(const std::string& text) {
  std::vector<DType> types;
  for_each_line(text, [&](const Line& line) {
    key_named(line.key);
    if (line.key != "dtypes") return;
    for (const std::string& word : line.words) types.push_back(float_type(word));
  });
  return types.empty() ? std::vector{DType::f32} : types;
}

void require_type_fits(const Operator& op, const std::string& name, const std::string& type) {
  const std::multimap<std::string, TensorSpec> forms = tensor_forms(op, !tensor_names(op, false).contains(name));
  const auto found = forms.find(name);
  const std::optional<DType> dtype = dtype_named(type);
  if (found == forms.end() || found->second.integer == (dtype && is_integer(*dtype))) return;
  throw bad_input(found->second.integer ? name + " holds integers. Give i32 or i64."
                                        : name + " holds real numbers. Give case, f32, f16 or bf16.");
}

void require_axis_names(const Operator& op, const std::string& pattern, const Words& names) {
  Words known;
  for (const auto& [name, spec] : tensor_forms(op, true)) {
    for (const Axis& axis : spec.axes) {
      if (name_fits(pattern, name)) add_once(known, axis.name);
    }
  }
  if (known.empty()) return;  // a history, or a layer past those that were looked at
  for (const std::string& name : names) index_of(name, known);
  if (names.size() < 2) throw bad_input("Name two axes or more in their order, as in x=N,T.");
}

// Last of all, since a line may name a history that a later one declares.
void require_tensor_names(const Declaration& declaration, const std::string& text) {
  const Words naming{"transposed", "axes", "omits", "accumulates", "offset", "strided", "types"};
  for_each_line(text, [&](const Line& line) {
    for (const std::string& word : line.words) {
      const auto [name, list] = pair_of(word);
      if (std::find(naming.begin(), naming.end(), line.key) != naming.end()) require_tensor_name(declaration, name);
      if (line.key == "types" && !list.empty()) require_type_fits(*declaration.op, name, list);
      if (line.key == "axes" && names_axes(list)) require_axis_names(*declaration.op, name, split(list, ','));
      if (line.key != "history" || list.empty()) continue;
      for (const std::string& part : split(list, ',')) require_tensor_name(declaration, part);
    }
  });
}

}  // namespace

void amend(Declaration& declaration, std::string_view text) {
  for_each_line(std::string(text), [&](const Line& line) {
    const Key& key = key_named(line.key);
    if (line.direction && !key.by_direction) throw bad_input("Only a layout can differ between the passes.");
    if (line.dtype.value_or(declaration.dtype) == declaration.dtype) key.apply(declaration, line);
  });
}

void amend(std::vector<Entry>& entries, std::string_view text) {
  Words offered;
  for (const Entry& entry : entries) add_once(offered, entry.op);
  std::string op;
  for_each_line(std::string(text), [&](const Line& line) {
    if (line.key == "dtypes" || line.key == "device") throw bad_input("Only the plugin's own code can declare that.");
    if (line.key == "op") {
      op = offered[choice(line, offered)];
      return;
    }
    for (Entry& entry : entries) {
      if (op.empty() || entry.op == op) entry.declarations += "\n" + line.text;
    }
  });
}

Precision parse_precision(const Operator& op, DType dtype, std::string_view text) {
  const Words taken = names_of(precision_keys());
  for_each_line(std::string(text), [&](const Line& line) {
    key_named(line.key);
    if (std::ranges::find(taken, line.key) != taken.end()) return;
    throw bad_input(fmt::format("Only a backend can declare '{}'. The keys that change a budget are {}.", line.key,
                                join(taken, ", ")));
  });
  Declaration declaration{.op = &op, .dtype = dtype, .precision = usual_precision(op, dtype)};
  amend(declaration, text);
  require_tensor_names(declaration, std::string(text));
  return declaration.precision;
}

std::vector<Declaration> parse_declarations(const std::vector<Entry>& entries) {
  std::vector<Declaration> declarations;
  for (size_t index = 0; const Entry& entry : entries) {
    const Operator& op = operator_named(entry.op);
    try {
      for (const DType dtype : declared_types(entry.declarations)) {
        declarations.push_back({.op = &op,
                                .dtype = dtype,
                                .entry = index,
                                .has_backward = entry.has_backward,
                                .precision = usual_precision(op, dtype)});
        amend(declarations.back(), entry.declarations);
        require_tensor_names(declarations.back(), entry.declarations);
      }
    } catch (const Error& error) {
      throw bad_input(fmt::format("its {} declares {}", entry.op, error.what()));
    }
    if (declarations.back().device != declarations.front().device) {
      throw bad_input(fmt::format("its {} and its {} declare different devices. Put them in separate plugins.",
                                  entries.front().op, entry.op));
    }
    ++index;
  }
  return declarations;
}

}  // namespace lockstep
