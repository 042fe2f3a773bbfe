#include "gpu/virtual/machine/machine.h"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/virtual/checks/undefined_on_host.h"
#include "gpu/virtual/interpreter/block.h"
#include "gpu/virtual/interpreter/launch.h"
#include "gpu/virtual/interpreter/machine_state.h"
#include "gpu/virtual/machine/recent_operations.h"
#include "gpu/virtual/model/float_environment.h"
#include "gpu/virtual/model/launch_shape.h"
#include "gpu/virtual/model/sample.h"
#include "gpu/virtual/passes/passes.h"
#include "support/error.h"

namespace lockstep::vgpu {
namespace {

Region& region_holding(const AddressSpace& memory, Address address, size_t size) {
  Region* region = memory.near(address);
  const size_t offset = region != nullptr ? address - region->info.base : 0;
  if (region == nullptr || region->is_freed() || offset > region->info.size || size > region->info.size - offset) {
    throw bad_input(fmt::format("The {} bytes at {:#x} do not lie within one live allocation.", size, address));
  }
  return *region;
}

}  // namespace

MachineState::MachineState(Settings settings) : settings(std::move(settings)), findings(this->settings.checks) {
  memory.poison.reseed(this->settings.seed);
  findings.place_of_allocation = [this](const std::string& name) { return memory.place_of(name); };
}
MachineState::~MachineState() = default;

Machine::Machine(Settings settings)
    : state_(std::make_unique<MachineState>(std::move(settings))),
      recent_(std::make_unique<RecentOperations>(*state_)) {
  set_card(card());
  state_->memory.before_free = [this](const Region& region) { recent_->before_free(region); };
}
Machine::~Machine() = default;

FindingLog& Machine::findings() { return state_->findings; }

const Card& Machine::card() const { return *state_->settings.card; }

void Machine::set_card(const Card& card) {
  state_->settings.card = &card;
  state_->memory.capacity = card.memory;
}

void Machine::reseed(uint64_t seed) {
  state_->settings.seed = seed;
  state_->launches = state_->cycles = 0;
  state_->timeline.forget();
  state_->flags = {};
  recent_->restart();
  state_->memory.restart();
  state_->memory.poison.reseed(seed);
  for (Region* region : state_->memory.live()) region->defined.forget_origins();
  state_->origins.clear();
  state_->exposed.clear();
  state_->sample.reset();
  state_->memory.poison.is_off = false;
  state_->memory.capacity = card().memory;
}

void Machine::begin_sample(const LockstepVgpuSampleLimits& limits) {
  state_->sample = std::make_unique<Sample>(limits);
  state_->memory.poison.is_off = true;
  // The code's offsets are in question, and not whether this card could hold the tensors.
  state_->memory.capacity = 16 * addresses::kLargestAllocation;
}

Sample* Machine::sample() const { return state_->sample.get(); }

void Machine::reset_device(int device) {
  report_exposed_values();
  recent_->clear();
  AddressSpace& memory = state_->memory;
  for (Region* region : memory.live()) {
    if (region->info.device == device && !memory.is_variable(*region)) memory.free(*region);
  }
  for (const auto& module : state_->modules) {
    if (module->device() == device) module->initialize_variables();
  }
}

void Machine::set_peer_access(int device, int peer, bool allowed) {
  state_->memory.set_peer_access(device, peer, allowed);
}

Address Machine::allocate(size_t size, MemoryKind kind, int device) {
  const Region* region = state_->memory.allocate(size, kind, device);
  if (region != nullptr && state_->sample && kind == MemoryKind::device) state_->sample->add_new(region->info);
  return region != nullptr ? region->info.base : 0;
}

bool Machine::register_host(void* memory, size_t size, int device) {
  return state_->memory.register_host(memory, size, device) != nullptr;
}

bool Machine::free(Address base) {
  Region* region = state_->memory.near(base);
  if (region == nullptr || region->info.base != base || region->is_freed() || region->is_on_device_heap ||
      state_->memory.is_variable(*region)) {
    state_->findings.add(invalid_free(region, base));
    return false;
  }
  state_->exposed.report(state_->origins, state_->findings, base);
  state_->memory.free(*region);
  return true;
}

bool Machine::free(Address base, const Queue& queue) {
  if (Region* region = state_->memory.holding(base); region != nullptr && region->info.base == base) {
    region->set_accessible({0, region->info.size}, true);
    Operation operation = begin("a stream-ordered free", queue.on(region->info.device));
    for (const auto& [offset, length] : region->history->touched_pages()) {
      operation.write({base + offset, length}, "the memory");
    }
  }
  return free(base);
}

void Machine::set_name(Address inside, std::string name) {
  if (Region* region = state_->memory.near(inside)) region->info.name = std::move(name);
}

std::optional<AllocationInfo> Machine::allocation_at(Address address) const {
  const Region* region = state_->memory.holding(address);
  return region != nullptr ? std::optional(region->info) : std::nullopt;
}

bool Machine::owns(Address address) const {
  if (addresses::slot_of(address) >= addresses::kSharedSlot) return true;
  const Region* region = state_->memory.near(address);
  return region != nullptr &&
         (region->info.kind != MemoryKind::registered || state_->memory.holding(address) != nullptr);
}

std::vector<AllocationInfo> Machine::live_allocations() const {
  std::vector<AllocationInfo> allocations;
  for (const Region* region : state_->memory.live()) {
    if (!state_->memory.is_variable(*region)) allocations.push_back(region->info);
  }
  return allocations;
}

size_t Machine::allocated_bytes(int device) const { return state_->memory.allocated_bytes(device); }

size_t Machine::shadow_bytes() const {
  size_t bytes = 0;
  for (const Region* region : state_->memory.live())
    bytes += region->defined.shadow_bytes() + region->history->shadow_bytes();
  return bytes;
}

const std::map<Address, size_t>& Machine::managed_memory() const { return state_->memory.managed(); }

DeviceTouches& Machine::touches() { return state_->memory.touches(); }

std::shared_ptr<const CodeMap> Machine::latest_code() const { return state_->timeline.current().code; }

std::string Machine::place_text(Address address) const {
  const Region* region = state_->memory.near(address);
  return region != nullptr ? region->place(static_cast<int64_t>(address - region->info.base)) : "host memory";
}

void Machine::mark_undefined(Address address, size_t size) {
  Region& region = region_holding(state_->memory, address, size);
  if (!region.is_host_visible()) region.defined.set(address - region.info.base, size, false);
}

void Machine::check_result(Address address, size_t size) {
  const Region& region = region_holding(state_->memory, address, size);
  vgpu::check_result(state_->origins, state_->findings, region, address - region.info.base, size);
}

void Machine::follow_host_reads(bool follows) { state_->exposed.are_reads_followed = follows; }

std::vector<Range> Machine::exposed_extents() const {
  std::vector<Range> extents = state_->exposed.extents();
  // A module's variable goes without being freed.
  std::erase_if(extents, [&](const Range& extent) {
    const Region* region = state_->memory.holding(extent.address);
    return region == nullptr || extent.address + extent.width > region->info.base + region->info.size;
  });
  return extents;
}

std::vector<UndefinedRun> Machine::exposed_in(const Range& range) const {
  const Region& region = region_holding(state_->memory, range.address, range.width);
  return exposed_runs(state_->origins, region, range.address - region.info.base, range.width);
}

void Machine::report_host_read(Address address, HostPlace place) {
  if (const Region* region = state_->memory.holding(address)) {
    state_->exposed.report_read(state_->origins, state_->findings, *region, address - region->info.base, place);
  }
}

void Machine::note_host_write(const Range& range) {
  if (Region* region = state_->memory.holding(range.address)) {
    const size_t offset = range.address - region->info.base;
    region->defined.set(offset, std::min(range.width, region->info.size - offset), true);
  }
}

void Machine::note_unseen_reads(Address inside) {
  if (const Region* region = state_->memory.holding(inside)) state_->exposed.note_unseen_reads(*region);
}

void Machine::report_exposed_values() { state_->exposed.report_all(state_->origins, state_->findings); }

void Machine::judge_copies(bool judges) { state_->judges_copies = judges; }

void Machine::mark_accessible(Address address, size_t size, bool accessible) {
  Region& region = region_holding(state_->memory, address, size);
  region.set_accessible({address - region.info.base, address - region.info.base + size}, accessible);
}

std::optional<size_t> Machine::first_undefined(Address address, size_t size) const {
  Region& region = region_holding(state_->memory, address, size);
  notice_host_writes(region, address - region.info.base, size);
  return region.defined.first_undefined(address - region.info.base, size);
}

std::span<std::byte> Machine::unchecked(Address address, size_t size) {
  const Region& region = region_holding(state_->memory, address, size);
  return {region.data + (address - region.info.base), size};
}

void Machine::expect_write(Address address, size_t size) {
  const Region& region = region_holding(state_->memory, address, size);
  recent_->before_write(region, address - region.info.base, size);
}

Module& Machine::load(std::vector<std::string> ptx, int device, bool is_relocatable) {
  return *state_->modules.emplace_back(
      std::make_unique<Module>(std::move(ptx), device, state_->memory, state_->ledger, compile, is_relocatable));
}

void Machine::unload(Module& module) {
  recent_->restart();
  std::erase_if(state_->modules, [&](const auto& loaded) { return loaded.get() == &module; });
}

Kernel* Machine::kernel(Module& module, std::string_view name) {
  const FloatEnvironment environment(Rounding::nearest);
  Program* program = module.program(name);
  if (program == nullptr) return nullptr;
  if (const int target = program->kernel().target; target > card().capability) {
    throw could_not_check(fmt::format("{} cannot run: {}", short_kernel_name(program->code_map()->name()),
                                      not_built_for(card(), target)));
  }
  recent_->expect(*program);
  return &program->kernel();
}

std::vector<std::string> Machine::kernel_names(const Module& module) const {
  std::vector<std::string> names;
  for (const auto& [unit, function] : module.functions()) {
    if (function->is_kernel) names.emplace_back(function->name);
  }
  return names;
}

std::optional<AllocationInfo> Machine::variable(Module& module, std::string_view name) {
  const Module::Symbol* symbol = module.find_anywhere(name);
  return symbol != nullptr && symbol->variable != nullptr ? std::optional(symbol->variable->info) : std::nullopt;
}

CodeLedger& Machine::ledger() { return state_->ledger; }

void Machine::set_mutant(uint64_t function, uint32_t number) {
  const CodeLedger::Mutant before = std::exchange(state_->ledger.mutant, {function, number});
  if (before == state_->ledger.mutant) return;
  recent_->restart();
  const FloatEnvironment environment(Rounding::nearest);
  for (const auto& module : state_->modules) module->decode_again(std::array{before.function, function});
}

LaunchRefusal Machine::validate(const Kernel& kernel, const LaunchShape& shape) {
  const auto [refusal, reason] = refusal_of(card(), kernel, shape_that_runs(kernel, shape));
  if (refusal == LaunchRefusal::none) return refusal;
  const std::string name = demangled(kernel.name);
  state_->findings.add({.kind = FindingKind::invalid_launch,
                        .kernel = name,
                        .message = fmt::format("{} cannot be launched: {}", short_kernel_name(name), reason)});
  return refusal;
}

LaunchOutcome Machine::launch(const Kernel& kernel, const LaunchShape& shape, std::span<const std::byte> arguments,
                              const Queue& queue) {
  const LaunchShape running = shape_that_runs(kernel, shape);
  if (!fits_the_device(running) || arguments.size() < kernel.parameter_bytes)
    throw defect("a launch was not validated");
  const FloatEnvironment environment(Rounding::nearest);
  Program& program = *kernel.module->program(kernel.name);
  if (Sample* sampled = sample();
      sampled != nullptr && !sampled->admits(program.code_map()->name(), program.entry().code.size(), running)) {
    return LaunchOutcome::completed;
  }
  if (!recent_->make_room(queue, &program)) return Launch(*state_, program, running, arguments, queue).run();

  std::optional<Launch> launch(std::in_place, *state_, program, running, arguments, queue, &state_->past);
  RecentOperation& kept = recent_->add(queue);
  kept.program = &program;
  kept.shape = running;
  kept.arguments.assign(arguments.begin(), arguments.end());
  kept.number = state_->launches - 1;
  kept.starts_ahead = launch->checks().own->starts_ahead;
  const LaunchOutcome outcome = launch->run();
  kept.end = state_->timeline.now();
  kept.work = launch->work();
  Reliance reliance = std::move(launch->checks().overlap.reliance);
  launch.reset();
  outcome == LaunchOutcome::completed ? recent_->settle(std::move(reliance)) : recent_->clear();
  return outcome;
}

Operation Machine::begin(std::string_view name, const Queue& queue) {
  auto found = state_->operation_names.find(name);
  if (found == state_->operation_names.end()) {
    found = state_->operation_names.emplace(name, std::make_shared<CodeMap>(std::string(name))).first;
  }
  const bool is_kept = recent_->make_room(queue, nullptr);
  state_->device = queue.device;
  state_->timeline.begin(queue.stream, queue.clock, found->second);
  if (state_->sample) state_->sample->begin_operation();
  if (state_->sample && name.starts_with("cublas")) state_->sample->admits(found->first, 0, {});
  return {*state_, queue, is_kept ? &recent_->add(queue) : nullptr};
}

}  // namespace lockstep::vgpu
