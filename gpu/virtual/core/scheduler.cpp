#include "gpu/virtual/core/scheduler.h"

#include <csignal>
#include <thread>
#include <utility>

namespace lockstep::vgpu {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostPendingTasks = 1024, kMostHeldBytes = size_t{64} << 20;
constexpr auto kNap = 10ms, kPatience = 1000ms;

thread_local bool is_helper = false;

// SplitMix64's output function.
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace

uint64_t Scheduler::draw() { return scramble(random_ += 0x9e3779b97f4a7c15); }

void Scheduler::restart(uint64_t seed) {
  while (host_step_) changed_.wait(mutex_);
  tracks_.clear();
  plan_.clear();
  submitted_ = host_ = polled_ = unobserved_ = {};
  pending_ = held_bytes_ = 0;
  random_ = scramble(seed);
  priorities_ = draw();
  // New priorities for every task give a uniform order. Lasting ones let a stream run far ahead, which that never
  // would.
  constexpr uint64_t kPeriods[] = {1, 1, 16, 1024};
  reshuffle_period_ = kPeriods[draw() % std::size(kPeriods)];
}

StreamId Scheduler::lease_track(const Frontier& after) {
  const auto fits = [&](StreamId track) {
    return !tracks_[track].leased && std::max(after.place(track), host_.place(track)) == submitted_.place(track);
  };
  StreamId track = 0;
  while (track < tracks_.size() && !fits(track)) ++track;
  if (track == tracks_.size()) tracks_.emplace_back();
  tracks_[track].leased = true;
  return track;
}

void Scheduler::submit(Task task, int device, StreamId track, Frontier& after) {
  const bool on_host = static_cast<bool>(task.on_host);
  const auto mark = std::make_shared<Mark>(Mark{.place = submitted_.place(track) + 1});
  if (witness_) witness_->queued(task, track, *mark);
  ++activity_;
  ++pending_;
  held_bytes_ += task.held_bytes;
  after.join(host_);
  tracks_[track].unplanned.push_back({std::move(task), device, track, mark, after, latest_});
  after.include(track, mark);
  submitted_.include(track, mark);
  if (on_host) {
    // The program may wait for a host function without telling us.
    plan(after);
    start_helper();
  }
}

void Scheduler::limit_backlog() {
  while (pending_ > kMostPendingTasks || (held_bytes_ > kMostHeldBytes && pending_ > 1)) {
    if (plan_.empty() || (host_step_ && plan_.size() + 1 < pending_)) plan_one(submitted_);
    run_one_or_sleep(Occasion::backlog);
  }
}

void Scheduler::run(const Frontier& target, const Frontier& awaited) {
  plan(target);
  while (!finished(target)) run_one_or_sleep(Occasion::wait, awaited);
}

void Scheduler::run_unobserved(const Frontier& target) {
  run(target, {});
  unobserved_.join(target);
}

void Scheduler::wait(Frontier target) {
  run(target, target);
  if (witness_) witness_->pause();
  host_.join(target);
}

bool Scheduler::poll(Frontier target) {
  if (host_.covers(target)) return true;
  if (witness_) witness_->queried();
  const bool asked_before = polled_.covers(target);
  polled_.join(target);
  if (!asked_before || draw() % 2 == 0) return false;
  plan(target);
  while (!finished(target)) {
    if (!run_one(Occasion::query, target) && changed_.wait_for(mutex_, kNap) == std::cv_status::timeout) return false;
  }
  host_.join(target);
  return true;
}

std::optional<StreamId> Scheduler::first_short_of(const Frontier& target, uint64_t Track::*progress) const {
  for (StreamId track = 0; track < target.tracks(); ++track) {
    if (tracks_[track].*progress < target.place(track)) return track;
  }
  return std::nullopt;
}

void Scheduler::plan(const Frontier& target) {
  if (!first_short_of(target, &Track::planned)) return;
  const bool others_too = draw() % 2 == 0;
  while (first_short_of(target, &Track::planned)) plan_one(others_too ? submitted_ : target);
}

// Plans the next task of the most urgent track, or one that it waits for.
void Scheduler::plan_one(const Frontier& among) {
  if (draw() % reshuffle_period_ == 0) priorities_ = draw();
  std::optional<StreamId> next;
  for (StreamId track = 0; track < among.tracks(); ++track) {
    if (tracks_[track].planned >= among.place(track)) continue;
    if (!next || scramble(priorities_ + track) > scramble(priorities_ + *next)) next = track;
  }
  while (const auto awaited = first_short_of(tracks_[*next].unplanned.front().after, &Track::planned)) next = awaited;
  Track& track = tracks_[*next];
  plan_.push_back(std::move(track.unplanned.front()));
  track.unplanned.pop_front();
  ++track.planned;
}

// While a host function runs the plan stands still, unless the function takes so long that it may be waiting for us.
bool Scheduler::run_one(Occasion occasion, const Frontier& awaited) {
  auto next = plan_.begin();
  if (host_step_) {
    if (Clock::now() < host_step_overdue_) return false;
    while (next != plan_.end() && (next->task.on_host || !finished(next->after))) ++next;
  }
  if (next == plan_.end()) return false;
  Step step = std::move(*next);
  plan_.erase(next);
  ++activity_;

  StreamClock clock = step.after.clock();
  const Turn turn{step.task,  step.track, step.mark,
                  step.after, occasion,   awaited.place(step.track) >= step.mark->place};
  if (witness_) witness_->begin(turn);
  const bool is_only_track = pending_ == submitted_.place(step.track) - tracks_[step.track].finished;
  const bool has_company = tracks_.size() > 1 && !(turn.is_awaited && is_only_track);
  if (step.task.on_device)
    execute_(step.task, {.device = step.device,
                         .stream = step.track,
                         .clock = clock,
                         .has_company = has_company,
                         .host_has_seen = std::max(step.queued_after, before_host_function_)});
  step.mark->time = clock.of(step.track);
  latest_ = std::max(latest_, step.mark->time);
  if (witness_) witness_->end(turn);
  if (step.task.on_host) {
    host_step_ = std::move(step);
    host_step_overdue_ = Clock::now() + kPatience;
    changed_.notify_all();
  } else {
    finish(step);
  }
  return true;
}

void Scheduler::run_one_or_sleep(Occasion occasion, const Frontier& awaited) {
  if (!run_one(occasion, awaited)) changed_.wait_for(mutex_, kNap);
}

void Scheduler::finish(const Step& step) {
  ++tracks_[step.track].finished;
  --pending_;
  held_bytes_ -= step.task.held_bytes;
}

void Scheduler::expect_host_to_watch() {
  host_watches_ = true;
  start_helper();
}

bool Scheduler::on_helper_thread() { return is_helper; }

void Scheduler::start_helper() {
  if (std::exchange(has_helper_, true)) return;
  // The program's signals are not for our thread, which inherits this mask.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread(&Scheduler::help, this).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Scheduler::help() {
  is_helper = true;
  auto patience = kPatience, idle = 0ms;
  for (mutex_.lock();;) {
    if (host_step_) {
      // The program may hear from the function, and then rely on all that came before it.
      host_.join(host_step_->after);
      const auto function = host_step_->task.on_host;
      if (witness_) witness_->resume();
      mutex_.unlock();
      function();
      mutex_.lock();
      if (witness_) witness_->returned(*host_step_->mark);
      before_host_function_ = latest_;
      finish(*std::exchange(host_step_, std::nullopt));
      changed_.notify_all();
    }
    const uint64_t activity = activity_;
    if (changed_.wait_for(mutex_, kNap, [&] { return host_step_.has_value(); })) continue;
    idle = activity == activity_ ? idle + kNap : 0ms;
    if (host_watches_ && pending_ > 0 && idle >= patience) {
      plan(submitted_);
      patience = kNap;
    }
    while (idle > 0ms && !host_step_ && run_one(Occasion::idle)) {
    }
    if (witness_ && activity != activity_) witness_->resume();
  }
}

}  // namespace lockstep::vgpu
