#pragma once

// Real cards, as seen from the parent: each question goes to a new worker, since a bad card can hang whoever asks.

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep {

struct Card {
  int ordinal = 0;
  std::string name;
  std::string trouble;  // a sentence; empty if it works
  bool full = false;    // its trouble is only that it has no memory left

  std::string device() const { return "cuda:" + std::to_string(ordinal); }
};

// `plugin` supplies the CUDA runtime. None of its kernels run.
Card examine_card(const std::filesystem::path& plugin, int ordinal);

// Throws could-not-check unless one of them works.
std::vector<Card> examine_all_cards(const std::filesystem::path& plugin);

// "cuda:0 NVIDIA H100, cuda:1 NVIDIA H100", of those that work.
std::string describe_cards(const std::vector<Card>& cards);

}  // namespace lockstep
