// Kernels of different streams that share a counter, a lock or a flag. Each holds in whichever order they run.
#include <initializer_list>

#include "gpu/virtual/probes/probe.h"

namespace {

using namespace probes;

constexpr int kStreams = 4;

template <class Launch>
void on_each_stream(Launch launch) {
  const Stream streams[kStreams];
  for (int index = 0; index < kStreams; ++index) launch(index, streams[index].handle);
  OK(cudaDeviceSynchronize());
}

__global__ void sum_by_ticket(int* parts, int own, int* count, int awaited, int* sum) {
  if (own >= 0) parts[own] = 1;  // <- fault
  __threadfence();
  if (atomicAdd(count, 1) != awaited - 1) return;
  __threadfence();
  for (int part = 0; part < kStreams; ++part) *sum += parts[part];  // <- fault
}

PROBE(stream_with_an_earlier_ticket_sums, "stream-race") {
  const Buffer<int> parts(kStreams, 0), count(1, 0), sum(1, 0);
  on_each_stream([&](int own, cudaStream_t stream) { sum_by_ticket<<<1, 1, 0, stream>>>(parts, own, count, 3, sum); });
}

PROBE(stream_with_the_last_ticket_sums, "clean") {
  const Buffer<int> parts(kStreams, 0), count(1, 0), sum(1, 0);
  on_each_stream([&](int own, cudaStream_t stream) { sum_by_ticket<<<1, 1, 0, stream>>>(parts, own, count, 4, sum); });
  EXPECT(sum.is_all(kStreams));
}

PROBE(stream_with_the_last_ticket_sums_what_earlier_kernels_wrote, "clean") {
  const Buffer<int> parts(kStreams, 0), count(1, 0), sum(1, 0);
  on_each_stream([&](int own, cudaStream_t stream) {
    set(parts + own, 1, 1, stream);
    sum_by_ticket<<<1, 1, 0, stream>>>(parts, -1, count, kStreams, sum);
  });
  EXPECT(sum.is_all(kStreams));
}

__global__ void sum_in_a_tree(int* parts, int own, int* counts, int* sum) {
  parts[own] = 1;
  __threadfence();
  if (atomicAdd(counts + own / 2, 1) == 0) return;
  __threadfence();
  if (atomicAdd(counts + 2, 1) == 0) return;
  __threadfence();
  *sum = parts[0] + parts[1] + parts[2] + parts[3];
}

PROBE(streams_meet_in_a_tree_of_counters, "clean") {
  const Buffer<int> parts(kStreams, 0), counts(3, 0), sum(1, 0);
  on_each_stream([&](int own, cudaStream_t stream) { sum_in_a_tree<<<1, 1, 0, stream>>>(parts, own, counts, sum); });
  EXPECT(sum.is_all(kStreams));
}

__global__ void count_and_add(int* calls, int* sum) {
  if (atomicAdd(calls, 1) > 100) calls[1] = 1;
  __threadfence();
  ++*sum;  // <- fault
  __threadfence();
  atomicAdd(calls, 1);
}

PROBE(streams_share_a_statistic_and_no_event, "stream-race") {
  const Buffer<int> calls(2, 0), sum(1, 0);
  on_each_stream([&](int, cudaStream_t stream) { count_and_add<<<1, 1, 0, stream>>>(calls, sum); });
}

__global__ void add_under_a_lock(int* lock, int* sum) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  ++*sum;
  __threadfence();
  *static_cast<volatile int*>(lock) = 0;
}

PROBE(streams_add_under_one_lock, "clean") {
  const Buffer<int> lock(1, 0), sum(1, 0);
  on_each_stream([&](int, cudaStream_t stream) {
    for (int round = 0; round < 3; ++round) add_under_a_lock<<<2, 1, 0, stream>>>(lock, sum);
  });
  EXPECT(sum.is_all(kStreams * 3 * 2));
}

PROBE(streams_add_under_one_lock_thousands_of_times, "clean") {
  constexpr int kRounds = 1500;
  const Buffer<int> lock(1, 0), sum(1, 0);
  on_each_stream([&](int, cudaStream_t stream) {
    for (int round = 0; round < kRounds; ++round) add_under_a_lock<<<1, 1, 0, stream>>>(lock, sum);
  });
  EXPECT(sum.is_all(kStreams * kRounds));
}

// So many launches make the first ones run before the last is queued.
PROBE(lock_was_last_held_too_many_kernels_ago, "unchecked", kVirtualOnly) {
  const Buffer<int> locks(2, 0), sums(2, 0);
  const Stream first, second;
  add_under_a_lock<<<1, 1, 0, first>>>(locks, sums);
  for (int round = 0; round < 3000; ++round) add_under_a_lock<<<1, 1, 0, first>>>(locks + 1, sums + 1);
  add_under_a_lock<<<1, 1, 0, second>>>(locks, sums);
  OK(cudaDeviceSynchronize());
}

// All that it does would show if a rerun were not kept apart, or began with other values than the first run.
__global__ void use_scratch_under_a_lock(int* lock, int* sum, int* scratch, const int* table) {
  auto* step = static_cast<int*>(malloc(sizeof(int)));
  *step = table[(*scratch)++];
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *sum += *step;
  __threadfence();
  atomicExch(lock, 0);
  free(step);
}

PROBE(streams_with_one_lock_allocate_overwrite_and_free, "clean") {
  constexpr int kRounds = 3;
  const Buffer<int> lock(1, 0), table(1, 1);
  const Pinned sum(1);
  *sum.data() = 0;
  on_each_stream([&](int, cudaStream_t stream) {
    for (int round = 0; round < kRounds; ++round) {
      int* scratch;
      OK(cudaMallocAsync(&scratch, round == 1 ? 8 << 20 : sizeof(int), stream));
      OK(cudaMemsetAsync(scratch, 0, sizeof(int), stream));
      use_scratch_under_a_lock<<<1, 1, 0, stream>>>(lock, sum.data(), scratch, table);
      OK(cudaMemsetAsync(scratch, 0x7f, sizeof(int), stream));
      OK(cudaFreeAsync(scratch, stream));
    }
  });
  EXPECT(*sum.data() == kStreams * kRounds);
}

// What the host does between the launches must not confuse a rerun that reaches back over them.
__global__ void expect_step(const int* step, int* count, int expected) {
  if (*step != expected || atomicAdd(count, 1) != 0) __trap();
}

PROBE(host_changes_pinned_memory_between_kernels_that_share_a_lock, "clean") {
  const Buffer<int> lock(1, 0), sum(1, 0);
  const Pinned words(2048);
  int *step = words.data(), *count = step + 1024;
  const Stream streams[kStreams], own;
  for (int round = 0; round < kStreams; ++round) {
    add_under_a_lock<<<1, 1, 0, streams[round]>>>(lock, sum);
    *step = round, *count = 0;
    expect_step<<<1, 1, 0, own>>>(step, count, round);
    OK(cudaStreamSynchronize(own));
  }
  EXPECT(sum.is_all(kStreams));
}

__global__ void take_a_slot(int* lock, int* taken, int* slot) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *slot = (*taken)++;
  __threadfence();
  atomicExch(lock, 0);
}

__global__ void fill_a_slot(int* slots, const int* slot, int expected) {
  if (*slot != expected) __trap();
  ++slots[expected];
}

// In another order the slots would differ, and so would the copies and the arguments.
void pass_slots_through_the_host(bool copies) {
  const Buffer<int> lock(1, 0), taken(1, 0), own_slots(kStreams, 0), slots(kStreams, 0);
  const Pinned pinned(kStreams);
  on_each_stream([&](int own, cudaStream_t stream) {
    int* slot = (copies ? own_slots.data() : pinned.data()) + own;
    take_a_slot<<<1, 1, 0, stream>>>(lock, taken, slot);
    if (copies) OK(cudaMemcpyAsync(pinned.data() + own, slot, sizeof(int), cudaMemcpyDeviceToHost, stream));
    if (own % 2 != 0) return;
    OK(cudaStreamSynchronize(stream));
    fill_a_slot<<<1, 1, 0, stream>>>(slots, slot, pinned.data()[own]);
    add_under_a_lock<<<1, 1, 0, stream>>>(lock, slots + pinned.data()[own]);
  });
  EXPECT(taken.is_all(kStreams));
}

PROBE(slots_from_under_a_lock_are_copied_to_the_host, "clean") { pass_slots_through_the_host(true); }
PROBE(slots_from_under_a_lock_are_read_by_the_host, "clean") { pass_slots_through_the_host(false); }

__global__ void use_a_slot(int* slots, const int* slot) { ++slots[*slot]; }

PROBE(slots_from_under_a_lock_pass_through_a_host_function, "clean") {
  constexpr int kApart = 1024;
  const Buffer<int> lock(1, 0), taken(1, 0), slots(kStreams, 0), other_slots(kStreams, 0);
  const Pinned pinned(2 * kApart);
  on_each_stream([&](int own, cudaStream_t stream) {
    int* slot = own == 0 ? pinned.data() : other_slots + own;
    take_a_slot<<<1, 1, 0, stream>>>(lock, taken, slot);
    if (own == 0) {
      const auto pass_on = [](void* words) { static_cast<int*>(words)[kApart] = static_cast<int*>(words)[0]; };
      OK(cudaLaunchHostFunc(stream, pass_on, slot));
      slot += kApart;
    }
    use_a_slot<<<1, 1, 0, stream>>>(slots, slot);
    add_under_a_lock<<<1, 1, 0, stream>>>(lock, other_slots);
  });
  EXPECT(slots.is_all(1));
}

template <bool kIsForSystem>
__global__ void add_beside_a_peer(int* lock, int* sum) {
  while ((kIsForSystem ? atomicCAS_system(lock, 0, 1) : atomicCAS(lock, 0, 1)) != 0) {
  }
  kIsForSystem ? __threadfence_system() : __threadfence();
  ++*sum;  // <- fault
  kIsForSystem ? __threadfence_system() : __threadfence();
  kIsForSystem ? atomicExch_system(lock, 0) : atomicExch(lock, 0);
}

void add_on_two_devices(void (*kernel)(int*, int*)) {
  const Buffer<int> lock(1, 0), sum(1, 0);
  OK(cudaSetDevice(1));
  OK(cudaDeviceEnablePeerAccess(0, 0));
  for (const int device : {1, 0}) {
    OK(cudaSetDevice(device));
    kernel<<<1, 1>>>(lock, sum);
  }
  for (const int device : {1, 0}) {
    OK(cudaSetDevice(device));
    OK(cudaDeviceSynchronize());
  }
  EXPECT(sum.is_all(2));
}

PROBE(two_devices_share_a_lock_whose_scope_is_one, "stream-race", kVirtualOnly, 2) {
  add_on_two_devices(add_beside_a_peer<false>);
}
PROBE(two_devices_share_a_lock_whose_scope_is_the_system, "clean", kVirtualOnly, 2) {
  add_on_two_devices(add_beside_a_peer<true>);
}

__global__ void test_and_then_set(int* lock, int* sum, bool tests_exchange) {
  do {
    while (*static_cast<volatile int*>(lock) != 0) {
    }
  } while (atomicExch(lock, 1) != 0 && tests_exchange);
  __threadfence();
  ++*sum;  // <- fault
  __threadfence();
  atomicExch(lock, 0);
}

void test_and_set_on_each_stream(bool tests_exchange) {
  const Buffer<int> lock(1, 0), sum(1, 0);
  on_each_stream([&](int, cudaStream_t stream) { test_and_then_set<<<1, 1, 0, stream>>>(lock, sum, tests_exchange); });
  EXPECT(!tests_exchange || sum.is_all(kStreams));
}

PROBE(streams_take_a_lock_that_they_have_only_seen_free, "stream-race") { test_and_set_on_each_stream(false); }
PROBE(streams_test_a_lock_and_their_exchange_too, "clean") { test_and_set_on_each_stream(true); }

__global__ void try_for_a_while(int* lock, int* sum, bool traps) {
  int tries = 1000;
  while (atomicCAS(lock, 0, 1) != 0 && --tries > 0) {
  }
  if (tries == 0 && traps) __trap();
  __threadfence();
  ++*sum;  // <- fault
  __threadfence();
  atomicExch(lock, 0);
}

void try_on_each_stream(bool traps) {
  const Buffer<int> lock(1, 0), sum(1, 0);
  on_each_stream([&](int, cudaStream_t stream) { try_for_a_while<<<1, 1, 0, stream>>>(lock, sum, traps); });
  EXPECT(!traps || sum.is_all(kStreams));
}

PROBE(streams_give_up_on_a_lock_and_go_on, "stream-race") { try_on_each_stream(false); }
PROBE(streams_would_trap_if_they_gave_up_on_a_lock, "clean") { try_on_each_stream(true); }

// The count of finished entries does not say which those are.
__global__ void enqueue_or_sum(int* counts, int* queue, int* sum, bool waits_for_all) {
  if (sum == nullptr) {
    queue[atomicAdd(counts, 1)] = 1;  // <- fault
    __threadfence();
    atomicAdd(counts + 1, 1);
    return;
  }
  const int finished = atomicAdd(counts + 1, 0);
  __threadfence();
  if (waits_for_all && finished < kStreams - 1) return;
  for (int i = 0; i < finished; ++i) *sum += __ldcg(queue + i);
}

void enqueue_on_all_streams_but_one(bool waits_for_all) {
  const Buffer<int> counts(2, 0), queue(kStreams, 0), sum(1, 0);
  on_each_stream([&](int own, cudaStream_t stream) {
    enqueue_or_sum<<<1, 1, 0, stream>>>(counts, queue, own == 0 ? sum.data() : nullptr, waits_for_all);
  });
}

PROBE(stream_reads_as_many_entries_as_others_have_finished, "stream-race") { enqueue_on_all_streams_but_one(false); }
PROBE(stream_reads_the_entries_once_all_are_finished, "clean") { enqueue_on_all_streams_but_one(true); }

// The length is tested, so it looks like a flag. Each block has a bit of the lock, and a list.
__global__ void append_under_a_bit(int* lock, volatile int* lengths) {
  const int bit = 1 << blockIdx.x;
  while ((atomicOr(lock, bit) & bit) != 0) {
  }
  __threadfence();
  const int length = lengths[blockIdx.x];
  if (length < kStreams) lengths[blockIdx.x] = length + 1;
  ++const_cast<int*>(lengths)[gridDim.x + blockIdx.x];
  __threadfence();
  atomicAnd(lock, ~bit);
}

PROBE(streams_append_under_the_bits_of_one_lock, "clean") {
  const Buffer<int> lock(1, 0), lengths(6, 0);
  on_each_stream([&](int, cudaStream_t stream) { append_under_a_bit<<<3, 1, 0, stream>>>(lock, lengths); });
  EXPECT(lengths.is_all(kStreams));
}

// Each sum lies beside its step, so the first load brings it into the cache.
__global__ void add_under_a_lock_each(int* locks, int* pairs, int count, bool acquires) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const int step = pairs[2 * i];
    while (atomicCAS(locks + i, 0, 1) != 0) {
    }
    if (acquires) __threadfence();
    pairs[2 * i + 1] += step;  // <- fault
    __threadfence();
    atomicExch(locks + i, 0);
  }
}

void add_under_many_locks(int count, bool acquires) {
  const Buffer<int> locks(count, 0), pairs(2 * count, 1);
  on_each_stream(
      [&](int, cudaStream_t stream) { add_under_a_lock_each<<<1, 128, 0, stream>>>(locks, pairs, count, acquires); });
  if (acquires) EXPECT(pairs.at(2 * count - 1) == 1 + kStreams);
}

PROBE(streams_take_a_lock_with_no_fence_and_a_stale_line, "stream-race") { add_under_many_locks(1, false); }
PROBE(one_warp_holds_its_locks_while_others_take_thousands, "clean") { add_under_many_locks(20000, true); }

__global__ void reduce_and_reset(int* count) {
  __threadfence();
  if (atomicAdd(count, 1) == gridDim.x - 1) *count = 0;  // <- fault
}

PROBE(reductions_on_several_streams_reset_one_counter, "stream-race") {
  const Buffer<int> counts(kStreams, 0);
  on_each_stream([&](int, cudaStream_t stream) { reduce_and_reset<<<8, 1, 0, stream>>>(counts); });
}

PROBE(reductions_on_several_streams_reset_their_own_counters, "clean") {
  const Buffer<int> counts(kStreams, 0);
  on_each_stream([&](int own, cudaStream_t stream) { reduce_and_reset<<<8, 1, 0, stream>>>(counts + own); });
  EXPECT(counts.is_all(0));
}

__global__ void reduce_by_last_block(int* parts, int* count, int* sum) {
  parts[blockIdx.x] = 1;  // <- fault
  __threadfence();
  if (atomicAdd(count, 1) != gridDim.x - 1) return;
  __threadfence();
  for (int part = 0; part < gridDim.x; ++part) *sum += parts[part];  // <- fault
  __threadfence();
  atomicExch(count, 0);
}

void reduce_on_each_stream(bool shares_counter) {
  constexpr int kBlocks = 8;
  const Buffer<int> parts(kStreams * kBlocks, 0), counts(kStreams, 0), sums(kStreams, 0);
  on_each_stream([&](int own, cudaStream_t stream) {
    reduce_by_last_block<<<kBlocks, 1, 0, stream>>>(parts + own * kBlocks, counts + (shares_counter ? 0 : own),
                                                    sums + own);
  });
  EXPECT(shares_counter || sums.is_all(kBlocks));
}

PROBE(reductions_on_several_streams_count_their_blocks_together, "data-race") { reduce_on_each_stream(true); }
PROBE(reductions_on_several_streams_count_their_blocks_apart, "clean") { reduce_on_each_stream(false); }

__global__ void use_around_a_lock(int* lock, int* value, int* seen) {
  if (seen == nullptr) *value = 1;  // <- fault
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  ++lock[1];
  __threadfence();
  atomicExch(lock, 0);
  if (seen != nullptr) *seen = value[*seen];  // <- fault
}

PROBE(streams_share_a_lock_and_no_event, "stream-race") {
  const Buffer<int> lock(2, 0), value(1, 0), seen(kStreams, 0);
  on_each_stream([&](int own, cudaStream_t stream) {
    use_around_a_lock<<<1, 1, 0, stream>>>(lock, value, own == 0 ? nullptr : seen + own);
  });
}

__global__ void publish_or_look(int* value, volatile int* flag, int* seen, bool heeds_flag) {
  if (seen == nullptr) {
    *value = 1;  // <- fault
    __threadfence();
    *flag = 1;
    return;
  }
  int tries = heeds_flag ? 20 : 1;
  while (*flag == 0 && --tries > 0) {
  }
  if (tries == 0 && heeds_flag) return;
  __threadfence();
  *seen = *value;  // <- fault
}

void look_from_other_streams(bool heeds_flag) {
  const Buffer<int> value(1, 0), flag(1, 0), seen(kStreams, 1);
  on_each_stream([&](int own, cudaStream_t stream) {
    publish_or_look<<<1, 1, 0, stream>>>(value, flag, own == 0 ? nullptr : seen + own, heeds_flag);
  });
  if (heeds_flag) EXPECT(seen.is_all(1));
}

PROBE(stream_reads_whatever_the_flag_says, "stream-race") { look_from_other_streams(false); }
PROBE(stream_reads_only_if_the_flag_is_raised, "clean") { look_from_other_streams(true); }

PROBE(stream_reads_what_was_cleared_before_the_flag_whatever_it_says, "stream-race") {
  const Buffer<int> values(2, 0), flag(1, 0), seen(kStreams, 1);
  on_each_stream([&](int own, cudaStream_t stream) {
    if (own == 0) OK(cudaMemsetAsync(values + 1, 0, sizeof(int), stream));
    publish_or_look<<<1, 1, 0, stream>>>(values + (own != 0), flag, own == 0 ? nullptr : seen + own, false);
  });
}

// Each lane has an element and a flag.
__global__ void publish_or_look_by_lane(int* values, volatile int* flags, int* seen, bool heeds_own_flag) {
  const int lane = threadIdx.x;
  if (seen == nullptr) {
    values[lane] = 1;  // <- fault
    __threadfence();
    flags[lane] = 1;
  } else if (flags[heeds_own_flag ? lane : 0] != 0) {
    __threadfence();
    seen[lane] = values[lane];  // <- fault
  }
}

void look_by_lane(bool heeds_own_flag) {
  const Buffer<int> values(32, 0), flags(32, 0), seen(32 * kStreams, 1);
  on_each_stream([&](int own, cudaStream_t stream) {
    publish_or_look_by_lane<<<1, 32, 0, stream>>>(values, flags, own == 0 ? nullptr : seen + 32 * own, heeds_own_flag);
  });
  if (heeds_own_flag) EXPECT(seen.is_all(1));
}

PROBE(all_lanes_heed_the_first_lanes_flag_from_another_stream, "stream-race") { look_by_lane(false); }
PROBE(each_lane_heeds_its_own_flag_from_another_stream, "clean") { look_by_lane(true); }

__global__ void raise_and_look(volatile int* flag, int* is_raised, bool raises) {
  __threadfence();
  if (raises) *flag = 1;
  if (*flag == 0) is_raised[blockIdx.x] = 0;
}

PROBE(flag_that_a_stream_has_raised_again_stays_raised, "clean") {
  const Buffer<int> flag(1, 0), is_raised(kStreams, 1);
  on_each_stream([&](int own, cudaStream_t stream) {
    for (const bool raises : {true, false}) raise_and_look<<<1, 1, 0, stream>>>(flag, is_raised + own, raises);
  });
  EXPECT(is_raised.is_all(1));
}

__global__ void note_the_flag(volatile int* flag, int* was_raised) {
  for (int tries = 0; tries < 20 && *flag == 0; ++tries) {
  }
  if (*flag != 0) *was_raised = 1;
  __threadfence();
}

__global__ void act_on_the_note(const int* value, volatile int* flag, const int* was_raised, int* seen) {
  if (*was_raised != 0) *seen = *flag != 0 ? *value : 0;
}

PROBE(next_kernel_relies_on_a_flag_that_its_stream_has_seen, "clean") {
  const Buffer<int> value(1, 0), flag(1, 0), notes(kStreams, 0), seen(kStreams, 1);
  on_each_stream([&](int own, cudaStream_t stream) {
    if (own == 0) return publish_or_look<<<1, 1, 0, stream>>>(value, flag, nullptr, true);
    note_the_flag<<<1, 1, 0, stream>>>(flag, notes + own);
    act_on_the_note<<<1, 1, 0, stream>>>(value, flag, notes + own, seen + own);
  });
  EXPECT(seen.is_all(1));
}

PROBE(next_kernel_reads_whatever_its_stream_has_seen, "stream-race") {
  const Buffer<int> value(1, 0), flag(1, 0), is_raised(8 * kStreams, 1), sums(kStreams, 0);
  on_each_stream([&](int own, cudaStream_t stream) {
    if (own == 0) return publish_or_look<<<1, 1, 0, stream>>>(value, flag, nullptr, true);
    raise_and_look<<<8, 1, 0, stream>>>(flag, is_raised + 8 * own, false);
    add(sums + own, value, 1, stream);
  });
}

}  // namespace
