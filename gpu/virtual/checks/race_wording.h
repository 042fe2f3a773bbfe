// The causes of a data race, and the words for each.
#pragma once

#include <string>

#include "gpu/virtual/findings/finding.h"
#include "gpu/virtual/shadow/stamp.h"

namespace lockstep::vgpu {

enum class RaceCause : uint8_t {
  no_order,
  same_value,  // two stores with no order, which agree
  read_only_cache,
  no_release,      // a write after a read, with a barrier and a relaxed flag between them
  only_a_shuffle,  // a write after another lane's read, with a shuffle of their whole warp between them
  // A flag orders the two, but it was not acquired.
  no_acquire,
  stale_line,
  narrow_fence,
};

constexpr Severity severity_of(RaceCause cause) {
  return cause == RaceCause::same_value || cause == RaceCause::no_release || cause == RaceCause::only_a_shuffle ||
                 cause == RaceCause::no_acquire
             ? Severity::warning
             : Severity::error;
}

inline constexpr std::string_view kAdviceOnReductions =
    "A bulk reduction is atomic only to other bulk reductions. Order all else before or after it.";

inline constexpr std::string_view kAdviceOnForgotten =
    "A flag, a lock or a fence may order the accesses of two kernels, but too many kernels with flags have run since "
    "the "
    "first to tell. Order the streams with an event now and then, or check a shorter run.";

// Its message and advice.
Finding data_race(RaceCause cause, Stamp earlier, Stamp later, RaceReach reach, const std::string& place);
// For two kernels that a flag orders.
inline std::string advice_on_stale_bytes(RaceCause cause, Stamp earlier, Stamp later, const std::string& place) {
  return "A flag orders the two, but the access may still see old bytes. " +
         data_race(cause, earlier, later, RaceReach::grid, place).advice;
}

}  // namespace lockstep::vgpu
