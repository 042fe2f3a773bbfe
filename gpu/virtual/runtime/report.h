#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "gpu/virtual/checks/finding.h"

namespace lockstep::vgpu {

std::string report_json(std::span<const Finding> findings, const std::string& could_not_check);

// This process's files in the folder of exec_protocol.h. They are current whenever the program runs, since it may die.
class ReportFiles {
 public:
  explicit ReportFiles(const std::filesystem::path& folder);

  void write(std::span<const Finding> findings, const std::string& could_not_check);
  void write_if_more(std::span<const Finding> findings) {
    if (findings.size() != written_) write(findings, "");
  }
  void set_pending(bool pending) { *pending_ = pending; }

 private:
  std::filesystem::path json_;
  volatile char* pending_ = nullptr;  // mapped for the life of the process
  size_t written_ = 0;
};

}  // namespace lockstep::vgpu
