#include <algorithm>
#include <limits>

#include "reference/arrays/shapes.h"
#include "reference/layers/layers.h"

namespace lockstep::layers {

Array look_up(const Array& table, const Array& ids) {
  std::vector<int64_t> rows;
  for (const double id : ids.values()) rows.push_back(checked_index(id, table.size(0), "ids"));
  Shape shape = ids.shape();
  shape.push_back(table.size(1));
  return reshape(take_rows(table, rows), shape);
}

namespace {

Fill id_fill(const Options& options) {
  const int64_t rows = options.integer("K"), padding = options.integer("padding_index");
  return [=, same = options.is("lookups", "same"), skewed = options.is("lookups", "skewed")](Draw& draw) {
    int64_t id = same ? draw.stream("id").below(rows) : draw.below(rows);
    if (skewed && draw.chance(0.75)) id = rows - 1 - id % std::min<int64_t>(rows, 2);
    return static_cast<double>(padding >= 0 && draw.chance(0.25) ? padding : id);
  };
}

std::vector<TensorSpec> tensors(const Options& options) {
  return {indices("ids", sized_axes(options, {"T", "N"}), options.integer("K"), id_fill(options)),
          input("weight", sized_axes(options, {"K", "C"}), normal_fill()),
          output("y", sized_axes(options, {"T", "N", "C"}))};
}

Array limit_norms(const Array& table, double limit) {
  const Array norm = sqrt(sum(table * table, 1));
  return select(norm > limit, table * (limit / (norm + 1e-7)), table);
}

// [K, 1]: how often each row is looked up, and 1 for the rows that never are.
Array frequencies(const Array& ids, int64_t rows) {
  std::vector<double> counts(rows);
  for (const double id : ids.values()) ++counts[checked_index(id, rows, "ids")];
  std::replace(counts.begin(), counts.end(), 0.0, 1.0);
  return constant(ids, {rows, 1}, std::move(counts));
}

void forward(Pass& pass) {
  const Options& options = pass.options();
  const Array ids = pass.input("ids"), weight = pass.input("weight");
  const int64_t rows = weight.size(0);

  std::vector<double> is_padding(rows);
  if (const int64_t index = options.integer("padding_index"); index >= 0) is_padding[index] = 1;
  const Condition padding = flagged(weight, {rows, 1}, std::move(is_padding));

  Array table = detach(weight);
  if (const double limit = options.real("max_norm"); limit > 0) table = stored(limit_norms(table, limit));
  if (options.is("padding_row", "zero")) table = select(padding, 0.0, table);

  const Array counts = options.flag("scale_by_frequency") ? frequencies(ids, rows) : Array();
  table = with_gradients(table, {weight}, [=](const Array& total) {
    return std::vector{select(padding, 0.0, counts ? total / counts : total)};
  });
  pass.output("y", look_up(table, ids));
}

std::string conflict(const Options& options) {
  if (options.integer("padding_index") >= options.integer("K")) return "padding_index must be below K, or -1 for none";
  return "";
}

bool is_derivative(const Options& options) {
  const bool returns_frozen_row = options.integer("padding_index") >= 0 && options.is("padding_row", "stored");
  return !returns_frozen_row && !options.flag("scale_by_frequency") && options.real("max_norm") == 0;
}

}  // namespace

Operator embedding_operator() {
  return {.name = "embedding",
          .family = "layer",
          .summary = "A lookup table",
          .equations = {"y[t, n] = weight[ids[t, n]]", "dweight[k] = Σ dy[t, n] over ids[t, n] = k"},
          .options = {size_option("T", 5, "steps"), size_option("N", 4, "batch"), size_option("C", 6, "row width"),
                      size_option("K", 11, "rows of the table"),
                      integer_option("padding_index", -1, -1, std::numeric_limits<int32_t>::max(), {-1, 0, 2},
                                     "the row that gets no gradient; -1 for none"),
                      choice_option("padding_row", {"stored", "zero"},
                                    "what looking up the padding gives: the stored row (PyTorch) or zeros (Paddle)"),
                      flag_option("scale_by_frequency", false, "divide a row's gradient by how often it is looked up"),
                      real_option("max_norm", 0, 0, 1e6, {0, 0.75, 2},
                                  "scale longer rows down to this norm; 0 for no limit"),
                      data_only(choice_option("lookups", {"random", "skewed", "same"},
                                              "ids are uniform, mostly the last two rows, or all one row"))},
          .tensors = tensors,
          .forward = forward,
          .conflict = conflict,
          .is_derivative = is_derivative};
}

}  // namespace lockstep::layers
