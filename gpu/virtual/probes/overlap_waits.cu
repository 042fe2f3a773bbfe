// Dependent kernels that share a flag with the kernel ahead, and could get past it too early. Each is faulty unless it
// is told that it `is_right`.
#include "gpu/virtual/probes/hopper.cuh"
#include "gpu/virtual/probes/probe.h"

namespace {

using namespace probes;

constexpr int kTiles = 8, kTile = kThreads / kTiles;

__device__ int flag, guarded;

__device__ int look() {
  int seen;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(&flag) : "memory");
  return seen;
}

__device__ void count_once() {
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&flag, 1);
}

// Element i of a right result is i + 1.
void run(Kernel first, Kernel second, bool is_right, int blocks = 1) {
  const Buffer<int> out(kThreads, 0), in(kThreads, 0);
  first<<<1, kThreads>>>(out, in, is_right);
  launch_early(second, out, in, is_right, nullptr, blocks);
  cudaDeviceSynchronize();
  if (is_right) EXPECT(out.holds([](int i) { return i + 1; }));
}

__global__ void count_each_tile(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  for (int tile = 0; tile < kTiles; ++tile) {
    if (threadIdx.x / kTile == tile) in[threadIdx.x] = threadIdx.x + 1;  // <- fault
    count_once();
    __syncthreads();
  }
}

__global__ void await_a_count(int* out, int* in, bool is_right) {
  while (look() < (is_right ? kTiles : kTiles - 1)) {
  }
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(dependent_kernel_waits_for_too_low_a_count, "stream-race") { run(count_each_tile, await_a_count, false); }
PROBE(dependent_kernel_waits_for_the_whole_count, "clean") { run(count_each_tile, await_a_count, true); }

// Only the fourth tile is ever awaited wrongly.
__global__ void follow_the_count(int* out, int* in, bool is_right) {
  for (int tile = 0; tile < kTiles; ++tile) {
    if (threadIdx.x == 0) {
      while (atomicAdd(&flag, 0) < tile + (is_right || tile != 3)) {
      }
      __threadfence();
    }
    __syncthreads();
    if (threadIdx.x / kTile == tile) out[threadIdx.x] = in[threadIdx.x];  // <- fault
    __syncthreads();
  }
}

PROBE(dependent_kernel_overtakes_the_count_once, "stream-race") { run(count_each_tile, follow_the_count, false); }
PROBE(dependent_kernel_stays_behind_the_count, "clean") { run(count_each_tile, follow_the_count, true); }

__global__ void raise_for_each_tile(int*, int* in, bool is_right) {
  cudaTriggerProgrammaticLaunchCompletion();
  for (int tile = 0; tile < kTiles; ++tile) {
    if (threadIdx.x / kTile == tile) in[threadIdx.x] = threadIdx.x + 1;  // <- fault
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0 && (!is_right || tile == kTiles - 1)) atomicExch(&flag, 1);
    __syncthreads();
  }
}

__global__ void await_the_flag(int* out, int* in, bool) {
  while (look() == 0) {
  }
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(every_tile_raises_the_flag_for_all, "stream-race") { run(raise_for_each_tile, await_the_flag, false); }
PROBE(last_tile_raises_the_flag_for_all, "clean") { run(raise_for_each_tile, await_the_flag, true); }

__global__ void look_once(int* out, int* in, bool is_right) {
  if (look() < kTiles) is_right ? cudaGridDependencySynchronize() : __nanosleep(100);
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(dependent_kernel_looks_once_and_naps, "stream-race") { run(count_each_tile, look_once, false); }
PROBE(dependent_kernel_looks_once_and_waits, "clean") { run(count_each_tile, look_once, true); }

// Whoever comes after a wait, its own or another's, must never be given an earlier value.
__global__ void look_after_a_wait(int* out, int*, bool) {
  if (threadIdx.x == 0 && blockIdx.x % 2 == 0) cudaGridDependencySynchronize();
  while (threadIdx.x == 0 && blockIdx.x % 2 != 0 && look() < kTiles) {
  }
  __syncthreads();
  if (threadIdx.x / kTile == blockIdx.x) out[threadIdx.x] = threadIdx.x + 1 + look() - kTiles;
}

PROBE(flag_never_goes_back_for_a_block_that_has_waited, "clean") {
  run(count_each_tile, look_after_a_wait, true, kTiles);
}

__global__ void fill_and_count(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  in[threadIdx.x] = threadIdx.x + 1;  // <- fault
  count_once();
}

__global__ void take_the_flag(int* out, int* in, bool is_right) {
  if (threadIdx.x == 0) {
    while (atomicExch(&flag, 0) == 0 && is_right) {
    }
    __threadfence();
  }
  __syncthreads();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(dependent_kernel_tries_once_to_take_the_flag, "stream-race") { run(fill_and_count, take_the_flag, false); }
PROBE(dependent_kernel_tries_until_it_has_taken_the_flag, "clean") { run(fill_and_count, take_the_flag, true); }

__global__ void test_the_only_ticket(int* out, int* in, bool is_right) {
  __shared__ int ticket;
  if (threadIdx.x == 0) {
    ticket = atomicAdd(&flag, 1);
    if (ticket > kTiles) guarded = 1;
    __threadfence();
  }
  __syncthreads();
  if (is_right) cudaGridDependencySynchronize();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(ticket_is_tested_for_another_purpose, "stream-race") { run(fill_and_count, test_the_only_ticket, false); }
PROBE(ticket_is_tested_and_a_wait_follows, "clean") { run(fill_and_count, test_the_only_ticket, true); }

template <bool kWaits>
__global__ void arrive(int* out, int* in, bool) {
  if (threadIdx.x == 0) {
    int seen = atomicAdd(&flag, 1) + 1;
    while (kWaits && seen < 2) seen = look();
    __threadfence();
  }
  __syncthreads();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(dependent_kernel_arrives_and_goes_on, "stream-race") { run(fill_and_count, arrive<false>, false); }
PROBE(dependent_kernel_arrives_last_at_a_barrier, "clean") { run(fill_and_count, arrive<true>, true); }

template <class Section>
__device__ void under_the_lock(Section section) {
  if (threadIdx.x == 0) {
    while (atomicCAS(&flag, 0, 1) != 0) {
    }
    __threadfence();
    section();
    __threadfence();
    atomicExch(&flag, 0);
  }
  __syncthreads();
}

__global__ void fill_and_lock(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  in[threadIdx.x] = threadIdx.x + 1;  // <- fault
  __syncthreads();
  under_the_lock([] { ++guarded; });
}

__global__ void share_the_lock(int* out, int* in, bool is_right) {
  under_the_lock([] { ++guarded; });
  if (is_right) cudaGridDependencySynchronize();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(shared_lock_stands_for_a_wait, "stream-race") { run(fill_and_lock, share_the_lock, false); }
PROBE(shared_lock_guards_only_its_counter, "clean") { run(fill_and_lock, share_the_lock, true); }

__global__ void read_under_the_lock(int* out, int* in, bool is_right) {
  if (is_right) cudaGridDependencySynchronize();
  out[threadIdx.x] = threadIdx.x + 1;
  under_the_lock([=] { out[0] = in[0]; });  // <- fault
}

PROBE(only_the_reader_holds_the_lock, "stream-race") { run(fill_and_lock, read_under_the_lock, false); }
PROBE(reader_waits_and_holds_the_lock, "clean") { run(fill_and_lock, read_under_the_lock, true); }

__global__ void ask_under_the_lock(int* out, int* in, bool) {
  __shared__ bool is_filled;
  under_the_lock([&] { is_filled = guarded != 0; });
  out[threadIdx.x] = is_filled ? in[threadIdx.x] : threadIdx.x + 1;
}

PROBE(lock_guards_the_news_that_data_is_ready, "clean") { run(fill_and_lock, ask_under_the_lock, true); }

__global__ void wait_under_the_lock(int* out, int* in, bool is_right) {
  if (is_right) cudaGridDependencySynchronize();
  under_the_lock([] { cudaGridDependencySynchronize(); });
  out[threadIdx.x] = in[threadIdx.x];
}

PROBE(dependent_kernel_waits_while_it_holds_the_lock, "deadlock") { run(fill_and_lock, wait_under_the_lock, false); }
PROBE(dependent_kernel_waits_before_it_takes_the_lock, "clean") { run(fill_and_lock, wait_under_the_lock, true); }

__global__ void try_the_lock(int* out, int*, bool is_right) {
  out[threadIdx.x] = threadIdx.x + 1;
  if (threadIdx.x != 0) return;
  const bool has_it = atomicCAS(&flag, 0, 1) == 0;
  __threadfence();
  if (has_it || !is_right) ++guarded;  // <- fault
  __threadfence();
  if (has_it) atomicExch(&flag, 0);
}

PROBE(dependent_kernel_ignores_that_the_lock_was_taken, "stream-race") { run(fill_and_lock, try_the_lock, false); }
PROBE(dependent_kernel_gives_up_if_the_lock_is_taken, "clean") { run(fill_and_lock, try_the_lock, true); }

__device__ int tickets;

__device__ void count_in_turn() {
  if (threadIdx.x == 0) {
    const int own = atomicAdd(&tickets, 1);
    while (look() != own) {
    }
    ++guarded;
    __threadfence();
    atomicAdd(&flag, 1);
  }
  __syncthreads();
}

__global__ void fill_and_take_a_turn(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  in[threadIdx.x] = threadIdx.x + 1;  // <- fault
  __syncthreads();
  count_in_turn();
}

__global__ void take_a_turn(int* out, int* in, bool is_right) {
  count_in_turn();
  if (is_right) cudaGridDependencySynchronize();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(ticket_lock_stands_for_a_wait, "stream-race") { run(fill_and_take_a_turn, take_a_turn, false); }
PROBE(ticket_lock_guards_only_its_counter, "clean") { run(fill_and_take_a_turn, take_a_turn, true); }

__global__ void arrive_and_await_a_count(int* out, int* in, bool is_right) {
  count_once();
  while (look() < kTiles + is_right) {
  }
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(dependent_kernel_forgets_its_own_arrival, "stream-race") {
  run(count_each_tile, arrive_and_await_a_count, false);
}
PROBE(dependent_kernel_counts_its_own_arrival, "clean") { run(count_each_tile, arrive_and_await_a_count, true); }

__global__ void wait_unless_late(int* out, int* in, bool is_right) {
  __shared__ bool is_late;
  if (threadIdx.x == 0) {
    is_late = atomicAdd(&flag, 1) >= (is_right ? kTiles : kTiles - 1);
    __threadfence();
  }
  __syncthreads();
  if (!is_late) cudaGridDependencySynchronize();
  out[threadIdx.x] = in[threadIdx.x];  // <- fault
}

PROBE(last_ticket_but_one_also_skips_the_wait, "stream-race") { run(count_each_tile, wait_unless_late, false); }
PROBE(only_the_last_ticket_skips_the_wait, "clean") { run(count_each_tile, wait_unless_late, true); }

__global__ void index_by_the_count(int* out, int* in, bool is_right) {
  const int last = look() - 1;
  cudaGridDependencySynchronize();
  out[threadIdx.x] = threadIdx.x + 1 + (in[is_right ? max(last, 0) : last] < 0);  // <- fault
}

PROBE(dependent_kernel_takes_the_count_to_be_positive, "out-of-bounds") {
  run(count_each_tile, index_by_the_count, false);
}
PROBE(dependent_kernel_allows_for_a_count_of_zero, "clean") { run(count_each_tile, index_by_the_count, true); }

__global__ void store_a_length(int*, int* in, bool) {
  cudaTriggerProgrammaticLaunchCompletion();
  if (threadIdx.x == 0) in[0] = kTiles;  // <- fault
}

template <bool kReadsEachRound>
__global__ void loop_to_the_length(int* out, int* in, bool is_right) {
  const volatile int* length = in;
  while (is_right && *length == 0) {
  }
  int sum = threadIdx.x + 1 - kTiles * (kTiles - 1) / 2;
  for (int i = 0, end = kReadsEachRound ? 0 : *length; i < (kReadsEachRound ? *length : end); ++i) {  // <- fault
    asm volatile("add.s32 %0, %0, %1;" : "+r"(sum) : "r"(i));
  }
  out[threadIdx.x] = sum;
}

PROBE(volatile_bound_of_a_loop_stands_for_a_wait, "stream-race") {
  run(store_a_length, loop_to_the_length<true>, false);
}
PROBE(volatile_count_of_a_loop_stands_for_a_wait, "stream-race") {
  run(store_a_length, loop_to_the_length<false>, false);
}
PROBE(loop_waits_for_its_bound_to_replace_a_sentinel, "clean") { run(store_a_length, loop_to_the_length<true>, true); }

__global__ void await_a_sentinel_for_a_while(int* out, int* in, bool) {
  const volatile int* length = in;
  for (int tries = 0; *length == 0; ++tries) {
    if (tries > 100000000) __trap();
  }
  out[threadIdx.x] = threadIdx.x + 1;
}

PROBE(wait_for_a_sentinel_counts_its_tries, "clean") { run(store_a_length, await_a_sentinel_for_a_while, true); }

}  // namespace
