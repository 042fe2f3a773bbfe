#include "harness/worker/program/serve.h"

#include <malloc.h>

#include <algorithm>

#include "harness/backend/plugin_file.h"
#include "harness/backend/support.h"
#include "harness/worker/checks/examine.h"
#include "harness/worker/checks/user_tensors.h"
#include "harness/worker/program/crash_site.h"
#include "harness/worker/protocol.h"

namespace lockstep {
namespace {

// Giving memory back after each case, only to fault it in again, would take a good part of a small case's time.
void keep_freed_memory() {
  constexpr int kMiB = 1 << 20;
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 64 * kMiB);
}

// A stray write on the host, where OpenCL may run too, may have hit anything.
bool wrote_astray(const Record& record) {
  return std::any_of(record.findings.begin(), record.findings.end(),
                     [](const Finding& finding) { return finding.kind == "guard-overwritten"; });
}

class Server {
 public:
  Server(const Setting& setting, Activity& activity)
      : setting_(setting),
        activity_(activity),
        plugin_(setting.plugin),
        declarations_(parse_declarations(plugin_.entries())) {
    note_crash_sites(activity, reinterpret_cast<const void*>(plugin_.functions(0).forward));
  }

  // Only an error in the user's own files escapes.
  Record run(const Job& job) {
    try {
      if (!device_) device_ = open_device(setting_, plugin_.library());
      const Support support = find_support(declarations_, job.subject, device_->count());
      if (support.declaration == nullptr) return {.status = Status::unsupported, .reason = support.reason};
      return examine({*device_, plugin_.functions(support.declaration->entry), *support.declaration, activity_}, job);
    } catch (const UserFileError&) {
      throw;
    } catch (const std::bad_alloc&) {
      return {.status = Status::error, .reason = "Lockstep ran out of memory"};
    } catch (const std::exception& error) {
      return {.status = Status::error, .reason = error.what()};
    }
  }

  bool is_fit_after(const Record& record) const {
    return record.status != Status::error && !device_->spoiled() &&
           !(declarations_.front().device != DeviceKind::cuda && wrote_astray(record));
  }

 private:
  const Setting& setting_;
  Activity& activity_;
  PluginFile plugin_;
  std::vector<Declaration> declarations_;
  std::unique_ptr<Device> device_;
};

}  // namespace

std::unique_ptr<Device> open_device(const Setting& setting, void* plugin_library) {
  if (setting.device == "host") return host_device();
  if (setting.device.starts_with("opencl")) return opencl_device(setting.device);
  if (setting.device == "virtual") return virtual_device(plugin_library, setting.checks);
  return real_device(plugin_library, std::stoi(setting.device.substr(setting.device.find(':') + 1)));
}

void serve(const Setting& setting, Activity& activity) {
  keep_freed_memory();
  Server server(setting, activity);
  Inbox inbox(kChannelDescriptor);
  while (const std::optional<Message> message = inbox.receive(true)) {
    const Job job = job_from(*message);
    Record record = server.run(job);
    record.line = job.subject.line();
    const bool fit = server.is_fit_after(record);
    if (!send_message(kChannelDescriptor, {fit ? kAnswer : kLastAnswer, to_json_text(record)}) || !fit) return;
  }
}

}  // namespace lockstep
