#include "harness/diff/command/judge_dump.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "harness/diff/tensor_files.h"
#include "harness/evidence/evidence.h"
#include "harness/evidence/plot_builder.h"
#include "support/error.h"
#include "support/text.h"

namespace lockstep {
namespace {

std::string shape_problem(const TensorSpec& spec, const Tensor& tensor) {
  // Many tools cannot save a tensor without axes.
  if (tensor.shape == spec.shape() || (spec.axes.empty() && tensor.values.size() == 1)) return "";
  return fmt::format("{} is {}, expected {}", spec.name, Layout{.shape = tensor.shape}.shape_text(),
                     layout_of(spec).shape_text());
}

// `replay --dump` keeps inputs and outputs in folders of those names.
Tensors load_part(const std::filesystem::path& path, const char* part) {
  std::error_code ignored;
  return load_tensors(is_directory(path / part, ignored) ? path / part : path);
}

// Outside its range an index can still be an end marker, or the value of an option such as ignore_index.
bool is_valid_index(const Case& judged, const TensorSpec& spec, double value) {
  if (value != std::floor(value)) return false;
  if (!spec.limit || (value >= -1 && value < static_cast<double>(*spec.limit))) return true;
  return std::any_of(judged.op->options.begin(), judged.op->options.end(), [&](const Option& option) {
    return option.kind == Option::Kind::integer && judged.options.real(option.name) == value;
  });
}

// Returns the names of the inputs that it replaced.
std::vector<std::string> take_inputs(const Case& judged, const Tensors& given, Tensors& inputs) {
  std::vector<std::string> taken;
  for (const TensorSpec& spec : all_tensors(*judged.op, judged.options)) {
    const auto found = given.find(spec.name);
    if (spec.written_by_backend() || found == given.end()) continue;
    if (const std::string problem = shape_problem(spec, found->second); !problem.empty()) {
      throw bad_input(fmt::format("the input {}. Give the line of the case that was dumped.", problem));
    }
    Tensor& input = inputs[spec.name] = {spec.dtype(judged.options.dtype()), spec.shape(), found->second.values};
    for (double& value : input.values) {
      if (spec.integer && !is_valid_index(judged, spec, value)) {
        throw bad_input(fmt::format("the input {} holds {}, which is no valid index in this case.", spec.name, value));
      }
      value = round_to(input.dtype, value);
    }
    taken.push_back(spec.name);
  }
  return taken;
}

// A result that was saved in a coarser type may have missed its budget for that alone.
void require_fine_enough(const TensorSpec& spec, DType saved, DType judged) {
  if (spec.integer || saved == DType::i32) return;
  if (float_format(saved).digits >= float_format(judged).digits) return;
  throw bad_input(
      fmt::format("{0} was saved as {1}, and the case is in {2}. Add dtype={1} to the line, or save it as {2}.",
                  spec.name, dtype_name(saved), dtype_name(judged)));
}

// The dumped tensors that can be judged. Tells the record about the others.
Tensors take_results(const Case& judged, const Tensors& reference, Tensors dumped, Record& record) {
  Tensors results;
  std::vector<std::string> absent;
  for (const TensorSpec& spec : all_tensors(*judged.op, judged.options)) {
    if (!spec.written_by_backend()) continue;
    const auto found = dumped.find(spec.name);
    const std::string problem = found == dumped.end() ? "" : shape_problem(spec, found->second);
    if (spec.role == Role::drawn_mask && (found == dumped.end() || !problem.empty())) {
      throw bad_input(fmt::format("this case cannot be judged without the mask {} that the kernel drew.", spec.name));
    }
    if (!problem.empty()) {
      record.findings.push_back({.kind = "shape-mismatch", .message = problem, .tensor = spec.name});
    } else if (found != dumped.end()) {
      results[spec.name] = {spec.dtype(judged.options.dtype()), spec.shape(), std::move(found->second.values)};
    } else if (reference.contains(spec.name)) {
      record.findings.push_back(
          {.kind = "missing-tensor", .message = spec.name + " is only in the reference", .tensor = spec.name});
    } else {
      absent.push_back(spec.name);
    }
  }
  if (results.empty() && record.findings.empty()) {
    throw bad_input(fmt::format("no dumped tensor is a result of this case. Name them {}.", join(absent, ", ")));
  }
  if (!absent.empty()) record.notes.push_back(fmt::format("Not dumped, and so not judged: {}.", join(absent, ", ")));
  return results;
}

}  // namespace

Record judge_dump(const Case& judged, const std::optional<std::filesystem::path>& reference,
                  const std::filesystem::path& actual) {
  const DType dtype = judged.options.dtype();
  Record record{.line = judged.line(), .op = judged.op->name, .dtype = std::string(dtype_name(dtype))};
  const Tensors given = reference ? load_part(*reference, "inputs") : Tensors{};
  Tensors dumped = load_part(actual, "outputs");
  std::map<std::string, DType> saved_as;
  for (const auto& [name, tensor] : dumped) saved_as[name] = tensor.dtype;
  const Tensors results = take_results(judged, given, std::move(dumped), record);

  Tensors inputs = generate_inputs(*judged.op, judged.options, judged.seed);
  const std::vector<std::string> taken = take_inputs(judged, given, inputs);
  if (taken.empty()) {
    record.notes.emplace_back("The inputs were generated from the line.");
  } else if (taken.size() < inputs.size()) {
    record.notes.push_back(fmt::format("Only these inputs were in {}, and the rest were generated from the line: {}.",
                                       reference->string(), join(taken, ", ")));
  }
  const Verdict verdict = judge({*judged.op, judged.options, inputs, results, Precision::usual(dtype)});
  for (const TensorVerdict& tensor : verdict.tensors) {
    if (tensor.outcome == Outcome::fail) require_fine_enough(tensor.spec, saved_as.at(tensor.spec.name), dtype);
  }
  record_verdict(verdict, results, Detail::everything, record);
  return record;
}

}  // namespace lockstep
