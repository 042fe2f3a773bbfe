#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/dtype.h"

namespace lockstep {

using Shape = std::vector<int64_t>;

inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

// A dense row-major tensor on the host. Each value is one that `dtype` holds exactly.
struct Tensor {
  DType dtype = DType::f64;
  Shape shape;
  std::vector<double> values;
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace lockstep
