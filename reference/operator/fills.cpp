#include "reference/operator/fills.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/lists.h"

namespace lockstep {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Fill special_fill(DType dtype) {
  const double subnormal = 3 * float_format(dtype).spacing_at(0);
  const std::array specials = {
      std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity, -0.0, subnormal, -subnormal};
  return [specials](Draw& draw) {
    const double ordinary = draw.normal();
    // Most rows stay ordinary, so that a stray NaN shows. The others hold a few of one kind.
    Draw row = draw.row();
    if (!row.chance(0.25)) return ordinary;
    const double special = specials[row.below(specials.size())];
    return draw.chance(0.25) ? special : ordinary;
  };
}

// What masks leave of a row: its last few elements, its first few, one stretch, or all but one stretch. Some element
// is always left.
double masked_value(Draw& draw) {
  const double ordinary = draw.normal();
  if (draw.width() == 1) return ordinary;
  const int64_t width = draw.width(), column = draw.at(-1);
  Draw row = draw.row();
  // Mostly far fewer than half.
  const int64_t most = std::max<int64_t>(width >> (1 + row.below(8)), 1);
  const int64_t few = 1 + row.below(most);
  const int64_t start = row.below(width - few + 1);
  const bool is_in_stretch = column >= start && column < start + few;
  const std::array is_left{column >= width - few, column < few, is_in_stretch, !is_in_stretch || few == width};
  // The first row takes the first kind, which a running maximum finds hardest, so that every case has it.
  const bool is_first = draw.at(0) == 0;
  return is_left.at(is_first ? 0 : row.below(is_left.size())) ? ordinary : -kInfinity;
}

// Each row has its own power of two. The squares fit in f32, and those of f16 do not fit in f16.
Fill vast_fill(DType dtype) {
  constexpr int kLeastExponent = 9;
  const int exponents = dtype == DType::f16 ? 4 : 32;
  return [exponents](Draw& draw) {
    const int64_t exponent = kLeastExponent + draw.row().below(exponents);
    return draw.normal() * static_cast<double>(int64_t{1} << exponent);
  };
}

// Unlike vast values, these round so little that a half type's gradient can still be judged.
Fill peaked_fill(DType dtype) {
  return [peak = dtype == DType::f64 ? 750 : 100](Draw& draw) {
    return draw.normal() + (draw.row().below(draw.width()) == draw.at(-1) ? peak : 0);
  };
}

}  // namespace

Fill normal_fill(double spread, double mean) {
  constexpr double kOutlier = 16;
  return [=](Draw& draw) {
    const double value = mean + spread * draw.normal();
    if (mean != 0) return value;  // the operator may rely on its sign
    if (draw.bends(Bend::zero)) return 0.0;
    return draw.bends(Bend::outlier) ? kOutlier * value : value;
  };
}

Fill uniform_fill(double low, double high) {
  return [=](Draw& draw) { return draw.uniform(low, high); };
}

Fill unit_fill(int64_t width) {
  // Elements come row by row, so the last row is kept.
  return [row = std::vector<double>(), kept = uint64_t{0}, width](Draw& draw) mutable {
    Draw stream = draw.row();
    if (const uint64_t mark = stream.bits(); row.empty() || mark != kept) {
      kept = mark;
      row.resize(width);
      double squares = 0;
      for (double& value : row) {
        value = stream.normal();
        squares += value * value;
      }
      for (double& value : row) value = squares > 0 ? value / std::sqrt(squares) : 0;
    }
    return row.at(draw.at(-1));
  };
}

Option decays_option(const std::vector<std::string>& regimes) {
  std::vector<std::string> choices = {"mild"};
  for (const std::string& regime : regimes) add_once(choices, regime);
  return data_only(choice_option("decays", std::move(choices), "how fast the state forgets"));
}

Fill log_decay_fill(const Options& options) {
  const std::string& regime = options.text("decays");
  const Fill mild = uniform_fill(-0.1, 0), slow = uniform_fill(-0.004, 0), extreme = uniform_fill(-12, -6);
  if (regime == "mild") return mild;
  if (regime == "slow") return slow;
  if (regime == "strong") return uniform_fill(-5, 0);
  if (regime == "extreme") return extreme;
  if (regime == "none") return [](Draw& /*draw*/) { return 0.0; };
  if (regime == "full") return [mild](Draw& draw) { return draw.chance(0.0625) ? -120 : mild(draw); };
  if (regime != "mixed") throw defect("no fill for decays=" + regime);
  return [slow, extreme](Draw& draw) { return draw.chance(0.0625) ? extreme(draw) : slow(draw); };
}

Option values_option(const std::vector<std::string>& regimes) {
  std::vector<std::string> choices = {"normal"};
  choices.insert(choices.end(), regimes.begin(), regimes.end());
  if (std::ranges::count(regimes, "large") > 0) choices.emplace_back("vast");
  if (std::ranges::count(regimes, "sunken") > 0) choices.emplace_back("peaked");
  if (std::ranges::count(regimes, "neginf") > 0) choices.emplace_back("masked");
  return data_only(choice_option("values", std::move(choices), "the kind of numbers in the main input"));
}

Fill values_fill(const Options& options) {
  const std::string& regime = options.text("values");
  if (regime == "normal") return normal_fill();
  if (regime == "large") return normal_fill(30);
  if (regime == "offset") return normal_fill(1, 100);
  if (regime == "sunken") return normal_fill(1, options.dtype() == DType::f64 ? -800 : -120);
  if (regime == "peaked") return peaked_fill(options.dtype());
  if (regime == "tiny") return normal_fill(options.dtype() == DType::f16 ? 0x1p-6 : 0x1p-20);
  if (regime == "negative") return [](Draw& draw) { return -1.25 - std::abs(draw.normal()); };
  if (regime == "constant") return [](Draw& draw) { return draw.row().normal(); };
  if (regime == "ties") return [](Draw& draw) { return static_cast<double>(draw.below(7) - 3) / 2; };
  if (regime == "special") return special_fill(options.dtype());
  if (regime == "vast") return vast_fill(options.dtype());
  if (regime == "masked") return masked_value;
  if (regime != "neginf") throw defect("no fill for values=" + regime);
  return [](Draw& draw) {
    const double ordinary = draw.normal();
    return draw.chance(0.125) ? -kInfinity : ordinary;
  };
}

}  // namespace lockstep
