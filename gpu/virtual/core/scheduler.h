// Runs queued tasks as late as the program allows, in an order that the seed picks among those that it allows.
//
// The order is planned only inside the program's own calls, so it does not depend on timing. A helper thread runs host
// functions, and carries on with the plan while the program is away.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "gpu/virtual/core/frontier.h"
#include "gpu/virtual/findings/host_place.h"
#include "gpu/virtual/include/exec_protocol.h"
#include "gpu/virtual/machine/machine.h"

namespace lockstep::vgpu {

struct KernelLaunch;

// Has at most one of the two functions. A graph may run it many times.
struct Task {
  std::function<void(const Queue&)> on_device;
  std::function<void()> on_host;
  size_t held_bytes = 0;                 // of memory that is released once it has run
  std::shared_ptr<KernelLaunch> launch;  // if that is what it is
  protocol::Work work = protocol::Work::none;
  // In a graph, in the place of both functions: queues the node's work after the frontier, and adds it to that.
  // It gives what that work leaves in flight, or null.
  std::function<std::shared_ptr<InFlight>(Frontier&)> at_graph_launch;
  Range source, destination;               // of a copy or a memset
  HostPlace place = current_host_place();  // of the call that made it
  bool may_start_early = false;
  // Streams sets these three as it queues a kernel. Each InFlight is filled in when its kernel runs.
  std::vector<std::shared_ptr<const InFlight>> overlaps;  // one for each programmatic dependency
  Frontier awaited;                                       // what it comes after in full, if it has any of those
  std::shared_ptr<InFlight> leaves;
};

// Why a task runs when it does.
enum class Occasion { wait, query, backlog, idle };

struct Turn {
  const Task& task;
  StreamId track;
  const std::shared_ptr<Mark>& mark;
  const Frontier& after;
  Occasion occasion;
  bool is_awaited;  // the call that runs it will order the host after it
};

// Is told of everything that changes what the host's code is ordered with.
class Witness {
 public:
  virtual void queued(const Task& task, StreamId track, Mark& mark) = 0;
  virtual void begin(const Turn& turn) = 0;
  virtual void end(const Turn& turn) = 0;
  virtual void returned(Mark& host_function) = 0;
  virtual void queried() = 0;
  // Between these two the machine may use and free memory. Beginning a turn pauses too.
  virtual void pause() = 0;
  virtual void resume() = 0;

 protected:
  ~Witness() = default;
};

// Every method needs `mutex` held, and those that wait release it meanwhile. Once it has started its helper thread, a
// scheduler must outlive the process.
class Scheduler {
 public:
  using Executor = std::function<void(const Task&, const Queue&)>;
  Scheduler(std::mutex& mutex, Executor execute) : mutex_(mutex), execute_(std::move(execute)) {}

  void set_witness(Witness& witness) { witness_ = &witness; }
  // Drops what has not run. Every earlier Frontier and track loses its meaning.
  void restart(uint64_t seed);

  // A track is a chain of tasks, each ordered after the one before: the machine's idea of a stream. Tracks are used
  // again wherever that adds no order, so that clocks stay short however many streams come and go.
  StreamId lease_track(const Frontier& after);
  void release_track(StreamId track) { tracks_[track].leased = false; }

  // Queues a task after `after` and all that the host has waited for, and adds it to `after`. `device` is only
  // handed to the executor, so it may be the number of any context.
  void submit(Task task, int device, StreamId track, Frontier& after);
  // Runs some tasks if many are pending, as a card's queue would make the host wait.
  void limit_backlog();

  // Runs the tasks now, but orders nothing after them: on a card they might still be running.
  void run_unobserved(const Frontier& target);
  // Orders the host after all such tasks.
  void observe_what_has_run() { host_.join(unobserved_); }
  // Orders it after tasks that have run, and whose results it has seen in memory.
  void observe(const Frontier& seen) { host_.join(seen); }
  void wait(Frontier target);
  void wait_for_all() { wait(submitted_); }
  // Says no at least once for work that the host has not waited for. A yes orders the host after `target`.
  bool poll(Frontier target);

  // From now on the host can watch device work through memory, so a program that makes no call may be waiting for it.
  void expect_host_to_watch();
  bool host_watches() const { return host_watches_; }

  const Frontier& host() const { return host_; }
  size_t pending() const { return pending_; }
  static bool on_helper_thread();

 private:
  struct Step {
    Task task;
    int device;
    StreamId track;
    std::shared_ptr<Mark> mark;
    Frontier after;
    Time queued_after;
  };
  struct Track {
    std::deque<Step> unplanned;
    uint64_t planned = 0, finished = 0;
    bool leased = false;
  };

  uint64_t draw();
  void plan(const Frontier& target);
  void plan_one(const Frontier& among);
  std::optional<StreamId> first_short_of(const Frontier& target, uint64_t Track::*progress) const;
  bool finished(const Frontier& target) const { return !first_short_of(target, &Track::finished); }
  void run(const Frontier& target, const Frontier& awaited);
  bool run_one(Occasion occasion, const Frontier& awaited = {});
  void run_one_or_sleep(Occasion occasion, const Frontier& awaited = {});
  void finish(const Step& step);
  void start_helper();
  [[noreturn]] void help();

  std::mutex& mutex_;
  Executor execute_;
  Witness* witness_ = nullptr;
  std::condition_variable_any changed_;

  std::deque<Track> tracks_;
  std::deque<Step> plan_;
  Frontier submitted_, host_, polled_, unobserved_;
  Time before_host_function_ = 0;  // `latest_`, when the last of those returned
  Time latest_ = 0;                // the end of the task that ran last
  size_t pending_ = 0, held_bytes_ = 0;
  uint64_t random_ = 0, priorities_ = 0, reshuffle_period_ = 1;

  std::optional<Step> host_step_;  // while the helper runs it
  std::chrono::steady_clock::time_point host_step_overdue_;
  uint64_t activity_ = 0;
  bool has_helper_ = false, host_watches_ = false;
};

}  // namespace lockstep::vgpu
