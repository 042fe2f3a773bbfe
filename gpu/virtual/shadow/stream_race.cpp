#include "gpu/virtual/shadow/stream_race.h"

#include <fmt/core.h>

#include <tuple>

#include "gpu/virtual/findings/host_place.h"
#include "support/kernel_names.h"

namespace lockstep::vgpu {

std::string action_of(Stamp access) {
  const AccessKind kind = stamps::kind(access);
  return fmt::format("{}{}",
                     is_atomic(kind)               ? "atomic "
                     : stamps::is_volatile(access) ? "volatile "
                                                   : "",
                     writes(kind) ? "write" : "read");
}

std::string conflict_text(Stamp earlier, Stamp later, Severity severity, const std::string& place) {
  if (severity == Severity::warning) return "two writes of the same value to " + place;
  const auto with_article = [](Stamp access) {
    return (is_atomic(stamps::kind(access)) ? "an " : "a ") + action_of(access);
  };
  return fmt::format("{} and {} of {}", with_article(later), with_article(earlier), place);
}

Finding stream_race(const Timeline& timeline, Stamp earlier, Stamp later, Severity severity, const std::string& place) {
  struct Side {
    const Timeline::Entry* operation;
    Stamp access;

    bool is_call() const { return operation->code->frames(stamps::site(access)).empty(); }
    // Kernels come before calls.
    auto rank() const { return std::tuple(is_call(), operation->code->name(), operation->shown_stream); }
    Party party() const {
      return {operation->code.get(), stamps::site(access), action_of(access),
              fmt::format("stream {}", operation->shown_stream)};
    }
  };
  // Which side ran first is up to the seed, so it has no say in the wording.
  Side first{&timeline.current(), later}, second{&timeline.entry_at(stamps::time(earlier)), earlier};
  if (second.rank() < first.rank()) std::swap(first, second);
  const Timeline::Entry &own = *first.operation, &other = *second.operation;
  Finding finding{.kind = FindingKind::stream_race,
                  .severity = severity,
                  .kernel = own.code->name(),
                  .message = fmt::format("{} by {} on stream {} and {} on stream {}, with nothing to order them",
                                         conflict_text(second.access, first.access, severity, place),
                                         short_kernel_name(own.code->name()), own.shown_stream,
                                         short_kernel_name(other.code->name()), other.shown_stream),
                  .advice = "Put both on one stream, or make one stream wait for an event that the other records."};
  const auto looks_synchronous = [](const Timeline::Entry& operation) {
    return operation.code->name().starts_with("cudaMemcpy") && !operation.code->name().ends_with("Async");
  };
  if (looks_synchronous(own) || looks_synchronous(other)) {
    finding.advice += " A cudaMemcpy to the device may return before its bytes have arrived.";
  }
  finding.rival = other.code->name();
  locate(finding, {first.party(), second.party()});
  const auto locate_side = [&](const Side& side, std::string_view action, const std::string& thread) {
    const std::string& name = side.operation->code->name();
    locate_on_host(finding, side.operation->place, action, thread, name != finding.kernel ? name : "");
  };
  for (const Side& side : {first, second}) {
    if (side.is_call()) locate_side(side, action_of(side.access), side.party().thread);
  }
  for (const Side& side : {first, second}) {
    if (!side.is_call()) locate_side(side, kLaunched, "host");
  }
  return finding;
}

}  // namespace lockstep::vgpu
