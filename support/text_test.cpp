#include "support/text.h"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(Text, SuggestsTheNearestSpelling) {
  const std::vector<std::string> words = {"lstm", "gru", "zoneout", "T"};
  EXPECT_EQ(spelling_advice("lsmt", words), "Did you mean 'lstm'?");
  EXPECT_EQ(nearest_spelling("zone-out", words), "zoneout");
  EXPECT_EQ(nearest_spelling("t", words), "T");
  EXPECT_EQ(spelling_advice("Q", words), "Choose from: lstm, gru, zoneout, T.");
}

TEST(Text, QuotesOnlyWhatAShellWouldRead) {
  EXPECT_EQ(shell_word("lstm:T=5,zoneout=0.1"), "lstm:T=5,zoneout=0.1");
  EXPECT_EQ(shell_word(""), "''");
  EXPECT_EQ(shell_word("it's $HOME"), "'it'\\''s $HOME'");
}

TEST(Text, SplitKeepsEmptyParts) {
  EXPECT_EQ(split("a,,b,", ','), (std::vector<std::string>{"a", "", "b", ""}));
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
}

}  // namespace
}  // namespace lockstep
