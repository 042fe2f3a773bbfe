#include "cases/levels.h"

#include <algorithm>
#include <set>

#include "cases/call_options.h"

namespace lockstep {
namespace {

bool is_masking(const Option& option, const std::string& value) {
  return option.data_only || option.name == "mode" || (option.name == "dtype" && value != "f64");
}

void add_form(std::vector<Level>& levels, const Option& option, const Options::Values& form) {
  const auto same_key =
      std::find_if(levels.begin(), levels.end(), [&](const Level& level) { return level.key == option.name; });
  if (option.kind != Option::Kind::choice && same_key != levels.end()) {
    same_key->forms.push_back(form);
  } else {
    levels.push_back({option.name, {form}, is_masking(option, form.at(option.name))});
  }
}

// The first of `levels` with which `wanted` becomes valid, joined to it.
std::optional<Options::Values> helped(CaseBuilder& builder, const Options::Values& wanted,
                                      const std::vector<Level>& levels) {
  for (const bool masking : {false, true}) {
    for (const Level& level : levels) {
      if (level.masking != masking) continue;
      const std::optional<Options::Values> both = joined(wanted, level.forms.front());
      if (both && builder.build(*both)) return both;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Options::Values> joined(Options::Values values, const Options::Values& more) {
  for (const auto& [key, value] : more) {
    if (values.emplace(key, value).first->second != value) return std::nullopt;
  }
  return values;
}

std::vector<Level> find_levels(CaseBuilder& builder) {
  std::vector<Level> levels;
  std::vector<std::pair<const Option*, Options::Values>> dependent;
  for (const Option& option : builder.options()) {
    for (const std::string& value : option.values) {
      if (value == option.fallback) continue;
      const Options::Values form{{option.name, value}};
      if (builder.build(form)) {
        add_form(levels, option, form);
      } else if (builder.allows(form)) {
        dependent.emplace_back(&option, form);
      }
    }
  }
  // What helps one option may itself have needed help.
  const auto find_help = [&](const auto& entry) {
    const std::optional<Options::Values> form = helped(builder, entry.second, levels);
    if (form) add_form(levels, *entry.first, *form);
    return form.has_value();
  };
  while (std::erase_if(dependent, find_help) > 0) {
  }
  return levels;
}

std::vector<Level> find_call_levels(CaseBuilder& builder, const std::vector<Level>& levels) {
  // A call option may name a tensor that only some option brings.
  std::vector<Options::Values> bases(1);
  for (const bool masking : {false, true}) {
    for (const Level& level : levels) {
      if (level.masking == masking) bases.insert(bases.end(), level.forms.begin(), level.forms.end());
    }
  }
  std::vector<Level> found;
  std::set<std::pair<std::string, std::string>> seen;
  for (const Options::Values& base : bases) {
    const std::optional<Case> example = builder.build(base);
    if (!example) continue;
    for (const Option& option : call_options(builder.op(), example->options)) {
      for (const std::string& value : option.values) {
        if (value == option.fallback || seen.contains({option.name, value})) continue;
        if (!builder.extend(*example, {{option.name, value}})) continue;
        seen.emplace(option.name, value);
        found.push_back({.key = option.name, .forms = {base}});
        found.back().forms.front()[option.name] = value;
      }
    }
  }
  return found;
}

std::optional<Case> build_with_help(CaseBuilder& builder, const Options::Values& wanted,
                                    const std::vector<Level>& levels) {
  if (std::optional<Case> built = builder.build(wanted)) return built;
  const std::optional<Options::Values> both = helped(builder, wanted, levels);
  return both ? builder.build(*both) : std::nullopt;
}

}  // namespace lockstep
