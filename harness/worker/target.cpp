#include "harness/worker/target.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>

#include "harness/backend/device.h"
#include "harness/exec/binary.h"
#include "harness/worker/ask.h"
#include "harness/worker/cudnn_plugins.h"
#include "harness/worker/python_backend.h"
#include "reference/defined/definition.h"
#include "support/file.h"
#include "support/installation.h"
#include "support/numbers.h"
#include "support/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

fs::path virtual_folder() { return library_folder() / "virtual"; }

// Empty if Lockstep was built without the virtual GPU.
Environment virtual_environment_if_any() {
  try {
    return virtual_gpu_environment(virtual_folder());
  } catch (const Error&) {
    return {};
  }
}

// The plugins in one of Lockstep's own folders, by name.
std::map<std::string, fs::path> shipped(const char* folder, const std::string& prefix) {
  std::map<std::string, fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(library_folder() / folder, absent)) {
    if (entry.path().extension() != ".so") continue;
    const std::string stem = entry.path().stem();
    files[prefix + (stem.starts_with("lib") ? stem.substr(3) : stem)] = entry.path();
  }
  return files;
}

fs::path find_plugin(const std::string& name) {
  std::map<std::string, fs::path> known = shipped("backends", "");
  if (name.starts_with("planted")) known.merge(shipped("planted", "planted/"));
  if (const auto found = known.find(name); found != known.end()) return found->second;

  std::error_code unreadable;
  if (fs::is_regular_file(name, unreadable)) return fs::absolute(name);
  if (fs::exists(name, unreadable)) throw bad_input("it is not a file. Give the path of the plugin's .so.");
  if (name == "cudnn") throw could_not_check(kBuiltWithoutCudnn);
  std::vector<std::string> names;
  for (const auto& [known_name, file] : known) names.push_back(known_name);
  throw bad_input("it is neither a file nor a built-in backend. " +
                  (names.empty() ? "" : spelling_advice(name, names)));
}

std::string hash_of(const fs::path& file) {
  const std::string bytes = read_file(file);
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

// The virtual GPU's libraries let a CUDA plugin load where CUDA is not installed.
Message describe(const fs::path& file) {
  try {
    return ask({"describe", file}, virtual_environment_if_any(), ExitCode::bad_input);
  } catch (const Error& error) {
    if (!is_missing_cudnn(error)) throw;
    return ask({"describe", file}, with_cudnn_names(virtual_environment_if_any()), ExitCode::bad_input);
  }
}

// Also lists the operators that the backend defines.
std::vector<Entry> entries_in(const Message& fields, const std::string& source) {
  std::vector<Entry> entries;
  for (size_t i = 0; i + 2 < fields.size(); i += 3) {
    if (fields[i + 1] == kDefinition) {
      define_operator({.name = fields[i], .description = fields[i + 2]}, source);
    } else {
      entries.push_back({fields[i], !fields[i + 1].empty(), fields[i + 2]});
    }
  }
  return entries;
}

std::vector<Entry> entries_of(const fs::path& file) {
  if (!inspect_binary(file)) throw bad_input("it is no plugin: a plugin is a shared library for this machine.");
  return entries_in(describe(file), file);
}

Error naming_backend(const std::string& name, const Error& error) {
  return {error.code(), fmt::format("backend '{}': {}", name, error.what())};
}

// Python is slow to start, so one answer has it all: four facts of its own, and then what any worker describes.
Target open_python_target(const std::string& name, const std::string& device, const std::string& checks) {
  try {
    if (device == "cuda:all")
      throw bad_input("Python code takes one card. Give --device cuda:N, with a --shard for each.");
    const std::string plugin = std::string(kPythonPlugin) + name;
    const Message fields = ask({"describe", plugin, device}, {}, ExitCode::bad_input);
    Target target{.device = fields.at(0), .description = fields.at(1), .checks = checks};
    target.backend = {.name = name, .file = plugin, .hash = fields.at(2), .needs_an_operator = !fields.at(3).empty()};
    target.backend.declarations = parse_declarations(entries_in({fields.begin() + 4, fields.end()}, name));
    return target;
  } catch (const Error& error) {
    throw naming_backend(name, error);
  }
}

// The one spelling of a device.
std::string valid_device(const std::string& device) {
  const std::vector<std::string> names{"auto", "virtual", "host", "opencl:0", "cuda:0", "cuda:all"};
  if (std::find(names.begin(), names.end(), device) != names.end()) return device;
  if (device.starts_with("cuda:")) {
    return "cuda:" + std::to_string(parse_whole_number(device.substr(5), "the N of --device cuda:N", 0, 4095));
  }
  if (device.starts_with("opencl:")) {
    return "opencl:" + std::to_string(parse_whole_number(device.substr(7), "the N of --device opencl:N", 0, 4095));
  }
  throw bad_input(fmt::format("there is no device '{}'. {}", device, spelling_advice(device, names)));
}

void require_valid_checks(const std::string& checks) {
  if (checks == "all" || checks == "none") return;
  const Environment environment = virtual_environment_if_any();
  if (!environment.empty()) ask({"probe", "", "virtual", checks}, environment, ExitCode::could_not_check);
}

void use_card(Target& target, const std::string& device) {
  try {
    if (device == "cuda:all") {
      target.cards = examine_all_cards(target.backend.file);
      target.description = describe_cards(target.cards);
      target.device_count = static_cast<int>(target.cards.size());
    } else {
      const Message facts = ask({"probe", target.backend.file, device, "all"}, {}, ExitCode::could_not_check);
      target.cards = {{.ordinal = std::stoi(device.substr(device.find(':') + 1)), .name = facts.at(0)}};
      target.description = facts.at(0);
      target.device_count = std::stoi(facts.at(1));
    }
    target.device = device;
  } catch (const Error& error) {
    if (links_cudnn(target.backend.file)) throw needs_a_card(target.backend.name, error);
    throw could_not_check(fmt::format(
        "--device {}: {} --device virtual needs no GPU, and `lockstep doctor` may say more.", device, error.what()));
  }
}

void use_opencl(Target& target, const std::string& device) {
  const Message facts = ask({"probe", "", device == "auto" ? "opencl" : device, "all"}, {}, ExitCode::could_not_check);
  target.device = facts.at(0);
  target.description = facts.at(1);
}

// A host plugin takes `virtual` too, so that one command can run it beside a CUDA plugin.
void require_fitting_device(const Backend& backend, const std::string& device) {
  const DeviceKind kind = backend.device_kind();
  const DeviceKind named = device == "host"               ? DeviceKind::host
                           : device.starts_with("opencl") ? DeviceKind::opencl
                                                          : DeviceKind::cuda;
  if (device == "auto" || kind == named || (backend.on_host() && device == "virtual")) return;
  constexpr std::array kKinds{"a CUDA", "a host", "an OpenCL"};
  throw bad_input(fmt::format("{} is {} plugin, so it cannot run on {}. Leave out --device.", backend.name,
                              kKinds.at(static_cast<size_t>(kind)), device));
}

void use_virtual_gpu(Target& target) {
  if (const auto obstacle = virtual_gpu_obstacle(inspect_binary(target.backend.file).value())) {
    throw could_not_check(fmt::format("the virtual GPU cannot run {}: {}", target.backend.name, *obstacle));
  }
  target.environment = virtual_gpu_environment(virtual_folder());
  target.device = "virtual";
  target.description = "the virtual GPU";
  target.device_count = kVirtualDevices;
}

}  // namespace

std::vector<std::string> built_in_backends() {
  std::vector<std::string> names;
  for (const auto& [name, file] : shipped("backends", "")) names.push_back(name);
  return names;
}

Backend open_backend(const std::string& name) {
  if (is_python_backend(name)) return open_python_target(name, "host", "all").backend;
  try {
    const fs::path file = find_plugin(name);
    std::vector<Declaration> declarations = parse_declarations(entries_of(file));
    return {.name = name, .file = file, .hash = hash_of(file), .declarations = std::move(declarations)};
  } catch (const Error& error) {
    throw naming_backend(name, error);
  }
}

Target open_target(const std::string& backend, const std::string& device, const std::string& checks) {
  const std::string wanted = valid_device(device);
  require_valid_checks(checks);
  if (is_python_backend(backend)) return open_python_target(backend, wanted, checks);
  Target target{.backend = open_backend(backend), .checks = checks};
  require_fitting_device(target.backend, wanted);

  if (target.backend.on_host()) {
    target.device = "host";
    target.description = "the host";
  } else if (target.is_opencl()) {
    use_opencl(target, wanted);
  } else if (wanted == "virtual") {
    use_virtual_gpu(target);
  } else if (wanted != "auto") {
    use_card(target, wanted);
  } else {
    try {
      use_card(target, "cuda:0");
    } catch (const Error&) {
      if (links_cudnn(target.backend.file)) throw;
      use_virtual_gpu(target);
    }
  }
  return target;
}

}  // namespace lockstep
