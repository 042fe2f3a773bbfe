#include "reference/arrays/pointwise.h"

#include <bit>

namespace lockstep::tracked {
namespace {

// Up to this change of argument (relative, for a function with a pole) the tangent stands in for the function.
constexpr double kTangentReach = 0.25;
// A library function can lean one way over a whole range of arguments, so the steady copies take more of its error.
constexpr Copies kFunctionErrorShape{{1, 1, 1, 1, 1, 1, 4, 4}};

// `exact(a, b)` gives the value, and `spread(a, da, b, db, result)` its deviation before rounding.
template <class Exact, class Spread>
TrackedPtr combine(ErrorModel& model, const Tracked& left, const Tracked& right, Exact exact, Spread spread) {
  const size_t size = left.size() == 1 ? right.size() : left.size();
  const Elements a(left), b(right);
  const Rounding rounding = model.arithmetic;
  Tracked result(size, model.tracking);
  result.digits = rounding.digits;
  result.algebraic = left.algebraic && right.algebraic;
  double* const values = result.values.data();
  if (!model.tracking) {
    for (size_t i = 0; i < size; ++i) values[i] = exact(a.value(i), b.value(i));
    return share(std::move(result));
  }
  Copies* const deviations = result.deviations.data();
  Noise noise = model.noise;
  for (size_t i = 0; i < size; ++i) {
    const double x = a.value(i), y = b.value(i), value = exact(x, y);
    const Copies &dx = a.deviation(i), &dy = b.deviation(i);
    values[i] = value;
    if (std::abs(value) < rounding.limit) [[likely]] {
      deviations[i] = spread(static_cast<float>(x), dx, static_cast<float>(y), dy, static_cast<float>(value)) +
                      noise.next() * rounding.amplitude(value);
    } else {
      deviations[i] = Rounding::out_of_range(value, dx + dy);
    }
  }
  model.noise = noise;
  return share(std::move(result));
}

// A function's behaviour around one argument.
struct Tangent {
  double slope;
  double reach;  // how far from the argument the slope holds
  double error;  // the signed amplitude of the device function's own error, in units
};

// Evaluates each copy on its own, where they have strayed too far for a tangent.
template <class Exact>
Copies spread_widely(Exact exact, double x, const Copies& dx, double unit) {
  Copies spread{};
  for (int i = 0; i < Copies::kCount; ++i) {
    spread.lanes[i] = static_cast<float>((exact(x + dx.lanes[i] * unit) - exact(x)) / unit);
  }
  return std::isfinite(spread.variance()) ? spread : Copies::taint();
}

// `tangent(x, y)` describes the function around x, where it gives y.
template <class Exact, class TangentAt>
TrackedPtr map(ErrorModel& model, const Tracked& argument, Exact exact, TangentAt tangent_at) {
  const size_t size = argument.size();
  const Elements a(argument);
  const Rounding rounding = model.arithmetic;
  Tracked result(size, model.tracking);
  result.digits = rounding.digits;
  for (size_t i = 0; i < size; ++i) result.values[i] = exact(a.value(i));
  if (!model.tracking) return share(std::move(result));

  Noise noise = model.noise;
  for (size_t i = 0; i < size; ++i) {
    const double x = a.value(i), y = result.values[i];
    const Copies& dx = a.deviation(i);
    if (!(std::abs(y) < rounding.limit)) [[unlikely]] {
      result.deviations[i] = Rounding::out_of_range(y, dx);
      continue;
    }
    const Tangent tangent = std::isfinite(x) ? tangent_at(x, y) : Tangent{0, 1, 0};
    // Three of the copies tell well enough how far all have strayed.
    const double strayed = (std::abs(dx.lanes[0]) + std::abs(dx.lanes[1]) + std::abs(dx.lanes[7])) * model.unit;
    const auto slope = static_cast<float>(tangent.slope);
    const bool near = strayed <= tangent.reach && std::isfinite(slope);
    const Copies spread = near ? dx * slope : spread_widely(exact, x, dx, model.unit);
    const Copies own_error = noise.next() * kFunctionErrorShape * static_cast<float>(tangent.error);
    result.deviations[i] = spread + own_error + noise.next() * rounding.amplitude(y);
  }
  model.noise = noise;
  return share(std::move(result));
}

double sign(double x) { return x == 0 ? 0 : std::copysign(1.0, x); }

// As accurate as the budget of an f64 tanh needs, and twice as fast as the C library's.
double quick_tanh(double x) {
  return std::abs(x) < 0x1p-5 ? std::tanh(x) : std::copysign(1 - 2 / (std::exp(2 * std::abs(x)) + 1), x);
}

}  // namespace

LOCKSTEP_VECTORIZED TrackedPtr add(ErrorModel& model, const Tracked& a, const Tracked& b) {
  return combine(
      model, a, b, [](double x, double y) { return x + y; },
      [](float, const Copies& dx, float, const Copies& dy, float) { return dx + dy; });
}

LOCKSTEP_VECTORIZED TrackedPtr subtract(ErrorModel& model, const Tracked& a, const Tracked& b) {
  return combine(
      model, a, b, [](double x, double y) { return x - y; },
      [](float, const Copies& dx, float, const Copies& dy, float) { return dx - dy; });
}

LOCKSTEP_VECTORIZED TrackedPtr multiply(ErrorModel& model, const Tracked& a, const Tracked& b) {
  const auto unit = static_cast<float>(model.unit);
  return combine(
      model, a, b, [](double x, double y) { return x * y; },
      [unit](float x, const Copies& dx, float y, const Copies& dy, float) { return (dx * unit + x) * dy + dx * y; });
}

LOCKSTEP_VECTORIZED TrackedPtr divide(ErrorModel& model, const Tracked& a, const Tracked& b) {
  const auto unit = static_cast<float>(model.unit);
  return combine(
      model, a, b, [](double x, double y) { return x / y; },
      [unit](float, const Copies& dx, float y, const Copies& dy, float z) { return (dx - dy * z) / (dy * unit + y); });
}

LOCKSTEP_VECTORIZED TrackedPtr apply(ErrorModel& model, Function function, const Tracked& a) {
  const double error = model.function_error;
  // A fast exp first multiplies by log₂e. A computed argument carries such a rounding already; an exact one does not.
  const double scaling = a.noisy() ? 0 : error / 4;
  const auto logarithm = [error](double x, double y) {
    return Tangent{1 / x, kTangentReach * x, error * (y + sign(y))};
  };
  switch (function) {
    case Function::exp:
      return map(
          model, a, [](double x) { return std::exp(x); },
          [=](double x, double y) {
            return Tangent{y, kTangentReach, y * (error + scaling * std::abs(x))};
          });
    case Function::log:
      return map(
          model, a, [](double x) { return std::log(x); }, logarithm);
    case Function::log1p:
      // Kernels often write log(1 + x), so it gets no credit for being accurate near zero.
      return map(
          model, a, [](double x) { return std::log1p(x); }, [=](double x, double y) { return logarithm(1 + x, y); });
    case Function::sqrt:
      return map(
          model, a, [](double x) { return std::sqrt(x); },
          [=](double x, double y) {
            return Tangent{0.5 / y, kTangentReach * x, y * error / 2};
          });
    case Function::rsqrt:
      return map(
          model, a, [](double x) { return 1 / std::sqrt(x); },
          [=](double x, double y) {
            return Tangent{-0.5 * y / x, kTangentReach * x, y * error / 2};
          });
    case Function::sigmoid:
      return map(
          model, a, [](double x) { return 1 / (1 + std::exp(-x)); },
          [=, absolute = model.sigmoid_error](double x, double y) {
            const double slope = y * (1 - y);
            return Tangent{slope, kTangentReach, y * error + slope * scaling * std::abs(x) + absolute};
          });
    case Function::tanh:
      break;
  }
  return map(
      model, a, [](double x) { return quick_tanh(x); },
      [absolute = model.tanh_error](double, double y) {
        return Tangent{1 - y * y, kTangentReach, sign(y) * absolute};
      });
}

LOCKSTEP_VECTORIZED TrackedPtr scale_exactly(const Tracked& a, double factor) {
  Tracked result(a.size(), a.noisy());
  result.digits = a.digits;
  result.algebraic = a.algebraic;
  for (size_t i = 0; i < a.size(); ++i) result.values[i] = a.values[i] * factor;
  for (size_t i = 0; i < a.deviations.size(); ++i) result.deviations[i] = a.deviations[i] * static_cast<float>(factor);
  return share(std::move(result));
}

namespace {

// `values` with the deviations `before(i)`, rounded once.
template <class Before>
TrackedPtr rounded(ErrorModel& model, const Rounding rounding, const Tracked& values, bool algebraic, Before before) {
  Tracked result(values.size(), true);
  result.digits = rounding.digits;
  result.algebraic = algebraic;
  Noise noise = model.noise;
  for (size_t i = 0; i < result.size(); ++i) {
    const double value = result.values[i] = values.values[i];
    result.deviations[i] = std::abs(value) < rounding.limit ? before(i) + noise.next() * rounding.amplitude(value)
                                                            : Rounding::out_of_range(value, before(i));
  }
  model.noise = noise;
  return share(std::move(result));
}

}  // namespace

LOCKSTEP_VECTORIZED TrackedPtr round(ErrorModel& model, const Rounding& rounding, const TrackedPtr& a) {
  if (!model.tracking || a->digits <= rounding.digits) return a;
  const Elements elements(*a);
  return rounded(model, rounding, *a, a->algebraic, [&](size_t i) { return elements.deviation(i); });
}

LOCKSTEP_VECTORIZED TrackedPtr force(ErrorModel& model, const Tracked& predicted, const Tracked& observed) {
  const Elements elements(predicted);
  const double limit = model.storage.limit;
  return rounded(model, model.storage, observed, false, [&](size_t i) {
    const double value = elements.value(i);
    return std::abs(value) < limit ? elements.deviation(i) * 0.F : Rounding::out_of_range(value, elements.deviation(i));
  });
}

TrackedPtr scalar(const ErrorModel& model, double value) {
  Tracked result = Tracked::exact({&value, 1}, 0);
  if (model.tracking && std::isfinite(value) && model.scalar_format.round(value) != value) {
    result.deviations = Buffer<Copies>(1);
    result.deviations[0] = Noise(std::bit_cast<uint64_t>(value)).next() * model.scalars.amplitude(value);
  }
  return share(std::move(result));
}

}  // namespace lockstep::tracked
