#include "gpu/virtual/machine/rerun.h"

#include <fmt/core.h>

#include <algorithm>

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
  bool has_triggered = false, has_used_flag = false;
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
      : original_(original),
        machine_(settings_for(original, order.seed)),
        last_leads_(order.last_leads),
        lead_changes_at_(order.lead_changes_at) {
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

  // It is given up if it takes far longer than the first run, as a wait with a timeout may.
  void run() {
    try {
      while (!ready_.empty() && work() < 64 * first_work_ + (1 << 24)) take_turn(choose());
    } catch (const Error&) {  // on a path that the program's own run has not taken
    }
    for (Member& member : members_) {
      if (member.launch) end_launch(member);
    }
  }

  // Other faults may only follow from a race.
  void hand_over_findings() {
    std::vector<Finding> findings = machine_.findings.take();
    const bool has_race = std::ranges::any_of(
        findings, [](const Finding& finding) { return is_race(finding) && finding.severity == Severity::error; });
    for (Finding& finding : findings) {
      if (has_race && !is_race(finding)) continue;
      finding.advice += fmt::format("{}{}", finding.advice.empty() ? "" : " ", advice_on_order());
      original_.findings.add_if_new(std::move(finding));
    }
  }

  RerunCost cost() const { return {work(), accesses_of_others_, accesses_of_last_}; }

 private:
  uint64_t work() const { return work_ + turn_work_ + copied_bytes_ / kBytesForWork; }

  std::string advice_on_order() const {
    const auto name_of = [](const Member& member) { return short_kernel_name(member.operation.entry.code->name()); };
    const auto other = std::find_if(members_.rbegin() + 1, members_.rend(),
                                    [&](const Member& member) { return member.has_used_flag; });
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
    return last_leads_ ? **std::ranges::find_if(ready_.rbegin(), ready_.rend(), &Member::can_run)
                       : **std::ranges::find_if(ready_, &Member::can_run);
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
      repeat_operands(member.operation);
      return end(member);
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
    if (!member.has_triggered && (!goes_on || member.launch->has_triggered())) trigger(member);
    if (!goes_on) return end(member);

    // A wait may itself change memory, so even then the others must get their turn.
    if (was_stalled) --member.patience, ++member.waits;
    if (progress.exits() != exits) member.waits = 0;
    const bool has_moved = progress.exits() != exits || progress.memory_version() != version;
    if (has_moved && member.waits < 2 * member.launch->stalled_blocks() + kSpareWaits) wake(member);
  }

  // Gives false if its launch has ended.
  bool run_block_of(Member& member) {
    Launch& launch = *member.launch;
    uint64_t& accesses = member.side == Side::last ? accesses_of_last_ : accesses_of_others_;
    const bool may_lose_lead = (member.side == Side::last) == last_leads_ && lead_changes_at_ != 0;
    pauses_.is_due = false;
    pauses_.accesses = 0;
    pauses_.chosen_access = may_lose_lead ? lead_changes_at_ - accesses : 0;
    const uint64_t work = launch.work();
    const bool goes_on = launch.run_turn();
    ++turns_;
    turn_work_ += kWorkOfATurn + launch.work() - work;
    useful_work_ += std::min(launch.work(), member.operation.work) - std::min(work, member.operation.work);
    member.has_used_flag |= pauses_.accesses != 0;
    accesses += pauses_.accesses;
    if (may_lose_lead && accesses >= lead_changes_at_) {
      last_leads_ = !last_leads_;
      lead_changes_at_ = 0;
    }
    return goes_on;
  }

  void switch_to(Member& member) {
    if (current_ != nullptr) current_->launch->pause();
    current_ = &member;
    member.waits = 0;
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

  void repeat_operands(const RecentOperation& operation) {
    for (const RecentOperation::Operand& operand : operation.operands) {
      std::byte* bytes = access_again(machine_, operand);
      const Range& range = operand.range;
      const Region* region = original_.memory.near(range.address);
      for (size_t row = 0; bytes != nullptr && writes(operand.kind) && row < range.rows; ++row) {
        original_.past.read(*region, range.address + row * range.pitch - region->info.base,
                            {bytes + row * range.pitch, range.width}, operation.end + 1);
      }
      copied_bytes_ += range.width * range.rows;
    }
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

  void end(Member& member) {
    member.launch ? end_launch(member) : machine_.timeline.end();
    current_ = nullptr;
    ready_.erase(&member);
    for (Member& other : members_) {
      if (other.launch) other.patience = other.launch->stalled_blocks();
      if (other.stream <= member.stream || !other.follows(member) || other.may_overlap(member)) continue;
      other.clock.advance(member.stream, machine_.timeline.now());
      count_down(other);
    }
    work_ += members_.size();
  }

  MachineState& original_;
  MachineState machine_;
  std::unordered_set<Address> flags_;
  Pauses pauses_{flags_};
  InFlight unused_;
  std::deque<Member> members_;
  std::set<Member*, BySideAndAge> ready_;  // those that may begin, or have begun and not ended
  Member* current_ = nullptr;
  bool last_leads_;
  uint64_t lead_changes_at_;
  uint64_t first_work_ = 0, work_ = 0;  // the second without the turns
  uint64_t turns_ = 0, turn_work_ = 0, useful_work_ = 0, accesses_of_others_ = 0, accesses_of_last_ = 0;
  size_t copied_bytes_ = 0;
};

}  // namespace

RerunCost run_again(MachineState& machine, std::span<const RecentOperation* const> operations,
                    const RerunOrder& order) {
  Rerun rerun(machine, operations, order);
  rerun.run();
  rerun.hand_over_findings();
  return rerun.cost();
}

}  // namespace lockstep::vgpu
