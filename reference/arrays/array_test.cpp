// What the operators' own tests do not reach: the edges of the vocabulary and of the tracked number.

#include "reference/arrays/array.h"

#include <gmock/gmock.h>

#include <cmath>

#include "reference/arrays/evaluation.h"
#include "support/error.h"

namespace lockstep {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::IsNan;

class Vocabulary : public testing::Test {
 protected:
  explicit Vocabulary(DType dtype = DType::f32, Outlook outlook = {})
      : evaluation_(Precision::usual(dtype), true, outlook) {}

  Array variable(const Shape& shape, const std::vector<double>& values) {
    return evaluation_.variable(shape, share(Tracked::exact(values, evaluation_.model.storage.digits)));
  }

  // The gradient of the sum of `y`.
  Array gradient(const Array& y, const Array& x) {
    y.node()->receive([&] { return full(y, y.shape(), 1).node()->value; });
    evaluation_.unwind();
    return evaluation_.array(x.shape(), x.node()->gradient.take(evaluation_.model));
  }

  static std::vector<double> values(const Array& a) { return {a.values().begin(), a.values().end()}; }

  double sigma(const Array& a, size_t i = 0) const {
    return std::sqrt(Elements(*a.node()->value).deviation(i).variance()) * evaluation_.model.unit;
  }

  Evaluation evaluation_;
};

class HalfVocabulary : public Vocabulary {
 protected:
  HalfVocabulary() : Vocabulary(DType::f16) {}
};

class WorstCase : public Vocabulary {
 protected:
  WorstCase() : Vocabulary(DType::f32, {Outlook::Kind::worst}) {}
};

class HalfWorstCase : public Vocabulary {
 protected:
  HalfWorstCase() : Vocabulary(DType::f16, {Outlook::Kind::worst}) {}
};

TEST_F(Vocabulary, MovesElementsWithoutError) {
  const Array a = variable({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(values(transpose(a)), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(values(slice(a, -1, 1, 2)), ElementsAre(2, 3, 5, 6));
  EXPECT_THAT(values(broadcast_to(slice(a, 1, 0, 1), {2, 2})), ElementsAre(1, 1, 4, 4));
  const Array picked = gather(a, {5, -1, 5, 0}, {4});
  EXPECT_THAT(values(picked), ElementsAre(6, 0, 6, 1));
  EXPECT_EQ(sigma(picked), 0);
  EXPECT_THAT(values(gradient(picked, a)), ElementsAre(1, 0, 0, 0, 0, 2));
}

TEST_F(Vocabulary, FunctionsAreExactOverTheWholeRange) {
  std::vector<double> arguments = {0, -HUGE_VAL, HUGE_VAL, -745, -720, 709.7, 711, 0x1p-5, 0x1.fp-6, 1e-300};
  for (int i = -1000; i <= 1000; ++i) arguments.push_back(0.7 * i * std::pow(0.99, std::abs(i) % 700));
  const Array x = variable({std::ssize(arguments)}, arguments);
  const std::vector<double> powers = values(exp(x)), sigmoids = values(sigmoid(x)), tanhs = values(tanh(x));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const double a = arguments[i];
    EXPECT_DOUBLE_EQ(powers[i], std::exp(a)) << a;
    EXPECT_DOUBLE_EQ(sigmoids[i], 1 / (1 + std::exp(-a))) << a;
    EXPECT_NEAR(tanhs[i], std::tanh(a), std::abs(a) < 0x1p-5 ? 0x1p-51 * std::abs(a) : 0x1p-51) << a;
  }
  EXPECT_THAT(values(tanh(variable({2}, {NAN, 0}))), ElementsAre(IsNan(), 0));
}

// Tiles and panels have edges at 3, 4, 12, 64 and 128.
TEST_F(Vocabulary, EveryRowAndColumnOfAProductGetsItsTermsAndTheirErrors) {
  for (const auto [m, depth, n] : {std::array<int64_t, 3>{1, 1, 1}, {7, 130, 14}, {4, 3, 24}, {67, 5, 23}}) {
    std::vector<double> left(m * depth), right(depth * n), expected(m * n);
    for (int64_t i = 0; i < m * depth; ++i) left[i] = static_cast<double>(i % 7 + 1);
    for (int64_t i = 0; i < depth * n; ++i) right[i] = static_cast<double>(i % 5 + 1);
    for (int64_t i = 0; i < m * n * depth; ++i) {
      expected[i / depth] += left[i / depth / n * depth + i % depth] * right[i % depth * n + i / depth % n];
    }
    // Every element of both sides is off by the same share, which the product must have twice.
    constexpr float kShare = 1e5;
    const auto off = [&](const Shape& shape, const std::vector<double>& exact) {
      Tracked tracked = Tracked::zeros(exact.size(), true);
      for (size_t i = 0; i < exact.size(); ++i) {
        tracked.values[i] = exact[i];
        tracked.deviations[i].lanes[0] = kShare * static_cast<float>(exact[i]);
      }
      return evaluation_.array(shape, share(std::move(tracked)));
    };
    const Array product = matmul(off({m, depth}, left), off({depth, n}, right));
    EXPECT_EQ(values(product), expected);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_NEAR(product.node()->value->deviations[i].lanes[0] / expected[i], 2 * kShare, kShare / 100);
    }
  }
}

TEST_F(Vocabulary, ADeepProductLeavesOutOnlyALoneRoundingOfItsOperand) {
  constexpr int64_t kDepth = 32, kWidth = 400;
  std::vector<double> weights(kDepth * kWidth);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(static_cast<double>(i * i));
  const Array w = variable({kDepth, kWidth}, weights), x = variable({1, kDepth}, std::vector(kDepth, 0.75));
  const auto typical_sigma = [&](const Array& operand) {
    const Array product = matmul(operand, w);
    double variance = 0;
    for (size_t i = 0; i < kWidth; ++i) variance += std::pow(sigma(product, i), 2);
    return std::sqrt(variance / kWidth);
  };
  const double exact = typical_sigma(x);
  EXPECT_NEAR(typical_sigma(force(x, x)) / exact, 1, 0.1);
  // Just too much to leave out, which shows how little one rounding is worth.
  EXPECT_NEAR(typical_sigma(force(x, x) * 1.0) / exact, 1.1, 0.1);
  EXPECT_GT(typical_sigma(x + 1000.0 - 1000.0) / exact, 100);
  EXPECT_THAT(typical_sigma(force(1.0 / exp(x * 200.0), x)), IsNan());
}

TEST_F(Vocabulary, RefusesShapesThatDoNotFit) {
  const Array a = variable({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THROW(a + transpose(a), Error);
  EXPECT_THROW(matmul(a, a), Error);
  EXPECT_THROW(slice(a, 0, 1, 2), Error);
  EXPECT_THROW(gather(a, {6}, {1}), Error);
  EXPECT_THROW(a * Array(), Error);
}

TEST_F(Vocabulary, InfinitiesFromTheFormulaAreExact) {
  const Array logs = log(variable({2}, {0, 2}));
  EXPECT_EQ(logs.values()[0], -INFINITY);
  EXPECT_EQ(sigma(logs * 3.0), 0);
  EXPECT_EQ(sigma(exp(logs - 1.0)), 0);
  EXPECT_EQ(sigma(matmul(logs, variable({2, 1}, {1, 1}))), 0);
}

TEST_F(Vocabulary, OverflowTaintsAllThatDependsOnItUntilSelectedAway) {
  const Array x = variable({2}, {100, 1});
  const Array y = 1.0 / exp(x);
  EXPECT_THAT(sigma(y, 0), IsNan());
  EXPECT_LT(sigma(y, 1), 1e-6);
  EXPECT_THAT(sigma(sum(y)), IsNan());
  EXPECT_EQ(sigma(select(x > 50.0, 0.0, y), 0), 0);
}

TEST_F(HalfVocabulary, TheBudgetOfAnExponentialCoversEveryRoundingOfItsArgument) {
  // In f16, a number above 8,192 is rounded by up to 4.
  constexpr size_t kCount = 2000;
  const Array logits = stored(variable({kCount}, std::vector<double>(kCount, 2731)) * 3.0) - 8233.0;
  const Array powers = exp(logits), sigmoids = sigmoid(logits);
  for (size_t i = 0; i < kCount; ++i) {
    ASSERT_GT(16 * sigma(powers, i), std::exp(-36) - std::exp(-40)) << i;
    ASSERT_GT(16 * sigma(sigmoids, i), std::exp(-36) - std::exp(-40)) << i;
  }
}

TEST_F(HalfWorstCase, OnlyWhatIsStoredIsHeldToTheStorageRange) {
  const Array x = variable({1}, {300});
  EXPECT_LT(sigma(x * x / x), 1e-4);
  EXPECT_THAT(sigma(stored(x * x)), IsNan());
}

TEST_F(Vocabulary, TheConventionDecidesExactlyOnAKink) {
  const Array x = variable({3}, {0.5, 1, 2});
  const Array dx = gradient(relu(1.0 - x * x), x);
  EXPECT_THAT(values(dx), ElementsAre(-1, 0, 0));
  EXPECT_EQ(sigma(dx, 1), 0);
}

TEST_F(Vocabulary, NearAKinkTheWholeJumpIsWithinBudget) {
  const Array x = variable({2}, {1e-7, 1e-3});
  const Array dx = gradient(relu(exp(x) - 1.0), x);
  EXPECT_GT(16 * sigma(dx, 0), 1);
  EXPECT_LT(sigma(dx, 1), 1e-6);
}

TEST_F(Vocabulary, ASubnormalMayCountAsZero) {
  const Array x = variable({2}, {0x1p-140, 0x1p-120});
  const Array dx = gradient(relu(x), x);
  EXPECT_GT(16 * sigma(dx, 0), 1);
  EXPECT_EQ(sigma(dx, 1), 0);
}

TEST_F(Vocabulary, MaximumFollowsItsRule) {
  const Array tied = variable({4}, {1, 7, 7, 2}), nans = variable({4}, {NAN, 3, NAN, 1});
  EXPECT_THAT(values(max(tied, 0).index), ElementsAre(1));
  EXPECT_THAT(values(max(tied, 0, {.ties = MaxRule::Ties::last}).index), ElementsAre(2));
  EXPECT_THAT(values(max(nans, 0).index), ElementsAre(0));
  EXPECT_THAT(values(max(nans, 0, {.nans = MaxRule::Nans::last}).index), ElementsAre(2));
  EXPECT_THAT(values(max(nans, 0, {.nans = MaxRule::Nans::skipped}).value), ElementsAre(3));
  EXPECT_THAT(values(gradient(max(tied, 0, {.ties = MaxRule::Ties::shared}).value, tied)), ElementsAre(0, 0.5, 0.5, 0));
}

TEST_F(Vocabulary, EitherOfTwoCloseMaximaMayWin) {
  const Array x = variable({3}, {1, 1 + 0x1p-23, 0.5});
  const Array dx = gradient(max(x * 3.0, 0).value, x);
  EXPECT_GT(16 * sigma(dx, 0), 3);
  EXPECT_GT(16 * sigma(dx, 1), 3);
  EXPECT_EQ(sigma(dx, 2), 0);
}

TEST_F(Vocabulary, TheIndexOfAMaximumIsInDoubtOnlyBetweenCloseRivals) {
  const Array x = variable({2, 2}, {1, 1 + 0x1p-23, 1, 1.001});
  const Array index = max(x * 3.0, 1).index;
  EXPECT_THAT(values(index), ElementsAre(1, 1));
  EXPECT_THAT(sigma(index, 0), IsNan());
  EXPECT_EQ(sigma(index, 1), 0);
  EXPECT_EQ(sigma(max(x, 1).index, 0), 0);
}

TEST_F(HalfVocabulary, AParametersGradientIsOneSumOverAllSteps) {
  const Array bias = variable({2}, {0.5, 1});
  const Step run = scan(1000, false, {full(bias, {1}, 0)}, [=](int64_t, const std::vector<Array>& state) {
    return Step{state, {slice(bias, 0, 1, 1) + state[0]}};
  });
  const Array dbias = gradient(run.outputs[0], bias);
  EXPECT_THAT(values(dbias), ElementsAre(0, DoubleEq(1000)));
  EXPECT_LT(sigma(dbias, 1), 0.05);  // a running total in f16 would err by several units
}

TEST_F(WorstCase, AQuotientOfSumsAllowsForAddingInOrder) {
  constexpr int64_t kCount = 4097;
  for (int variant = 0; variant < 20; ++variant) {
    const float term = 1.9459101F + 0.37F * static_cast<float>(variant),
                weight = 0.3F + 0.01F * static_cast<float>(variant);
    float terms = 0, weights = 0;
    for (int64_t i = 0; i < kCount; ++i) terms += term, weights += weight;
    const Array mean = sum(variable({kCount}, std::vector<double>(kCount, term))) /
                       sum(variable({kCount}, std::vector<double>(kCount, weight)));
    EXPECT_LT(std::abs(terms / weights - mean.values()[0]), 8 * sigma(mean)) << variant;
  }
}

TEST_F(Vocabulary, ACountIsExactWhileItFits) {
  EXPECT_EQ(sigma(sum(variable({3}, {1, 0, 70000}))), 0);
  EXPECT_GT(sigma(sum(variable({2}, {1, 0x1p24}))), 0);
}

TEST_F(Vocabulary, ALogSumOfNothingIsMinusInfinityAndHasNoGradient) {
  const Array x = variable({2, 2}, {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 1000});
  const Array y = logsumexp(x, 1);
  EXPECT_THAT(values(y), ElementsAre(-HUGE_VAL, 1000));
  EXPECT_EQ(sigma(y, 0), 0);
  EXPECT_THAT(values(gradient(y, x)), ElementsAre(0, 0, 0, 1));
}

// Strips have an edge at 128 columns.
TEST_F(Vocabulary, ProductsWithVectorsErrAsTheirPointwiseFormsDo) {
  constexpr int64_t kCount = 30, kRows = 6, kColumns = 133;
  const auto noisy = [&](const Shape& shape, double roundings) {
    std::vector<double> exact(element_count(shape));
    for (size_t i = 0; i < exact.size(); ++i) exact[i] = std::sin(roundings + static_cast<double>(i * i));
    return variable(shape, exact) + roundings - roundings;
  };
  const auto expect_alike = [&](const Array& fused, const Array& pointwise) {
    EXPECT_THAT(values(fused), testing::Pointwise(testing::DoubleNear(1e-11), values(pointwise)));
    double ours = 0, theirs = 0;
    for (size_t i = 0; i < fused.values().size(); ++i) {
      ours += std::pow(sigma(fused, i), 2);
      theirs += std::pow(sigma(pointwise, i), 2);
    }
    EXPECT_NEAR(std::sqrt(ours / theirs), 1, 0.25);
  };
  // Each operand in turn has most of the error.
  for (int loud = -1; loud < 4; ++loud) {
    const auto operand = [&](int place, const Shape& shape) { return noisy(shape, place == loud ? 512 : 0); };
    const Array s = operand(0, {kCount, kRows, kColumns}), x = operand(1, {kCount, kRows});
    const Array y = operand(2, {kCount, kColumns}), decay = operand(3, {kCount, kRows});
    const Array column = reshape(x, {kCount, kRows, 1}), row = reshape(y, {kCount, 1, kColumns});
    expect_alike(add_outer(s, x, y, decay), reshape(decay, {kCount, kRows, 1}) * s + column * row);
    expect_alike(vecmat(x, s), sum(column * s, 1));
    expect_alike(matvec(s, y), sum(s * row, 2));
  }
}

TEST_F(HalfVocabulary, OnlyMatrixProductsRoundTheirOperandsToTheHalfType) {
  const Array x = variable({2, 3}, {1, 2, 3, 4, 5, 6}) / 7.0, s = outer(x, x);
  EXPECT_LT(sigma(vecmat(x, s)), 1e-6);
  EXPECT_GT(sigma(einsum("bk,bkv->bv", std::array{x, s})), 1e-6);
}

TEST_F(Vocabulary, NeighboursInARunningSumHaveErrorsOfTheirOwn) {
  const Array sums = cumsum(variable({3}, {1000, 0, 0}), 0);
  EXPECT_GT(sigma(at(sums, 2) - at(sums, 1)), 1000 * 0x1p-26);
}

TEST_F(Vocabulary, AScanKeepsFewOfItsLargeStatesAndStillGivesTheGradient) {
  constexpr int64_t kSteps = 103, kWidth = 4096;
  const Array decay = variable({1}, {0.99});
  const auto alive = std::make_shared<std::vector<std::weak_ptr<const Tracked>>>();
  const auto most_alive = std::make_shared<int64_t>();
  const Step run = scan(kSteps, true, {full(decay, {kWidth}, 1)}, [=](int64_t, const std::vector<Array>& state) {
    std::erase_if(*alive, [&](const auto& kept) { return kept.expired() || kept.lock() == state[0].node()->value; });
    alive->push_back(state[0].node()->value);
    *most_alive = std::max(*most_alive, std::ssize(*alive));
    return Step{{state[0] * decay}, {}};
  });
  EXPECT_NEAR(gradient(run.state[0], decay).values()[0] / kWidth, kSteps * std::pow(0.99, kSteps - 1), 1e-9);
  EXPECT_LE(*most_alive, 22);
}

TEST_F(Vocabulary, ForcingReplacesTheValueAndPassesTheGradient) {
  const Array x = variable({1}, {2});
  const Array forced = force(x * 3.0, full(x, {1}, 7));
  EXPECT_THAT(values(gradient(forced * forced, x)), ElementsAre(42));
}

}  // namespace
}  // namespace lockstep
