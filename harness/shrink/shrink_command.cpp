#include "harness/session/session.h"
#include "harness/shrink/shrink.h"
#include "support/numbers.h"

namespace lockstep {
namespace {

ExitCode shrink(const Arguments& arguments) {
  const double seconds = parse_duration(arguments.text("time", "2m"), "--time");
  const uint64_t tries = arguments.number("tries", 20, 1);
  Session session("shrink", arguments);
  const Case failing = session.read_case(arguments.operands.front());
  const Setup setup = session.open_setup_for(failing);
  session.plan_lines({failing.line()});

  session.record([&] {
    Bench bench(setup);
    Record first = bench.run(failing);
    for (uint64_t tried = 1; first.status == Status::pass && !setup.target.is_virtual() && tried < tries; ++tried) {
      first = bench.run(failing);
    }
    session.add(std::move(first));
    Record& record = session.run().records.back();
    if (record.status != Status::fail) {
      session.note("The case does not fail, so there is nothing to shrink. To look for a rare failure: " +
                   setup.command("hunt", record.line));
      return;
    }
    if (takes_cards_down(record)) return;
    const std::optional<Shrinking> result = shrink_failure(bench, record, Deadline(seconds));
    if (!result)
      return session.note("Smaller cases failed, but not in a new process. State may carry over between calls.");
    record.shrunk = result->shrunk;
    session.remember(setup, record, result->flaky);
  });
  return session.conclude();
}

}  // namespace

Command shrink_command() {
  return {
      .name = "shrink",
      .summary = "Find the smallest case that fails in the same way.",
      .operands = {"CASE", 1, 1},
      .flags = with_shared_flags({
          {"time", "TIME", "Stop after this long with the smallest case so far. Default: 2m."},
          {"tries", "N", "On a real device, the runs in which the case may pass before it fails. Default: 20."},
          inputs_flag(),
          failures_flag(),
      }),
      .examples = {"lockstep shrink gru:T=812,N=5,C=33,H=129,zoneout=0.1,seed=7 --backend build/libgru.so"},
      .runs_backends = true,
      .run = shrink,
  };
}

}  // namespace lockstep
