#include "harness/diff/compare_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "harness/diff/files/listing.h"
#include "harness/diff/mixups.h"
#include "harness/diff/scan.h"
#include "reports/wording.h"
#include "support/text.h"

namespace lockstep {
namespace {

// A closer look costs milliseconds, and nobody reads hundreds of them.
constexpr int kMostLookedInto = 50;
constexpr size_t kMostPlottedWhenAgreeing = 20;
constexpr int64_t kMostPlottedWhole = 1 << 20, kSamplesOfALargeTensor = 1 << 16;

struct Pair {
  const StoredTensor* reference = nullptr;
  const StoredTensor* actual = nullptr;
};

// The type with the fewer digits decides what can be expected.
ElementType coarser_type(ElementType a, ElementType b) {
  if (a.is_integer() || b.is_integer()) return a.is_integer() ? b : a;
  return float_format(a.dtype()).digits < float_format(b.dtype()).digits ? a : b;
}

// The figures of torch.testing.assert_close, which most users will have met.
Tolerance default_tolerance(DType dtype) {
  switch (dtype) {
    case DType::f64:
      return {1e-7, 1e-7};
    case DType::f32:
      return {1.3e-6, 1e-5};
    case DType::f16:
      return {1e-3, 1e-5};
    case DType::bf16:
      return {1.6e-2, 1e-5};
    case DType::i32:
      break;
  }
  return {};
}

std::string shape_text(const StoredTensor& tensor) { return Layout{.shape = tensor.shape}.shape_text(); }

std::string mismatch_message(const std::string& name, const Scan& scan) {
  const Sample& bad = *scan.first_bad;
  const std::string element = element_name(name, {.index = scan.layout.index_text(bad.flat)});
  return fmt::format("{} is {:.9g}, expected {:.9g} ± {:.2g}", element, bad.actual, bad.expected, bad.budget);
}

std::vector<std::string> measurements(const Scan& scan, Tolerance tolerance) {
  const Screening& totals = scan.totals;
  const Differences& most = totals.differences;
  std::vector<std::string> notes = {
      fmt::format("Largest errors: {:.3g} absolute, {:.3g} relative, {:.3g} ulp, under rtol {:g} and atol {:g}.",
                  most.absolute, most.relative, most.ulps, tolerance.relative, tolerance.absolute)};
  if (most.nan_mismatches + most.infinity_mismatches > 0) {
    notes.push_back(fmt::format("NaN mismatches: {}. Infinity mismatches: {}.", grouped_digits(most.nan_mismatches),
                                grouped_digits(most.infinity_mismatches)));
  }
  return notes;
}

// What takes away from an agreement.
std::string caveat(const Screening& totals) {
  if (totals.shared_nans > 0) return "Both sides have NaN in the same " + counted(totals.shared_nans, "place") + ".";
  const bool tiny = !totals.exceeds_atol && totals.bad == 0 && totals.differences.relative > 0;
  return tiny ? "Every value is below atol, so zeros would agree too: lower --atol." : "";
}

class Comparer {
 public:
  Comparer(const DiffSettings& settings, size_t pairs)
      : settings_(settings), plots_for_agreeing_(settings.plots && pairs <= kMostPlottedWhenAgreeing) {}

  Record compare(const std::string& name, const Pair& pair) {
    Record record{.line = name, .status = Status::fail};
    if (pair.reference == nullptr || pair.actual == nullptr) {
      const std::string message = name + (pair.actual ? " is missing from the reference" : " is only in the reference");
      record.findings.push_back({.kind = "missing-tensor", .message = message, .tensor = name});
      return record;
    }
    const ElementType type = coarser_type(pair.reference->type, pair.actual->type);
    const Tolerance usual = default_tolerance(type.dtype());
    const Tolerance tolerance{settings_.rtol.value_or(usual.relative), settings_.atol.value_or(usual.absolute)};
    const ScanSettings scan{
        .yardstick = {tolerance, type.is_integer() ? std::nullopt : std::optional(float_format(type.dtype()))},
        .step_axis = settings_.step_axis < pair.actual->shape.size() ? settings_.step_axis : 0};
    record.dtype = type.name();
    if (pair.reference->shape == pair.actual->shape) {
      compare_values(*pair.reference, *pair.actual, scan, record);
    } else {
      compare_shapes(*pair.reference, *pair.actual, tolerance, record);
    }
    return record;
  }

 private:
  bool may_look_closer() { return looked_into_++ < kMostLookedInto; }

  void compare_shapes(const StoredTensor& reference, const StoredTensor& actual, Tolerance tolerance, Record& record) {
    record.findings.push_back(
        {.kind = "shape-mismatch",
         .message = fmt::format("{} is {}, expected {}", record.line, shape_text(actual), shape_text(reference)),
         .tensor = record.line,
         .advice = may_look_closer() ? recognise_mixup(reference, actual, tolerance, {}) : ""});
  }

  void compare_values(const StoredTensor& reference, const StoredTensor& actual, ScanSettings settings,
                      Record& record) {
    // A large tensor is sampled on the way. A small one is read again, and only if that turns out to be of use.
    const bool large = actual.count() > kMostPlottedWhole;
    settings.samples = large && settings_.plots ? kSamplesOfALargeTensor : 0;
    Scan scan = scan_tensors(reference, actual, settings);
    const bool agrees = scan.totals.bad == 0;
    const bool closer = agrees ? plots_for_agreeing_ && actual.count() > 0 : may_look_closer();
    if (closer && !large && settings_.plots) {
      settings.samples = actual.count();
      scan = scan_tensors(reference, actual, settings);
    }

    record.status = agrees ? Status::pass : Status::fail;
    record.budget_used = to_three_digits(scan.totals.budget_used);
    record.notes = measurements(scan, settings.yardstick.tolerance);
    record.tensors = {{.name = record.line,
                       .shape = shape_text(actual),
                       .status = record.status,
                       .elements = actual.count(),
                       .bad = scan.totals.bad,
                       .budget_used = *record.budget_used,
                       .remark = caveat(scan.totals),
                       .differences = scan.totals.differences}};
    TensorEvidence& evidence = record.tensors.front();
    if (closer && settings_.plots) evidence.plots = scan.plots;
    if (!evidence.remark.empty()) record.notes.push_back(evidence.remark);
    if (agrees) return;

    Finding finding{.kind = "value-mismatch", .message = mismatch_message(record.line, scan), .tensor = record.line};
    if (!actual.shape.empty()) {
      finding.step = scan.plots.first_bad_row;
      record.notes.insert(record.notes.begin(), fmt::format("{}. The first diverging step is {}, along axis {}.",
                                                            wrong_share(evidence), *finding.step, settings.step_axis));
    }
    if (closer) {
      std::vector<Shape> suspects = {scan.layout.index_of(scan.first_bad->flat)};
      for (const Sample& sample : scan.worst) suspects.push_back(scan.layout.index_of(sample.flat));
      finding.advice = recognise_mixup(reference, actual, settings.yardstick.tolerance, suspects);
    }
    record.findings.push_back(std::move(finding));
  }

  const DiffSettings& settings_;
  bool plots_for_agreeing_;
  int looked_into_ = 0;
};

// Says what a missing tensor may be called on the other side.
void suggest_names(const std::map<std::string, Pair>& pairs, std::vector<Record>& records) {
  constexpr size_t kMostCandidates = 200;
  std::vector<std::string> unmatched;
  for (const auto& [name, pair] : pairs) {
    if (pair.reference == nullptr && unmatched.size() < kMostCandidates) unmatched.push_back(name);
  }
  size_t asked = 0;
  for (Record& record : records) {
    if (pairs.at(record.line).actual != nullptr || ++asked > kMostCandidates) continue;
    const std::string nearest = record.line.size() < 256 ? nearest_spelling(record.line, unmatched) : "";
    if (!nearest.empty()) record.findings.front().advice = fmt::format("Is it the one named '{}'?", nearest);
  }
}

}  // namespace

std::vector<Record> compare_files(const std::filesystem::path& reference, const std::filesystem::path& actual,
                                  const DiffSettings& settings) {
  std::vector<StoredTensor> references = list_tensors(reference, Subfolders::include);
  std::vector<StoredTensor> actuals = list_tensors(actual, Subfolders::include);
  // The name of a lone .npy file is no more than the file's.
  const bool lone_file = references.front().name == reference.stem() || actuals.front().name == actual.stem();
  if (lone_file && references.size() == 1 && actuals.size() == 1) references.front().name = actuals.front().name;

  std::map<std::string, Pair> pairs;
  for (const StoredTensor& tensor : references) pairs[tensor.name].reference = &tensor;
  for (const StoredTensor& tensor : actuals) pairs[tensor.name].actual = &tensor;

  Comparer comparer(settings, pairs.size());
  std::vector<Record> records;
  for (const auto& [name, pair] : pairs) {
    records.push_back(comparer.compare(name, pair));
    records.back().index = std::ssize(records) - 1;
  }
  suggest_names(pairs, records);
  return records;
}

}  // namespace lockstep
