// Dependent kernels that poll flags in the place of griddepcontrol.wait. Each is faulty unless it is told that it
// `is_right`.
#include <initializer_list>

#include "gpu/virtual/probes/hopper.cuh"
#include "gpu/virtual/probes/probe.h"

namespace {

using namespace probes;

// A tile is half of a cache line, so that two blocks share each.
constexpr int kTiles = 8, kTile = kThreads / kTiles;

__device__ int flags[kTiles], relayed;

__device__ void raise(int* flag) {
  __syncthreads();
  if (threadIdx.x == 0) PTX("red.release.gpu.add.s32 [%0], 1;", "l"(flag));
}

__device__ void await(int* flag, int count = 1) {
  for (int seen = 0; seen < count;) asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
}

__device__ void await_for_the_block(int* flag, int count = 1) {
  if (threadIdx.x == 0) await(flag, count);
  __syncthreads();
}

__device__ int own_element() { return blockIdx.x * kTile + threadIdx.x; }

// Element i of a right result is i + 1.
void run(std::initializer_list<Kernel> kernels, bool is_right) {
  const Buffer<int> out(kThreads, 0), in(kThreads, iota);
  for (const Kernel kernel : kernels) launch_early(kernel, out, in, is_right, nullptr, kTiles);
  cudaDeviceSynchronize();
  if (is_right) EXPECT(out.holds([](int i) { return i + 1; }));
}

__global__ void produce_tiles(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x < kTile) in[own_element()] = own_element() + 1;  // <- fault
  raise(flags + blockIdx.x);
}

__global__ void consume_tiles(int* out, int* in, bool is_right) {
  await_for_the_block(flags + (is_right ? blockIdx.x : 0));
  if (threadIdx.x < kTile) out[own_element()] = in[own_element()];  // <- fault
}

PROBE(dependent_kernel_polls_another_tiles_flag, "stream-race") { run({produce_tiles, consume_tiles}, false); }
PROBE(dependent_kernel_polls_its_own_tiles_flag, "clean") { run({produce_tiles, consume_tiles}, true); }

__global__ void gather_tiles(int* out, int* in, bool is_right) {
  if (threadIdx.x < (is_right ? kTiles : kTiles - 1)) await(flags + threadIdx.x);
  __syncthreads();
  if (blockIdx.x == 0) out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(dependent_kernel_polls_all_flags_but_one, "stream-race") { run({produce_tiles, gather_tiles}, false); }
PROBE(dependent_kernel_polls_all_flags, "clean") { run({produce_tiles, gather_tiles}, true); }

__global__ void produce_and_count(int*, int* in, bool is_right) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (!is_right) raise(flags);
  if (threadIdx.x < kTile) in[own_element()] = own_element() + 1;  // <- fault
  if (is_right) raise(flags);
}

__global__ void await_the_count(int* out, int* in, bool) {
  await_for_the_block(flags, kTiles);
  if (blockIdx.x == 0) out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(kernel_ahead_counts_before_it_writes, "stream-race") { run({produce_and_count, await_the_count}, false); }
PROBE(kernel_ahead_counts_after_it_writes, "clean") { run({produce_and_count, await_the_count}, true); }

__global__ void produce_and_take_a_ticket(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x < kTile) in[own_element()] = own_element() + 1;  // <- fault
  raise(flags);
  raise(flags + 1);
}

// Only the block with the last ticket of both kernels may gather.
__global__ void gather_by_ticket(int* out, int* in, bool is_right) {
  __shared__ int ticket;
  if (threadIdx.x == 0) asm volatile("atom.acq_rel.gpu.add.s32 %0, [%1], 1;" : "=r"(ticket) : "l"(flags) : "memory");
  __syncthreads();
  if (ticket != 2 * kTiles - (is_right ? 1 : 2)) return;
  // Neither of these is a further ticket.
  if (threadIdx.x == 0) atomicExch(flags, 0), atomicAdd(flags + 1, 1);
  __syncthreads();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(block_with_an_earlier_ticket_gathers, "stream-race") {
  run({produce_and_take_a_ticket, gather_by_ticket}, false);
}
// On a card the last ticket may go to the first kernel, which gathers nothing.
PROBE(block_with_the_last_ticket_gathers, "clean", kVirtualOnly) {
  run({produce_and_take_a_ticket, gather_by_ticket}, true);
}

__global__ void gather_after_two_kernels(int* out, int* in, bool) {
  __shared__ int ticket;
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x == 0) asm volatile("atom.acq_rel.gpu.add.s32 %0, [%1], 1;" : "=r"(ticket) : "l"(flags) : "memory");
  __syncthreads();
  if (ticket == 2 * kTiles - 1) out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

__global__ void count_too(int*, int*, bool is_right) {
  if (is_right) cudaGridDependencySynchronize();
  raise(flags);
}

PROBE(third_kernel_takes_tickets_before_its_wait, "stream-race") {
  run({produce_and_take_a_ticket, gather_after_two_kernels, count_too}, false);
}
PROBE(third_kernel_takes_tickets_after_its_wait, "clean", kVirtualOnly) {
  run({produce_and_take_a_ticket, gather_after_two_kernels, count_too}, true);
}

__global__ void poll_in_some_scope(int* out, int* in, bool is_right) {
  int* flag = flags + blockIdx.x;
  while ((is_right ? atomicAdd(flag, 0) : atomicAdd_block(flag, 0)) == 0) {  // <- fault
  }
  __threadfence();
  if (threadIdx.x < kTile) out[own_element()] = in[own_element()];
}

PROBE(dependent_kernel_polls_in_its_blocks_scope, "stream-race") { run({produce_tiles, poll_in_some_scope}, false); }
PROBE(dependent_kernel_polls_in_the_devices_scope, "clean") { run({produce_tiles, poll_in_some_scope}, true); }

__global__ void poll_and_load(int* out, int* in, bool is_right) {
  await_for_the_block(flags + blockIdx.x);
  if (threadIdx.x < kTile) out[own_element()] = is_right ? in[own_element()] : __ldg(in + own_element());  // <- fault
}

PROBE(polled_tile_is_read_through_the_read_only_cache, "stream-race") { run({produce_tiles, poll_and_load}, false); }
PROBE(polled_tile_is_read_with_a_plain_load, "clean") { run({produce_tiles, poll_and_load}, true); }

__global__ void read_tiles(int* out, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x < kTile) out[own_element()] = in[own_element()] + 1;  // <- fault
  raise(flags + blockIdx.x);
}

__global__ void clear_tiles(int*, int* in, bool is_right) {
  await_for_the_block(flags + (is_right ? blockIdx.x : blockIdx.x ^ 1));
  if (threadIdx.x < kTile) in[own_element()] = 0;  // <- fault
}

PROBE(dependent_kernel_clears_a_tile_that_is_being_read, "stream-race") { run({read_tiles, clear_tiles}, false); }
PROBE(dependent_kernel_clears_a_tile_that_has_been_read, "clean") { run({read_tiles, clear_tiles}, true); }

__global__ void produce_with_volatile_flags(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x < kTile) in[own_element()] = own_element() + 1;  // <- fault
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) static_cast<volatile int*>(flags)[blockIdx.x] = 1;
}

// The first load brings the tile's line into the cache. The flag is lowered for the next round.
__global__ void consume_from_a_cached_line(int* out, int* in, bool is_right) {
  if (threadIdx.x == 0) {
    volatile int* flag = flags + blockIdx.x;
    out[own_element()] = in[(blockIdx.x ^ 1) * kTile];
    while (*flag == 0) {
    }
    if (is_right) __threadfence();
    *flag = 0;
  }
  __syncthreads();
  if (threadIdx.x < kTile) out[own_element()] = in[own_element()];  // <- fault
}

void run_one_tile_beside_old_data(bool is_right) {
  const Buffer<int> out(kTile, 0), in(kThreads, iota);
  produce_with_volatile_flags<<<1, kThreads>>>(out, in, is_right);
  launch_early(consume_from_a_cached_line, out, in, is_right);
  cudaDeviceSynchronize();
  if (is_right) EXPECT(out.holds([](int i) { return i + 1; }));
}

PROBE(dependent_kernel_polls_with_no_fence_and_a_stale_line, "stream-race") { run_one_tile_beside_old_data(false); }
PROBE(dependent_kernel_polls_fences_and_lowers_the_flag, "clean") { run_one_tile_beside_old_data(true); }

// Chains of three kernels, in which the second vouches for the first.

__global__ void produce_for_a_chain(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x < kTile) in[own_element()] = own_element() + 1;  // <- fault
  raise(flags + blockIdx.x);
}

template <bool kPolls>
__global__ void relay(int*, int*, bool is_right) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (!is_right) raise(&relayed);
  kPolls ? await_for_the_block(flags + blockIdx.x) : cudaGridDependencySynchronize();
  if (is_right) raise(&relayed);
}

__global__ void await_the_relay(int* out, int* in, bool) {
  await_for_the_block(&relayed, kTiles);
  if (blockIdx.x == 0) out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(second_kernel_signals_before_it_polls, "stream-race") {
  run({produce_for_a_chain, relay<true>, await_the_relay}, false);
}
PROBE(second_kernel_signals_after_it_polls, "clean") { run({produce_for_a_chain, relay<true>, await_the_relay}, true); }
PROBE(second_kernel_signals_before_it_waits, "stream-race") {
  run({produce_for_a_chain, relay<false>, await_the_relay}, false);
}
PROBE(second_kernel_signals_after_it_waits, "clean") {
  run({produce_for_a_chain, relay<false>, await_the_relay}, true);
}

// It would never end if each kernel took over a copy of all that the others hold.
__global__ void run_a_layer(int* out, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  const int layer = static_cast<int>(in - out);
  await_for_the_block(flags, layer * kTiles);
  if (threadIdx.x < kTile) ++out[(own_element() + layer * kTile) % kThreads];
  raise(flags);
}

PROBE(long_chain_of_kernels_shares_one_counter, "clean") {
  constexpr int kLayers = 100;
  const Buffer<int> out(kThreads, 0);
  for (int layer = 0; layer < kLayers; ++layer) launch_early(run_a_layer, out, out + layer, true, nullptr, kTiles);
  EXPECT(out.is_all(kLayers));
}

__global__ void poll_and_trigger(int*, int*, bool is_right) {
  if (threadIdx.x == 0) await(flags + blockIdx.x);
  if (is_right) __syncthreads();
  cudaTriggerProgrammaticLaunchCompletion();
}

__global__ void poll_and_exit(int*, int*, bool is_right) {
  if (threadIdx.x == 0) await(flags + (is_right ? blockIdx.x : 0));
}

__global__ void consume_unasked(int* out, int* in, bool) {
  if (blockIdx.x == 0) out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(second_kernel_triggers_while_one_thread_polls, "stream-race") {
  run({produce_for_a_chain, poll_and_trigger, consume_unasked}, false);
}
PROBE(second_kernel_triggers_after_its_poll, "clean") {
  run({produce_for_a_chain, poll_and_trigger, consume_unasked}, true);
}
PROBE(second_kernel_exits_after_polling_one_flag, "stream-race") {
  run({produce_for_a_chain, poll_and_exit, consume_unasked}, false);
}
PROBE(second_kernel_exits_after_polling_all_flags, "clean") {
  run({produce_for_a_chain, poll_and_exit, consume_unasked}, true);
}

}  // namespace
