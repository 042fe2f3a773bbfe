#include "reference/layers/indexing.h"

#include <fmt/core.h>

#include <cmath>

#include "support/error.h"

namespace lockstep {

std::vector<Axis> sized_axes(const Options& options, std::initializer_list<const char*> keys) {
  std::vector<Axis> axes;
  for (const char* key : keys) axes.push_back({key, options.integer(key)});
  return axes;
}

int64_t checked_index(double value, int64_t limit, std::string_view tensor) {
  if (value >= 0 && value < static_cast<double>(limit)) return static_cast<int64_t>(value);
  throw bad_input(fmt::format("{} holds {}; its values must lie from 0 to {}", tensor, value, limit - 1));
}

Array take_rows(const Array& table, std::span<const int64_t> rows) {
  const int64_t width = table.size(1);
  std::vector<int64_t> sources;
  sources.reserve(rows.size() * width);
  for (const int64_t row : rows) {
    for (int64_t column = 0; column < width; ++column) sources.push_back(row * width + column);
  }
  return gather(table, std::move(sources), {std::ssize(rows), width});
}

Condition flagged(const Array& like, Shape shape, std::vector<double> flags) {
  return where(constant(like, std::move(shape), std::move(flags)), [](double flag) { return flag != 0; });
}

Condition is_zero(const Array& a) {
  return where(a, [](double value) { return value == 0; });
}

Condition is_nan(const Array& a) {
  return where(a, [](double value) { return std::isnan(value); });
}

}  // namespace lockstep
