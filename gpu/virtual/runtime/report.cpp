#include "gpu/virtual/runtime/report.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/file.h"

namespace lockstep::vgpu {

std::string report_json(std::span<const Finding> findings, const std::string& could_not_check) {
  using nlohmann::json;
  json report = {{"findings", json::array()}};
  for (const Finding& finding : findings) {
    json locations = json::array();
    for (const Location& location : finding.locations) {
      locations.push_back({{"file", location.file},
                           {"line", location.line},
                           {"action", location.action},
                           {"thread", location.thread},
                           {"function", location.function}});
    }
    report["findings"].push_back({{"kind", kind_name(finding.kind)},
                                  {"severity", finding.severity == Severity::error ? "error" : "warning"},
                                  {"message", finding.message},
                                  {"locations", locations},
                                  {"kernel", finding.kernel},
                                  {"allocation", finding.allocation},
                                  {"advice", finding.advice},
                                  {"count", finding.count}});
  }
  if (!could_not_check.empty()) report["could_not_check"] = could_not_check;
  return report.dump(-1, ' ', false, json::error_handler_t::replace);
}

ReportFiles::ReportFiles(const std::filesystem::path& folder) {
  int descriptor = -1;
  for (int number = 0; descriptor < 0 && (number == 0 || errno == EEXIST); ++number) {
    json_ = folder / fmt::format("{}.json", number);
    descriptor =
        open((folder / fmt::format("{}.pending", number)).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  }
  const bool sized = descriptor >= 0 && ::write(descriptor, "", 1) == 1;
  void* mapped = sized ? mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, descriptor, 0) : MAP_FAILED;
  if (mapped == MAP_FAILED)
    throw could_not_check(fmt::format("cannot report to {}: {}", folder.string(), std::strerror(errno)));
  close(descriptor);
  pending_ = static_cast<char*>(mapped);
  write({}, "");
}

void ReportFiles::write(std::span<const Finding> findings, const std::string& could_not_check) {
  replace_file(json_, report_json(findings, could_not_check));
  written_ = findings.size();
}

}  // namespace lockstep::vgpu
