// Values that were never written, and the many harmless ways to touch them.

#include <cuda_fp16.h>

#include "gpu/virtual/probes/probe.h"

namespace probes {
namespace {

__global__ void accumulate(float* total, const float* x) {
  total[threadIdx.x] += x[threadIdx.x];  // <- fault
}

PROBE(accumulate_into_fresh_memory, "uninitialized-read") {
  accumulate<<<1, 32>>>(Buffer<float>(32), Buffer<float>(32, 1.0F));
}

PROBE(memset_given_in_elements, "uninitialized-read") {
  const Buffer<float> total(32), x(32, 1.0F);
  OK(cudaMemset(total, 0, 32));
  accumulate<<<1, 32>>>(total, x);
}

PROBE(memset_misses_one_byte, "uninitialized-read") {
  const Buffer<float> total(32), x(32, 1.0F);
  OK(cudaMemset(total, 0, total.bytes() - 1));
  accumulate<<<1, 32>>>(total, x);
}

PROBE(undefined_survives_a_device_copy, "uninitialized-read") {
  const Buffer<float> fresh(32), total(32, 0.0F), x(32, 1.0F);
  OK(cudaMemcpy(total, fresh, fresh.bytes(), cudaMemcpyDeviceToDevice));
  accumulate<<<1, 32>>>(total, x);
}

PROBE(accumulate_after_memset, "clean") {
  const Buffer<float> total(32), x(32, 1.0F);
  OK(cudaMemset(total, 0, total.bytes()));
  accumulate<<<1, 32>>>(total, x);
  EXPECT(total.is_all(1));
}

__global__ void count(int* total) {
  atomicAdd(total, 1);  // <- fault
}

PROBE(atomic_on_fresh_memory, "uninitialized-read") { count<<<1, 32>>>(Buffer<int>(1)); }

__global__ void exchange(int* slot) { atomicExch(slot, 4); }

PROBE(exchange_defines_fresh_memory, "clean") {
  const Buffer<int> slot(1);
  exchange<<<1, 32>>>(slot);
  count<<<1, 32>>>(slot);
  EXPECT(slot.at(0) == 36);
}

__global__ void gather(int* out, const int* index) {
  const int at = index[threadIdx.x];  // <- fault
  out[threadIdx.x] = index[at & 1];
}

PROBE(undefined_decides_an_address, "uninitialized-read") { gather<<<1, 2>>>(Buffer<int>(2), Buffer<int>(2)); }

__global__ void repeat(int* out, const int* length) {
  const int steps = *length & 7;  // <- fault
  for (int t = 0; t < steps; ++t) atomicAdd(out, 1);
}

PROBE(undefined_decides_a_branch, "uninitialized-read") { repeat<<<1, 1>>>(Buffer<int>(1, 0), Buffer<int>(1)); }

__global__ void reduce_partial_block(float* out, int size, bool pad) {
  __shared__ float partial[64];
  if (threadIdx.x < size || pad) partial[threadIdx.x] = threadIdx.x < size;
  __syncthreads();
  for (int stride = 32; stride > 0; stride /= 2) {
    if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];  // <- fault
    __syncthreads();
  }
  if (threadIdx.x == 0) *out = partial[0];
}

PROBE(tree_reads_unwritten_shared_tail, "uninitialized-read") {
  reduce_partial_block<<<1, 64>>>(Buffer<float>(1), 50, false);
}

PROBE(tree_with_padded_shared_tail, "clean") {
  const Buffer<float> out(1);
  reduce_partial_block<<<1, 64>>>(out, 50, true);
  EXPECT(out.at(0) == 50);
}

__global__ void shared_from_another_block(int* out) {
  __shared__ int left_over[2];
  if (blockIdx.x == 0) left_over[threadIdx.x] = 1;
  __syncthreads();
  out[2 * blockIdx.x + threadIdx.x] = left_over[1 - threadIdx.x] + 1;  // <- fault
}

PROBE(shared_is_fresh_in_every_block, "uninitialized-read") { shared_from_another_block<<<40, 2>>>(Buffer<int>(80)); }

struct Padded {
  char tag;
  double value;
};

__global__ void write_members(Padded* items) {
  items[threadIdx.x].tag = 1;
  items[threadIdx.x].value = 2;
}
__global__ void copy_wide(int4* to, const int4* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void read_members(int* out, const Padded* items) {
  const Padded item = items[threadIdx.x];
  out[threadIdx.x] = item.tag + static_cast<int>(item.value);
}

PROBE(padding_is_copied_along, "clean") {
  const Buffer<Padded> items(8), copies(8);
  const Buffer<int> out(8);
  write_members<<<1, 8>>>(items);
  copy_wide<<<1, 8>>>(reinterpret_cast<int4*>(copies.data()), reinterpret_cast<int4*>(items.data()));
  read_members<<<1, 8>>>(out, copies);
  EXPECT(out.is_all(3));
}

__global__ void select_valid(float* out, const float* x, int size) {
  const float loaded = x[threadIdx.x];
  const float doubled = 2 * loaded;
  out[threadIdx.x] = threadIdx.x < size ? doubled : 0.0F;
}

PROBE(undefined_is_computed_with_and_discarded, "clean") {
  const Buffer<float> x(32), out(32);
  OK(cudaMemset(x, 0, 20 * sizeof(float)));
  select_valid<<<1, 32>>>(out, x, 20);
  EXPECT(out.is_all(0));
}

__global__ void mask_by_multiplying(float* out, const float* x, const float* mask) {
  out[threadIdx.x] = x[threadIdx.x] * mask[threadIdx.x];  // <- fault
}

PROBE(zero_times_undefined_may_be_nan, "uninitialized-read") {
  mask_by_multiplying<<<1, 32>>>(Buffer<float>(32), Buffer<float>(32), Buffer<float>(32, 0.0F));
}

__global__ void guarded_test(int* out, int size) {
  __shared__ int score[32];
  if (threadIdx.x < size) score[threadIdx.x] = 1;
  __syncthreads();
  if ((threadIdx.x < size) & (score[threadIdx.x] > 0)) atomicAdd(out, 1);
}

PROBE(defined_guard_decides_the_and, "clean") {
  const Buffer<int> out(1, 0);
  guarded_test<<<1, 32>>>(out, 9);
  EXPECT(out.at(0) == 9);
}

__global__ void shuffle_down_sum(int* out, const int* x, int size) {
  int value = x[threadIdx.x];
  for (int offset = 16; offset > 0; offset /= 2) {
    const int other = __shfl_down_sync(0xffffffff, value, offset);
    if (threadIdx.x + offset < size) value += other;
  }
  if (threadIdx.x == 0) *out = value;
}

PROBE(undefined_lanes_are_shuffled_and_ignored, "clean") {
  const Buffer<int> x(32), ones(21, 1), out(1);
  OK(cudaMemcpy(x, ones, ones.bytes(), cudaMemcpyDeviceToDevice));
  shuffle_down_sum<<<1, 32>>>(out, x, 21);
  EXPECT(out.at(0) == 21);
}

PROBE(undefined_lane_reaches_the_sum, "uninitialized-read") {
  const Buffer<int> x(32), out(1);
  OK(cudaMemset(x, 0, 31 * sizeof(int)));
  shuffle_down_sum<<<1, 32>>>(out, x, 32);
}

__global__ void low_half(float* out, const __half2* pair) { *out = __low2float(*pair) + 1; }

PROBE(half_of_a_pair_is_defined, "clean") {
  const Buffer<__half2> pair(1);
  const Buffer<float> out(1);
  OK(cudaMemset(pair, 0, sizeof(__half)));
  low_half<<<1, 1>>>(out, pair);
  EXPECT(out.at(0) == 1);
}

__global__ void low_byte(int* out, const unsigned* word) { *out = static_cast<int>(*word & 0xff) + 1; }

PROBE(mask_drops_the_undefined_bytes, "clean") {
  const Buffer<unsigned> word(1);
  const Buffer<int> out(1);
  OK(cudaMemset(word, 3, 1));
  low_byte<<<1, 1>>>(out, word);
  EXPECT(out.at(0) == 4);
}

PROBE(fresh_memory_is_copied_to_the_host, "clean") { Buffer<int>(4).at(0); }

}  // namespace
}  // namespace probes
