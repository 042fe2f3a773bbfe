#include "harness/worker/cards.h"

#include <future>

#include "harness/worker/ask.h"
#include "support/text.h"

namespace lockstep {
namespace {

constexpr double kSecondsOfACard = 60;

}  // namespace

Card examine_card(const std::filesystem::path& plugin, int ordinal) {
  const Patience patience{"a simple test of it", driver_seconds(kSecondsOfACard)};
  try {
    const Message answer =
        ask({"check-card", plugin, std::to_string(ordinal)}, {}, ExitCode::could_not_check, patience);
    const bool full = answer.at(1) == "full";
    return {.ordinal = ordinal, .name = answer.at(0), .trouble = full ? "it has no memory left." : "", .full = full};
  } catch (const Error& error) {
    return {.ordinal = ordinal, .trouble = error.what()};
  }
}

std::vector<Card> examine_all_cards(const std::filesystem::path& plugin) {
  const Patience patience{"counting the cards", driver_seconds(kSecondsOfACard)};
  const int count = std::stoi(ask({"count-cards", plugin}, {}, ExitCode::could_not_check, patience).at(0));
  std::vector<std::future<Card>> checks;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    checks.push_back(std::async(std::launch::async, examine_card, plugin, ordinal));
  }
  std::vector<Card> cards;
  std::string troubles;
  for (std::future<Card>& check : checks) {
    const Card& card = cards.emplace_back(check.get());
    troubles += " " + card.device() + ": " + card.trouble;
  }
  if (describe_cards(cards).empty()) throw could_not_check("no card works." + troubles);
  return cards;
}

std::string describe_cards(const std::vector<Card>& cards) {
  std::vector<std::string> names;
  for (const Card& card : cards) {
    if (card.trouble.empty()) names.push_back(card.device() + " " + card.name);
  }
  return join(names, ", ");
}

}  // namespace lockstep
