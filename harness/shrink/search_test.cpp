#include "harness/shrink/search.h"

#include <gmock/gmock.h>

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Oracle failing_if(const std::function<bool(const Case&)>& fails) {
  return {.ask = [fails](const Case& tried) { return fails(tried) ? Answer::same_failure : Answer::passes; }};
}

int64_t size(const Case& tried, const char* key) { return tried.options.integer(key); }

TEST(Shrink, SitsOnTheThreshold) {
  for (const int64_t threshold : {1, 2, 7, 33, 100, 769, 1025, 4321, 5000}) {
    const Oracle oracle = failing_if([=](const Case& tried) { return size(tried, "T") >= threshold; });
    EXPECT_EQ(find_smallest(parse_case("gru:T=5000,dtype=f16,layers=3,calls=repeat,sched=5"), oracle).found.line(),
              "gru:T=" + std::to_string(threshold) + ",N=1,C=1,H=1,seed=1");
  }
}

TEST(Shrink, SaysWhatTheFailureNeeds) {
  const Oracle oracle = failing_if([](const Case& tried) {
    return size(tried, "H") > 32 && size(tried, "H") % 2 == 1 && size(tried, "layers") > 1 &&
           tried.options.flag("peepholes");
  });
  const Smallest smallest = find_smallest(parse_case("lstm:H=201,layers=7,peepholes=1,zoneout=0.1,seed=7"), oracle);
  EXPECT_EQ(smallest.found.line(), "lstm:T=1,N=1,C=1,H=33,peepholes=1,layers=2,seed=7");
  EXPECT_THAT(smallest.needs, ElementsAre("The case passes with peepholes=0, or with layers=1.", "It needs H ≥ 33."));
}

TEST(Shrink, RaisesRatesAndChangesTheSeedToKeepAMaskFaultAlive) {
  // As if backward used the first step's mask throughout.
  const Oracle oracle = failing_if([](const Case& tried) {
    const Tensors inputs = generate_inputs(*tried.op, tried.options, tried.seed);
    if (!inputs.contains("zoneout_mask")) return false;
    const std::vector<double>& mask = inputs.at("zoneout_mask").values;
    return !std::equal(mask.begin() + size(tried, "N") * size(tried, "H"), mask.end(), mask.begin());
  });
  for (const char* seed : {"7", "8", "9"}) {
    const Smallest smallest =
        find_smallest(parse_case(std::string("gru:T=5000,N=2,C=2,H=3,zoneout=0.01,seed=") + seed), oracle);
    EXPECT_THAT(smallest.found.line(), HasSubstr("gru:T=2,N=1,C=1,H=1,zoneout=0.5,"));
  }
}

TEST(Shrink, TriesOtherSchedulesForAFlakyFailure) {
  Oracle oracle = failing_if(
      [](const Case& tried) { return size(tried, "N") >= 3 && (tried.schedule() + size(tried, "N")) % 50 == 0; });
  oracle.tries = 150;
  oracle.new_schedules = true;
  EXPECT_EQ(find_smallest(parse_case("mse:N=40,sched=10"), oracle).found.line(), "mse:N=3,C=1,seed=1,sched=47");
}

TEST(Shrink, KeepsToTheSameFailureAndOwnsUpToATimeLimit) {
  const Oracle other_below_nine{
      .ask = [](const Case& tried) { return size(tried, "N") >= 9 ? Answer::same_failure : Answer::something_else; }};
  const Smallest smallest = find_smallest(parse_case("mse:N=40"), other_below_nine);
  EXPECT_EQ(smallest.found.line(), "mse:N=9,C=1,seed=1");
  EXPECT_THAT(smallest.needs, ElementsAre());
  const Oracle late{.ask = [](const Case&) { return Answer::out_of_time; }};
  EXPECT_THAT(find_smallest(parse_case("mse:N=40"), late).needs, ElementsAre(HasSubstr("ran out of time")));
}

}  // namespace
}  // namespace lockstep
