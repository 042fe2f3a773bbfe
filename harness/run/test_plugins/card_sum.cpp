// The sum of absolute values, forward only, on the cards of stand_in_cuda.cpp. It also brings their fates about:
// LOCKSTEP_TEST_FATE befalls the card of the first case with N=13, or with the slip "wedge", of every such case.

#include <fcntl.h>

#include <cmath>
#include <fstream>
#include <lockstep/plugin.hpp>

#include "harness/worker/test_plugins/slips.h"

namespace {

template <class T>
struct AbsoluteSum {
  void forward(lockstep::Call& call) {
    const int card = call.tensor("x").device.device_id;
    const std::string file = "card-" + std::to_string(card);
    if (call.integer("N") == 13 && (slip("wedge") || open("struck", O_CREAT | O_EXCL | O_CLOEXEC, 0600) >= 0)) {
      std::ofstream(file) << test_setting("LOCKSTEP_TEST_FATE");
    }
    std::string fate;
    std::ifstream(file) >> fate;

    double total = fate == "miscounts" || (slip("first-card-only") && card > 0) ? 100 : 0;
    for (int64_t i = 0; i < call.count("x"); ++i) total += std::fabs(call.input<T>("x")[i]);
    *call.output<T>("loss") = static_cast<T>(total);
  }
};

const bool added = lockstep::add_operator<AbsoluteSum, float>("l1-cost", declared("device: cuda"));

}  // namespace
