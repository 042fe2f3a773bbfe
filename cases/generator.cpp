#include "cases/generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "cases/call_options.h"
#include "cases/cost.h"
#include "cases/huge.h"
#include "cases/mutation.h"

namespace lockstep {
namespace {

// With more on at once, one option hides another's fault and a failure says less.
constexpr size_t kMostOn = 5;
// An operator with no more levels than this has a case for each pair alone.
constexpr size_t kFewLevels = 9;

using Levels = std::vector<const Level*>;

class Generator {
 public:
  Generator(CaseBuilder builder, LevelFinder& finder, double cost, double share)
      : builder_(std::move(builder)), finder_(finder), cost_(cost), share_(share) {}

  std::vector<Case> cover(Cover cover, int64_t count) &&;

 private:
  void cover_random();
  void cover_values();
  void cover_pairs();
  void cover_calls();
  void cover_edges();
  void cover_largest();
  void cover_wide();
  void cover_size_pairs();
  void cover_crowds();

  // Whether to make the next case.
  bool sampled() { return share_ >= 1 || builder_.chance(share_); }
  void add(const Options::Values& wanted, Sizing sizing = Sizing::revealing);
  void add_each_whole_number(const Options::Values& anchor);
  void add_in_other_types(const Level& level);
  void add_with_each_option(const Level& level);
  void keep(std::optional<Case> built);
  // Cases that all have `anchor`, and between them each of `pending`. Returns the levels of each.
  std::vector<Levels> combine(const Options::Values& anchor, Levels pending, size_t most_on,
                              Sizing sizing = Sizing::revealing);
  Options::Values::value_type above(const std::string& size, int64_t threshold) {
    return {size, std::to_string(builder_.above(size, threshold))};
  }
  void crowd_unusual_data(const std::string& dtype);
  Case crowded(Case base);
  Case enlarged(Case base, const std::string& size, std::span<const int64_t> thresholds);
  std::optional<Case> above_largest_threshold(const std::string& size, double cost);
  const std::vector<Level>& levels() { return finder_.levels(); }
  Levels levels_where(bool masking);
  // How many levels may join the one that a case is for.
  size_t most_beside() { return levels_where(false).size() <= kFewLevels ? 1 : kMostOn - 1; }

  CaseBuilder builder_;
  LevelFinder& finder_;
  double cost_, share_;
  std::vector<Case> cases_;
};

std::vector<Case> Generator::cover(Cover cover, int64_t count) && {
  for (int64_t i = 0; i < count; ++i) {
    switch (cover) {
      case Cover::random:
        if (sampled()) cover_random();
        break;
      case Cover::plain:
        add({});
        break;
      case Cover::values:
        cover_values();
        break;
      case Cover::pairs:
        cover_pairs();
        break;
      case Cover::calls:
        cover_calls();
        break;
      case Cover::edges:
        cover_edges();
        break;
      case Cover::largest:
        cover_largest();
        break;
      case Cover::wide:
        cover_wide();
        break;
      case Cover::size_pairs:
        cover_size_pairs();
        break;
      case Cover::crowds:
        cover_crowds();
        break;
      case Cover::huge:
        for (Case& made : huge_cases(builder_)) keep(std::move(made));
        break;
      case Cover::kernel:  // which needs a backend
        break;
    }
  }
  return std::move(cases_);
}

void Generator::cover_random() {
  std::optional<Case> built = builder_.build({}, Sizing::scattered);
  if (!built) built = build_with_help(builder_, {}, levels());
  if (!built) return;
  const auto turn_on = [&](const Options::Values& values) {
    if (std::optional<Case> extended = builder_.extend(*built, values)) built = std::move(extended);
  };
  const std::string dtype = builder_.pick<std::string>({"f32", "f32", "f64", "f16", "bf16"});
  if (!built->options.is("dtype", dtype)) turn_on({{"dtype", dtype}});
  for (int on = builder_.pick<int>({0, 1, 1, 2, 2, 3, 3, 4, 6, 9}); on > 0 && !levels().empty(); --on) {
    const Level& level = builder_.pick(levels());
    if (level.key != "dtype") turn_on(builder_.pick(level.forms));
  }
  if (builder_.below(4) == 0) {
    std::vector<Option> keys = call_options(builder_.op(), built->options);
    std::erase_if(keys, [](const Option& key) { return key.values.empty(); });
    const Option& key = builder_.pick(keys);
    turn_on({{key.name, builder_.pick(key.values)}});
  }
  keep(std::move(built));
}

void Generator::cover_values() {
  for (const Sizing sizing : {Sizing::revealing, Sizing::aligned}) add({}, sizing);
  for (const Level& level : levels()) {
    for (const Options::Values& form : level.forms) add(form);
    if (level.key == "dtype") add(level.forms.front(), Sizing::aligned);
  }
}

void Generator::cover_pairs() {
  const Levels plain = levels_where(false), masking = levels_where(true);
  std::set<std::pair<const Level*, const Level*>> met;
  for (const Level* anchor : plain) {
    Levels pending = plain;
    std::erase_if(pending, [&](const Level* other) { return other <= anchor || met.contains({anchor, other}); });
    for (const Levels& together : combine(builder_.pick(anchor->forms), pending, most_beside())) {
      for (const Level* one : together) {
        for (const Level* other : together) met.emplace(one, other);
      }
    }
  }
  // What a masking level was on for does not count as tried, so each has cases of its own.
  for (const Level* anchor : masking) {
    combine(builder_.pick(anchor->forms), plain, most_beside());
    if (anchor->key == "dtype") combine(anchor->forms.front(), masking, 1);
  }
}

void Generator::cover_calls() {
  Levels half_types = levels_where(true);
  std::erase_if(half_types, [](const Level* level) { return level->key != "dtype"; });
  for (const Level& level : finder_.call_levels()) {
    add(level.forms.front(), Sizing::aligned);
    if (level.names_a_tensor && level.key != "offset") add_in_other_types(level);
    if (level.names_a_tensor && level.key == "malformed") add_with_each_option(level);
    if (level.names_a_tensor) continue;
    combine(level.forms.front(), levels_where(false), 2 * kMostOn);
    combine(level.forms.front(), half_types, 1, Sizing::aligned);
  }
}

// The code that checks an index or follows strides is compiled for each type. Few tensors hold indices, but any may be
// strided, so each of those gets only one type.
void Generator::add_in_other_types(const Level& level) {
  std::vector<std::string> dtypes{"f64", "f16", "bf16"};
  if (level.key == "strided") dtypes = {builder_.pick(dtypes)};
  for (const std::string& dtype : dtypes) {
    if (const auto wanted = joined(level.forms.front(), {{"dtype", dtype}})) add(*wanted);
  }
}

// An option may look an index up in a table of its own, or choose another kernel.
void Generator::add_with_each_option(const Level& level) {
  for (const char* dtype : {"f32", "f64", "f16", "bf16"}) {
    if (const auto anchor = joined(level.forms.front(), {{"dtype", dtype}}))
      combine(*anchor, levels_where(false), 2 * kMostOn);
  }
}

void Generator::cover_edges() {
  Options::Values ones;
  for (const std::string& size : builder_.sizes()) {
    ones.emplace(size, "1");
    for (const int64_t edge : builder_.edges_of(size)) {
      if (!sampled()) continue;
      const Options::Values wanted{{size, std::to_string(edge)}};
      // A tiny size may need an option to go with it, such as a narrower window.
      keep(edge <= 3 ? build_with_help(builder_, wanted, levels()) : builder_.build(wanted, Sizing::narrow));
    }
  }
  add(ones);
}

void Generator::cover_largest() {
  for (const std::string& size : builder_.sizes()) {
    if (sampled()) keep(above_largest_threshold(size, cost_));
  }
}

void Generator::cover_wide() {
  for (const std::string& size : builder_.sizes()) {
    const std::optional<Case> plain = above_largest_threshold(size, cost_ / 3);  // options add to the cost
    if (!plain) continue;
    const Options::Values anchor{{size, plain->value(size)}};
    combine(anchor, levels_where(false), most_beside(), Sizing::narrow);
    combine(anchor, levels_where(true), 1, Sizing::narrow);
    add_each_whole_number(anchor);
    // Only wide cases need the workspaces that two calls might share.
    add(joined(anchor, {{"calls", "concurrent"}}).value(), Sizing::narrow);
  }
}

// A whole number may set the length of a loop, and one value may stand for a size, as a window's 0 does for all frames.
// So unlike a rate's values, one does not speak for the others.
void Generator::add_each_whole_number(const Options::Values& anchor) {
  for (const Option& option : builder_.options()) {
    if (option.kind != Option::Kind::integer) continue;
    for (const std::string& value : option.values) {
      if (value == option.default_value) continue;
      if (const auto wanted = joined(anchor, {{option.name, value}})) add(*wanted, Sizing::narrow);
    }
  }
}

void Generator::cover_size_pairs() {
  const std::vector<std::string>& sizes = builder_.sizes();
  const std::vector<int64_t>& thresholds = builder_.thresholds();
  for (size_t a = 0; a < sizes.size(); ++a) {
    for (size_t b = a + 1; b < sizes.size(); ++b) {
      if (!sampled()) continue;
      // The two climb the thresholds in turn.
      std::optional<Case> largest;
      const size_t lead = builder_.below(2);
      for (size_t rung = 0; rung + 1 < 2 * thresholds.size(); ++rung) {
        std::optional<Case> built = builder_.build(
            {above(sizes[a], thresholds[(rung + lead) / 2]), above(sizes[b], thresholds[(rung + 1 - lead) / 2])},
            Sizing::narrow);
        if (!built && rung > 1) break;
        if (built) largest = std::move(built);
      }
      keep(std::move(largest));
    }
  }
}

// Each type is compiled apart, and so is each path that an option or a wide row chooses. Code within several such
// choices is reached by no pair, but by a fair share of the cases that have most things on.
void Generator::cover_crowds() {
  constexpr size_t kMostOfAType = 36;
  const std::vector<std::string>& sizes = builder_.sizes();
  const size_t count = std::min(3 * sizes.size() + 2 * levels_where(false).size(), kMostOfAType);
  for (const char* dtype : {"f32", "f64", "f16", "bf16"}) {
    crowd_unusual_data(dtype);
    for (size_t i = 0; i < count; ++i) {
      if (!sampled()) continue;
      // In turn: small sizes, one past the first threshold, and one as large as the cost allows.
      const size_t kind = sizes.empty() ? 0 : i % 3;
      std::optional<Case> built = builder_.build({{"dtype", dtype}}, kind == 0 ? Sizing::revealing : Sizing::narrow);
      if (!built) continue;
      built = crowded(std::move(*built));
      const std::span thresholds(builder_.thresholds());
      if (kind > 0)
        built = enlarged(std::move(*built), sizes[i / 3 % sizes.size()], kind == 1 ? thresholds.first(1) : thresholds);
      keep(std::move(built));
    }
  }
}

// Code for a NaN, a tie or a saturated gate often lies behind an option too. The cover `pairs` has these in f32.
void Generator::crowd_unusual_data(const std::string& dtype) {
  if (dtype == "f32") return;
  for (const Level* level : levels_where(true)) {
    if (level->key == "dtype") continue;
    if (const auto anchor = joined(builder_.pick(level->forms), {{"dtype", dtype}})) {
      combine(*anchor, levels_where(false), most_beside() == 1 ? 2 : 2 * kMostOn);
    }
  }
}

// An option's levels compete by their order. Those that can hide a fault are seldom on.
Case Generator::crowded(Case base) {
  constexpr double kOfAnOption = 0.6, kOfAMask = 0.25;
  Levels all = levels_where(false);
  std::ranges::copy(levels_where(true), std::back_inserter(all));
  builder_.shuffle(all);
  std::set<std::string> decided{"dtype"};
  for (const Level* level : all) {
    if (!decided.insert(level->key).second || !builder_.chance(level->masking ? kOfAMask : kOfAnOption)) continue;
    Options::Values form = builder_.pick(level->forms);
    form.erase("dtype");
    if (std::optional<Case> extended = builder_.extend(base, form)) base = std::move(*extended);
  }
  return base;
}

// Somewhat above the largest of these thresholds that the cost allows.
Case Generator::enlarged(Case base, const std::string& size, std::span<const int64_t> thresholds) {
  for (auto threshold = thresholds.rbegin(); threshold != thresholds.rend(); ++threshold) {
    const int64_t least = *threshold + builder_.below(*threshold / 4 + 1);
    if (std::optional<Case> large = builder_.extend(base, {above(size, least)})) return std::move(*large);
  }
  return base;
}

void Generator::add(const Options::Values& wanted, Sizing sizing) {
  if (sampled()) keep(builder_.build(wanted, sizing));
}

void Generator::keep(std::optional<Case> built) {
  if (built) cases_.push_back(std::move(*built));
}

std::vector<Levels> Generator::combine(const Options::Values& anchor, Levels pending, size_t most_on, Sizing sizing) {
  std::vector<Levels> combinations;
  builder_.shuffle(pending);
  while (!pending.empty()) {
    if (!sampled()) {
      pending.resize(pending.size() - std::min(most_on, pending.size()));
      continue;
    }
    // The first gets sizes that suit it. The others join where they can, or wait for their own turn.
    Levels on{pending.back()};
    pending.pop_back();
    std::optional<Options::Values> wanted = joined(anchor, builder_.pick(on.front()->forms));
    std::optional<Case> built = wanted ? builder_.build(*wanted, sizing) : std::nullopt;
    if (!built) continue;
    for (size_t i = pending.size(); i-- > 0 && on.size() < most_on;) {
      const std::optional<Options::Values> more = joined(*wanted, builder_.pick(pending[i]->forms));
      std::optional<Case> extended = more ? builder_.extend(*built, *more) : std::nullopt;
      if (!extended) continue;
      wanted = more;
      built = std::move(extended);
      on.push_back(pending[i]);
      pending.erase(pending.begin() + static_cast<ptrdiff_t>(i));
    }
    keep(std::move(built));
    combinations.push_back(std::move(on));
  }
  return combinations;
}

std::optional<Case> Generator::above_largest_threshold(const std::string& size, double cost) {
  const std::vector<int64_t>& thresholds = builder_.thresholds();
  for (auto threshold = thresholds.rbegin(); threshold != thresholds.rend(); ++threshold) {
    std::optional<Case> built = builder_.build({above(size, *threshold)}, Sizing::narrow);
    if (built && estimate_cost(*built) <= cost) return built;
  }
  return std::nullopt;
}

Levels Generator::levels_where(bool masking) {
  Levels found;
  for (const Level& level : levels()) {
    if (level.masking == masking) found.push_back(&level);
  }
  return found;
}

}  // namespace

std::vector<Case> CaseSource::generate(uint64_t seed, int64_t round, double share) {
  std::vector<Case> cases;
  for (const Group& group : suite_.groups) {
    for (const CasePattern& pattern : group.pattern.expanded()) {
      if (!pattern.includes(op_)) continue;
      const Draw draw(seed,
                      fmt::format("{} {} {} {}", pattern.text(), static_cast<int>(group.cover), group.cost, round));
      LevelFinder& finder = finders_.try_emplace(pattern.text(), suite_, pattern).first->second;
      Generator generator(CaseBuilder(suite_, pattern, group.cost, draw), finder, group.cost, share);
      for (Case& made : std::move(generator).cover(group.cover, group.count)) cases.push_back(std::move(made));
    }
  }
  return cases;
}

std::optional<Case> CaseSource::mutated(const Case& from, uint64_t seed) {
  constexpr double kUsualCost = 100, kMostCost = 1000;
  const CasePattern pattern(op_.name);
  const double cost = std::clamp(2 * estimate_cost(from), kUsualCost, kMostCost);
  CaseBuilder builder(suite_, pattern, cost, Draw(seed, "mutation"));
  return lockstep::mutated(from, builder, finders_.try_emplace(pattern.text(), suite_, pattern).first->second);
}

}  // namespace lockstep
