#include "cases/generator.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "cases/cost.h"
#include "cases/plan.h"
#include "reference/operators.h"

namespace lockstep {
namespace {

std::vector<PlannedCase> whole_plan(PlanRequest request) {
  Planner planner(std::move(request));
  std::vector<PlannedCase> plan;
  for (std::vector<PlannedCase> round; !(round = planner.next_round()).empty();)
    plan.insert(plan.end(), round.begin(), round.end());
  return plan;
}

std::vector<std::string> lines_of(const std::vector<PlannedCase>& plan, std::string_view op) {
  std::vector<std::string> lines;
  for (const PlannedCase& entry : plan) {
    if (entry.planned.op->name == op) lines.push_back(entry.planned.line());
  }
  return lines;
}

std::vector<Case> share_of(std::string_view suite, const Operator& op, uint64_t seed) {
  std::vector<Case> cases;
  for (PlannedCase& entry : whole_plan({.suite = load_suite(std::string(suite)), .operators = {&op}, .seed = seed})) {
    cases.push_back(std::move(entry.planned));
  }
  return cases;
}

bool any_matches(const std::vector<Case>& cases, const std::string& text) {
  const CasePattern pattern(text);
  return std::any_of(cases.begin(), cases.end(), [&](const Case& tried) { return pattern.matches(tried); });
}

void expect_every_value(const Operator& op, const std::vector<Case>& cases) {
  std::set<std::string> listed, seen;
  for (const Case& tried : cases) {
    for (const Option& key : tried.keys()) seen.insert(key.name + '=' + tried.value(key.name));
  }
  for (const Option& key : make_case(op, {}).keys()) {
    for (const std::string& value : key.values) {
      if (!key.is_on_request(value)) listed.insert(key.name + '=' + value);
    }
    if (key.kind != Option::Kind::size) continue;
    for (const int size : {3, 31, 32, 33, 63, 64, 65, 127, 128, 129})
      listed.insert(key.name + '=' + std::to_string(size));
    EXPECT_TRUE(any_matches(cases, op.name + ':' + key.name + "=1..2")) << op.name << ' ' << key.name;
    EXPECT_TRUE(any_matches(cases, op.name + ':' + key.name + "=1025..")) << op.name << ' ' << key.name;
  }
  for (const std::string& pair : listed) EXPECT_TRUE(seen.contains(pair)) << op.name << ':' << pair;
}

TEST(Gate, SlowHoldsEveryOperatorTypeOptionValueAndThreshold) {
  uint64_t seed = 0;
  for (const Operator& op : all_operators()) expect_every_value(op, share_of("gate", op, ++seed));
}

TEST(Gate, HoldsTheCombinationsThatHideFaults) {
  for (const uint64_t seed : {1, 2, 3}) {
    const std::vector<Case> gru = share_of("gate", operator_named("gru"), seed);
    for (const char* pattern : {"gru:T=5000,zoneout=!0,dropconnect=!0", "gru:N=65536", "gru:dtype=f64,H=65..",
                                "gru:mode=eval,layers=2..,dropout=!0", "gru:masks=drawn,variational_h=!0",
                                "gru:direction=reverse,lengths=ragged,mode=train,dtype=f32|f64", "gru:N=33..,H=33..",
                                "gru:direction=both,stream=late", "gru:T=1,N=1,C=1,H=1",
                                "gru:dtype=bf16,lengths=!full,variational_h=!0,reset=before"}) {
      EXPECT_TRUE(any_matches(gru, pattern)) << pattern << " with seed " << seed;
    }
    EXPECT_FALSE(any_matches(gru, "gru:weights=chaotic,T=100..,mode=train"));
    const std::vector<Case> nll = share_of("gate", operator_named("nll"), seed);
    EXPECT_TRUE(any_matches(nll, "nll:weights=1,targets=some-ignored,reduction=mean,mode=train")) << seed;
    EXPECT_TRUE(any_matches(nll, "nll:dtype=bf16,malformed=target")) << seed;
    EXPECT_TRUE(any_matches(nll, "nll:dtype=bf16,weights=1,malformed=target")) << seed;
    const std::vector<Case> errors = share_of("gate", operator_named("classification-error"), seed);
    EXPECT_TRUE(any_matches(errors, "classification-error:dtype=f16,values=special,nan=skipped")) << seed;
    EXPECT_TRUE(any_matches(share_of("gate", operator_named("ctc"), seed), "ctc:K=257..,dtype=f64,values=vast"))
        << seed;
    const std::vector<Case> pool = share_of("gate", operator_named("temporal-max-pool"), seed);
    EXPECT_TRUE(any_matches(pool, "temporal-max-pool:T=2049..,width=0")) << seed;
  }
}

TEST(Suites, EveryGroupOfABuiltInSuiteGivesCases) {
  for (const std::string& name : built_in_suite_names()) {
    const Suite suite = load_suite(name);
    for (const Group& group : suite.groups) {
      if (group.cover != Cover::plain) continue;
      for (const Operator* op : group.pattern.operators()) {
        EXPECT_THAT(CaseSource({.groups = {group}, .avoided = suite.avoided}, *op).generate(1),
                    testing::Not(testing::IsEmpty()))
            << name << ' ' << group.pattern.text() << ' ' << op->name;
      }
    }
  }
}

TEST(Generator, KeepsToThePatternTheCostAndTheUsersThresholds) {
  const Group edges{.pattern = CasePattern("mse:N=90..200,reduction=!mean"), .cover = Cover::edges, .cost = 5};
  const Suite suite{.groups = {edges}, .thresholds = {100}};
  std::set<int64_t> rows;
  for (const Case& made : CaseSource(suite, operator_named("mse")).generate(1)) {
    EXPECT_TRUE(edges.pattern.matches(made)) << made.line();
    EXPECT_LE(estimate_cost(made), edges.cost);
    rows.insert(made.options.integer("N"));
  }
  EXPECT_THAT(rows, testing::IsSupersetOf({99, 100, 101, 127, 128, 129}));
}

TEST(Plan, AnOperatorsCasesDependOnTheSeedAndNotOnOtherOperators) {
  const Suite gate = load_suite("gate");
  const Operator *mse = &operator_named("mse"), *nll = &operator_named("nll");
  const std::vector<std::string> alone = lines_of(whole_plan({.suite = gate, .operators = {nll}}), "nll");
  EXPECT_EQ(lines_of(whole_plan({.suite = gate, .operators = {mse, nll}}), "nll"), alone);
  EXPECT_NE(lines_of(whole_plan({.suite = gate, .operators = {nll}, .seed = 2}), "nll"), alone);
}

TEST(Plan, GivesTheNumberAskedForWithoutRepeats) {
  for (const int64_t count : {1, 7, 1500}) {
    const auto plan = whole_plan({.suite = load_suite("gate"), .operators = {&operator_named("mse")}, .cases = count});
    const std::vector<std::string> lines = lines_of(plan, "mse");
    EXPECT_EQ(std::ssize(std::set(lines.begin(), lines.end())), count);
    EXPECT_EQ(plan.back().index, count - 1);
  }
}

TEST(Plan, ShardsAreEvenInCost) {
  std::map<int64_t, double> costs;
  for (const PlannedCase& entry :
       whole_plan({.suite = load_suite("gate"), .operators = operators_called("criterion"), .shards = 5})) {
    costs[entry.shard] += entry.cost;
  }
  ASSERT_EQ(costs.size(), 5U);
  for (int64_t shard = 2; shard <= 5; ++shard) EXPECT_NEAR(costs[shard] / costs[1], 1, 0.01);
}

TEST(Plan, NoShardHoldsOnlyHugeCases) {
  Suite suite = load_suite("huge");
  for (const char* line : {"mse:N=1", "mse:N=2", "mse:N=3"}) suite.cases.push_back(parse_case(line));
  std::set<int64_t> with_a_small_case;
  for (const PlannedCase& entry : whole_plan({.suite = suite, .operators = {&operator_named("mse")}, .shards = 3})) {
    if (!entry.generated) with_a_small_case.insert(entry.shard);
  }
  EXPECT_EQ(with_a_small_case.size(), 3U);
}

}  // namespace
}  // namespace lockstep
