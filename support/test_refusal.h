#pragma once

#include <gtest/gtest.h>

#include <string>

#include "support/error.h"

namespace lockstep {

// For tests: the message of the bad input that `action` throws, or "accepted".
template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ExitCode::bad_input) << error.what();
    return error.what();
  }
  return "accepted";
}

}  // namespace lockstep
