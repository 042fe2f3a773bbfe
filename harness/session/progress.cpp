#include "harness/session/progress.h"

#include "support/numbers.h"
#include "support/terminal.h"

namespace lockstep {
namespace {

constexpr double kSecondsBetweenLogLines = 15, kSecondsBeforeEstimate = 2;

}  // namespace

void Progress::show(const std::string& state, double fraction) {
  std::string line = state;
  const double elapsed = since_start_.seconds();
  if (fraction > 0 && fraction < 1 && elapsed > kSecondsBeforeEstimate) {
    line += ", about " + duration_text(elapsed * (1 - fraction) / fraction) + " left";
  }
  if (output_is_terminal()) {
    print_text('\r' + line.substr(0, terminal_columns() - 1) + "\x1b[K");
    shown_ = true;
  } else if (since_line_.seconds() >= kSecondsBetweenLogLines) {
    print_line(line);
    since_line_ = {};
  }
}

void Progress::print(const std::string& line) {
  clear();
  print_line(line);
}

void Progress::clear() {
  if (shown_) print_text("\r\x1b[K");
  shown_ = false;
}

}  // namespace lockstep
