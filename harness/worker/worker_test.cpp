// Runs the plugins of test_plugins/ in real workers. Each check is seen to fire on a slip, and to stay quiet without.

#include "harness/worker/worker.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <random>

#include "harness/checks/mask_statistics.h"
#include "harness/worker/process.h"
#include "support/error.h"
#include "support/tensor_files/tensor_files.h"
#include "support/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// The path of a test plugin, which will make this slip and add these declarations.
std::string plugin(const std::string& name, const std::string& slip = "", const std::string& declarations = "") {
  setenv("LOCKSTEP_ROOT", LOCKSTEP_BUILD, 1);
  setenv("LOCKSTEP_TEST_SLIP", slip.c_str(), 1);
  setenv("LOCKSTEP_TEST_DECLARATIONS", declarations.c_str(), 1);
  return LOCKSTEP_BUILD "/tests/plugins/" + name + ".so";
}

Record run(Worker& worker, const Job& job) {
  return worker.run(job, [] { return false; }).value();
}

Record run(const Target& target, const std::string& line) {
  Worker worker(target);
  return run(worker, {parse_case(line)});
}

// The main finding's kind, or else the status.
std::string outcome(const Record& record) {
  const Finding* finding = main_finding(record);
  return record.status == Status::fail && finding != nullptr ? finding->kind.name()
                                                             : std::string(status_name(record.status));
}

std::string words(const Record& record) {
  std::string text = record.reason + " " + join(record.notes, " ");
  for (const Finding& finding : record.findings) text += " " + finding.kind.name() + ": " + finding.message;
  return text;
}

struct Scoped {
  Scoped(const char* variable, const char* value) : name(variable) { setenv(name, value, 1); }
  ~Scoped() { unsetenv(name); }
  const char* name;
};

TEST(Backend, RefusesWhatIsNoPluginOrIsDeclaredWrongly) {
  const struct {
    const char *slip, *declarations, *message;
  } rows[] = {
      {"other-version", "", "version 99"},
      {"no-operator", "", "no operator"},
      {"crash-on-load", "", "loading it was killed"},
      {"misspelt-operator", "", "'lstm'"},
      {"", "gaets: i f g o", "'gates'"},
      {"", "gates: i f g", "each of i f g o"},
      {"", "options: zonout", "'zoneout'"},
      {"", "options: direction=up", "forward"},
      {"", "options: H=1..many", "is not a range"},
      {"", "options: H=9..3", "is empty"},
      {"", "accumulator: f8", "'f8'"},
      {"", "backward.stream: legacy", "Only a layout"},
      {"", "axes: x=0,0,1", "each axis once"},
      {"", "omits: dhO", "'dh0'"},
      {"", "history: h=h0,y", "NAME=INITIAL,STEPS,FINAL"},
      {"", "deterministic", "key: value"},
  };
  for (const auto& row : rows) {
    try {
      open_backend(plugin("bare", row.slip, row.declarations));
      ADD_FAILURE() << row.message;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ExitCode::bad_input) << error.what();
      EXPECT_THAT(error.what(), HasSubstr(row.message));
    }
  }
  EXPECT_THAT([] { open_backend(__FILE__); }, ThrowsMessage<Error>(HasSubstr("backend '")));
  EXPECT_THAT([] { open_backend(LOCKSTEP_BUILD); }, ThrowsMessage<Error>(HasSubstr("not a file")));
  EXPECT_THAT([] { open_target(plugin("bare"), "virtal"); }, ThrowsMessage<Error>(HasSubstr("'virtual'")));
  EXPECT_THAT([] { open_target(plugin("bare"), "cuda:0"); }, ThrowsMessage<Error>(HasSubstr("host plugin")));
}

TEST(Backend, TakesOnlyWhatItDeclares) {
  const Target target =
      open_target(plugin("bare", "", "dtypes: f32 f16; options: layers=1..2 H=..64; f16.options: zoneout"));
  const std::pair<const char*, const char*> rows[] = {
      {"lstm:layers=2,H=64,mode=eval,weights=chaotic,calls=repeat", ""},
      {"lstm:dtype=f16,zoneout=0.5", ""},
      {"lstm:zoneout=0.5", "the backend's lstm takes zoneout=0, not 0.5"},
      {"lstm:H=65", "the backend's lstm takes H=..64, not 65"},
      {"lstm:dtype=f64", "the backend has no lstm in f64"},
      {"gru", "the backend has no gru"},
      {"lstm:offset=x", "the backend does not declare 'offset: x'"},
      {"lstm:gpu=second", "there is no second device"},
  };
  for (const auto& [line, reason] : rows) {
    const Support support = target.support(parse_case(line));
    EXPECT_EQ(support.reason, reason);
    EXPECT_EQ(support.declaration == nullptr, *reason != '\0');
  }
  EXPECT_EQ(outcome(run(target, "gru")), "unsupported");
}

TEST(Backend, DeclaresValuesAsPatternsDo) {
  const Target target = open_target(plugin("bare", "", "options: H=2|8..16 direction=!both"));
  for (const char* line : {"lstm:H=2", "lstm:H=16,direction=reverse"})
    EXPECT_EQ(target.support(parse_case(line)).reason, "");
  EXPECT_THAT(target.support(parse_case("lstm:H=3")).reason, HasSubstr("takes H=2|8..16, not 3"));
  EXPECT_THAT(target.support(parse_case("lstm:H=2,direction=both")).reason, HasSubstr("takes direction=!both"));
  EXPECT_THAT([] { open_target(plugin("bare", "", "options: direction=1..2")); },
              ThrowsMessage<Error>(HasSubstr("has no range")));
}

TEST(Backend, ThatComputesNothingNeverPasses) {
  for (const auto& [declarations, expected] :
       {std::pair{"", "unwritten-output"}, {"accumulates: all", "value-mismatch"}, {"omits: all", "undecided"}}) {
    EXPECT_EQ(outcome(run(open_target(plugin("bare", "", declarations)), "lstm:T=2,H=3")), expected);
  }
}

TEST(Conventions, AreConverted) {
  const Target target = open_target(plugin("host-gru"));
  Worker worker(target);
  for (const std::string keys :
       {"seed=2", "zoneout=0.25,dropconnect=0.5", "mode=eval,zoneout=0.25", "h0=0,h_n=0", "lengths=with-empty,N=9",
        "calls=second-backward", "calls=resize", "calls=many", "tile=9"}) {
    const Record record = run(worker, {parse_case("gru:T=6,C=3,H=5," + keys)});
    EXPECT_EQ(outcome(record), "pass") << keys << words(record);
  }
  EXPECT_THAT(words(run(worker, {parse_case("gru:tile=1000000000")})), HasSubstr("has room for"));
  const Target inverted = open_target(plugin("host-gru", "inverted-mask", "mask-one: drops; omits: h0"));
  const Record record = run(inverted, "gru:T=6,C=3,H=5,zoneout=0.25");
  EXPECT_EQ(outcome(record), "pass");
  EXPECT_THAT(words(record), HasSubstr("does not give dh0"));
}

// In haste, all of these are summed with atomics.
TEST(Conventions, OfHasteStartEveryGradientOfAVectorAtZero) {
  for (const char* op : {"lstm", "gru", "indrnn", "layer-norm-lstm", "layer-norm-gru", "layer-norm-indrnn"}) {
    const Declaration haste = parse_declarations({{op, true, "preset: haste"}}).front();
    for (const TensorSpec& spec : all_tensors(*haste.op, parse_case(op).options)) {
      if (spec.role != Role::gradient || spec.axes.size() != 1) continue;
      EXPECT_TRUE(haste.accumulates.has(spec.name)) << op << ' ' << spec.name;
    }
  }
}

TEST(Conventions, ThatWouldMatchAreNamed) {
  const struct {
    const char *slip, *declarations, *hint;
  } rows[] = {
      {"", "gates: r z n", "matches with gate order z,r,n"},
      {"inverted-mask", "", "declare 'mask-one: drops'"},
      {"", "batch-major: yes", "time-major"},
      {"", "backward.transposed: none", "'backward.transposed: x W R'"},
      {"z-updates", "", "match update=candidate"},
      {"", "transposed: W R", "declare 'transposed: none'"},
      {"one-bias", "", "declare 'omits: br*'"},
      {"z-updates", "gates: n r z; batch-major: yes", "'gates: z r n; batch-major: no; options: update=candidate'"},
      {"", "gates: r z n; options: H=6..8", "matches with gate order z,r,n"},
  };
  for (const auto& row : rows) {
    const Record record = run(open_target(plugin("host-gru", row.slip, row.declarations)), "gru:T=4,H=7,zoneout=0.25");
    EXPECT_EQ(record.status, Status::fail);
    EXPECT_THAT(words(record), HasSubstr(row.hint));
  }
}

TEST(Worker, TakesTheChildrenOfAHungBackendWithIt) {
  const Scoped time("LOCKSTEP_TIME_LIMIT", "0.3s");
  const Record record = run(open_target(plugin("host-gru", "hang-with-child")), "gru:T=13");
  ASSERT_EQ(outcome(record), "hang");
  const std::string child = record.notes.at(0).substr(record.notes[0].rfind('\n') + 1);
  ASSERT_GT(std::stoi(child), 0);
  EXPECT_FALSE(fs::exists("/proc/" + child + "/cwd"));
}

TEST(DeviceId, HasOneSpelling) {
  for (const char* text : {"auto", "virtual", "host", "opencl:0", "opencl:12", "cuda:0", "cuda:7", "cuda:all"}) {
    EXPECT_EQ(parse_device(text).text(), text);
  }
  EXPECT_EQ(parse_device("cuda:01").text(), "cuda:1");
  for (const char* text : {"", "cuda", "cuda:", "cuda:-1", "cuda:4096", "opencl:all", "host:0"}) {
    EXPECT_THROW(parse_device(text), Error) << text;
  }
}

TEST(Protocol, KeepsAnyBytesAndCausesAndTakesNoNoiseForAnAnswer) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Descriptor ours(ends[0]), theirs(ends[1]);
  Inbox inbox(ours.number());
  send_message(theirs.number(), JobRequest{.dump = "caf\xe9"});
  EXPECT_EQ(inbox.receive(true)->get<JobRequest>().dump, "caf\xe9");

  send_message(theirs.number(), error_reply(Error(ExitCode::bad_input, "\xff", Cause::unknown_operator).within("a")));
  EXPECT_THAT([&] { answer_in(*inbox.receive(true)); },
              testing::Throws<Error>(testing::AllOf(testing::Property(&Error::cause, Cause::unknown_operator),
                                                    testing::Property(&Error::what, testing::StrEq("a: \xff")))));

  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::array<uint64_t, 3> noise{16, random(), random()};
    ASSERT_EQ(write(theirs.number(), noise.data(), sizeof noise), sizeof noise);
    ASSERT_FALSE(answer_in(inbox.receive(true).value()).has_value());
  }
}

TEST(Worker, LosesOnlyTheCaseThatKillsItSlow) {
  const Scoped time("LOCKSTEP_TIME_LIMIT", "1s"), memory("LOCKSTEP_MEMORY_LIMIT_GIB", "1");
  for (const auto& [slip, expected] :
       {std::pair{"crash", "crash"}, {"exit", "crash"}, {"hang", "hang"}, {"killed", "error"}}) {
    const Target target = open_target(plugin("host-gru", slip));
    Worker worker(target);
    const Record before = run(worker, {parse_case("gru:T=2")});
    const Record lost = run(worker, {parse_case("gru:T=13")});
    EXPECT_EQ(outcome(lost), expected) << words(lost);
    EXPECT_EQ(worker.was_killed(), lost.status == Status::error);
    EXPECT_THAT(words(lost), HasSubstr("last words"));
    EXPECT_THAT(worker.earlier_lines(), ElementsAre(before.line));
    const Record after = run(worker, {parse_case("gru:T=2")});
    EXPECT_EQ(outcome(after), "pass");
    EXPECT_EQ(after.digest, before.digest);
    EXPECT_THAT(worker.earlier_lines(), IsEmpty());
  }
  const Scoped more_time("LOCKSTEP_TIME_LIMIT", "5m");
  EXPECT_EQ(outcome(run(open_target(plugin("host-gru", "hoard")), "gru:T=13")), "out-of-memory");
  EXPECT_EQ(outcome(run(open_target(plugin("host-gru", "throw")), "gru:T=2")), "backend-error");
#ifndef __SANITIZE_ADDRESS__  // its allocator keeps no totals for mallinfo
  EXPECT_EQ(outcome(run(open_target(plugin("host-gru", "leak")), "gru:T=2,H=2,calls=many")), "memory-growth");
#endif
}

TEST(Worker, RunsOnWhatItDumped) {
  const Target target = open_target(plugin("host-gru"));
  const fs::path folder = fs::path(testing::TempDir()) / ("dump " + std::to_string(getpid()));
  Worker worker(target);
  const Record dumped = run(worker, {.subject = parse_case("gru:T=6,H=5,lengths=ragged,seed=3"), .dump = folder});
  const Tensors outputs = load_tensors(folder / "outputs"), expected = load_tensors(folder / "expected");
  EXPECT_NEAR(outputs.at("y").values[0], expected.at("y").values[0],
              load_tensors(folder / "budgets").at("y").values[0]);

  const auto with_inputs = [&](const char* line) {
    return run(worker, {.subject = parse_case(line), .inputs = folder});
  };
  EXPECT_EQ(with_inputs("gru:T=6,H=5,lengths=ragged,seed=4").digest, dumped.digest);
  const Record smaller = with_inputs("gru:T=2,H=3,lengths=ragged,zoneout=0.5");
  EXPECT_EQ(outcome(smaller), "pass");
  EXPECT_THAT(smaller.notes, Contains(HasSubstr("lacks them: zoneout_mask")));
  EXPECT_THAT([&] { with_inputs("gru:T=7,H=5"); }, ThrowsMessage<Error>(HasSubstr("the case needs [T, N, ")));
  EXPECT_EQ(outcome(run(worker, {parse_case("gru:T=2")})), "pass");
  fs::remove_all(folder);
}

TEST(MaskStatistics, AreQuietOnHonestMasksAndSeeARepeatedStep) {
  std::mt19937_64 random(1);
  for (const double rate : {0.0, 0.015625, 0.5, 0.875, 1.0}) {
    const TensorSpec spec = mask("mask", {{"T", 9}, {"H", 130}}, rate);
    const auto draw = [&] {
      Tensor drawn{.shape = spec.shape(), .values = std::vector<double>(9 * 130)};
      for (double& value : drawn.values) value = std::ldexp(static_cast<double>(random() >> 11), -53) < rate ? 0 : 1;
      return drawn;
    };
    for (int trial = 0; trial < 200; ++trial) {
      const Tensor first = draw(), second = draw(), reseeded = draw();
      ASSERT_FALSE(test_masks({{spec, first, {&reseeded}}, {spec, second}}));
    }
    if (rate != 0.5) continue;
    Tensor drawn = draw();
    EXPECT_EQ(test_masks({{spec, drawn}, {spec, drawn}}).value().kind.name(), "mask-correlation");
    for (size_t i = 130; i < drawn.values.size(); ++i) drawn.values[i] = drawn.values[i - 130];
    EXPECT_THAT(test_masks({{spec, drawn}}).value().message, HasSubstr("along T"));
    drawn.values[131] = 2;
    EXPECT_THAT(test_masks({{spec, drawn}}).value().message, HasSubstr("mask[t=1, h=1] is 2"));
  }
}

struct Slip {
  const char *name, *line;
  const char* kind;          // as on a card
  const char* checked_kind;  // where the virtual GPU's own checks speak first
  const char* declarations = "";
};

const Slip kSlips[] = {
    {"overrun", "embedding", "guard-overwritten", "out-of-bounds"},
    {"underrun", "embedding", "guard-overwritten", "out-of-bounds"},
    {"short", "embedding", "unwritten-output"},
    {"short", "embedding:poison=finite", "unwritten-output"},
    {"no-clear", "embedding:K=2,poison=finite", "poison-dependence", "uninitialized-read"},
    {"clobber", "embedding", "input-modified"},
    {"clobber-saved", "embedding", "saved-state-modified"},
    {"huge-block", "embedding", "device-error", "invalid-launch"},
    {"refuses-all", "embedding", "valid-input-refused"},
    {"aligned", "embedding:offset=weight", "offset-dependence"},
    {"aligned", "embedding:offset=all", "offset-dependence"},
    {"dense", "embedding:strided=weight", "stride-dependence"},
    {"second-call", "embedding:calls=repeat", "repeat-mismatch"},
    {"second-backward", "embedding:calls=second-backward", "second-backward"},
    {"", "embedding:T=200,K=2,calls=repeat", "nondeterministic", nullptr, "deterministic: yes"},
    {"cached-size", "embedding:calls=resize", "stale-state"},
    {"leak", "embedding:calls=many", "memory-growth"},
    {"default-stream", "embedding:stream=late", "stream-order", "stream-race"},
    {"unjoined", "embedding:T=99,stream=late", "stream-order", "stream-race"},
    {"device-zero", "embedding:gpu=second", "device-dependence"},
    {"trusts-handle", "linear:bias=0,handle=device-pointers", "handle-state"},
    {"unchecked", "embedding:malformed=ids", "malformed-input"},
    {"", "embedding:malformed=empty", "malformed-input", nullptr, "malformed: empty=refuse"},
    {"launches-nothing", "embedding:malformed=empty", "malformed-input"},
    {"launches-nothing", "embedding:malformed=no-steps", "malformed-input"},
    {"narrow-index", "embedding:tile=41", "size-dependence", "data-race"},
    {"eval-as-train", "dropout:mode=eval", "dropout-in-eval"},
    {"wrong-rate", "dropout:masks=drawn,dropout=0.25", "mask-rate"},
    {"shared-draw", "dropout:masks=drawn", "mask-correlation"},
    {"half-seed", "dropout:masks=drawn", "mask-seed"},
    {"redraws", "dropout:masks=drawn", "mask-backward"},
};

// With the virtual GPU's checks off, the harness has only what it has on a card.
class DeviceChecks : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (!fs::exists(plugin("device-layers"))) GTEST_SKIP() << "built without nvcc";
  }
  static Target target(const std::string& slip = "", const std::string& declarations = "") {
    return open_target(plugin("device-layers", slip, declarations), "virtual", GetParam());
  }
};

TEST_P(DeviceChecks, StayQuietOnHonestKernels) {
  const Target honest = target();
  Worker worker(honest);
  for (const Slip& slip : kSlips) {
    const Record record = run(worker, {parse_case(slip.line)});
    EXPECT_EQ(outcome(record), "pass") << slip.line << words(record);
    EXPECT_THAT(record.findings, IsEmpty()) << slip.line;
    EXPECT_EQ(record.digest, run(honest, slip.line).digest) << slip.line;
  }
}

TEST_P(DeviceChecks, EachFireOnTheirSlip) {
  for (const Slip& slip : kSlips) {
    const bool checked = GetParam() == std::string("all") && slip.checked_kind != nullptr;
    const Target slipping = target(slip.name, slip.declarations);
    Record record = run(slipping, slip.line);
    // Without the race check, only an unlucky schedule shows a stream that is never joined.
    for (int sched = 2; slip.name == std::string("unjoined") && record.status == Status::pass && sched <= 5; ++sched) {
      record = run(slipping, std::string(slip.line) + ",sched=" + std::to_string(sched));
    }
    EXPECT_EQ(outcome(record), checked ? slip.checked_kind : slip.kind) << slip.name << words(record);
  }
}

TEST_P(DeviceChecks, AllowWhatIsDeclared) {
  const Slip rows[] = {
      {"clobber-saved", "embedding", "pass", nullptr, "overwrites: ids*"},
      {"clobber-saved", "embedding", "pass", nullptr, "overwrites: ids_seen"},
      {"no-clear", "embedding", "pass", nullptr, "accumulates: dweight"},
      {"default-stream", "embedding:stream=late", "pass", nullptr, "stream: legacy"},
      {"asserts", "embedding:malformed=ids", "pass", nullptr, "malformed: index=assert"},
  };
  for (const Slip& row : rows) {
    const Target declared = target(row.name, row.declarations);
    Worker worker(declared);
    const Record record = run(worker, {parse_case(row.line)});
    EXPECT_EQ(outcome(record), row.kind) << row.name << words(record);
    EXPECT_EQ(outcome(run(worker, {parse_case("dropout")})), "pass") << row.name;
  }
}

TEST_P(DeviceChecks, KeepAWarningThatOnlyTheVariedCallBrings) {
  const Target careless = target("keeps-handle");
  EXPECT_THAT(run(careless, "linear:bias=0").findings, IsEmpty());
  const Record record = run(careless, "linear:bias=0,handle=device-pointers");
  EXPECT_EQ(outcome(record), "pass");
  EXPECT_THAT(record.findings, ElementsAre(testing::Field(&Finding::kind, FindingKind("handle-not-restored"_kind))));
}

TEST_P(DeviceChecks, FailOnAWarningIfThatIsDeclared) {
  const std::string line = "linear:bias=0,handle=device-pointers";
  EXPECT_EQ(outcome(run(target("", "warnings: fail"), line)), "pass");
  const Record record = run(target("keeps-handle", "warnings: fail"), line);
  EXPECT_EQ(record.status, Status::fail);
  EXPECT_THAT(words(record), HasSubstr("left the cuBLAS handle with another"));
}

// No card is involved: the virtual GPU's libraries stand in for the runtime, and any library for the driver.
TEST(Card, NeedsADriverAndThenOnlyThePublicRuntime) {
  const std::string layers = plugin("device-layers");
  if (!fs::exists(layers) || fs::exists("/dev/nvidiactl")) GTEST_SKIP() << "built without nvcc, or there is a card";
  EXPECT_EQ(open_target(layers).device.text(), "virtual");
  EXPECT_THAT([&] { open_target(layers, "cuda:0"); },
              testing::Throws<Error>(testing::Property(&Error::code, ExitCode::could_not_check)));

  const fs::path folder = fs::path(testing::TempDir()) / ("driver" + std::to_string(getpid()));
  fs::create_directories(folder);
  fs::create_symlink(plugin("bare"), folder / "libcuda.so.1");
  const Environment runtime = virtual_gpu_environment(LOCKSTEP_BUILD "/lib/lockstep/virtual");
  const Scoped preload("LD_PRELOAD", runtime.at("LD_PRELOAD").c_str());
  const Scoped path("LD_LIBRARY_PATH", (folder.string() + ":" LOCKSTEP_BUILD "/lib/lockstep/virtual").c_str());

  const Target card = open_target(layers);
  EXPECT_EQ(card.device.text(), "cuda:0");
  for (const char* line : {"embedding:stream=late", "embedding:calls=many", "embedding:tile=9", "linear:bias=0"}) {
    const Record record = run(card, line);
    EXPECT_EQ(outcome(record), "pass") << line << words(record);
  }
  EXPECT_EQ(outcome(run(open_target(plugin("device-layers", "overrun")), "embedding")), "guard-overwritten");
  EXPECT_THAT([&] { open_target(layers, "cuda:9"); }, ThrowsMessage<Error>(HasSubstr("numbered from 0")));
  fs::remove_all(folder);
}

INSTANTIATE_TEST_SUITE_P(Checks, DeviceChecks, testing::Values("all", "none"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace lockstep
