#include "gpu/virtual/core/runtime.h"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "gpu/virtual/core/given_variables.h"
#include "gpu/virtual/core/real_driver.h"
#include "gpu/virtual/coverage/ledger.h"
#include "gpu/virtual/model/interrupted_launch.h"
#include "support/error.h"
#include "support/float_mode.h"
#include "support/numbers.h"

namespace lockstep::vgpu {
namespace {

uint64_t given_number(const char* name, uint64_t unless_given, uint64_t least, uint64_t most) {
  const char* text = given_variable(name);
  return text ? parse_whole_number(text, name, least, most) : unless_given;
}

RuntimeSettings settings_from_environment() {
  const char* checks = given_variable(protocol::kChecks);
  return {.seed = given_number(protocol::kSeed, 1, 0, UINT64_MAX),
          .checks = Checks::parse(checks ? checks : "all"),
          .devices = static_cast<int>(given_number(protocol::kDevices, 1, 1, protocol::kMostDevices)),
          .full_precision = given_number(protocol::kFullPrecision, 0, 0, 1) == 1,
          .carry_on = given_number(protocol::kCarryOn, 0, 0, 1) == 1};
}

void set_up_counting(CodeLedger& ledger) {
  const char* given = given_variable(protocol::kCoverage);
  const std::string_view setting = given != nullptr ? given : "";
  ledger.is_on = setting != "off";
  ledger.lists_mutants = setting == "mutants";
  ledger.counting = setting == "whole" ? Counting::whole : setting == "files" ? Counting::files : Counting::nothing;
}

Status error_of(LaunchOutcome outcome) {
  switch (outcome) {
    case LaunchOutcome::completed:
      return Status::success;
    case LaunchOutcome::misaligned:
      return Status::misaligned_address;
    case LaunchOutcome::illegal_address:
      return Status::illegal_address;
    case LaunchOutcome::assertion:
      return Status::assertion;
    case LaunchOutcome::deadlock:
      return Status::launch_timeout;
    case LaunchOutcome::trap:
      break;
  }
  return Status::launch_failure;
}

constexpr const char* kOutOfHostMemory = "the virtual GPU ran out of host memory. Try smaller sizes, or fewer --checks";

std::atomic<Runtime*> the_runtime = nullptr;

// After the destructors of the program and of every library that uses CUDA, which may still free things.
[[gnu::destructor]] void at_unload() {
  if (Runtime* runtime = the_runtime) runtime->finish();
  report_any_real_driver();
}

}  // namespace

HostThread& host_thread() {
  thread_local HostThread thread;
  return thread;
}

// Never destroyed: other threads and late destructors may call in until the process is gone.
Runtime& Runtime::instance() {
  static Runtime& runtime = *(the_runtime = new Runtime);
  return runtime;
}

Runtime::Runtime() : scheduler(mutex, [this](const Task& task, const Queue& queue) { execute(task, queue); }) {
  scheduler.set_witness(host_races);
  machine.set_card(default_card());
  set_up_counting(machine.ledger());
  for (int device = 0; device < protocol::kMostDevices; ++device) contexts_.emplace_back(device, device);
}

void Runtime::start() {
  started_ = true;
  if (const char* folder = given_variable(protocol::kReportFolder)) files_.emplace(folder);
  settings_ = settings_from_environment();
  restart();
  publish();
  // Before the program's static objects go, which pending work may still use.
  const auto at_exit = [] {
    const std::lock_guard lock(instance().mutex);
    instance().drain();
  };
  std::atexit(at_exit);
  std::at_quick_exit([] { instance().finish(); });
  pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                 [] {
                   instance().forked_ = true;
                   instance().files_.reset();
                   instance().mutex.unlock();
                 });
}

void Runtime::restart() {
  given_number(protocol::kFastPaths, 1, 0, 1);  // it was read on loading, where no error could be reported
  if (const char* name = given_variable(protocol::kCard); name != nullptr && *name != '\0') {
    machine.set_card(card_named(name));
    is_card_settled_ = true;
  }
  trace_host_calls();
  scheduler.restart(settings_.seed);
  host_races.restart();
  streams.restart();
  kernels_run_ = 0;
  if (framework != nullptr) framework->restart();
  for (auto& [base, allocated] : stream_ordered_memory) allocated = {};
  machine.reseed(settings_.seed);
  machine.findings().select(settings_.checks);
}

const Card& Runtime::card() {
  is_card_settled_ = true;
  return machine.card();
}

void Runtime::suit_card_to(int architecture) {
  if (!is_card_settled_ && architecture > machine.card().capability) machine.set_card(oldest_card_for(architecture));
}

void Runtime::begin_call(Api api) {
  host_thread().api = api;
  driver_started_ |= api == Api::runtime;
  if (!started_) start();
  require(!forked_ && driver_started_, Status::not_initialized);
  require(!Scheduler::on_helper_thread(), Status::not_permitted);
}

void Runtime::end_call() {
  if (!forked_) host_races.resume();
  publish();
}

void Runtime::report_use_after_fork(Finding finding) {
  const std::lock_guard lock(mutex);
  const char* folder = given_variable(protocol::kReportFolder);
  if (!forked_ || !folder || !settings_.checks.has(FindingKind::invalid_call)) return;
  if (std::exchange(has_reported_fork_, true)) return;
  finding.advice = "Fork before the first CUDA call, or start the child with exec.";
  try {
    ReportFiles(folder).write({&finding, 1}, "");
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void Runtime::drop_launch_if_faulted() {
  const int number = host_thread().context.value_or(host_thread().device);
  if (files_ && context(number).fault != Status::success) ++files_->status().dropped_launches;
  throw_if_faulted();
}

void Runtime::publish() {
  if (!files_) return;
  try {
    files_->write_if_changed(machine.findings().all());
  } catch (const Error& error) {
    give_up(error.what());
  }
  files_->status().pending = scheduler.pending() > 0;
  files_->status().card = machine.card().capability;
}

Status Runtime::handle_exception() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal.code;
  } catch (const Error& error) {
    return give_up(error.what());
  } catch (const std::bad_alloc&) {
    reserve_ = nullptr;
    return give_up(kOutOfHostMemory);
  } catch (const std::exception& error) {
    return give_up(defect(error.what()).what());
  }
}

Status Runtime::give_up(const std::string& reason) {
  if (controlled_) {
    if (could_not_check_.empty()) could_not_check_ = reason;
    for (Context& context : contexts_) context.fault = Status::not_supported;
    return Status::not_supported;
  }
  try {
    if (!files_) throw could_not_check(reason);
    files_->write(machine.findings().all(), reason);
  } catch (const Error&) {
    // Left pending, the report cannot be taken for a pass.
    if (files_) files_->status().pending = true;
    fmt::print(stderr, "lockstep: {}\n", reason);
  }
  std::fflush(nullptr);
  std::_Exit(static_cast<int>(ExitCode::could_not_check));
}

void Runtime::abandon() {
  if (Runtime* runtime = the_runtime; runtime && runtime->files_) runtime->files_->status().pending = true;
  std::fprintf(stderr, "lockstep: %s\n", kOutOfHostMemory);
  std::_Exit(static_cast<int>(ExitCode::could_not_check));
}

void Runtime::execute(const Task& task, const Queue& in_context) {
  running_ = &contexts_[in_context.device];
  Queue queue{running_->device,  in_context.stream,      in_context.clock,        {.ended = task.awaited.clock()},
              task.leaves.get(), in_context.has_company, in_context.host_has_seen};
  for (const auto& dependency : task.overlaps) {
    queue.ahead.kernels.insert(queue.ahead.kernels.end(), dependency->kernels.begin(), dependency->kernels.end());
    queue.ahead.ended.join(dependency->ended);
  }
  if (running_->fault != Status::success) {
    if (files_) files_->note_dropped(task.work);
    return;
  }
  if (files_) files_->note_running(task.work);
  if (task.work == protocol::Work::kernel) ++kernels_run_;
  try {
    const FloatMode float_mode;  // the program may round otherwise, or flush subnormals
    const Interruptible by_exec([this] { return files_ && files_->status().stop_wanted; });
    const QueuedAt queued(task.place, task.work == protocol::Work::kernel ? kLaunched : kCalled);
    task.on_device(queue);
    const bool counts = task.work == protocol::Work::kernel && machine.ledger().counting != Counting::nothing;
    if (files_ && counts) files_->add_coverage(machine.ledger().take());
  } catch (const InterruptedLaunch& launch) {
    stop_for_good(launch.place);
  } catch (...) {
    running_->fault = handle_exception();
  }
  if (files_) files_->status().running = protocol::Work::none;
  publish();
}

// If the process ended by itself, a script around it would go on to its next command.
void Runtime::stop_for_good(const Finding& place) {
  try {
    files_->write_stopped(machine.findings().all(), place);
  } catch (const Error& error) {
    give_up(error.what());
  }
  std::fflush(stdout);
  files_->status().stopped = true;
  while (true) pause();
}

void Runtime::set_outcome(int device, LaunchOutcome outcome) {
  const bool bad_access = outcome == LaunchOutcome::misaligned || outcome == LaunchOutcome::illegal_address;
  Context& struck = running_ && running_->device == device ? *running_ : contexts_[device];
  if (!(bad_access && settings_.carry_on)) struck.fault = error_of(outcome);
}

void Runtime::wait(Frontier target) {
  scheduler.wait(std::move(target));
  throw_if_faulted();
}

void Runtime::begin_case(const RuntimeSettings& settings) {
  started_ = controlled_ = true;
  forked_ = false;
  files_.reset();
  settings_ = settings;
  restart();
  machine.findings().take();
  could_not_check_.clear();
  for (Context& context : contexts_) context.fault = Status::success;
  // A backend that uses the driver API makes its context current only once.
  const std::optional<int> current = std::exchange(host_thread(), {}).context;
  if (current) host_thread().make_current(contexts_[contexts_[*current].is_primary() ? 0 : *current]);
}

std::string Runtime::take_report() {
  scheduler.wait_for_all();
  machine.report_exposed_values();
  return report_json(machine.findings().take(), could_not_check_);
}

std::string Runtime::end_test() {
  if (!started_ || forked_) return report_json({}, "");
  std::string report = take_report();
  restart();
  // The next test numbers its allocations from 1 again.
  for (const AllocationInfo& kept : machine.live_allocations()) {
    if (kept.name.starts_with("allocation "))
      machine.set_name(kept.base, fmt::format("earlier allocation {}", ++kept_allocations_));
  }
  for (Context& context : contexts_) context.fault = Status::success;
  host_thread().last_error = Status::success;
  end_call();
  return report;
}

void Runtime::drain() {
  if (forked_ || Scheduler::on_helper_thread()) return;
  scheduler.wait_for_all();
  end_call();
}

std::vector<AllocationInfo> Runtime::live_allocations() {
  std::vector<AllocationInfo> live = machine.live_allocations();
  std::erase_if(live, [&](const AllocationInfo& allocation) {
    return graph_memory.contains(allocation.base) || (framework != nullptr && framework->keeps(allocation));
  });
  return live;
}

void Runtime::report_leaks() {
  const auto warn = [&](const std::string& message, HostPlace allocated = kNoHostPlace) {
    Finding finding{.kind = FindingKind::leak, .severity = Severity::warning, .message = message};
    locate_on_host(finding, allocated, kAllocated);
    machine.findings().add(std::move(finding));
  };
  const std::vector<AllocationInfo> live = live_allocations();
  if (!live.empty()) {
    constexpr size_t kMostNamed = 4;
    size_t bytes = 0;
    std::string names;
    for (size_t i = 0; i < live.size(); ++i) {
      bytes += live[i].size;
      if (i < kMostNamed) names += fmt::format("{}{} ({})", i ? ", " : "", live[i].name, counted(live[i].size, "byte"));
    }
    warn(fmt::format("{} in {} never freed: {}{}", counted(bytes, "byte"), counted(live.size(), "allocation"), names,
                     live.size() > kMostNamed ? " and more" : ""),
         live[0].place);
  }
  if (framework != nullptr) return;
  const auto warn_of = [&](size_t count, const char* noun) {
    if (count > 0) warn(counted(count, noun) + " never destroyed");
  };
  const auto warn_of_each = [&](auto&... handles) { (warn_of(handles.all().size(), handles.noun()), ...); };
  warn_of_each(streams.streams, streams.events, streams.graphs, streams.executables);
  for (const auto& [noun, count] : front_handles) warn_of(count, noun.c_str());
}

void Runtime::finish() {
  const std::lock_guard lock(mutex);
  if (!started_ || controlled_ || forked_) return;
  drain();
  machine.report_exposed_values();
  // A program that met a sticky error may rightly have left at once.
  const auto faulted = [](const Context& context) { return context.fault != Status::success; };
  if (std::none_of(contexts_.begin(), contexts_.end(), faulted)) report_leaks();
  try {
    if (files_) return files_->write(machine.findings().all(), "");
    for (const Finding& finding : machine.findings().all()) {
      fmt::print(stderr, "lockstep: {}  {}\n", kind_name(finding.kind), finding.message);
    }
  } catch (...) {
    handle_exception();
  }
}

}  // namespace lockstep::vgpu
