#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/virtual/interpreter/machine_state.h"
#include "gpu/virtual/machine/machine.h"
#include "gpu/virtual/machine/rerun.h"
#include "gpu/virtual/machine/undefined_operands.h"
#include "gpu/virtual/model/sample.h"
#include "gpu/virtual/shadow/stream_race.h"
#include "support/error.h"

namespace lockstep::vgpu {
namespace {

// The same bytes, in one row where the rows touch.
Range simplified(const Range& range) {
  size_t total = 0;
  const bool is_dense = range.pitch == range.width && !__builtin_mul_overflow(range.width, range.rows, &total);
  return is_dense ? Range{range.address, total} : range;
}

// The first byte that two ranges of one shape have in common.
std::optional<Address> first_shared_byte(const Range& a, const Range& b) {
  for (size_t i = 0, j = 0; i < a.rows && j < b.rows;) {
    const Address in_a = a.address + i * a.pitch, in_b = b.address + j * b.pitch;
    if (std::max(in_a, in_b) - std::min(in_a, in_b) < a.width) return std::max(in_a, in_b);
    ++(in_a < in_b ? i : j);
  }
  return std::nullopt;
}

// A card moves the bytes of a copy in any order. Only a copy of each byte onto itself is safe from that.
void check_overlap(MachineState& machine, const Region& region, const Range& to, const Range& from) {
  if (to.address == from.address && (to.rows == 1 || to.pitch == from.pitch)) return;
  const auto shared = first_shared_byte(to, from);
  if (!shared) return;
  const std::string& call = machine.timeline.current().code->name();
  machine.findings.add({.kind = FindingKind::data_race,
                        .kernel = call,
                        .message = fmt::format("{} writes over its own source, at {}", call,
                                               region.place(static_cast<int64_t>(*shared - region.info.base))),
                        .allocation = region.info.name,
                        .advice = "The two sides of a copy may not overlap. Copy by way of another buffer."});
}

// One operand of the current operation.
class Operand final : public Judge {
 public:
  Operand(MachineState& machine, const Range& range, std::string_view role, AccessKind kind)
      : machine_(machine),
        range_(simplified(range)),
        role_(role),
        kind_(kind),
        region_(machine.memory.near(range.address)) {
    if (region_ != nullptr) offset_ = static_cast<int64_t>(range.address - region_->info.base);
  }

  Region* region() const { return region_; }
  size_t offset() const { return static_cast<size_t>(offset_); }
  size_t rows() const { return range_.rows; }
  std::byte* bytes() const {
    return region_ != nullptr ? region_->data + offset_ : reinterpret_cast<std::byte*>(range_.address);
  }

  // Lets memory that the machine knows nothing of pass as the host's own.
  bool is_valid_or_in_host() {
    const bool is_beside_registered =
        region_ != nullptr && region_->info.kind == MemoryKind::registered && region_->first_closed(offset_, extent());
    if (is_beside_registered) region_ = nullptr;
    constexpr Address kFirstHostAddress = 4096;
    const bool is_in_host = region_ == nullptr && range_.address >= kFirstHostAddress &&
                            addresses::slot_of(range_.address) < addresses::kSharedSlot;
    return is_in_host || is_in_bounds();
  }

  bool is_usable(size_t alignment) {
    if (!is_in_bounds()) return false;
    if (!machine_.memory.is_reachable(*region_, machine_.device))
      report(wrong_device(*region_, machine_.device, access_text()));
    if (range_.address % alignment != 0) {
      report({.kind = FindingKind::misaligned,
              .message =
                  fmt::format("{} at {} is not aligned to {} bytes", access_text(), region_->place(offset_), alignment),
              .allocation = region_->info.name});
      return false;
    }
    return true;
  }

  // Before the bytes move.
  void check_races(RecentOperation* kept) {
    const Checks checks = machine_.findings.checks();
    if (region_ == nullptr || !checks.has(FindingKind::stream_race)) return;
    if (kept != nullptr) {
      kept->operands.push_back({range_, kind_});
      // A rerun does not compute the result again, so the host may change what it has read.
      if (writes(kind_) && region_->is_host_visible())
        for_each_row([&](size_t offset) { machine_.past.note_use_of_host_memory(*region_, offset, range_.width); });
      if (writes(kind_)) for_each_row([&](size_t offset) { machine_.past.save(*region_, offset, range_.width); });
    }
    if (DeviceTouches* touches = region_->touches) {
      if (region_->info.kind != MemoryKind::managed) touches->allocations.insert(region_->info.base);
      for_each_row([&](size_t offset) {
        if (touches->are_wanted)
          touches->bytes.add(region_->info.base + offset, range_.width, {kNoSite, writes(kind_)});
      });
    }
    for_each_row([&](size_t offset) { region_->history->add(offset, range_.width, kind_, machine_.timeline, *this); });
  }

  void define() {
    for_each_row([&](size_t offset) { region_->defined.set(offset, range_.width, true); });
  }

  SampledBytes sampled_row(size_t row) const {
    const size_t begin = offset() + row * range_.pitch;
    return {region_->info, region_->data, begin, begin + range_.width};
  }

  void tell_sample() const {
    Sample* sample = machine_.sample.get();
    // One row is enough to say which allocation a result that is left out spoils.
    for (size_t row = 0; sample != nullptr && region_ != nullptr && row < range_.rows; ++row) {
      writes(kind_) ? sample->write_operand(sampled_row(row)) : sample->read_operand(sampled_row(row));
      if (sample->is_left_out()) break;
    }
  }

  bool is_own_block(Stamp) const override { return false; }

  void suspect(Stamp earlier, Stamp later, size_t offset) override {
    const Timeline& timeline = machine_.timeline;
    if (has_raced_ || timeline.is_ordered(stamps::time(earlier))) return;
    has_raced_ = true;
    const auto first_byte = std::max(static_cast<int64_t>(offset), offset_);
    Finding finding = stream_race(timeline, earlier, later, Severity::error, region_->place(first_byte));
    finding.allocation = region_->info.name;
    report(std::move(finding));
  }

 private:
  template <class Use>
  void for_each_row(Use use) const {
    for (size_t row = 0; row < range_.rows; ++row) use(offset() + row * range_.pitch);
  }

  size_t extent() const {
    size_t extent = 0;
    const bool overflows = __builtin_mul_overflow(range_.rows - 1, range_.pitch, &extent) ||
                           __builtin_add_overflow(extent, range_.width, &extent);
    return overflows ? SIZE_MAX : extent;
  }

  // The gaps between rows may hold guards.
  bool is_in_bounds() {
    if (region_ != nullptr && !region_->first_closed(offset_, extent())) return true;
    for (size_t row = 0; row < range_.rows; ++row) {
      const Address address = range_.address + row * range_.pitch;
      if (region_ != nullptr &&
          !region_->first_closed(static_cast<int64_t>(address - region_->info.base), range_.width))
        continue;
      report(bad_access(region_, address, range_.width, access_text()));
      return false;
    }
    return true;
  }

  std::string role_text() const { return fmt::format("{} of {}", role_, machine_.timeline.current().code->name()); }
  std::string access_text() const {
    return fmt::format("{} of {} bytes ({})", writes(kind_) ? "write" : "read", range_.width, role_text());
  }

  void report(Finding finding) {
    if (finding.kernel.empty()) finding.kernel = machine_.timeline.current().code->name();
    machine_.findings.add(std::move(finding));
  }

  MachineState& machine_;
  const Range range_;
  const std::string_view role_;
  const AccessKind kind_;
  Region* region_;
  int64_t offset_ = 0;
  bool has_raced_ = false;
};

// What an empty operand is given in place of null, which means refused.
std::byte* nothing() {
  static std::max_align_t never_accessed;
  return reinterpret_cast<std::byte*>(&never_accessed);
}

// Gives whether the copy is still to be made. One that the host is party to always is.
bool sample_copy(Sample& sample, const Operand& target, const Operand& source, const Range& to) {
  const auto is_on_device = [](const Operand& side) { return side.region() && !side.region()->is_host_visible(); };
  if (is_on_device(target) && is_on_device(source)) {
    if (to.rows == 1) {
      sample.copy(target.sampled_row(0), source.sampled_row(0));
      return false;
    }
    source.tell_sample();
    target.tell_sample();
    return !sample.is_left_out();
  }
  for (size_t row = 0; row < target.rows() && is_on_device(target); ++row)
    sample.take_from_host(target.sampled_row(row));
  for (size_t row = 0; row < source.rows() && is_on_device(source); ++row) sample.give_to_host(source.sampled_row(row));
  return true;
}

}  // namespace

std::byte* access_again(MachineState& machine, const RecentOperation::Operand& recent) {
  Operand operand(machine, recent.range, "an operand", recent.kind);
  if (operand.region() == nullptr || !operand.is_valid_or_in_host()) return nullptr;
  operand.check_races(nullptr);
  return operand.bytes();
}

Operation::Operation(MachineState& state, const Queue& queue, RecentOperation* kept) : state_(state), kept_(kept) {
  if (queue.leaves == nullptr || !state.can_overlap()) return;
  in_flight_ = std::make_shared<Predecessor>(Predecessor{queue.stream, state.timeline.start()});
  *queue.leaves = {{in_flight_}, queue.clock};
}

bool Operation::is_left_out() const { return state_.sample && state_.sample->is_left_out(); }

Operation::~Operation() {
  if (state_.sample) state_.sample->end_operation();
  state_.exposed.end_operation(state_.origins);
  if (kept_ != nullptr) state_.past.host.end_operation();
  if (in_flight_) in_flight_->end = state_.timeline.now();
  state_.timeline.end();
}

const std::byte* Operation::read(const Range& range, std::string_view role, size_t alignment) {
  const std::byte* bytes = carry(range, role, alignment);
  if (bytes == nullptr) return nullptr;
  const std::vector<UndefinedRun> runs = undefined_in(range);
  if (!runs.empty())
    report_use(runs[0].origin, fmt::format("is in {} of {}", role, state_.timeline.current().code->name()));
  return bytes;
}

const std::byte* Operation::carry(const Range& range, std::string_view role, size_t alignment) {
  if (range.is_empty()) return nothing();
  Operand operand(state_, range, role, AccessKind::read);
  if (!operand.is_usable(alignment)) return nullptr;
  operand.check_races(kept_);
  if (in_flight_ && triggers_early_)
    in_flight_->late_operands[operand.region()->info.base].push_back(simplified(range));
  operand.tell_sample();
  return operand.bytes();
}

std::byte* Operation::write(const Range& range, std::string_view role, size_t alignment) {
  if (range.is_empty()) return nothing();
  Operand operand(state_, range, role, AccessKind::write);
  if (!operand.is_usable(alignment)) return nullptr;
  operand.tell_sample();
  if (is_left_out()) return nullptr;
  operand.check_races(kept_);
  operand.define();
  return operand.bytes();
}

bool Operation::copy(const Range& to, const Range& from) {
  if (to.width != from.width || to.rows != from.rows) throw defect("a copy's two sides differ in shape");
  if (to.is_empty()) return true;
  Operand source(state_, from, "the source", AccessKind::read),
      target(state_, to, "the destination", AccessKind::write);
  const bool is_source_valid = source.is_valid_or_in_host(), is_target_valid = target.is_valid_or_in_host();
  if (!is_source_valid || !is_target_valid) return false;
  if (state_.sample && !sample_copy(*state_.sample, target, source, to)) return true;
  source.check_races(kept_);
  target.check_races(kept_);
  if (target.region() != nullptr && target.region() == source.region())
    check_overlap(state_, *target.region(), to, from);
  const std::vector<UndefinedRun> undefined = undefined_after_copy(state_, target.region(), to, source.region(), from);
  for (size_t row = 0; row < to.rows; ++row) {
    std::memmove(target.bytes() + row * to.pitch, source.bytes() + row * from.pitch, to.width);
  }
  if (target.region() != nullptr) target.define();
  for (const UndefinedRun& run : undefined) set_undefined(run);
  return true;
}

}  // namespace lockstep::vgpu
