#include "harness/verdict/position.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace lockstep {

Timeline::Timeline(const TensorSpec& spec) : backward_(spec.role == Role::gradient) {
  const std::optional<size_t> time = spec.axis_named("T");
  if (!time) return;
  steps_ = spec.axes[*time].size;
  for (size_t axis = *time + 1; axis < spec.axes.size(); ++axis) stride_ *= spec.axes[axis].size;
}

std::optional<int64_t> Timeline::step(int64_t index) const {
  if (steps_ == 0) return std::nullopt;
  return index / stride_ % steps_;
}

int64_t Timeline::turn(int64_t index) const {
  const std::optional<int64_t> t = step(index);
  if (!t) return 0;
  return backward_ ? steps_ - 1 - *t : *t;
}

std::string element_name(const TensorSpec& spec, int64_t index) {
  if (spec.axes.empty()) return spec.name;
  std::vector<std::string> coordinates(spec.axes.size());
  for (size_t axis = spec.axes.size(); axis-- > 0; index /= spec.axes[axis].size) {
    std::string name = spec.axes[axis].name;
    std::transform(name.begin(), name.end(), name.begin(), [](unsigned char c) { return std::tolower(c); });
    coordinates[axis] = name + "=" + std::to_string(index % spec.axes[axis].size);
  }
  return spec.name + "[" + join(coordinates, ", ") + "]";
}

}  // namespace lockstep
