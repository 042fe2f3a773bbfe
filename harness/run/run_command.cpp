#include <fmt/core.h>

#include <algorithm>

#include "harness/run/commands.h"
#include "harness/run/failures.h"
#include "harness/run/request.h"
#include "harness/run/requirements.h"
#include "harness/run/shard.h"
#include "harness/run/sweep.h"
#include "reports/baseline.h"
#include "reports/narrowing.h"
#include "support/lists.h"
#include "support/numbers.h"
#include "support/terminal.h"

namespace lockstep {
namespace {

using Operators = std::vector<const Operator*>;

ExitCode print_plan(Planner planner, const Shard& shard) {
  do {
    std::string text;
    const std::vector<PlannedCase> round = planner.next_round();
    if (round.empty()) break;
    for (const PlannedCase& entry : round) {
      if (entry.shard == shard.index) text += entry.planned.line() + '\n';
    }
    print_text(text);
  } while (planner.size());
  return ExitCode::passed;
}

// A plugin for one operator should not drown in the others' cases. But an operator that was asked for, or that passed
// in the baseline, keeps all of its own.
Operators absent_operators(const Arguments& arguments, const PlanRequest& request, std::span<const Setup> setups,
                           const std::optional<Run>& baseline) {
  if (arguments.has("op") || request.suite.groups.empty()) return {};
  Operators absent = operators_lacking(request, setups);
  if (absent.size() == request.operators.size()) return {};
  if (!baseline) return absent;
  for (const Record& record : baseline->records) {
    if (record.status == Status::pass) std::erase_if(absent, [&](const Operator* op) { return op->name == record.op; });
  }
  return absent;
}

void reduce_to_one_case(PlanRequest& request, const Operators& absent) {
  for (const Operator* op : absent) {
    std::erase(request.operators, op);
    if (has_cases_for(request.suite, *op)) request.typed.push_back(make_case(*op, {}));
  }
}

std::set<std::string> lines_that_passed(const std::optional<Run>& baseline) {
  std::set<std::string> lines;
  if (!baseline) return lines;
  for (const Record& record : baseline->records) {
    if (record.status == Status::pass) lines.insert(record.line);
  }
  return lines;
}

// --op or typed cases may leave one of the project's backends nothing to do. One that --backend names must pass a case.
void drop_idle_backends(const Arguments& arguments, const PlanRequest& request, std::vector<Setup>& setups) {
  if (arguments.has("backend") || (runs_a_suite(arguments) && !arguments.has("op"))) return;
  Operators wanted = request.operators;
  for (const Case& typed : request.typed) wanted.push_back(typed.op);
  const auto is_idle = [&](const Setup& setup) {
    return std::all_of(wanted.begin(), wanted.end(),
                       [&](const Operator* op) { return offered_types(setup.target.backend, *op).empty(); });
  };
  if (!std::all_of(setups.begin(), setups.end(), is_idle)) std::erase_if(setups, is_idle);
}

void require_an_operator(const Arguments& arguments, const Settings& settings, const Backend& backend) {
  if (!backend.needs_an_operator || !runs_a_suite(arguments) || arguments.has("op") || !settings.operators.empty())
    return;
  throw bad_input(
      fmt::format("{} does not say which operator it computes. Give --op, or mark the function with "
                  "@lockstep.implementation(OP).",
                  backend.name));
}

// --op narrows what is required too, and typed cases alone are not the gate.
std::vector<CasePattern> required_patterns(const Arguments& arguments, const Settings& settings,
                                           const PlanRequest& request) {
  if (!runs_a_suite(arguments)) return {};
  std::vector<CasePattern> required = settings.required;
  std::erase_if(required, [&](const CasePattern& pattern) {
    return arguments.has("op") && !holds(request.operators, pattern.operators().front());
  });
  return required;
}

void note_omissions(Session& session) {
  Omissions omissions;
  for (const Record& record : session.run().records) omissions.add(record, omitted_tensors(record));
  for (const std::string& clause : omissions.clauses()) session.note("Not judged: " + clause + ".");
}

// Only a plain suite under a time limit asks for no more than what fits.
void report_cut_plan(const Arguments& arguments, Manifest& manifest) {
  if (manifest.shard.count > 1 || manifest.strict || arguments.has("cases") || !arguments.operands.empty()) {
    manifest.gaps.push_back(fmt::format("{} The same command with --resume goes on from here.", kOutOfTime));
  } else {
    manifest.notes.emplace_back(kOutOfTime);
  }
}

void announce(const Manifest& manifest, const Setup& setup, int jobs) {
  const Plan& plan = manifest.plan;
  std::string what =
      plan.suite.empty() ? "the given cases" : fmt::format("suite {} with seed {}", plan.suite, plan.seed);
  if (manifest.shard.count > 1) what += fmt::format(", shard {}/{},", manifest.shard.index, manifest.shard.count);
  print_line(fmt::format("Running {} on {} and {}, {} at a time.", what, setup.target.backend.name,
                         setup.target.description, jobs));
}

ExitCode run(const Arguments& arguments) {
  const Shard shard = parse_shard(arguments.text("shard", "1/1"));
  const double seconds = arguments.has("time") ? parse_duration(arguments.text("time"), "--time") : Deadline::kNever;
  const double shrink_seconds = parse_duration(arguments.text("shrink-time", "30s"), "--shrink-time");
  Session session("run", arguments);
  PlanRequest request = session.reading([&] { return read_request(arguments, session, shard); });
  if (arguments.has("dry-run")) return print_plan(Planner(request), shard);

  std::optional<Run> baseline;
  if (arguments.has("baseline")) baseline = read_run(arguments.text("baseline"));
  if (!baseline) session.abridge();  // a comparison needs every record at hand
  Run& run = session.run();
  run.manifest.plan.seed = request.seed;
  run.manifest.shard = shard;
  run.manifest.strict = arguments.has("strict");
  std::vector<Setup> setups = session.open_setups();
  for (const Setup& setup : setups) require_an_operator(arguments, session.settings(), setup.target.backend);
  drop_idle_backends(arguments, request, setups);
  for (const Setup& setup : setups) session.describe(setup);
  reduce_to_one_case(request, absent_operators(arguments, request, setups, baseline));
  Planner planner(request);
  const std::vector<CasePattern> required = required_patterns(arguments, session.settings(), request);

  run.manifest.plan = {planner.id(), request.suite.name, request.seed, planner.size().value_or(0)};
  const auto work = [&] {
    if (arguments.has("seed") && !runs_a_suite(arguments)) {
      session.note(
          "--seed chooses a suite's cases, and had no effect here. A typed case takes its own, as in mse:seed=5.");
    }
    note_unclaimed_failures(session, setups, request.operators);
    bool complete = true;
    const Operators nobodys = operators_lacking(request, setups);
    const auto check_backend = [&](const Setup& setup, Planner own) {
      announce(run.manifest, setup, session.jobs(setup));
      retry_remembered(session, setup, request.operators);
      Operators left_to_others = operators_lacking(request, {&setup, 1});
      std::erase_if(left_to_others, [&](const Operator* op) { return holds(nobodys, op); });
      const double share = seconds / static_cast<double>(setups.size());
      if (!sweep(session, setup, {std::move(own), share, left_to_others, lines_that_passed(baseline)}))
        complete = false;
      shrink_one_of_each_cause(session, setup, shrink_seconds);
    };
    // A planner holds thousands of cases, so the last backend gets it and not a copy.
    for (size_t i = 0; i + 1 < setups.size(); ++i) check_backend(setups[i], planner);
    check_backend(setups.back(), std::move(planner));
    if (!complete) report_cut_plan(arguments, run.manifest);
    note_omissions(session);
    run.manifest.required = check_coverage(required, setups, run);
    if (baseline) compare_with_baseline(run, *baseline, arguments.text("baseline"));
    if (shard.count > 1) return;  // another shard may hold the case that still fails
    for (const std::string& sentence : known_failures_that_pass(session.settings().known, run)) session.note(sentence);
  };
  session.record(work, arguments.has("resume"));
  return session.conclude();
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Check a backend on a suite of cases: the gate.",
      .operands = {"[CASE...]", 0, Operands::kAny},
      .flags = with_shared_flags({
          {"suite", "NAME|FILE",
           "smoke, gate, long, soak, huge, cudnn, pytorch, a TOML file or a list of case lines. May be repeated. "
           "Default: the project's, or gate.",
           true},
          {"op", "NAME", "Only this operator or family. May be repeated.", true},
          {"cases", "N", "The number of cases in all. Default: the suite once."},
          {"time", "TIME", "Start no case after this long, such as 90s or 5m. Without --cases, go on until then."},
          {"seed", "N|random", "Decides which cases are generated. Default: 1."},
          jobs_flag(),
          {"shard", "I/N|auto", "Run part I of N, counting from 1. auto reads Slurm's and GitLab's variables."},
          {"resume", "", "Go on with the run that --out holds."},
          {"baseline", "DIR", "Compare with an earlier run. A case that passed there must still be judged."},
          {"strict", "", "Count undecided and unsupported cases as failures."},
          {"shrink-time", "TIME", "The time for shrinking failures. Default: 30s; 0 for none."},
          failures_flag(),
          {"dry-run", "", "Print the case lines and run nothing."},
      }),
      .examples = {"lockstep run --suite smoke", "lockstep run --backend build/libgru.so --op gru",
                   "lockstep run --seed random --time 10m", "lockstep run --shard 2/4 --out shard-2",
                   "lockstep run lstm:T=100,H=33,zoneout=0.25 nll:N=1025,weights=1"},
      .runs_backends = true,
      .run = run,
  };
}

}  // namespace lockstep
