// exp, log and their kin, on tracked numbers.

#include "reference/arrays/batch.h"
#include "reference/arrays/dense.h"
#include "reference/arrays/pointwise.h"

namespace lockstep::tracked {
namespace {

// Up to this change of argument (relative, for a function with a pole) the tangent stands in for the function.
constexpr double kTangentReach = 0.25;
// A library function can lean one way over a whole range of arguments, so the steady copies take more of its error.
constexpr Deviations kFunctionErrorShape{{1, 1, 1, 1, 1, 1, 4, 4}};

// The exact functions take a batch at a time: y[i] = f(x[i]).

// y[i] = result(x[i], exp(argument(x[i]))).
template <class Argument, class Result>
void through_exp(const double* x, size_t count, double* y, Argument argument, Result result) {
  constexpr size_t kPacket = dense::kPacket;
  const size_t padded = (count + kPacket - 1) / kPacket * kPacket;
  std::array<double, kBatch> powers;
  std::fill_n(&powers[padded - kPacket], kPacket, 0.0);
  for (size_t i = 0; i < count; ++i) powers[i] = argument(x[i]);
  dense::exponentiate(powers.data(), static_cast<int64_t>(padded));
  for (size_t i = 0; i < count; ++i) y[i] = result(x[i], powers[i]);
}

constexpr auto exponentials = [](const double* x, size_t count, double* y) {
  through_exp(
      x, count, y, [](double a) { return a; }, [](double, double power) { return power; });
};

constexpr auto sigmoids = [](const double* x, size_t count, double* y) {
  through_exp(
      x, count, y, [](double a) { return -a; }, [](double, double power) { return 1 / (1 + power); });
};

// As accurate as the budget of an f64 tanh needs. Near zero, where the quotient would cancel, it is the series.
constexpr auto tanhs = [](const double* x, size_t count, double* y) {
  through_exp(
      x, count, y, [](double a) { return 2 * std::abs(a); },
      [](double a, double power) {
        const double s = a * a,
                     series = a * (1 + s * (-1.0 / 3 + s * (2.0 / 15 + s * (-17.0 / 315 + s * (62.0 / 2835)))));
        return std::abs(a) < 0x1p-5 ? series : std::copysign(1 - 2 / (power + 1), a);
      });
};

template <class Function>
auto each(Function function) {
  return [function](const double* x, size_t count, double* y) { std::transform(x, x + count, y, function); };
}

// A function's behaviour around one argument.
struct Tangent {
  double slope;
  double reach;  // how far from the argument the slope holds
  double error;  // the signed amplitude of the device function's own error, in units
  bool grows_exponentially = false;
};

// Evaluates each copy on its own, where they have strayed too far for a tangent.
template <class Exact>
Deviations spread_widely(Exact exact, double x, double y, const Deviations& dx, double unit) {
  std::array<double, Deviations::kCount> strayed{}, results{};
  for (int i = 0; i < Deviations::kCount; ++i) strayed[i] = x + dx.lanes[i] * unit;
  exact(strayed.data(), strayed.size(), results.data());
  Deviations spread{};
  for (int i = 0; i < Deviations::kCount; ++i) spread.lanes[i] = static_cast<float>((results[i] - y) / unit);
  return std::isfinite(spread.variance()) ? spread : Deviations::taint();
}

// A budget is a multiple of the result's spread, which suits an error that grows in step with the argument's. That of
// an exponential outgrows it, and eight copies seldom show by how much. So the highest copy also answers for an
// argument that is off by many of its typical errors.
template <class Exact>
void cover_upper_tail(Exact exact, double x, double y, const Deviations& dx, double unit, Deviations& spread) {
  constexpr double kTypicalErrors = 6;
  constexpr double kShare = 0.16;  // a budget is over six times the deviation of any random copy
  if (spread.tainted()) return;
  const double far = x + kTypicalErrors * std::sqrt(dx.variance()) * unit;
  double result = 0;
  exact(&far, 1, &result);
  int highest = 0;
  for (int i = 1; i < Deviations::kRandom; ++i) highest = dx.lanes[i] > dx.lanes[highest] ? i : highest;
  spread.lanes[highest] = std::max(spread.lanes[highest], static_cast<float>(kShare * (result - y) / unit));
  if (!std::isfinite(spread.variance())) spread = Deviations::taint();
}

// The deviations of y = f(x). `tangent_at(x, y)` describes the function around x.
template <class Exact, class TangentAt>
void spread_batch(ErrorModel& model, const Batch& x, const double* y, size_t count, Deviations* deviations, Exact exact,
                  TangentAt tangent_at) {
  const Rounding rounding = model.arithmetic;
  const double unit = model.unit, per_unit = 1 / unit;
  Narrowed amplitudes, slopes, reaches, errors;
  const bool in_range = find_amplitudes(rounding, y, count, amplitudes);
  for (size_t i = 0; i < count; ++i) {
    const Tangent tangent = tangent_at(x.values[i], y[i]);
    const bool finite = std::abs(x.values[i]) <= std::numeric_limits<double>::max();
    slopes[i] = static_cast<float>(finite ? tangent.slope : 0);
    errors[i] = static_cast<float>(finite ? tangent.error : 0);
    reaches[i] = static_cast<float>((finite ? tangent.reach : 1) * per_unit);
  }
  for (size_t i = 0; i < count; ++i) reaches[i] = std::abs(slopes[i]) < HUGE_VALF ? reaches[i] : -1;

  Noise noise = model.noise;
  for (size_t i = 0; i < count; ++i) {
    const Deviations& dx = x.deviation(i);
    // Three of the copies tell well enough how far all have strayed.
    const bool near = std::abs(dx.lanes[0]) + std::abs(dx.lanes[1]) + std::abs(dx.lanes[7]) <= reaches[i];
    Deviations spread = dx * slopes[i];
    if (!near) [[unlikely]] {
      spread = spread_widely(exact, x.values[i], y[i], dx, unit);
      if (tangent_at(x.values[i], y[i]).grows_exponentially)
        cover_upper_tail(exact, x.values[i], y[i], dx, unit, spread);
    }
    const Deviations own_error = noise.next() * kFunctionErrorShape * errors[i];
    deviations[i] = spread + own_error + rounding.error(noise, amplitudes[i]);
  }
  model.noise = noise;
  for (size_t i = 0; !in_range && i < count; ++i) {
    if (!rounding.holds(y[i])) deviations[i] = Rounding::out_of_range(y[i], x.deviation(i));
  }
}

template <class Exact, class TangentAt>
TrackedPtr map(ErrorModel& model, const Tracked& argument, Exact exact, TangentAt tangent_at) {
  const size_t size = argument.size();
  Tracked result(size, model.tracking);
  result.digits = model.arithmetic.digits;
  for (size_t begin = 0; begin < size; begin += kBatch) {
    const size_t count = std::min(kBatch, size - begin);
    const Batch x(argument, begin, count);
    double* const y = &result.values[begin];
    exact(x.values, count, y);
    if (result.noisy()) spread_batch(model, x, y, count, &result.deviations[begin], exact, tangent_at);
  }
  return share(std::move(result));
}

double sign(double x) { return x == 0 ? 0 : std::copysign(1.0, x); }

}  // namespace

LOCKSTEP_VECTORIZED TrackedPtr apply(ErrorModel& model, Function function, const Tracked& a) {
  const double error = model.function_error;
  // A fast exp first multiplies by log₂e. A computed argument carries such a rounding already; an exact one does not.
  const double scaling = a.noisy() ? 0 : error / 4;
  const auto logarithm = [error](double x, double y) {
    return Tangent{1 / x, kTangentReach * x, error * (y + sign(y))};
  };
  switch (function) {
    case Function::exp:
      return map(model, a, exponentials, [=](double x, double y) {
        return Tangent{y, kTangentReach, y * (error + scaling * std::abs(x)), true};
      });
    case Function::log:
      return map(model, a, each([](double x) { return std::log(x); }), logarithm);
    case Function::log1p:
      // Kernels often write log(1 + x), so it gets no credit for being accurate near zero.
      return map(model, a, each([](double x) { return std::log1p(x); }),
                 [=](double x, double y) { return logarithm(1 + x, y); });
    case Function::sqrt:
      return map(model, a, each([](double x) { return std::sqrt(x); }), [=](double x, double y) {
        return Tangent{0.5 / y, kTangentReach * x, y * error / 2};
      });
    case Function::rsqrt:
      return map(model, a, each([](double x) { return 1 / std::sqrt(x); }), [=](double x, double y) {
        return Tangent{-0.5 * y / x, kTangentReach * x, y * error / 2};
      });
    case Function::sigmoid:
      return map(model, a, sigmoids, [=, absolute = model.sigmoid_error](double x, double y) {
        const double slope = y * (1 - y);
        return Tangent{slope, kTangentReach, y * error + slope * scaling * std::abs(x) + absolute, x < 0};
      });
    case Function::tanh:
      break;
  }
  return map(model, a, tanhs, [absolute = model.tanh_error](double, double y) {
    return Tangent{1 - y * y, kTangentReach, sign(y) * absolute};
  });
}

}  // namespace lockstep::tracked
