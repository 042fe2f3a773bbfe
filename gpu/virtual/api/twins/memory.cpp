// Allocating and freeing.

#include <cuda_runtime_api.h>

#include "gpu/virtual/api/twins/nodes.h"

using namespace lockstep::vgpu;

namespace {

// Watching all of a large workspace would cost shadow memory for bytes that nothing ever touches.
constexpr size_t kWatchedAtAllocation = 1 << 20;

Address allocate(Runtime& runtime, size_t size, MemoryKind kind) {
  const Context& context = runtime.context();
  require(size > 0 || kApi == Api::runtime || kind != MemoryKind::device);
  if (size == 0) return 0;
  const Address address = runtime.machine.allocate(size, kind, host_thread().device);
  require(address != 0, Status::out_of_memory);
  if (kind != MemoryKind::device) runtime.scheduler.expect_host_to_watch();
  if (!context.is_primary()) runtime.owners[address] = context.number;
  return address;
}

template <class Pointer>
Result allocate_now(Pointer* pointer, size_t size, MemoryKind kind, const void* caller = nullptr,
                    const char* call = __builtin_FUNCTION()) {
  return starting_work(call, [&](Runtime& runtime) {
    runtime.throw_if_faulted();
    required(pointer) = std::bit_cast<Pointer>(runtime.framework ? runtime.framework->reuse_pinned(size, caller) : 0);
    if (*pointer) return;
    runtime.streams.refuse_if_capturing(host_thread().capture_mode);
    *pointer = std::bit_cast<Pointer>(allocate(runtime, size, kind));
    // NVIDIA's guide has allocation synchronise all streams, and programs lean on that to finish a cudaMemcpy.
    runtime.scheduler.observe_what_has_run();
  });
}

void require_kind(Runtime& runtime, const char* call, DevicePointer pointer, std::initializer_list<MemoryKind> kinds) {
  const auto allocation = runtime.machine.allocation_at(address_of(pointer));
  if (!allocation || std::count(kinds.begin(), kinds.end(), allocation->kind) > 0) return;
  runtime.machine.findings().add({.kind = FindingKind::invalid_free,
                                  .kernel = call,
                                  .message = allocation->name + " is not of a kind that " + call + " releases"});
  throw Refusal{Status::invalid_value};
}

// A graph's memory stays at its address for the next launch, and is only closed off meanwhile.
void close_graph_memory(Machine& machine, Address base) {
  if (const auto allocation = machine.allocation_at(base)) machine.mark_accessible(base, allocation->size, false);
}

// The memory exists only from this point of a stream on, so the allocation counts as a write that leaves no value.
Task allocation_task(Runtime& runtime, DevicePointer& pointer, size_t size, int device, bool in_graph) {
  const Address base = runtime.machine.allocate(size, MemoryKind::device, device);
  require(base != 0, Status::out_of_memory);
  pointer = device_pointer(base);
  if (in_graph) runtime.graph_memory.insert(base);
  return {.on_device = [&machine = runtime.machine, base, size, device](const Queue& queue) {
    if (!machine.allocation_at(base)) return;
    machine.mark_accessible(base, size, true);
    machine.begin(LOCKSTEP_TWIN("cudaMallocAsync", "cuMemAllocAsync"), queue.on(device))
        .write({base, std::min(size, kWatchedAtAllocation)}, "the allocation");
    machine.mark_undefined(base, size);
  }};
}

Task release_task(Runtime& runtime, DevicePointer pointer, bool in_graph) {
  const Address base = address_of(pointer);
  require_kind(runtime, LOCKSTEP_TWIN("cudaFreeAsync", "cuMemFreeAsync"), pointer, {MemoryKind::device});
  const auto allocation = runtime.machine.allocation_at(base);
  if (!allocation || allocation->base != base) require(runtime.machine.free(base));  // which says what is wrong
  const bool of_graph = runtime.graph_memory.contains(base);
  require(of_graph || !in_graph);
  runtime.stream_ordered_memory.erase(base);
  runtime.pools.note_release(base);
  runtime.owners.erase(base);
  const auto release = [&machine = runtime.machine, base, of_graph](const Queue& queue) {
    if (of_graph) return close_graph_memory(machine, base);
    machine.free(base, queue);
  };
  return {.on_device = release, .held_bytes = allocation->size};
}

// cudaFree waits for no use of memory from cudaMallocAsync, so it is a free on a stream of its own.
bool free_without_waiting(Runtime& runtime, DevicePointer pointer) {
  const auto found = runtime.stream_ordered_memory.find(address_of(pointer));
  if (found == runtime.stream_ordered_memory.end()) return false;
  Frontier after = std::move(found->second);
  runtime.stream_ordered_memory.erase(found);
  const auto allocation = runtime.machine.allocation_at(address_of(pointer));
  if (!allocation) return false;
  const StreamId track = runtime.scheduler.lease_track(after);
  runtime.scheduler.submit(release_task(runtime, pointer, false), allocation->device, track, after);
  runtime.scheduler.release_track(track);
  runtime.scheduler.wait(after);
  return !runtime.machine.allocation_at(address_of(pointer));  // after a sticky error the task is dropped
}

// Frees after a sticky error too, so that the error is not followed by leaks.
Result free_now(const char* call, DevicePointer pointer, std::initializer_list<MemoryKind> kinds,
                const void* caller = nullptr) {
  return guarded(call, [&](Runtime& runtime) {
    if (!pointer) return runtime.throw_if_faulted();
    if (runtime.framework && runtime.framework->keep_pinned(address_of(pointer), caller)) return;
    runtime.streams.refuse_if_capturing(host_thread().capture_mode);
    require_kind(runtime, call, pointer, kinds);
    if (free_without_waiting(runtime, pointer)) return runtime.throw_if_faulted();
    runtime.scheduler.wait_for_all();
    if (runtime.graph_memory.contains(address_of(pointer))) {
      close_graph_memory(runtime.machine, address_of(pointer));
    } else {
      require(runtime.machine.free(address_of(pointer)));
      runtime.owners.erase(address_of(pointer));
    }
    runtime.throw_if_faulted();
  });
}

Result allocate_in_order(DevicePointer* pointer, size_t size, std::optional<PoolHandle> from, cudaStream_t handle,
                         const char* call = __builtin_FUNCTION()) {
  return on_device(call, [&](Runtime& runtime) {
    Stream& stream = runtime.stream(handle);
    Pool& pool = runtime.pools.handles.at(from.value_or(runtime.pools.current_of(stream.device)));
    required(pointer) = {};
    if (size == 0) return;
    Task task = allocation_task(runtime, *pointer, size, pool.device, stream.captured.active());
    runtime.streams.submit(stream, std::move(task), NodeType::allocation);
    if (stream.captured.active()) return;
    runtime.stream_ordered_memory[address_of(*pointer)] = stream.after;
    Pools::note_allocation(pool, address_of(*pointer), size);
  });
}

}  // namespace

extern "C" {

Result LOCKSTEP_TWIN(cudaMalloc, cuMemAlloc_v2)(DevicePointer* pointer, size_t size) {
  return allocate_now(pointer, size, MemoryKind::device);
}
Result LOCKSTEP_TWIN(cudaMallocHost, cuMemAllocHost_v2)(void** pointer, size_t size) {
  return allocate_now(pointer, size, MemoryKind::pinned);
}
Result LOCKSTEP_TWIN(cudaHostAlloc, cuMemHostAlloc)(void** pointer, size_t size, unsigned) {
  return allocate_now(pointer, size, MemoryKind::pinned, __builtin_return_address(0));
}
Result LOCKSTEP_TWIN(cudaMallocManaged, cuMemAllocManaged)(DevicePointer* pointer, size_t size, unsigned flags) {
  // Unlike the other allocators, this one is documented to refuse a size of zero.
  if (size == 0 || (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)) {
    return refuse();
  }
  return allocate_now(pointer, size, MemoryKind::managed);
}

Result LOCKSTEP_TWIN(cudaFree, cuMemFree_v2)(DevicePointer pointer) {
  return free_now(LOCKSTEP_TWIN("cudaFree", "cuMemFree"), pointer, {MemoryKind::device, MemoryKind::managed});
}
Result LOCKSTEP_TWIN(cudaFreeHost, cuMemFreeHost)(void* pointer) {
  return free_now(__func__, device_pointer(address_of(pointer)), {MemoryKind::pinned}, __builtin_return_address(0));
}

Result LOCKSTEP_TWIN(cudaMallocAsync, cuMemAllocAsync)(DevicePointer* pointer, size_t size, cudaStream_t stream) {
  return allocate_in_order(pointer, size, std::nullopt, stream);
}

Result LOCKSTEP_TWIN(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync)(DevicePointer* pointer, size_t size,
                                                                       PoolHandle pool, cudaStream_t stream) {
  return allocate_in_order(pointer, size, pool, stream);
}

Result LOCKSTEP_TWIN(cudaFreeAsync, cuMemFreeAsync)(DevicePointer pointer, cudaStream_t handle) {
  return on_device([&](Runtime& runtime) {
    Stream& stream = runtime.stream(handle);
    if (!pointer) return;
    runtime.streams.submit(stream, release_task(runtime, pointer, stream.captured.active()), NodeType::release);
  });
}

Result LOCKSTEP_TWIN(cudaGraphAddMemAllocNode, cuGraphAddMemAllocNode)(
    cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, size_t count,
    LOCKSTEP_TWIN(cudaMemAllocNodeParams, CUDA_MEM_ALLOC_NODE_PARAMS) * parameters) {
  return add_node(node, graph, after, count, [&](Runtime& runtime) {
    const int device = required(parameters).poolProps.location.id;
    runtime.primary_context(device);
    require(parameters->bytesize > 0);
    return GraphNode{NodeType::allocation,
                     allocation_task(runtime, parameters->dptr, parameters->bytesize, device, true)};
  });
}

Result LOCKSTEP_TWIN(cudaGraphAddMemFreeNode, cuGraphAddMemFreeNode)(cudaGraphNode_t* node, cudaGraph_t graph,
                                                                     const cudaGraphNode_t* after, size_t count,
                                                                     DevicePointer pointer) {
  return add_node(node, graph, after, count, [&](Runtime& runtime) {
    require(address_of(pointer) != 0);
    return GraphNode{NodeType::release, release_task(runtime, pointer, true)};
  });
}

Result LOCKSTEP_TWIN(cudaStreamAttachMemAsync, cuStreamAttachMemAsync)(cudaStream_t, DevicePointer, size_t, unsigned) {
  return accept_hint();
}

Result LOCKSTEP_TWIN(cudaHostRegister, cuMemHostRegister_v2)(void* memory, size_t size, unsigned) {
  return on_device([&](Runtime& runtime) {
    require(memory && size > 0);
    require(runtime.machine.register_host(memory, size, runtime.context().device), Status::already_registered);
    if (!runtime.context().is_primary()) runtime.owners[address_of(memory)] = runtime.context().number;
    runtime.scheduler.expect_host_to_watch();
    page_guard::expect(address_of(memory), size);
  });
}

Result LOCKSTEP_TWIN(cudaHostUnregister, cuMemHostUnregister)(void* memory) {
  return guarded([&](Runtime& runtime) {
    const auto allocation = runtime.machine.allocation_at(address_of(memory));
    require(allocation && allocation->kind == MemoryKind::registered, Status::not_registered);
    runtime.scheduler.wait_for_all();
    require(runtime.machine.free(address_of(memory)));
    runtime.owners.erase(address_of(memory));
  });
}

Result LOCKSTEP_TWIN(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2)(DevicePointer* on_card, void* on_host,
                                                                             unsigned) {
  return on_device([&](Runtime& runtime) {
    const auto allocation = runtime.machine.allocation_at(address_of(on_host));
    require(allocation && lies_on_host(allocation->kind));
    required(on_card) = device_pointer(address_of(on_host));
    runtime.host_races.add_reachable(allocation->base);
  });
}

Result LOCKSTEP_TWIN(cudaHostGetFlags, cuMemHostGetFlags)(unsigned* flags, void* memory) {
  DevicePointer on_card{};
  if (flags) *flags = cudaHostAllocPortable | cudaHostAllocMapped;  // as all pinned memory is here
  return LOCKSTEP_TWIN(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2)(flags ? &on_card : nullptr, memory, 0);
}

Result LOCKSTEP_TWIN(cudaMemGetInfo, cuMemGetInfo_v2)(size_t* free, size_t* total) {
  return on_device([&](Runtime& runtime) {
    if (free) *free = runtime.card().memory - runtime.machine.allocated_bytes(runtime.context().device);
    if (total) *total = runtime.card().memory;
  });
}

}  // extern "C"
