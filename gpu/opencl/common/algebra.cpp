#include "gpu/opencl/common/algebra.h"

namespace lockstep::opencl {

void copy(const Pass& pass, const Grid& from, const Grid& to, const CopyOptions& options) {
  if (!to) return;
  const Mask& mask = options.mask;
  pass.launch_elements("copy_grid", to.count(),
                       {to.shape[1], to.width(), from, mask.values.memory, mask ? mask.values.count() : 1, mask.scale,
                        options.lengths, options.adds, to});
}

Grid dense_input(const Pass& pass, const std::string& name) {
  const Grid given = pass.tensor(name);
  const Extent dense_strides = Grid::dense({}, given.shape).strides;
  for (size_t axis = 0; axis < dense_strides.size(); ++axis) {
    if (given.shape.at(axis) <= 1 || given.strides.at(axis) == dense_strides.at(axis)) continue;
    const Grid dense = pass.scratch("dense_" + name, given.shape);
    copy(pass, given, dense);
    return dense;
  }
  return Grid::dense(given.memory, given.shape);
}

void multiply(const Pass& pass, const Grid& a, const Grid& b, const Grid& result, const Grid& addend) {
  if (!result) return;
  const auto tiles = [](int64_t length) {
    constexpr int64_t kTile = 8;
    return (length + kTile - 1) / kTile;
  };
  pass.launch_rows("multiply", tiles(result.rows()) * tiles(result.width()),
                   {result.rows(), result.width(), a.width(), a, b, addend, result});
}

void sum_columns(const Pass& pass, const Grid& values, const Grid& sums, const Grid& factors) {
  if (sums) pass.launch_rows("sum_columns", values.width(), {values.rows(), values, factors, sums.memory});
}

}  // namespace lockstep::opencl
