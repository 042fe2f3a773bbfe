#include "support/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <string>

#include "support/environment.h"

namespace lockstep {
namespace {

std::atomic<bool>& lost() {
  static std::atomic<bool> flag = false;
  return flag;
}

}  // namespace

void print_text(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) lost() = true;
}

void print_line(std::string_view line) { print_text(std::string(line) + '\n'); }

void print_error_line(std::string_view line) {
  const std::string text = std::string(line) + '\n';
  std::fwrite(text.data(), 1, text.size(), stderr);
}

bool output_was_lost() { return lost(); }

bool output_is_terminal() { return isatty(STDOUT_FILENO) == 1 && environment_variable("TERM") != "dumb"; }

int terminal_columns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace lockstep
