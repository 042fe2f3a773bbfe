#include "cases/case.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "cases/call_options.h"
#include "reference/operators.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/text.h"

namespace lockstep {
namespace {

constexpr double kGiB = 1 << 30;
constexpr size_t kLongestLine = 4096;

std::optional<std::string> take(Options::Values& values, std::string_view key) {
  const auto found = values.find(key);
  if (found == values.end()) return std::nullopt;
  return values.extract(found).mapped();
}

void require_known_version(const std::string& text) {
  const uint64_t version = parse_whole_number(text, "v", 1);
  if (version > kGeneratorVersion) {
    throw bad_input(fmt::format("v={} comes from a later Lockstep; this one knows v={}. Upgrade to replay this line.",
                                version, kGeneratorVersion));
  }
}

[[noreturn]] void refuse_key(const Case& partial, const std::string& key) {
  std::vector<std::string> names;
  for (const Option& option : partial.keys()) names.push_back(option.name);
  names.insert(names.end(), {"seed", "sched", "v"});
  throw bad_input(fmt::format("{} has no key '{}'. {}", partial.op->name, key, spelling_advice(key, names)));
}

void require_room(const Case& judged) {
  // An element is held as a double several times over, and once with its perturbed copies.
  constexpr double kBytesPerElement = 96;
  const double bytes = count_elements(judged) * kBytesPerElement;
  if (bytes <= memory_limit_bytes()) return;
  throw bad_input(
      fmt::format("this case needs about {:.3g} GiB, past the memory limit of {:g} GiB. Reduce its sizes, "
                  "or raise LOCKSTEP_MEMORY_LIMIT_GIB.",
                  bytes / kGiB, memory_limit_bytes() / kGiB));
}

bool is_printed(const Option& key, const std::string& value) {
  return key.kind == Option::Kind::size || value != key.fallback;
}

}  // namespace

std::vector<Option> Case::keys() const {
  std::vector<Option> keys = all_options(*op);
  for (Option& option : call_options(*op, options)) keys.push_back(std::move(option));
  return keys;
}

const std::string& Case::value(std::string_view key) const {
  return options.has(key) ? options.text(key) : call.text(key);
}

Options::Values Case::given() const {
  Options::Values given{{"seed", std::to_string(seed)}};
  for (const Option& key : keys()) {
    if (is_printed(key, value(key.name))) given[key.name] = value(key.name);
  }
  if (sched) given["sched"] = std::to_string(*sched);
  return given;
}

std::string Case::line() const {
  std::string text = op->name + ':';
  for (const Option& key : keys()) {
    if (is_printed(key, value(key.name))) text += fmt::format("{}={},", key.name, value(key.name));
  }
  text += fmt::format("seed={}", seed);
  if (sched) text += fmt::format(",sched={}", *sched);
  return text;
}

Options::Values split_keys(std::string_view text) {
  Options::Values given;
  for (const std::string& pair : split(text, ',')) {
    if (trim(pair).empty()) continue;
    const size_t equals = pair.find('=');
    const std::string key(trim(std::string_view(pair).substr(0, equals)));
    if (equals == std::string::npos || key.empty()) {
      throw bad_input(fmt::format("'{}' is not KEY=VALUE. A case reads like lstm:T=8,zoneout=0.5,seed=7.", pair));
    }
    if (!given.emplace(key, trim(std::string_view(pair).substr(equals + 1))).second) {
      throw bad_input(fmt::format("the key '{}' is given twice. Keep one.", key));
    }
  }
  return given;
}

Case make_case(const Operator& op, const Options::Values& given) {
  Case made{.op = &op};
  Options::Values rest = given;
  if (const auto version = take(rest, "v")) require_known_version(*version);
  if (const auto seed = take(rest, "seed")) made.seed = parse_whole_number(*seed, "seed");
  if (const auto sched = take(rest, "sched")) made.sched = parse_whole_number(*sched, "sched");

  Options::Values own;
  for (const Option& option : all_options(op)) {
    if (auto text = take(rest, option.name)) own[option.name] = std::move(*text);
  }
  made.options = resolve_options(op, own);
  require_room(made);

  Options::Values call;
  for (const Option& option : call_options(op, made.options)) {
    const auto text = take(rest, option.name);
    call[option.name] = text ? option.canonical(*text) : option.fallback;
  }
  made.call = Options(std::move(call));
  if (!rest.empty()) refuse_key(made, rest.begin()->first);
  if (const std::string why = call_conflict(op, made.options, made.call); !why.empty()) throw bad_input(why);
  return made;
}

Case parse_case(std::string_view line) {
  if (line.size() > kLongestLine) throw bad_input(fmt::format("a case line has at most {} characters.", kLongestLine));
  const size_t colon = line.find(':');
  const std::string_view name = trim(line.substr(0, colon));
  if (name.empty() || name.find_first_of("=,") != std::string_view::npos) {
    throw bad_input(fmt::format("'{}' does not start with an operator and a colon, as lstm:T=8,seed=7 does.", line));
  }
  return make_case(operator_named(name), split_keys(colon == std::string_view::npos ? "" : line.substr(colon + 1)));
}

std::optional<Case> changed(const Case& base, const Options::Values& changes) {
  Options::Values given = base.given();
  for (const auto& [key, value] : changes) given[key] = value;
  return valid_case(*base.op, given);
}

std::optional<Case> valid_case(const Operator& op, const Options::Values& given) {
  try {
    return make_case(op, given);
  } catch (const Error& error) {
    if (error.code() != ExitCode::bad_input) throw;
    return std::nullopt;
  }
}

double count_elements(const Case& judged) {
  double elements = 0;
  for (const TensorSpec& tensor : all_tensors(*judged.op, judged.options)) {
    double count = 1;  // a product of typed sizes can overflow any integer
    for (const Axis& axis : tensor.axes) count *= static_cast<double>(axis.size);
    elements += count;
  }
  return elements;
}

double memory_limit_bytes() {
  constexpr const char* kVariable = "LOCKSTEP_MEMORY_LIMIT_GIB";
  const char* text = std::getenv(kVariable);
  return kGiB * static_cast<double>(text == nullptr || *text == '\0' ? 16 : parse_whole_number(text, kVariable, 1));
}

}  // namespace lockstep
