// PyTorch's allocator. Its own carves tensors from large blocks and uses them again, which hides overruns and results
// that were never written. Here each tensor is an allocation, but it is freed when PyTorch could first use its memory
// again: at the next allocation on its stream. So a missing record_stream shows, and a program that waits in time for
// the other stream is not blamed.

#include <fmt/core.h>

#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "gpu/virtual/api/python/named_stream.h"
#include "gpu/virtual/api/python/out_of_memory.h"
#include "gpu/virtual/api/python/pinned_cache.h"
#include "gpu/virtual/api/shared/calls.h"
#include "gpu/virtual/include/framework.h"

using namespace lockstep::vgpu;

namespace {

struct Usage {
  int64_t current = 0, peak = 0, allocated = 0, freed = 0;

  void add(int64_t amount) {
    (amount > 0 ? allocated : freed) += std::abs(amount);
    current += amount;
    peak = std::max(peak, current);
  }
};

class TensorMemory final : public Framework {
 public:
  // Never destroyed, like the runtime.
  static TensorMemory& instance() {
    static TensorMemory& memory = *new TensorMemory;
    return memory;
  }

  Address allocate(size_t size, int device, StreamHandle handle) {
    Stream& stream = named_stream(runtime_, handle, device);
    const bool in_graph = stream.captured.active();
    if (!in_graph) release_for(stream, handle);
    const Address base = runtime_.machine.allocate(size, MemoryKind::device, device);
    require(base != 0, Status::out_of_memory);
    blocks_[base] = {.in_graph = in_graph};
    count(device, static_cast<int64_t>(size));
    return base;
  }

  void record_stream(Address base, StreamHandle stream) {
    if (const auto found = blocks_.find(base); found != blocks_.end()) found->second.other_streams.insert(stream);
  }

  void free(Address base, size_t size, int device, StreamHandle stream) {
    count(device, -static_cast<int64_t>(size));
    Block& block = blocks_[base];
    if (block.in_graph) return of_graphs_.push_back(base);
    for (StreamHandle other : block.other_streams) block.other_uses.join(work_of(other, device));
    freed_[{device, stream}].push_back(base);
  }

  // PyTorch's cudaFree waits for the device.
  void empty_cache() {
    if (freed_.empty()) return;
    runtime_.scheduler.wait_for_all();
    restart();
  }

  std::array<Usage, 2>& usage(int device) { return usage_[device]; }

  bool keeps(const AllocationInfo& allocation) const override {
    return allocation.kind == MemoryKind::pinned || blocks_.contains(allocation.base);
  }

  Address reuse_pinned(size_t size, const void* caller) override { return pinned_.reuse(size, caller); }
  bool keep_pinned(Address base, const void* caller) override { return pinned_.keep(base, caller); }

  void restart() override {
    for (const auto& [stream, bases] : std::exchange(freed_, {})) {
      for (const Address base : bases) release_now(base);
    }
  }

 private:
  struct Block {
    bool in_graph = false;
    std::set<StreamHandle> other_streams;
    Frontier other_uses;  // their work when it was freed
  };

  // A stream that the program made itself may be gone.
  Frontier work_of(StreamHandle handle, int device) {
    Streams& streams = runtime_.streams;
    if (is_default_stream(handle)) return streams.default_stream(handle, device, device).after;
    return streams.streams.all().contains(handle) ? streams.streams.at(handle).after : Frontier{};
  }

  void count(int device, int64_t bytes) {
    usage_[device][0].add(bytes);
    usage_[device][1].add(bytes > 0 ? 1 : -1);
  }

  void release_now(Address base) {
    blocks_.erase(base);
    if (runtime_.machine.allocation_at(base)) runtime_.machine.free(base);
  }

  Task release_task(Address base) {
    const auto release = [this, base](const Queue& queue) {
      blocks_.erase(base);
      const auto allocation = runtime_.machine.allocation_at(base);
      if (!allocation) return;
      runtime_.machine.begin("PyTorch's reuse of a freed tensor", queue.on(allocation->device))
          .write({base, allocation->size}, "the memory");
      runtime_.machine.free(base);
    };
    const auto allocation = runtime_.machine.allocation_at(base);
    return {.on_device = release, .held_bytes = allocation ? allocation->size : 0};
  }

  // On a track of its own, so that it orders nothing.
  void release_after(Frontier after, Address base, int device) {
    const StreamId track = runtime_.scheduler.lease_track(after);
    runtime_.scheduler.submit(release_task(base), device, track, after);
    runtime_.scheduler.release_track(track);
    runtime_.scheduler.limit_backlog();
  }

  void release_for(Stream& stream, StreamHandle handle) {
    Streams& streams = runtime_.streams;
    if (const auto freed = freed_.extract({stream.device, handle})) {
      // Then nothing can race with the free, which spares a task.
      const bool is_alone =
          runtime_.scheduler.pending() == 0 && streams.streams.all().empty() && runtime_.settings().devices == 1;
      for (const Address base : freed.mapped()) {
        if (is_alone) {
          release_now(base);
        } else if (Block& block = blocks_[base]; block.other_streams.empty()) {
          streams.submit(stream, release_task(base), NodeType::release);
        } else {
          block.other_uses.join(streams.end_of(stream));
          release_after(block.other_uses, base, stream.device);
        }
      }
    }
    // Any graph that is left may share their pool.
    if (of_graphs_.empty() || !streams.graphs.all().empty() || !streams.executables.all().empty()) return;
    for (const Address base : std::exchange(of_graphs_, {})) {
      const auto allocation = runtime_.machine.allocation_at(base);
      if (allocation) release_after(streams.end_of_context(allocation->device), base, allocation->device);
    }
  }

  Runtime& runtime_ = Runtime::instance();
  PinnedCache pinned_{runtime_.machine};
  std::unordered_map<Address, Block> blocks_;
  std::map<std::pair<int, StreamHandle>, std::vector<Address>> freed_;
  std::vector<Address> of_graphs_;  // allocated in a capture, and since freed
  std::map<int, std::array<Usage, 2>> usage_;
};

// For what cannot fail, not even after a sticky error or in a forked child: PyTorch frees in destructors.
template <class Body>
void with_memory(Body body) {
  const std::lock_guard lock(Runtime::instance().mutex);
  body(TensorMemory::instance());
}

}  // namespace

void lockstep_vgpu_expect_pytorch() {
  with_memory([](TensorMemory& memory) { Runtime::instance().framework = &memory; });
}

void* lockstep_vgpu_allocate_tensor(size_t size, int device, void* stream) {
  if (size == 0) return nullptr;
  Address base = 0;
  const Status status = serve(
      [&](Runtime&) { base = TensorMemory::instance().allocate(size, device, static_cast<StreamHandle>(stream)); },
      "PyTorch's allocator");
  if (status == Status::success) return reinterpret_cast<void*>(base);
  if (status == Status::out_of_memory)
    throw_out_of_memory(fmt::format("CUDA out of memory. Tried to allocate {} bytes.", size));
  throw std::runtime_error(fmt::format("CUDA error {} while allocating a tensor", static_cast<int>(status)));
}

void lockstep_vgpu_free_tensor(void* pointer, size_t size, int device, void* stream) {
  if (pointer == nullptr) return;
  with_memory([&](TensorMemory& memory) {
    memory.free(reinterpret_cast<Address>(pointer), size, device, static_cast<StreamHandle>(stream));
  });
}

void lockstep_vgpu_record_stream(void* pointer, void* stream) {
  with_memory([&](TensorMemory& memory) {
    memory.record_stream(reinterpret_cast<Address>(pointer), static_cast<StreamHandle>(stream));
  });
}

void lockstep_vgpu_empty_cache() {
  serve([](Runtime&) { TensorMemory::instance().empty_cache(); }, "torch.cuda.empty_cache");
}

void lockstep_vgpu_tensor_usage(int device, int64_t* usage) {
  with_memory([&](TensorMemory& memory) {
    for (const Usage& each : memory.usage(device)) {
      for (const int64_t value : {each.current, each.peak, each.allocated, each.freed}) *usage++ = value;
    }
  });
}

void lockstep_vgpu_reset_tensor_usage(int device, bool peaks) {
  with_memory([&](TensorMemory& memory) {
    for (Usage& each : memory.usage(device)) {
      each = peaks ? Usage{each.current, each.current, each.allocated, each.freed} : Usage{each.current, each.peak};
    }
  });
}
