#pragma once

// Whole-tensor steps that many operators need.

#include "gpu/cuda/common/launch.cuh"
#include "gpu/cuda/common/types.cuh"

namespace lockstep::cuda {

// sums[c] = Σ values[r·pitch + c] over the rows, in a fixed order. Source is T or Wide<T>.
template <class Source, class T>
void column_sums(const Source* values, int64_t rows, int64_t columns, int64_t pitch, T* sums, cudaStream_t stream);

// Rounds totals that were added up in the wide type.
template <class T>
void store_totals(const Wide<T>* totals, int64_t count, T* values, cudaStream_t stream);

// A tensor that may be strided, as a dense one: itself, or a copy in scratch memory.
template <class T>
const T* dense_input(const Call& call, const std::string& name);

}  // namespace lockstep::cuda
