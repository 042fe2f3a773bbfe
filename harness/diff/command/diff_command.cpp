#include "harness/diff/command/diff_command.h"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <cmath>

#include "harness/diff/command/judge_dump.h"
#include "harness/diff/compare_files.h"
#include "harness/diff/files/listing.h"
#include "reports/conclusion.h"
#include "reports/output_folder.h"
#include "reports/terminal.h"
#include "support/terminal.h"
#include "support/text.h"

namespace lockstep {
namespace {

std::optional<double> tolerance_flag(const Arguments& arguments, std::string_view flag) {
  constexpr double kLargestTolerance = 1e30;
  if (!arguments.has(flag)) return std::nullopt;
  const std::string text = arguments.text(flag);
  double value = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  if (end != text.data() + text.size() || !(value >= 0 && value <= kLargestTolerance)) {
    throw bad_input(fmt::format("--{} needs a number from 0 to 1e30, such as 1e-5, and got '{}'.", flag, text));
  }
  return value;
}

std::string command_line_of(const Arguments& arguments) {
  std::string line = "lockstep diff";
  for (const std::string& operand : arguments.operands) line += " " + shell_word(operand);
  for (const auto& [flag, values] : arguments.flags) line += fmt::format(" --{} {}", flag, shell_word(values.front()));
  return line;
}

std::vector<Record> compare(const Arguments& arguments) {
  const std::vector<std::string>& paths = arguments.operands;
  if (!arguments.has("case")) {
    if (paths.size() < 2) throw bad_input("diff needs REFERENCE and ACTUAL, or ACTUAL and --case LINE.");
    return compare_files(paths[0], paths[1],
                         {.rtol = tolerance_flag(arguments, "rtol"),
                          .atol = tolerance_flag(arguments, "atol"),
                          .step_axis = arguments.number("step-axis", 0, 0, kHighestRank - 1),
                          .plots = arguments.has("out")});
  }
  for (const char* flag : {"rtol", "atol", "step-axis"}) {
    if (arguments.has(flag)) throw bad_input(fmt::format("--case brings its own budget and axes: drop --{}.", flag));
  }
  const auto reference = paths.size() == 2 ? std::optional<std::filesystem::path>(paths[0]) : std::nullopt;
  return {judge_dump(parse_case(arguments.text("case")), reference, paths.back())};
}

void note_files_passed_over(const std::string& operand, Manifest& manifest) {
  constexpr size_t kMostNamed = 10;
  std::vector<std::string> files = files_passed_over(operand);
  if (files.empty()) return;
  if (const size_t count = files.size(); count > kMostNamed) {
    files.resize(kMostNamed);
    files.push_back(fmt::format("and {} more", count - kMostNamed));
  }
  manifest.notes.push_back("Not compared, as they are no .npy, .npz or .safetensors files: " + join(files, ", ") + ".");
}

ExitCode diff(const Arguments& arguments) {
  Run run;
  run.manifest = {.command = "diff", .command_line = command_line_of(arguments), .finished = true};
  run.records = compare(arguments);
  for (const std::string& operand : arguments.operands) note_files_passed_over(operand, run.manifest);
  const Color color = color_for(STDOUT_FILENO);
  print_text(arguments.has("case") ? describe_in_full(run.records.front(), color)
                                   : describe_differences(run.records) + describe_failures(run, color));
  print_text("\n" + describe_conclusion(run, color));

  const ExitCode code = conclude(run).code;
  if (arguments.has("out")) {
    OutputFolder out(arguments.text("out"));
    out.start(run.manifest);
    out.finish(run);
    print_line(fmt::format("{}Report: {}", annotations_if_on_github(run), out.report_path().string()));
  } else if (code == ExitCode::fault) {
    print_line("Add --out DIR for a report with plots.");
  }
  return code;
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .summary = "Compare saved tensors: .npy, .npz, safetensors, or folders of them.",
          .operands = {"REFERENCE ACTUAL", 1, 2},
          .flags = {{"rtol", "X", "Relative tolerance (default by type)"},
                    {"atol", "X", "Absolute tolerance (default by type)"},
                    {"step-axis", "N", "The axis of time, from 0 (default 0)"},
                    {"case", "LINE", "Judge ACTUAL with this case's error budget; REFERENCE, if given, holds inputs"},
                    {"out", "DIR", "Also write report.html with plots, junit.xml and summary.md"}},
          .examples = {"lockstep diff cpu.npz gpu.npz --out lockstep-out",
                       "lockstep diff expected/ dumped/ --rtol 1e-4 --atol 0",
                       "lockstep diff inputs/ dumped/ --case lstm:T=50,N=4,C=32,H=32"},
          .run = diff};
}

}  // namespace lockstep
