// Operators that the host computes, as operations of a stream.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/virtual/api/python/named_stream.h"
#include "gpu/virtual/api/python/tensor.h"
#include "gpu/virtual/api/shared/calls.h"
#include "gpu/virtual/include/framework.h"
#include "gpu/virtual/model/sample.h"

using namespace lockstep::vgpu;

namespace {

class OperatorCall {
 public:
  OperatorCall(Runtime& runtime, const char* name, const int64_t* words)
      : runtime(runtime),
        name(name),
        device(static_cast<int>(words[0])),
        stream(named_stream(runtime, reinterpret_cast<StreamHandle>(words[1]), device)) {
    const int64_t count = words[2];
    words += 3;
    tensors.reserve(count);
    for (int64_t i = 0; i < count; ++i) tensors.emplace_back(words);
  }

  // On a card the work might still be running, so the host is not ordered after it.
  void run_stream() {
    runtime.scheduler.run_unobserved(runtime.streams.end_of(stream));
    runtime.throw_if_faulted(stream.context);
  }

  bool is_named(std::initializer_list<std::string_view> endings) const {
    return std::ranges::any_of(endings,
                               [&](std::string_view ending) { return std::string_view(name).ends_with(ending); });
  }

  // On a card it is then a cudaMemcpyAsync or a cudaMemsetAsync, which no dependent kernel overlaps.
  bool is_a_transfer() const {
    const bool copies = is_named({"copy", "copy_", "clone"}) && !is_named({"foreach_copy_"});
    if (!copies && !is_named({".zero_", "zeros", "zeros_like"})) return false;
    return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
      return copies ? tensors.size() == 1 || (tensor.is_dense() && tensor.is_like(tensors.front()))
                    : !tensor.is_written || tensor.is_dense();
    });
  }

  bool calls_cublas() const { return is_named({"mm", "mm_", "addmm_activation"}); }

  template <class Body>
  void run_next(protocol::Work work, Body body) {
    const auto operate = [&](const Queue& queue) {
      Operation operation = runtime.machine.begin(name, queue);
      if (calls_cublas()) operation.trigger_early();
      body(operation);
    };
    const bool is_kernel = work == protocol::Work::cpu_operator && !is_a_transfer();
    runtime.streams.submit(stream, {.on_device = operate, .work = work}, is_kernel ? NodeType::kernel : NodeType::copy);
    run_stream();
  }

  Runtime& runtime;
  const char* name;
  const int device;
  Stream& stream;
  std::vector<Tensor> tensors;
};

template <class Body>
int serve_operator(const char* name, const int64_t* words, Body body) {
  const auto whole = [&](Runtime& runtime) {
    OperatorCall call(runtime, name, words);
    runtime.throw_if_faulted(call.stream.context);
    body(call);
  };
  return static_cast<int>(serve(whole, name));
}

// As when a tensor outlives its memory, or its storage has been shrunk.
[[noreturn]] void refuse_operand(OperatorCall& call, const Tensor& tensor) {
  call.run_next(protocol::Work::none, [&](Operation& operation) {
    operation.carry({tensor.address, tensor.extent()}, "an operand");
    call.runtime.set_outcome(call.device, LaunchOutcome::illegal_address);
  });
  throw Refusal{Status::illegal_address};
}

bool has_undefined(const Machine& machine, const Tensor& tensor) {
  if (!machine.first_undefined(tensor.address, tensor.extent())) return false;
  for (const Range& range : tensor.ranges()) {
    for (size_t row = 0; row < range.rows; ++row) {
      if (machine.first_undefined(range.address + row * range.pitch, range.width)) return true;
    }
  }
  return false;
}

void store_origins(Operation& operation, const Tensor& tensor, Address row, size_t width) {
  const uint32_t* first = tensor.origins + (row - tensor.address) / tensor.element_bytes;
  const uint32_t* last = first + width / tensor.element_bytes;
  for (const uint32_t *start = first, *end = first; start < last; start = end) {
    end = std::find_if(start, last, [&](uint32_t origin) { return origin != *start; });
    if (*start == kDefined) continue;
    operation.set_undefined(
        {row + (start - first) * tensor.element_bytes, (end - start) * tensor.element_bytes, *start});
  }
}

bool write_result(Operation& operation, const Tensor& tensor, const Range& range) {
  std::byte* bytes = operation.write(range, "a result");
  if (bytes == nullptr) return false;
  for (size_t row = 0; row < range.rows && (tensor.source != nullptr || tensor.origins != nullptr); ++row) {
    const Address address = range.address + row * range.pitch;
    if (tensor.source != nullptr)
      std::memcpy(bytes + row * range.pitch, tensor.source + (address - tensor.address), range.width);
    if (tensor.origins != nullptr) store_origins(operation, tensor, address, range.width);
  }
  return true;
}

bool is_too_large_for_a_sample(const OperatorCall& call) {
  const Sample* sample = call.runtime.machine.sample();
  size_t bytes = 0;
  for (const Tensor& tensor : call.tensors) bytes += tensor.extent();
  return sample != nullptr && bytes > sample->limits.bytes_of_operation;
}

// The reads come first, so that a small result is left out too.
void leave_out(Operation& operation, std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) operation.carry({tensor.address, tensor.extent()}, "an operand");
  for (const Tensor& tensor : tensors) {
    if (tensor.is_written) operation.write({tensor.address, tensor.extent()}, "a result");
  }
}

// False if an access is refused.
bool access_operands(Operation& operation, std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    for (const Range& range : tensor.ranges()) {
      // What races with the read of an update races with its write too.
      if (tensor.is_written ? !write_result(operation, tensor, range) : !operation.carry(range, "an input"))
        return false;
    }
  }
  return true;
}

// Runs without the runtime's lock, since the operator makes calls of its own.
std::shared_ptr<InFlight> replay_node(Runtime& runtime, int device, Frontier& after,
                                      const std::function<void(StreamHandle)>& replay) {
  Streams& streams = runtime.streams;
  const StreamHandle handle = streams.streams.add({.device = device, .flags = Stream::kNonBlocking, .after = after});
  runtime.mutex.unlock();
  replay(handle);
  runtime.mutex.lock();
  const Stream ended = streams.streams.at(handle);
  streams.destroy(handle);
  after = ended.after;
  return ended.in_flight;
}

}  // namespace

int lockstep_vgpu_reach_operands(const char* name, const int64_t* words, int64_t* found) {
  bool is_capturing = false, is_left_out = false;
  const int status = serve_operator(name, words, [&](OperatorCall& call) {
    is_capturing = call.stream.captured.active();
    is_left_out = is_too_large_for_a_sample(call);
    if (is_capturing || is_left_out) return;
    call.run_stream();
    Machine& machine = call.runtime.machine;
    const bool follows_undefined = machine.findings().checks().has(FindingKind::uninitialized_read);
    for (const Tensor& tensor : call.tensors) {
      if (const size_t extent = tensor.extent(); extent > 0) {
        const auto allocation = machine.allocation_at(tensor.address);
        if (!allocation || extent > allocation->base + allocation->size - tensor.address) refuse_operand(call, tensor);
        if (tensor.is_written) machine.expect_write(tensor.address, extent);
        std::byte* first = machine.unchecked(tensor.address, extent).data();
        const size_t offset = tensor.address - allocation->base;
        if (Sample* sample = machine.sample()) sample->reach({*allocation, first - offset, offset, offset + extent});
        *found = reinterpret_cast<int64_t>(first);
        if (follows_undefined && tensor.is_read && has_undefined(machine, tensor)) *found = -*found;
      }
      ++found;
    }
  });
  return is_capturing ? LOCKSTEP_VGPU_CAPTURING : is_left_out ? LOCKSTEP_VGPU_LEFT_OUT : status;
}

int lockstep_vgpu_commit_operator(const char* name, const int64_t* words, bool host_waits) {
  return serve_operator(name, words, [&](OperatorCall& call) {
    call.run_next(protocol::Work::cpu_operator, [&](Operation& operation) {
      if (is_too_large_for_a_sample(call)) return leave_out(operation, call.tensors);
      if (!access_operands(operation, call.tensors))
        call.runtime.set_outcome(call.device, LaunchOutcome::illegal_address);
    });
    if (host_waits) call.runtime.scheduler.wait(call.stream.after);
  });
}

int lockstep_vgpu_read_origins(const char* name, const int64_t* words) {
  return serve_operator(name, words, [&](OperatorCall& call) {
    call.run_next(protocol::Work::none, [&](Operation& operation) {
      for (const Tensor& tensor : call.tensors) {
        for (const Range& range : tensor.ranges()) {
          for (const UndefinedRun& run : operation.undefined_in(range)) {
            const size_t start = run.address - tensor.address, last = (start + run.size - 1) / tensor.element_bytes;
            for (size_t i = start / tensor.element_bytes; i <= last; ++i)
              tensor.origins[i] = worse(tensor.origins[i], run.origin);
          }
        }
      }
    });
  });
}

uint32_t lockstep_vgpu_computed_origin(uint32_t origin) { return computed(origin); }

int lockstep_vgpu_report_undefined_use(const char* name, const int64_t* words, uint32_t origin, const char* use) {
  return serve_operator(name, words, [&](OperatorCall& call) {
    call.run_next(protocol::Work::none, [&](Operation& operation) { operation.report_use(origin, use); });
  });
}

int lockstep_vgpu_fail_assertion(const char* name, const int64_t* words, const char* message) {
  return serve_operator(name, words, [&](OperatorCall& call) {
    call.run_next(protocol::Work::cpu_operator, [&](Operation&) {
      call.runtime.machine.findings().add({.kind = FindingKind::device_assert,
                                           .kernel = name,
                                           .message = fmt::format("{} fails an assertion: {}", name, message),
                                           .advice = "On a card it is a CUDA error that sticks, and no exception."});
      call.runtime.set_outcome(call.device, LaunchOutcome::assertion);
    });
  });
}

int lockstep_vgpu_capture_operator(const int64_t* words, void (*replay)(int64_t, void*), int64_t number) {
  return serve_operator("an operator of PyTorch", words, [&](OperatorCall& call) {
    const auto at_launch = [&runtime = call.runtime, device = call.device, replay, number](Frontier& after) {
      return replay_node(runtime, device, after, [&](StreamHandle stream) { replay(number, stream); });
    };
    call.runtime.streams.submit(call.stream, {.at_graph_launch = at_launch}, NodeType::kernel);
  });
}
