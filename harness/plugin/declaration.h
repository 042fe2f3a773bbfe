#pragma once

// What a plugin says of one operator in one type. docs/plugins.md describes the text that this is read from.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cases/value_set.h"
#include "reference/arrays/precision.h"
#include "reference/operator/operator.h"

namespace lockstep {

enum class Direction { forward, backward };
std::string_view direction_name(Direction direction);

// Names of tensors or buffers. "all" stands for every name, and "dW*" for those that start so.
struct Names {
  std::vector<std::string> patterns;
  bool has(std::string_view name) const;
};

// How one pass wants its axes.
struct AxisLayout {
  bool batch_major = false;
  Names transposed;                                              // the last axis comes first
  std::map<std::string, std::vector<size_t>, std::less<>> axes;  // any other order
  // In the tensors that fit the pattern, and in their gradients, the axes of these names stand in this order.
  std::vector<std::pair<std::string, std::vector<std::string>>> named_axes;
};

// A tensor [T + 1, ...] that stands for an initial state, the state after each step, and the final state.
struct History {
  std::string name, initial, steps, final;
};

// A result that may lie in the memory of a tensor that its pass reads.
struct InPlace {
  std::string result, input;
};

enum class DeviceKind { cuda, host, opencl };
enum class Determinism { none, forward, both };
enum class Generator { any, curand, triton };
enum class Reaction { refuse, assertion, survive };

struct Declaration {
  const Operator* op = nullptr;
  DType dtype = DType::f32;
  size_t entry = 0;  // its place in the plugin
  bool has_backward = false;
  DeviceKind device = DeviceKind::cuda;
  std::map<std::string, ValueSet, std::less<>> options;
  Precision precision;

  std::vector<std::string> gates;  // empty: the reference's order
  bool masks_drop = false;         // 1 drops and 0 keeps
  bool caller_applies_dropconnect = false;
  bool computes_padding = false;
  std::array<AxisLayout, 2> layouts;
  std::vector<History> histories;
  Names omits, accumulates, overwrites;

  Determinism determinism = Determinism::none;
  Generator generator = Generator::any;
  bool fails_on_warnings = false;
  bool legacy_stream = false;
  bool needs_host_pointers = false;
  bool is_exclusive = false;  // no two calls may be in flight
  bool can_be_captured = false;
  std::vector<InPlace> in_place;
  std::optional<uint64_t> most_elements;  // of any one tensor
  Names offset, strided;
  std::map<std::string, Reaction, std::less<>> malformed;  // by "index", "empty" or "no-steps"

  const AxisLayout& layout(Direction direction) const { return layouts.at(static_cast<size_t>(direction)); }
  bool accepts(const Option& option, const std::string& value) const;
};

// An entry of a plugin, as it gives it.
struct Entry {
  std::string op;
  bool has_backward = false;
  std::string declarations;
};

// One for each type of each entry. Throws bad input that quotes the wrong line.
std::vector<Declaration> parse_declarations(const std::vector<Entry>& entries);

// Applies more lines, as if they stood at the end of the declarations.
void amend(Declaration& declaration, std::string_view text);

// Adds lines to every entry's text or, after a line "op: NAME", to that operator's. Throws bad input.
void amend(std::vector<Entry>& entries, std::string_view text);

// For results that no backend gave: the declarations of types, precision and algorithm alone. Throws bad input.
Precision parse_precision(const Operator& op, DType dtype, std::string_view text);

}  // namespace lockstep
