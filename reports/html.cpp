#include "reports/escape.h"
#include "reports/renderings.h"
#include "reports/terminal.h"
#include "reports/wording.h"

namespace lockstep {

std::string html_report(const Run& run) {
  return "<!doctype html>\n<!-- " + std::string(kSignature) + " -->\n<meta charset=utf-8><title>Lockstep</title><pre>" +
         markup_text(describe_conclusion(run) + describe_failures(run)) + "</pre>\n";
}

}  // namespace lockstep
