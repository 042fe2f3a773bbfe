#pragma once

// Where each sequence's steps lie. A *token* is one step of one sequence: tokens count through the rows of the batch,
// or through the one row of packed sequences.

#include "gpu/cuda/common/types.cuh"

namespace lockstep::cuda {

struct Span {
  int64_t first, count;  // in tokens
};

struct Steps {
  int64_t sequences, row_length, tokens;
  const int32_t *lengths, *cu_seqlens, *seq_idx;  // at most one of them

  static Steps of(const Call& call) {
    const int64_t sequences = call.integer("N"), row_length = call.integer("T");
    return {sequences,
            row_length,
            call.has("cu_seqlens") ? row_length : sequences * row_length,
            call.optional_input<int32_t>("lengths"),
            call.optional_input<int32_t>("cu_seqlens"),
            call.optional_input<int32_t>("seq_idx")};
  }

  // Lengths out of range are brought into it.
  __device__ Span span(int64_t n) const {
    if (cu_seqlens == nullptr)
      return {n * row_length, lengths != nullptr ? at_most(lengths[n], row_length) : row_length};
    const int64_t first = at_most(cu_seqlens[n], row_length);
    return {first, at_most(cu_seqlens[n + 1] - first, row_length - first)};
  }

  // Whether the state is zero before step t, because another sequence of the row begins there.
  __device__ bool is_cut(Span span, int64_t t) const {
    return seq_idx != nullptr && t > 0 && seq_idx[span.first + t] != seq_idx[span.first + t - 1];
  }

  // Only where there are lengths.
  __device__ bool is_padding(int64_t token) const {
    const auto [n, t] = divide(token, row_length);
    return t >= lengths[n];
  }
};

}  // namespace lockstep::cuda
