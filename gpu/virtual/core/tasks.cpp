#include "gpu/virtual/core/tasks.h"

#include <fmt/core.h>

#include <cstring>

#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

Status error_of(LaunchRefusal refusal) {
  if (refusal == LaunchRefusal::bad_shape) return Status::invalid_configuration;
  if (refusal == LaunchRefusal::broken_cluster) return Status::invalid_cluster_size;
  return refusal == LaunchRefusal::too_large_to_cooperate ? Status::too_large_to_cooperate : Status::invalid_value;
}

enum class Place { pageable, host, device, nowhere };

Place place_of(const Machine& machine, const Range& range) {
  const auto allocation = machine.allocation_at(range.address);
  if (!allocation) return machine.owns(range.address) ? Place::nowhere : Place::pageable;
  const size_t room = allocation->base + allocation->size - range.address;
  const bool fits = range.width <= room && (range.rows == 1 || range.rows - 1 <= (room - range.width) / range.pitch);
  if (!fits) return Place::nowhere;
  return lies_on_host(allocation->kind) ? Place::host : Place::device;
}

// A card's runtime refuses a bad range in the call itself. The machine has the words for what is wrong with it, and
// since it refuses too, the task touches nothing.
[[noreturn]] void refuse_now(Runtime& runtime, const Task& task) {
  runtime.scheduler.wait_for_all();
  Frontier after;
  const StreamId track = runtime.scheduler.lease_track(after);
  runtime.scheduler.submit(task, host_thread().device, track, after);
  runtime.scheduler.release_track(track);
  runtime.scheduler.wait(after);
  throw Refusal{Status::invalid_value};
}

void require_reachable(Runtime& runtime, const char* call, const char* role, const Range& range, bool said_device) {
  require(range.rows == 1 || range.pitch >= range.width, Status::invalid_pitch);
  if (range.address != 0 && !(said_device && place_of(runtime.machine, range) == Place::pageable)) return;
  runtime.machine.findings().add({.kind = FindingKind::out_of_bounds,
                                  .kernel = call,
                                  .message = fmt::format("the {} of {} is {}", role, call,
                                                         range.address ? "not device memory" : "a null pointer")});
  throw Refusal{Status::invalid_value};
}

// The program may change or free pageable memory as soon as the call returns.
Task staged_copy_task(Runtime& runtime, const char* call, const Range& to, const Range& from) {
  const auto staged = std::make_shared<std::vector<std::byte>>(from.width * from.rows);
  for (size_t row = 0; row < from.rows; ++row) {
    std::memcpy(staged->data() + row * from.width, reinterpret_cast<const void*>(from.address + row * from.pitch),
                from.width);
  }
  const Range source{address_of(staged->data()), from.width, from.rows, from.width};
  return {.on_device = [&runtime, call, to, source,
                        staged](const Queue& queue) { runtime.machine.begin(call, queue).copy(to, source); },
          .held_bytes = staged->size(),
          .work = protocol::Work::transfer,
          .destination = to};
}

// The host waits for the stream's earlier work, and returns once its bytes are staged: they may not have arrived.
// Moving them at once spares the staging, and a race shows in either order.
void copy_that_trails(Runtime& runtime, Stream& stream, Task task) {
  Frontier earlier = runtime.streams.end_of(stream);
  runtime.streams.submit(stream, std::move(task), NodeType::copy);
  runtime.scheduler.run_unobserved(runtime.streams.end_of(stream));
  runtime.wait(std::move(earlier));
}

std::span<const std::byte> buffer_in(void** extra) {
  constexpr uintptr_t kBuffer = 1, kBufferSize = 2;  // CU_LAUNCH_PARAM_*
  const void *buffer = nullptr, *size = nullptr;
  for (; *extra != nullptr; extra += 2) {
    require(address_of(*extra) == kBuffer || address_of(*extra) == kBufferSize);
    (address_of(*extra) == kBuffer ? buffer : size) = extra[1];
  }
  return {static_cast<const std::byte*>(buffer), buffer && size ? *static_cast<const size_t*>(size) : 0};
}

std::vector<std::byte> bytes_of(Runtime& runtime, const Kernel& kernel, const Arguments& arguments) {
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  if (kernel.parameters.empty()) return bytes;
  const auto require_that = [&](bool condition, const auto& reason) {
    if (condition) return;
    const std::string name = demangled(kernel.name);
    runtime.machine.findings().add(
        {.kind = FindingKind::invalid_launch,
         .kernel = name,
         .message = fmt::format("{} cannot be launched: {}", short_kernel_name(name), reason())});
    throw Refusal{Status::invalid_value};
  };
  require_that(!arguments.each != !arguments.extra, [] { return "its arguments must be given, and in one way only"; });
  const auto buffer = arguments.extra ? buffer_in(arguments.extra) : std::span<const std::byte>();
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const bool is_given =
        arguments.each ? arguments.each[i] != nullptr : parameter.offset + parameter.size <= buffer.size();
    require_that(is_given, [&] {
      return fmt::format("it takes {} arguments, and number {} is missing", kernel.parameters.size(), i + 1);
    });
    std::memcpy(&bytes[parameter.offset], arguments.each ? arguments.each[i] : &buffer[parameter.offset],
                parameter.size);
  }
  return bytes;
}

void require_valid(Runtime& runtime, const Kernel& kernel, const LaunchShape& shape) {
  const LaunchRefusal refusal = runtime.machine.validate(kernel, shape);
  require(refusal == LaunchRefusal::none, error_of(refusal));
}

Task task_of(Runtime& runtime, KernelLaunch given) {
  const auto launch = std::make_shared<KernelLaunch>(std::move(given));
  const auto run = [&runtime, &held = *launch](const Queue& queue) {
    runtime.set_outcome(queue.device, runtime.machine.launch(held.kernel, held.shape, held.arguments, queue));
  };
  return {.on_device = run, .launch = launch, .work = protocol::Work::kernel};
}

}  // namespace

Task kernel_task(Runtime& runtime, const Kernel& kernel, const void* function, const LaunchShape& shape,
                 const Arguments& arguments) {
  require_valid(runtime, kernel, shape);
  return task_of(runtime, {function, kernel, shape, bytes_of(runtime, kernel, arguments)});
}

Task kernel_task_with_attributes(Runtime& runtime, const KernelLaunch& launch, LaunchShape other) {
  other.grid = launch.shape.grid;
  other.block = launch.shape.block;
  other.dynamic_shared_bytes = launch.shape.dynamic_shared_bytes;
  require_valid(runtime, launch.kernel, other);
  return task_of(runtime, {launch.function, launch.kernel, other, launch.arguments});
}

void launch(Runtime& runtime, const Kernel& kernel, const void* function, const LaunchShape& shape,
            const Arguments& arguments, StreamHandle handle) {
  Stream& stream = runtime.stream(handle);
  if (host_thread().api == Api::runtime && stream.device != host_thread().device) {
    runtime.machine.findings().add(
        {.kind = FindingKind::wrong_device,
         .kernel = demangled(kernel.name),
         .message = fmt::format("a kernel was launched on a stream of device {} while device {} was current",
                                stream.device, host_thread().device)});
    throw Refusal{Status::invalid_handle};
  }
  Task task = kernel_task(runtime, kernel, function, shape, arguments);
  task.may_start_early = shape.may_start_early;
  runtime.streams.submit(stream, std::move(task), NodeType::kernel);
}

Task fill_task(Runtime& runtime, const char* call, const Range& range, uint32_t value, size_t element_bytes) {
  if (range.is_empty()) return {};
  require_reachable(runtime, call, "destination", range, true);
  const auto allocation = runtime.machine.allocation_at(range.address);
  const int owner = allocation ? allocation->device : host_thread().device;
  Task task{.on_device = [=, &runtime](const Queue& queue) {
    // Like a copy, a memset needs no peer access.
    Operation operation = runtime.machine.begin(call, queue.on(owner));
    std::byte* first = operation.write(range, "the destination", element_bytes);
    for (size_t row = 0; first && row < range.rows; ++row) {
      std::byte* bytes = first + row * range.pitch;
      if (element_bytes == 1) std::memset(bytes, static_cast<int>(value), range.width);
      for (size_t at = 0; element_bytes > 1 && at < range.width; at += element_bytes)
        std::memcpy(bytes + at, &value, element_bytes);
    }
  }};
  task.work = protocol::Work::transfer;
  task.destination = range;
  if (place_of(runtime.machine, range) == Place::nowhere) refuse_now(runtime, task);
  return task;
}

Task copy_task(Runtime& runtime, const char* call, const Range& to, const Range& from, Direction kind) {
  require(kind >= Direction::host_to_host && kind <= Direction::inferred, Status::invalid_direction);
  if (to.is_empty()) return {};
  require_reachable(runtime, call, "destination", to,
                    kind == Direction::to_device || kind == Direction::device_to_device);
  require_reachable(runtime, call, "source", from, kind == Direction::to_host || kind == Direction::device_to_device);
  Task task{.on_device = [=, &runtime](const Queue& queue) { runtime.machine.begin(call, queue).copy(to, from); },
            .work = protocol::Work::transfer,
            .source = from,
            .destination = to};
  if (place_of(runtime.machine, to) == Place::nowhere || place_of(runtime.machine, from) == Place::nowhere) {
    refuse_now(runtime, task);
  }
  return task;
}

Task host_task(Runtime& runtime, void (*function)(void*), void* data) {
  require(function != nullptr);
  return {.on_host = [function, data, &context = runtime.context_on(host_thread().device)] {
    if (context.fault == Status::success) function(data);
  }};
}

void copy(Runtime& runtime, const char* call, const Range& to, const Range& from, Direction kind, StreamHandle handle,
          Waiting waiting) {
  Stream& stream = runtime.stream(handle);
  Task task = copy_task(runtime, call, to, from, kind);
  if (!task.on_device) return;
  const Place target = place_of(runtime.machine, to), source = place_of(runtime.machine, from);
  const auto managed = [&](const Range& range) {
    return runtime.machine.allocation_at(range.address)->kind == MemoryKind::managed;
  };
  const bool host_cannot_see = target == Place::device && source == Place::device && !managed(to) && !managed(from);
  const bool host_to_host = target != Place::device && source != Place::device;
  const bool capturing = stream.captured.active();
  const bool waits =
      waiting != Waiting::asynchronous ? !host_cannot_see : !capturing && (target == Place::pageable || host_to_host);
  const bool may_trail = waiting == Waiting::synchronous && source == Place::pageable && target == Place::device &&
                         !managed(to) && runtime.machine.allocation_at(to.address)->device == stream.device;
  if (may_trail) return copy_that_trails(runtime, stream, std::move(task));
  if (source == Place::pageable && !waits && !capturing) task = staged_copy_task(runtime, call, to, from);
  runtime.streams.submit(stream, std::move(task), NodeType::copy);
  if (waits) runtime.wait(runtime.streams.end_of(stream));
}

void copy(Runtime& runtime, const char* call, const Copy3D& slices, StreamHandle stream, Waiting waiting) {
  for (size_t z = 0; z < slices.depth; ++z) {
    copy(runtime, call, slices.to.slice(z), slices.from.slice(z), slices.direction, stream, waiting);
  }
}

void copy_between(Runtime& runtime, const char* call, const Range& to, const Context& target, const Range& from,
                  const Context& source) {
  for (const int context : {target.number, source.number, runtime.context().number}) {
    runtime.wait(runtime.streams.end_of_context(context));
  }
  copy(runtime, call, to, from, Direction::device_to_device, nullptr, Waiting::synchronous);
  runtime.wait(runtime.streams.end_of(runtime.stream(nullptr)));
}

void fill(Runtime& runtime, const char* call, const Range& range, uint32_t value, size_t element_bytes,
          StreamHandle handle, Waiting waiting) {
  Stream& stream = runtime.stream(handle);
  runtime.streams.submit(stream, fill_task(runtime, call, range, value, element_bytes), NodeType::fill);
  const auto allocation = runtime.machine.allocation_at(range.address);
  const bool visible = allocation && host_can_see(allocation->kind);
  if (waiting == Waiting::synchronous && visible) runtime.wait(runtime.streams.end_of(stream));
}

}  // namespace lockstep::vgpu
