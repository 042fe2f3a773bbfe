#include "gpu/virtual/machine/rerun.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "gpu/virtual/findings/host_place.h"
#include "gpu/virtual/interpreter/block.h"
#include "gpu/virtual/interpreter/launch.h"
#include "support/error.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {
namespace {

constexpr uint64_t kBytesForWork = 64, kWorkOfATurn = 16;
constexpr size_t kSpareWaits = 8;

// The copy of memory does not know what is undefined.
Settings settings_for(const MachineState& machine, uint64_t seed) {
  return {.seed = seed,
          .checks = machine.findings.checks().without(FindingKind::uninitialized_read),
          .print = [](std::string_view) {},
          .card = machine.settings.card};
}

bool is_race(const Finding& finding) {
  return finding.kind == FindingKind::stream_race || finding.kind == FindingKind::data_race;
}

// As the last operation sees it. Its own side has all that must end before it can begin.
enum class Side : uint8_t { others, ahead, last };

// An operation in the rerun. Its place among them is also its stream, so that clocks can tell each apart.
struct Member {
  const RecentOperation& operation;
  StreamId stream;
  std::vector<Member*> ahead, dependents;  // by programmatic launches
  Side side = Side::others;
  size_t awaited = 0;  // of the ends and triggers that let it begin
  StreamClock clock;
  std::unique_ptr<Launch> launch;       // while it runs
  std::shared_ptr<Predecessor> kernel;  // from then on
  bool has_triggered = false, has_used_flag = false, follows_flag_user = false;
  // Turns for its stalled blocks: those that it may still have, and those that it has had since another one ran.
  size_t patience = 0, waits = 0;

  bool follows(const Member& earlier) const {
    return earlier.operation.end <= operation.after.of(earlier.operation.entry.stream);
  }
  bool may_overlap(const Member& earlier) const { return std::ranges::count(ahead, &earlier) != 0; }
  bool can_run() const { return !launch || !launch->is_stalled() || patience > 0; }
};

struct BySideAndAge {
  bool operator()(const Member* a, const Member* b) const {
    return std::tie(a->side, a->stream) < std::tie(b->side, b->stream);
  }
};

class Rerun {
 public:
  Rerun(MachineState& original, std::span<const RecentOperation* const> operations, const RerunOrder& order)
      : original_(original), machine_(settings_for(original, order.seed)), lead_(order), is_patient_(order.is_patient) {
    machine_.pauses = &pauses_;
    machine_.ledger.most_rounds = original.ledger.most_rounds;
    machine_.memory.imitate(original.memory, [this, start = operations.front()->entry.start](const Region& region) {
      return original_.past.copy(region, start, copied_bytes_);
    });
    for (const RecentOperation* operation : operations) add(*operation);
    const Member& last = members_.back();
    for (Member& member : members_) {
      const bool is_before = &member == &last || last.follows(member);
      member.side = !is_before ? Side::others : last.may_overlap(member) ? Side::ahead : Side::last;
      if (member.awaited == 0) ready_.insert(&member);
    }
  }
  Rerun(const Rerun&) = delete;

  // It is given up if it takes far longer than the first run, as a wait with a timeout may. Gives what it could not
  // check, unless that may have come of its own lack of later work.
  std::exception_ptr run() {
    std::exception_ptr refusal;
    try {
      while (!ready_.empty() && !has_stopped_ && work() < 64 * first_work_ + (1 << 24) &&
             switches_ < Timeline::kRemembered / 2)
        take_turn(choose());
    } catch (const Error&) {
      if (!lacks_later_work_) refusal = std::current_exception();
    }
    if (current_ != nullptr && !current_->launch) current_ = nullptr;  // it was refused as it began
    for (Member& member : members_) {
      if (member.launch) end_launch(member);
    }
    return refusal;
  }

  // Other faults may only follow from a race. And a wait that ends in a trap may only have run out of patience.
  void hand_over_findings() {
    std::vector<Finding> findings = machine_.findings.take();
    const bool has_race = std::ranges::any_of(
        findings, [](const Finding& finding) { return is_race(finding) && finding.severity == Severity::error; });
    for (Finding& finding : findings) {
      if ((has_race || is_patient_) && !is_race(finding)) continue;
      if (lacks_later_work_ && finding.kind == FindingKind::deadlock) continue;
      finding.advice += fmt::format("{}{}", finding.advice.empty() ? "" : " ", advice_on_order());
      original_.findings.add_if_new(std::move(finding));
    }
  }

  RerunSummary summary() const {
    return {work(), accesses_of_others_, accesses_of_last_,
            static_cast<size_t>(std::ranges::count_if(members_, &Member::has_used_flag)), has_counted_tries_};
  }

 private:
  uint64_t work() const { return work_ + turn_work_ + copied_bytes_ / kBytesForWork; }

  std::string advice_on_order() const {
    const auto name_of = [](const Member& member) { return short_kernel_name(member.operation.entry.code->name()); };
    const auto other = std::find_if(members_.rbegin() + 1, members_.rend(), [&](const Member& member) {
      return member.has_used_flag && member.side != Side::last;
    });
    const Address flag = flags_.empty() ? 0 : std::ranges::min(flags_);
    const Region* region = original_.memory.near(flag);
    if (other == members_.rend() || region == nullptr) return "This shows in another order that a card may choose.";
    return fmt::format("This shows if {} runs beside {}, as it may on a card. They share {}{}.",
                       name_of(members_.back()), name_of(*other),
                       region->place(static_cast<int64_t>(flag - region->info.base)),
                       flags_.size() > 1 ? " and more" : "");
  }

  void add(const RecentOperation& operation) {
    Member& member = members_.emplace_back(Member{operation, static_cast<StreamId>(members_.size())});
    for (Member& earlier : members_) {
      if (&earlier == &member || !member.follows(earlier)) continue;
      ++member.awaited;
      if (!earlier.operation.program || std::ranges::count(operation.starts_ahead, earlier.operation.entry.start) == 0)
        continue;
      member.ahead.push_back(&earlier);
      earlier.dependents.push_back(&member);
    }
    flags_.insert(operation.shared_flags.begin(), operation.shared_flags.end());
    first_work_ += operation.work;
    work_ += kWorkOfAStart + members_.size() + operation.shared_flags.size();
  }

  Member& choose() {
    if (std::ranges::none_of(ready_, &Member::can_run)) {
      for (Member* member : ready_) member->patience = member->launch->stalled_blocks();
    }
    runnable_.clear();
    std::ranges::copy_if(ready_, std::back_inserter(runnable_), &Member::can_run);
    return *runnable_[lead_.choose(runnable_.size())];
  }

  // If all of a large grid looked after every change, that would take quadratic time. So looking in vain may add only
  // about as much work as has been done to some purpose.
  void wake(Member& member) const {
    constexpr uint64_t kFreeWork = 1 << 21, kShares = 16;
    const uint64_t allowed = kFreeWork + 2 * useful_work_, spare = allowed - std::min(allowed, turn_work_);
    const uint64_t blocks = spare == 0 ? 0 : 2 + spare / kShares / (turn_work_ / turns_ + 1);
    member.patience = std::min<size_t>(member.launch->stalled_blocks(), blocks);
  }

  void take_turn(Member& member) {
    const QueuedAt queued(member.operation.entry.place, member.operation.program ? kLaunched : kCalled);
    if (current_ != &member) switch_to(member);
    if (!member.launch) {
      if (repeat(member.operation)) return end(member);
      lacks_later_work_ = true;
      return leave(member);
    }
    const Progress& progress = member.launch->progress();
    const bool was_stalled = member.launch->is_stalled();
    const uint64_t version = progress.memory_version(), exits = progress.exits();
    const bool goes_on = run_block_of(member);
    const bool has_flag_changed = std::exchange(pauses_.has_flag_changed, false);
    for (Member* other : ready_) {
      if (other == &member || !other->launch) continue;
      if (!progress.is_idle()) other->launch->progress().note_life_elsewhere();
      if (has_flag_changed) wake(*other);
    }
    has_stopped_ = member.launch->has_stopped();
    if (!member.has_triggered && (!goes_on || member.launch->has_triggered())) trigger(member);
    if (!goes_on) return end(member);

    // A wait may itself change memory, so even then the others must get their turn.
    if (was_stalled) --member.patience, ++member.waits;
    if (progress.exits() != exits) member.waits = 0;
    const bool has_moved = progress.exits() != exits || progress.memory_version() != version;
    const bool may_go_on = has_moved && member.waits < 2 * member.launch->stalled_blocks() + kSpareWaits;
    has_counted_tries_ |= progress.has_counted_tries;
    if (may_go_on || (is_patient_ && !progress.is_idle())) wake(member);
  }

  // Gives false if its launch has ended.
  bool run_block_of(Member& member) {
    Launch& launch = *member.launch;
    const bool is_of_last = member.side == Side::last;
    pauses_.is_due = false;
    pauses_.accesses = 0;
    pauses_.chosen_access = lead_.accesses_left(is_of_last);
    const uint64_t work = launch.work();
    const bool goes_on = launch.run_turn();
    ++turns_;
    turn_work_ += kWorkOfATurn + launch.work() - work;
    useful_work_ += std::min(launch.work(), member.operation.work) - std::min(work, member.operation.work);
    member.has_used_flag |= pauses_.accesses != 0;
    (is_of_last ? accesses_of_last_ : accesses_of_others_) += pauses_.accesses;
    lead_.note_accesses(is_of_last, pauses_.accesses);
    return goes_on;
  }

  void switch_to(Member& member) {
    if (current_ != nullptr) current_->launch->pause();
    current_ = &member;
    member.waits = 0;
    ++switches_;
    const RecentOperation& operation = member.operation;
    machine_.launches = operation.number + (member.launch ? 1 : 0);
    if (member.launch) {
      member.launch->resume(member.stream, member.clock);
    } else if (operation.program != nullptr) {
      begin_launch(member);
    } else {
      machine_.device = operation.device;
      machine_.timeline.begin(member.stream, member.clock, operation.entry.code);
    }
    machine_.timeline.set_identity(member.kernel ? member.kernel->start : machine_.timeline.start(),
                                   operation.entry.stream);
  }

  // As in the first run, its clock has the kernels ahead as if they had ended, and early_launch.h judges those.
  void begin_launch(Member& member) {
    Queue queue{.device = member.operation.device,
                .stream = member.stream,
                .clock = member.clock,
                .ahead = {.ended = member.clock},
                .leaves = &unused_};
    for (const Member* ahead : member.ahead) {
      queue.ahead.kernels.push_back(ahead->kernel);
      member.clock.advance(ahead->stream, stamps::kLastTime);
    }
    const RecentOperation& operation = member.operation;
    member.launch = std::make_unique<Launch>(machine_, *operation.program, operation.shape, operation.arguments, queue);
    member.kernel = member.launch->checks().own;
  }

  // Gives false, with nothing written, unless it reads what it read the first time.
  bool repeat(const RecentOperation& operation) {
    std::vector<std::byte*> operands;
    for (const RecentOperation::Operand& operand : operation.operands)
      operands.push_back(access_again(machine_, operand));
    std::vector<std::byte> first;
    for (const bool wants_writes : {false, true}) {
      for (size_t index = 0; index < operands.size(); ++index) {
        const auto& [range, kind] = operation.operands[index];
        if (operands[index] == nullptr || writes(kind) != wants_writes) continue;
        const Region& region = *original_.memory.near(range.address);
        if (!wants_writes) first.resize(range.width);
        for (size_t row = 0; row < range.rows; ++row) {
          const size_t offset = range.address + row * range.pitch - region.info.base;
          const std::span bytes(operands[index] + row * range.pitch, range.width);
          if (wants_writes) {
            original_.past.read(region, offset, bytes, operation.end + 1);
          } else {
            original_.past.read(region, offset, first, operation.entry.start);
            if (!std::ranges::equal(first, bytes)) return false;
          }
        }
        copied_bytes_ += range.width * range.rows;
      }
    }
    return true;
  }

  void trigger(Member& member) {
    member.has_triggered = true;
    for (Member* dependent : member.dependents) count_down(*dependent);
  }

  void count_down(Member& member) {
    if (--member.awaited == 0) ready_.insert(&member);
  }

  void end_launch(Member& member) {
    const QueuedAt queued(member.operation.entry.place, kLaunched);
    if (current_ != &member) switch_to(member);
    member.launch.reset();
    current_ = nullptr;
  }

  void leave(Member& member) {
    member.launch ? end_launch(member) : machine_.timeline.end();
    current_ = nullptr;
    ready_.erase(&member);
  }

  void end(Member& member) {
    leave(member);
    const bool may_hold_lock = member.has_used_flag || member.follows_flag_user;
    bool has_successor = false;
    for (Member& other : members_) {
      if (other.launch) {
        other.patience = other.launch->stalled_blocks();
        other.launch->progress().note_life_elsewhere();
      }
      if (other.stream <= member.stream || !other.follows(member) || other.may_overlap(member)) continue;
      other.clock.advance(member.stream, machine_.timeline.now());
      count_down(other);
      other.follows_flag_user |= may_hold_lock;
      has_successor = true;
    }
    // A later kernel of its stream may give that back.
    lacks_later_work_ |= may_hold_lock && !has_successor && !has_stopped_;
    work_ += members_.size();
  }

  MachineState& original_;
  MachineState machine_;
  std::unordered_set<Address> flags_;
  Pauses pauses_{flags_};
  InFlight unused_;
  std::deque<Member> members_;
  std::set<Member*, BySideAndAge> ready_;  // those that may begin, or have begun and not ended
  std::vector<Member*> runnable_;
  Member* current_ = nullptr;
  Lead lead_;
  const bool is_patient_;
  bool has_stopped_ = false, lacks_later_work_ = false, has_counted_tries_ = false;
  uint64_t first_work_ = 0, work_ = 0;  // the second without the turns
  uint64_t switches_ = 0, turns_ = 0, turn_work_ = 0, useful_work_ = 0, accesses_of_others_ = 0, accesses_of_last_ = 0;
  size_t copied_bytes_ = 0;
};

}  // namespace

RerunSummary run_again(MachineState& machine, std::span<const RecentOperation* const> operations,
                       const RerunOrder& order) {
  Rerun rerun(machine, operations, order);
  const std::exception_ptr refusal = rerun.run();
  rerun.hand_over_findings();
  if (refusal) std::rethrow_exception(refusal);
  return rerun.summary();
}

}  // namespace lockstep::vgpu
