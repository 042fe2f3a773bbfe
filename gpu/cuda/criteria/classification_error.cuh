#pragma once

#include "gpu/cuda/common/types.cuh"

namespace lockstep::cuda {

struct Ranking {
  int64_t top = 1;
  bool first_wins_ties = true;
  bool nan_is_largest = true;
};

// Writes the output `error` for the input `target` and scores [N, K].
template <class T>
void classification_error(const Call& call, const T* scores, Ranking ranking);

}  // namespace lockstep::cuda
