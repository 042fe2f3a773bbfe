#include "gpu/virtual/checks/stream_race.h"

#include <fmt/core.h>

namespace lockstep::vgpu {

std::string action_of(Stamp access) {
  const AccessKind kind = stamps::kind(access);
  return fmt::format("{}{}", is_atomic(kind) ? "atomic " : "", writes(kind) ? "write" : "read");
}

std::string conflict_text(Stamp earlier, Stamp later, Severity severity, const std::string& place) {
  if (severity == Severity::warning) return "two writes of the same value to " + place;
  const auto with_article = [](Stamp access) {
    return (is_atomic(stamps::kind(access)) ? "an " : "a ") + action_of(access);
  };
  return fmt::format("{} and {} of {}", with_article(later), with_article(earlier), place);
}

Finding stream_race(const Timeline& timeline, Stamp earlier, Stamp later, Severity severity, const std::string& place) {
  const Timeline::Entry &own = timeline.current(), &other = timeline.entry_at(stamps::time(earlier));
  Finding finding{.kind = FindingKind::stream_race,
                  .severity = severity,
                  .kernel = own.code->name(),
                  .message = fmt::format("{} by {} on stream {} and {} on stream {}, with nothing to order them",
                                         conflict_text(earlier, later, severity, place), own.code->name(), own.stream,
                                         other.code->name(), other.stream),
                  .advice = "Put both on one stream, or make one stream wait for an event that the other records."};
  const auto party = [](const Timeline::Entry& entry, Stamp access) {
    return Party{entry.code.get(), stamps::site(access), action_of(access), fmt::format("stream {}", entry.stream)};
  };
  locate(finding, {party(own, later), party(other, earlier)});
  return finding;
}

}  // namespace lockstep::vgpu
