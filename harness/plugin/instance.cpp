#include "harness/plugin/instance.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "harness/device/late_stream.h"
#include "harness/plugin/plugin_call.h"

namespace lockstep {
namespace {

void append(std::vector<Finding>& findings, std::vector<Finding> more) {
  std::move(more.begin(), more.end(), std::back_inserter(findings));
}

std::string name_of_pass(Direction direction) { return fmt::format("the {} pass", direction_name(direction)); }

// Where the virtual GPU has found the cause, the error code that follows from it adds nothing.
void note_ending(const std::string& pass, const Reply& reply, DeviceReport report, Results& results) {
  const bool explained = Results{.findings = report.findings}.has_error();
  append(results.findings, std::move(report.findings));
  const std::string reason = reply.reason.empty() ? "it gave no reason" : reply.reason;
  const auto end = [&](CallEnd ending, const std::string& why) {
    results.ending = ending;
    results.reason = why;
  };
  const auto fail = [&](FindingKind kind, const std::string& message) {
    end(CallEnd::failed, message);
    if (!explained) results.findings.push_back({.kind = kind, .message = message});
  };

  if (!report.could_not_check.empty()) {
    end(CallEnd::unchecked, report.could_not_check);
  } else if (!report.error.empty()) {
    fail("device-error"_kind, fmt::format("{} ended with {}", pass, report.error));
    results.trapped = report.trapped;
  } else if (!reply.trouble.empty()) {
    end(CallEnd::unchecked, reply.trouble);
  } else if (reply.status == LOCKSTEP_REFUSED) {
    end(CallEnd::refused, reason);
  } else if (reply.status == LOCKSTEP_UNSUPPORTED) {
    end(CallEnd::unsupported, reason);
  } else if (reply.finding) {
    end(CallEnd::failed, reply.finding->message);
    results.findings.push_back(*reply.finding);
  } else if (reply.status != LOCKSTEP_DONE) {
    fail("backend-error"_kind, fmt::format("{} failed: {}", pass, reason));
  }
}

void judge_warnings(const Declaration& declaration, Results& results) {
  for (Finding& finding : results.findings) {
    if (!declaration.fails_on_warnings || finding.severity != Severity::warning) continue;
    finding.severity = Severity::error;
    finding.advice += std::string(finding.advice.empty() ? "" : " ") +
                      "This is a warning, which fails because the backend declares 'warnings: fail'.";
  }
}

}  // namespace

bool Results::has_error() const {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Finding& it) { return it.severity == Severity::error; });
}

Instance::Instance(const BoundOperator& bound, CallVariant variant) : bound_(bound), variant_(std::move(variant)) {}

Instance::~Instance() { destroy_object(); }

void Instance::destroy_object() {
  if (object_ == nullptr || bound_.functions.destroy == nullptr) return;
  const InBackend in_backend(bound_.activity, "the object's destructor");
  bound_.functions.destroy(std::exchange(object_, nullptr));
}

void Instance::close(Results& results) {
  destroy_object();
  if (results.ending != CallEnd::finished) return;
  note_ending("the object's destructor", {}, bound_.device.finish(), results);
  judge_warnings(bound_.declaration, results);
}

struct Instance::Issued {
  Direction direction;
  Reply reply;
  bool borrowed_blas = false, switched_device = false;
};

void* Instance::stream() const {
  const bool is_aside = variant_.side_stream || (variant_.late_stream && !bound_.declaration.legacy_stream);
  return is_aside ? bound_.device.side_stream() : bound_.device.usual_stream();
}

std::vector<Direction> Instance::passes(const Problem& problem) const {
  const bool has_gradients = std::ranges::count(problem.specs, Role::gradient, &TensorSpec::role) > 0;
  if (!bound_.declaration.has_backward || variant_.forward_only || !has_gradients) return {Direction::forward};
  return {Direction::forward, Direction::backward};
}

Results Instance::call(const Problem& problem) {
  bound_.device.select(variant_.gpu);
  workspace_.emplace(bound_.device, bound_.declaration, variant_);
  Results results = run_passes(problem, Direction::forward, false);
  // Allocating waits for the device, and would let a late producer catch up. The second time, the buffers exist.
  if (variant_.late_stream && results.ending == CallEnd::finished && !results.has_error()) {
    return run_passes(problem, Direction::forward, true);
  }
  return results;
}

Results Instance::backward_again(const Problem& problem) { return run_passes(problem, Direction::backward, false); }

Results Instance::read_copy(const Problem& problem, int64_t copy) const {
  Written written;
  workspace_->read(Direction::forward, copy, written);
  workspace_->read(Direction::backward, copy, written);
  Results results;
  collect(problem, std::move(written), results);
  return results;
}

Results Instance::run_passes(const Problem& problem, Direction first, bool late) {
  Results results;
  Written written;
  for (const Direction direction : passes(problem)) {
    if (direction >= first) run_pass(problem, direction, late, results);
    if (results.ending != CallEnd::finished) return results;
    if (!variant_.surveys) workspace_->read(direction, variant_.copies - 1, written);
  }
  collect(problem, std::move(written), results);
  return results;
}

Results Instance::call_beside(const Problem& problem, Instance& rival, const Problem& rivals_problem) {
  Results results;
  Written written;
  for (const Direction direction : passes(problem)) {
    workspace_->prepare(problem, direction);
    rival.workspace_->prepare(rivals_problem, direction);
    for (const Instance* each : {this, &rival}) bound_.device.delay(each->stream());
    const Issued own = issue(problem, direction), other = rival.issue(rivals_problem, direction);
    complete(own, results);
    if (results.ending == CallEnd::finished) rival.complete(other, results);
    if (results.ending != CallEnd::finished) return results;
    workspace_->read(direction, 0, written);
  }
  collect(problem, std::move(written), results);
  return results;
}

Results Instance::replay(const Problem& captured, const Problem& problem) {
  Results results;
  std::vector<std::pair<Issued, CapturedGraph>> graphs;
  const auto launch = [&](const Issued& issued, const CapturedGraph& graph) {
    if (const InBackend in_backend(bound_.activity, "a graph's launch"); issued.reply.status == LOCKSTEP_DONE) {
      graph.launch();
    }
    complete(issued, results);
    return results.ending == CallEnd::finished;
  };
  for (const Direction direction : passes(captured)) {
    workspace_->prepare(captured, direction);
    Issued issued{direction};
    CapturedGraph graph = bound_.device.capture(stream(), [&] { issued = issue(captured, direction); });
    if (!graph.launch && issued.reply.status == LOCKSTEP_DONE) {
      issued.reply = {.status = LOCKSTEP_FAILED, .reason = "its capture ended with " + graph.error};
    }
    if (!launch(issued, graph)) return results;
    graphs.emplace_back(std::move(issued), std::move(graph));
  }
  Written written;
  for (const auto& [issued, graph] : graphs) {
    workspace_->prepare(problem, issued.direction);
    if (!launch(issued, graph)) return results;
    workspace_->read(issued.direction, 0, written);
  }
  collect(problem, std::move(written), results);
  return results;
}

void Instance::collect(const Problem& problem, Written written, Results& results) const {
  for (const auto& [name, unknown] : written.still_poison) {
    if (bound_.device.sample() == nullptr) break;
    for (const int64_t element : unknown.elements) written.tensors.at(name).values[element] = kUnknown;
  }
  results.tensors = to_reference(bound_.declaration, problem, std::move(written.tensors));
  results.still_poison = std::move(written.still_poison);
}

void Instance::run_pass(const Problem& problem, Direction direction, bool late, Results& results) {
  workspace_->prepare(problem, direction);
  std::optional<LateStream> late_stream;
  if (late) late_stream.emplace(bound_.device, stream(), workspace_->tensor_buffers());
  complete(issue(problem, direction), results, late_stream ? &*late_stream : nullptr);
}

Instance::Issued Instance::issue(const Problem& problem, Direction direction) {
  PluginCall call(bound_, variant_, problem, *workspace_, stream());
  const InBackend in_backend(bound_.activity, name_of_pass(direction));
  Reply reply = call.invoke(direction, object_);
  return {direction, std::move(reply), call.borrowed_blas(), !bound_.device.is_selected(variant_.gpu)};
}

void Instance::complete(const Issued& issued, Results& results, LateStream* late_stream) {
  Device& device = bound_.device;
  const std::string pass = name_of_pass(issued.direction);
  const Reply& reply = issued.reply;
  if (issued.switched_device) {
    results.findings.push_back({.kind = "device-switched"_kind, .message = pass + " left another device current"});
  }
  {
    const InBackend in_backend(bound_.activity, pass);
    if (late_stream != nullptr) late_stream->consume();
    if (reply.status == LOCKSTEP_DONE) workspace_->mark_results();
    DeviceReport report = device.finish();
    if (reply.status == LOCKSTEP_FAILED && report.error.empty() && report.could_not_check.empty()) {
      report.could_not_check = device.obstacle_in(reply.reason);
    }
    note_ending(pass, reply, std::move(report), results);
  }
  if (device.spoiled() || results.ending == CallEnd::unchecked) return;

  device.select(variant_.gpu);
  if (late_stream != nullptr) late_stream->settle();
  append(results.findings, workspace_->inspect());
  if (const std::string change = issued.borrowed_blas ? device.blas_change(stream(), variant_.device_pointers) : "";
      !change.empty()) {
    results.findings.push_back({.kind = "handle-not-restored"_kind,
                                .severity = Severity::warning,
                                .message = fmt::format("{} left the cuBLAS handle with another {}", pass, change)});
  }
  judge_warnings(bound_.declaration, results);
}

}  // namespace lockstep
