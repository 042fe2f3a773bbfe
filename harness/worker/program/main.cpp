// lockstep-worker: the only process that loads a plugin. Lockstep starts it in one of three ways:
//
//   describe PLUGIN                answers with the plugin's entries
//   probe PLUGIN DEVICE CHECKS     answers with the device's name and the number of devices; PLUGIN may be ""
//                                  (for OpenCL: with the "opencl:N" that was chosen, and its name)
//   serve PLUGIN DEVICE CHECKS     answers each job with a record

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "harness/backend/opencl_platforms.h"
#include "harness/backend/plugin_file.h"
#include "harness/worker/program/serve.h"
#include "harness/worker/protocol.h"

namespace lockstep {
namespace {

// Null if this process was not started by Lockstep, or has outlived it.
Activity* bind_to_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  pollfd channel{.fd = kChannelDescriptor};
  if (poll(&channel, 1, 0) != 0) return nullptr;
  fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC);

  // When memory runs out, this process should be the one to go; and a crash is reported, not dumped.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  void* memory = mmap(nullptr, sizeof(Activity), PROT_READ | PROT_WRITE, MAP_SHARED, kActivityDescriptor, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Activity*>(memory);
}

Message describe(const std::string& file) {
  const PluginFile plugin(file);
  Message reply{kAnswer};
  for (const Entry& entry : plugin.entries()) {
    reply.insert(reply.end(), {entry.op, entry.has_backward ? "backward" : "", entry.declarations});
  }
  return reply;
}

Message probe(const Setting& setting) {
  if (setting.device.starts_with("opencl")) {
    const OpenClDeviceFacts chosen = find_opencl_device(setting.device);
    return {kAnswer, chosen.device, opencl_device(chosen.device)->description()};
  }
  if (setting.device != "virtual") require_driver();
  const auto device = open_device(setting, setting.plugin.empty() ? nullptr : PluginFile(setting.plugin).library());
  return {kAnswer, device->description(), std::to_string(device->count())};
}

void run(const Message& arguments, Activity& activity) {
  if (arguments.at(0) == "describe") {
    send_message(kChannelDescriptor, describe(arguments.at(1)));
    return;
  }
  const Setting setting{arguments.at(1), arguments.at(2), arguments.at(3)};
  if (arguments[0] == "probe") {
    send_message(kChannelDescriptor, probe(setting));
  } else {
    serve(setting, activity);
  }
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  using namespace lockstep;
  Activity* activity = bind_to_parent();
  if (activity == nullptr || argc < 3) {
    std::fputs("lockstep-worker is a part of Lockstep, and is started by it. Run `lockstep`.\n", stderr);
    return static_cast<int>(ExitCode::bad_input);
  }
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  try {
    run({argv + 1, argv + argc}, *activity);
  } catch (const Error& error) {
    send_message(kChannelDescriptor, error_reply(error));
  }
  std::_Exit(0);  // without the plugin's exit handlers, which may hang on a broken context
}
