// A bound that is too small is wrong for so few inputs that random ones miss it. So these tests put
// a result as far from a midpoint as the bound's derivation allows, and expect it to be refined.
// scripts/shrink-bounds shows that each fails when its bound is shrunk.

#include <algorithm>
#include <cmath>

#include "kernels/conv/conv.h"
#include "kernels/gemm/contraction.h"
#include "kernels/grid_sample/grid_sample.h"
#include "kernels/memo.h"
#include "kernels/normalization/batch_norm_routines.h"
#include "kernels/normalization/softmax_routines.h"
#include "kernels/normalization/wide_softmax.h"
#include "kernels/resize/pixel_mix.h"
#include "kernels/resize/taps.h"
#include "kernels/sequence/fourier.h"
#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

using kernels::Context;
using kernels::DoubleDouble;
using kernels::Isa;
using kernels::RoutinesFor;
using kernels::UsableIsas;

constexpr double kU = 0x1p-53;
constexpr double kMidpoint = 1 + 0x1p-24;
constexpr float kAbove = 0x1.000002p0F;

// `compute(gap)` gives kMidpoint + gap. That must be refined at `derived` u, and not at `beyond` u.
void ExpectRadius(int derived, int beyond, const std::function<float(float, Context&)>& compute) {
  for (const Isa isa : UsableIsas()) {
    const auto refined = [&](int gap) {
      Context context{.isa = isa};
      EXPECT_EQ(compute(static_cast<float>(gap * kU), context), kAbove);
      return context.counters.second_tier + context.counters.exact_tier;
    };
    EXPECT_GT(refined(derived), refined(beyond)) << IsaName(isa);
  }
}

// Both factors of the last of these products have a norm of about 1.
float SumOfProducts(const Shape& lengths, const Shape& taps, int64_t channels, int64_t filters,
                    float gap, Context& context) {
  std::vector<float> x(channels * oracle::Count(lengths));
  std::vector<float> weights(filters * channels * oracle::Count(taps));
  const float factors[3][2] = {{1, 1}, {0x1p-12F, 0x1p-12F}, {gap * 0x1p26F, 0x1p-26F}};
  for (int c = 0; c < 3; ++c) {
    x[(c + 1) * oracle::Count(lengths) - 1] = factors[c][0];
    weights[(c + 1) * oracle::Count(taps) - 1] = factors[c][1];
  }
  kernels::Window window;
  for (size_t a = 0; a < taps.size(); ++a)
    window.push_back({taps[a], 1, 1, 0, lengths[a] - taps[a] + 1});
  const Tensor y = Conv({Tensor::From(Joined({1, channels}, lengths), x),
                         Tensor::From(Joined({filters, channels}, taps), weights),
                         {},
                         1,
                         window},
                        kFloat32, context);
  return y.values<float>()[y.size() / filters - 1];
}

// As dot products, in one panel, and in blocks of depth.
TEST(Bound, OfMatrixProducts) {
  ExpectRadius(44, 50,
               [](float gap, Context& c) { return SumOfProducts({1}, {1}, 40, 3, gap, c); });
  ExpectRadius(44, 50,
               [](float gap, Context& c) { return SumOfProducts({32}, {1}, 40, 6, gap, c); });
  ExpectRadius(300, 310,
               [](float gap, Context& c) { return SumOfProducts({1}, {1}, 40 * 256, 3, gap, c); });
}

// In one block of depth, and in three.
TEST(Bound, OfStreamedProducts) {
  for (const auto& [depth, derived] : {std::pair{40, 45}, {600, 263}}) {
    ExpectRadius(derived, derived + 6, [count = int64_t{depth}](float gap, Context& context) {
      std::vector<float> x = {1, 0x1p-12F, gap * 0x1p26F};
      std::vector<float> weights = {1, 0x1p-12F, 0x1p-26F};
      x.resize(count);
      weights.resize(16 * count);
      const Tensor w = Tensor::From({16, count}, weights);
      int64_t room = 1 << 20;
      kernels::Memo memo;
      memo.Reset({w.bytes()}, room);
      context.memo = &memo;
      const Tensor y = kernels::Contract(
          {Tensor::From({1, count}, x), kernels::View(w).Permuted({1, 0})}, kFloat32, context);
      context.memo = nullptr;
      EXPECT_LT(room, 1 << 20);
      return y.values<float>()[0];
    });
  }
}

TEST(Bound, OfConvOnSmallPlanes) {
  ExpectRadius(42, 50, [](float gap, Context& context) {
    // The last window has no padding. The small weights keep the others from giving zeros, which
    // would leave the whole plane to the careful test.
    std::vector<float> x(8 * 40);
    std::vector<float> weights(8 * 40, 0x1p-10F);
    std::ranges::copy(std::array{1.0F, 0x1p-12F, gap * 0x1p26F}, x.begin());
    std::ranges::copy(std::array{1.0F, 0x1p-12F, 0x1p-26F}, weights.begin());
    const Tensor y = Conv(
        {Tensor::From({1, 8, 40}, x), Tensor::From({8, 1, 40}, weights), {}, 8, {{40, 1, 1, 7, 8}}},
        kFloat32, context);
    EXPECT_EQ(context.counters.depthwise_bands, 0);
    return y.values<float>()[7];
  });
}

TEST(Bound, OfDepthwiseConv) {
  for (const int64_t length : {1, 16}) {
    ExpectRadius(42, 50, [&](float gap, Context& context) {
      const float y = SumOfProducts({length}, {1}, 40, 1, gap, context);
      EXPECT_GT(context.counters.depthwise_bands, 0);
      return y;
    });
  }
}

// In one block of depth, and in three.
TEST(Bound, OfDirectConv) {
  for (const auto& [channels, derived] : {std::pair{10, 45}, {150, 263}}) {
    ExpectRadius(derived, derived + 6, [count = channels](float gap, Context& context) {
      const float y = SumOfProducts({35}, {4}, count, 5, gap, context);
      EXPECT_GT(context.counters.depthwise_bands, 0);
      return y;
    });
  }
}

// The magnitudes add up to at most 3, so the radius is 2 (42 u)^2 times 24.
TEST(Bound, OfWideProducts) {
  for (const Isa isa : UsableIsas()) {
    const auto refined = [&](double gap) {
      std::vector<double> left = {1, 1, 1};
      std::vector<double> right = {1, kU, gap * kU * kU};
      left.resize(40);
      right.resize(40);
      Context context{.isa = isa};
      const Tensor y = kernels::Contract(
          {Tensor::From({1, 40}, left), Tensor::From({40, 1}, right)}, kFloat64, context);
      EXPECT_EQ(y.values<double>()[0], 1 + 2 * kU);
      return context.counters.second_tier + context.counters.exact_tier;
    };
    EXPECT_GT(refined(84'000), refined(90'000)) << IsaName(isa);
  }
}

// A tile's last input reaches only the point at infinity. There the sum over 200 blocks of channels
// brings 246u and the filter's transform 4u, and the input's brings 187u over all points.
TEST(Bound, OfWinogradConv) {
  ExpectRadius(436, 460, [](float gap, Context& context) {
    const float y = SumOfProducts({10, 10}, {3, 3}, 200 * 32, 16, gap, context);
    EXPECT_GT(context.counters.winograd_blocks, 0);
    return y;
  });
}

// Along one axis the same point has 246u and the filter's 4u. The last input's gain is 2.958 for
// its own point, whose filter norm is 1. Points a and b reach the last output with 0.168 and 0.403
// of each of two, their filter norms are 0.39 and 2.25, and their gains 2.904 and 1.936: 27u in
// all.
TEST(Bound, OfWinogradConvAlongOneAxis) {
  ExpectRadius(276, 290, [](float gap, Context& context) {
    const float y = SumOfProducts({10, 12}, {3, 1}, 200 * 32, 48, gap, context);
    EXPECT_GT(context.counters.winograd_blocks, 0);
    return y;
  });
}

// Their mean is kMidpoint + gap, and the largest is 2.
Tensor FourPixels(float gap) {
  return Tensor::From<float>({1, 1, 2, 2}, {2, 2, 0x1p-22F, 4 * gap});
}

float Halved(float gap, Context& context) {
  const kernels::ResizeAxis axis{2, 1, 0.5, 2};
  return Interpolate(FourPixels(gap), {{}, {}, axis, axis}, {}, {}, context).values<float>()[0];
}

// An axis between the two keeps them from being done at once.
float HalvedInPasses(float gap, Context& context) {
  const kernels::ResizeAxis axis{2, 1, mpq_class(1, 2), 2};
  return Interpolate(FourPixels(gap).Reshaped({2, 1, 2}), {axis, {}, axis}, {}, {}, context)
      .values<float>()[0];
}

TEST(Bound, OfResize) {
  ExpectRadius(26, 34, Halved);
  ExpectRadius(26, 34, HalvedInPasses);
}

// Float64 drops this gap, so the sum must not pass for exact.
TEST(Bound, OfExactSums) {
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    EXPECT_EQ(HalvedInPasses(0x3p-55F, context), kAbove);
  }
}

TEST(Bound, OfExactCorners) {
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    EXPECT_EQ(Halved(0x3p-55F, context), kAbove);
    const kernels::ResizeAxis axis{2, 1, 0.5, 2};
    const Tensor pixels = Dense(
        kernels::View(FourPixels(0x3p-55F).Reshaped({2, 2, 1})).BroadcastTo({2, 2, 8}), context);
    EXPECT_EQ(Interpolate(pixels, {axis, axis, {}}, {}, {}, context).values<float>()[0], kAbove);
  }
}

// One channel has a bound for each point, and several share one from their largest value.
TEST(Bound, OfGridSample) {
  for (const int channels : {1, 2}) {
    ExpectRadius(40 * channels, 45 * channels, [=](float gap, Context& context) {
      const Tensor x =
          Dense(kernels::View(FourPixels(gap)).BroadcastTo({1, channels, 2, 2}), context);
      const Tensor centre = Tensor::From<float>({1, 1, 1, 2}, {0, 0});
      return kernels::GridSample(x, centre, {}, context).values<float>()[0];
    });
  }
}

// The gap has a low bit, so that the sum is not proved exact.
TEST(Bound, OfPlanarGridSample) {
  ExpectRadius(8, 12, [](float gap, Context& context) {
    std::vector<float> points(128, -0.7F);
    points[0] = points[1] = 0;
    return kernels::GridSample(FourPixels(gap * (1 + 0x1p-20F)),
                               Tensor::From({1, 1, 64, 2}, points), {}, context)
        .values<float>()[0];
  });
}

// The radices are 2, 2, 2 and 5.
TEST(Bound, OfFourierTransforms) {
  ExpectRadius(26, 30, [](float gap, Context& context) {
    std::vector<float> x = {1, 0x1p-24F, gap};
    x.resize(40);
    return kernels::Transform({Tensor::From({40, 1}, x), {}, 40, 1, 1}, context).values<float>()[0];
  });
}

struct ChannelMap {
  double mean;
  double slope;
  double bias;
};

// The result of a row of equal values, or nothing if it is left unsettled.
std::optional<float> Normalized(Isa isa, float x, const ChannelMap& map) {
  const std::vector<float> row(kernels::kMaxLanes, x);
  float y[kernels::kMaxLanes];
  int unsettled[2 * kernels::kMaxLanes];
  double table[kernels::kMapRows] = {map.mean, map.slope, map.bias};
  const auto& routines = RoutinesFor<kernels::BatchNormRoutines>(isa);
  routines.complete(kFloat32, table, 1);
  const int open = routines.normalize(
      {kFloat32, row.data(), y, 1, kernels::kMaxLanes, table, 1, false, false}, unsettled);
  return open == 0 ? std::optional(y[0]) : std::nullopt;
}

TEST(Bound, OfBatchNormalization) {
  for (const Isa isa : UsableIsas()) {
    EXPECT_EQ(Normalized(isa, 1, {0, kMidpoint + 8 * kU, 0}), std::nullopt);
    EXPECT_EQ(Normalized(isa, 1, {0, kMidpoint + 12 * kU, 0}), kAbove);
    EXPECT_EQ(Normalized(isa, 0x1p-24F, {0, 1 + 0x1p24 * 4 * kU, 1}), std::nullopt);
    EXPECT_EQ(Normalized(isa, 0x1p-24F, {0, 1 + 0x1p24 * 8 * kU, 1}), kAbove);
  }
}

// The quick form multiplies before it subtracts, so its error grows with the mean.
TEST(Bound, OfQuickBatchNormalization) {
  Random random(0);
  for (int i = 0; i < 4000; ++i) {
    const auto mean = static_cast<float>(random.Between(1, int64_t{4} << i % 22));
    const double gap = std::ldexp(random.Uniform(-1, 1), static_cast<int>(random.Between(6, 23)));
    for (const Isa isa : UsableIsas()) {
      const std::optional<float> y = Normalized(isa, mean + 1, {mean, kMidpoint + gap * kU, 0});
      ASSERT_TRUE(y ? *y == (gap > 0 ? kAbove : 1) : std::abs(gap) < 12) << mean << ' ' << gap;
    }
  }
}

// The mean may be off by 40u, and the rest of the formula by 29u. This row becomes -1 and 1.
TEST(Bound, OfRowNormalization) {
  ExpectRadius(64, 128, [](float gap, Context& context) {
    const runtime::Node node{
        .op_type = "InstanceNormalization", .outputs = {"y"}, .attributes = {{"epsilon", 0.0F}}};
    runtime::Environment environment;
    environment.context.isa = context.isa;
    const runtime::Tensors y =
        Invoke(*runtime::FindOperator(node.op_type), node,
               {Tensor::From<float>({1, 1, 2}, {-3, 3}), Tensor::From<float>({1}, {1}),
                Tensor::From<float>({1}, {0x1p-24F + gap})},
               environment);
    context.counters.second_tier += environment.context.counters.second_tier;
    return y[0].values<float>()[1];
  });
}

// Twice the 7u of exp, and 25u. A logarithm adds three times the 11u of log, and 3u.
TEST(Bound, OfSoftmax) {
  Random random(0);
  oracle::Float sum(192);
  oracle::Float y(192);
  for (const int count : {8, 9, 100, 1001}) {
    std::vector<float> x(count);
    for (float& value : x)
      value = static_cast<float>(std::ldexp(random.Uniform(-1, 1), random.OneOf({-40, 0, 5})));
    const auto exponential = [&](double value) {
      mpfr_set_d(*y, value, MPFR_RNDN);
      mpfr_exp(*y, *y, MPFR_RNDN);
      return *y;
    };
    mpfr_set_zero(*sum, 1);
    for (const double value : x) mpfr_add(*sum, *sum, exponential(value), MPFR_RNDN);
    for (const Isa isa : UsableIsas()) {
      const auto& routines = RoutinesFor<kernels::SoftmaxRoutines>(isa);
      for (const bool is_log : {false, true}) {
        const double radius = is_log ? routines.log_radius : routines.radius;
        ASSERT_GE(radius, (is_log ? 75 : 39) * kU);
        std::vector<double> row(count + kernels::kMaxLanes);
        std::vector<double> work(size_t{kernels::kMaxLanes} * kernels::kShortSoftmax);
        routines.of_rows(x.data(), count, 1, is_log, work.data(), row.data());
        for (int i = 0; i < count; ++i) {
          mpfr_div(*y, exponential(x[i]), *sum, MPFR_RNDN);
          if (is_log) mpfr_log(*y, *y, MPFR_RNDN);
          mpfr_sub_d(*y, *y, row[i], MPFR_RNDN);
          ASSERT_LE(std::abs(mpfr_get_d(*y, MPFR_RNDN)), (radius - 2 * kU) * std::abs(row[i]));
        }
      }
    }
  }
}

TEST(Bound, OfWideSoftmax) {
  Random random(0);
  oracle::Float sum(192);
  oracle::Float y(192);
  for (int seed = 0; seed < 2000; ++seed) {
    const double centre = random.OneOf({0.0, 0.0, 250.0, -9000.0});
    const double spread = random.OneOf({1e-9, 0.1, 3.0, 40.0});
    std::vector<float> x(seed == 0 ? 20000 : random.OneOf({2, 2, 3, 35}));
    for (float& value : x) value = static_cast<float>(centre + spread * random.Uniform(-1, 1));
    mpfr_set_zero(*sum, 1);
    for (const double value : x) {
      mpfr_set_d(*y, value, MPFR_RNDN);
      mpfr_sub_d(*y, *y, x[0], MPFR_RNDN);
      mpfr_exp(*y, *y, MPFR_RNDN);
      mpfr_add(*sum, *sum, *y, MPFR_RNDN);
    }
    for (const bool is_log : {false, true}) {
      if (is_log) {
        mpfr_log(*sum, *sum, MPFR_RNDN);
      } else {
        mpfr_ui_div(*sum, 1, *sum, MPFR_RNDN);
      }
      for (const Isa isa : UsableIsas()) {
        const DoubleDouble estimate =
            kernels::WideSoftmax(x, std::ranges::max(x), is_log, isa).Of(x[0]);
        mpfr_sub_d(*y, *sum, estimate.high, MPFR_RNDN);
        mpfr_sub_d(*y, *y, estimate.low, MPFR_RNDN);
        ASSERT_LE(std::abs(mpfr_get_d(*y, MPFR_RNDN)), estimate.radius) << seed;
        ASSERT_LT(estimate.radius, 0x1p-52 * std::abs(estimate.high)) << seed;
      }
    }
  }
}

// The last element of an operator's first result.
float LastOf(const std::string& op_type, const std::string& attributes,
             const runtime::Tensors& inputs, Context& context) {
  const runtime::Node node{.op_type = op_type,
                           .outputs = {"y"},
                           .attributes = runtime::ParseAttributes(op_type, attributes)};
  runtime::Environment environment;
  environment.context.isa = context.isa;
  const Tensor y = Invoke(*runtime::FindOperator(op_type), node, inputs, environment)[0];
  context.counters.second_tier += environment.context.counters.second_tier;
  context.counters.exact_tier += environment.context.counters.exact_tier;
  return y.values<float>().back();
}

// Twelve terms meet 11 additions, and the settle test takes 2u. A stretch of 64 is taken in lanes.
TEST(Bound, OfSums) {
  for (const auto& [count, derived, beyond] : {std::tuple{12, 12, 16}, {64, 11, 72}}) {
    ExpectRadius(derived, beyond, [length = count](float gap, Context& context) {
      std::vector<float> x = {1, 0x1p-24F, gap};
      x.resize(length);
      return LastOf("ReduceSum", "", {Tensor::From({length}, x)}, context);
    });
  }
}

// These add up to kMidpoint + 2^-53, so no proof may take their float64 sum for exact.
std::vector<float> BarelyInexact(float scale) {
  return {scale, scale * 0x1.f8p-25F, scale * 0x1.000002p-30F, 0, 0};
}

TEST(Bound, OfExactShortSums) {
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    EXPECT_EQ(LastOf("ReduceSum", "", {Tensor::From({5}, BarelyInexact(1))}, context), kAbove);
    const Tensor roots = Tensor::From<float>({3}, {1, 0x1p-12F, 0x1p-27F});
    EXPECT_EQ(LastOf("ReduceSumSquare", "", {roots}, context), kAbove);
  }
}

TEST(Bound, OfExactAverages) {
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    const Tensor x = Tensor::From({1, 1, 5}, BarelyInexact(4));
    EXPECT_EQ(LastOf("AveragePool", "kernel_shape=4 strides=4", {x}, context), kAbove);
  }
}

TEST(Bound, OfExactRunningSums) {
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    const Tensor x = Tensor::From({5}, BarelyInexact(1));
    EXPECT_EQ(LastOf("CumSum", "", {x, Tensor::From<int64_t>({}, {0})}, context), kAbove);
  }
}

TEST(Bound, OfAveragePool) {
  ExpectRadius(18, 24, [](float gap, Context& context) {
    std::vector<float> x(32);
    x[16] = 16;
    x[17] = 0x1p-20F;
    x[18] = 16 * gap;
    return LastOf("AveragePool", "kernel_shape=16 strides=16", {Tensor::From({1, 1, 32}, x)},
                  context);
  });
}

// Two taps on each axis, whose weights may each be 2u off.
// Float64 drops the term that breaks the tie.
TEST(Bound, OfRowMeans) {
  std::vector<float> x(16);
  x[0] = 16;
  x[1] = 0x1p-20F;
  x[2] = 0x1p-60F;
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    EXPECT_EQ(LastOf("ReduceMean", "", {Tensor::From({16}, x)}, context), kAbove);
  }
}

TEST(Bound, OfMixedPixels) {
  const kernels::PixelTaps taps{{0, 2}, {0, 1}, {0.5, 0.5}};
  for (const Isa isa : UsableIsas()) {
    const auto is_settled = [&](float gap) {
      const Tensor pixels = FourPixels(gap * 0x1p-53F).Reshaped({2, 2, 1});
      Context context{.isa = isa};
      float y = 0;
      return TryMixPixels(Dense(kernels::View(pixels).BroadcastTo({2, 2, 8}), context), 1, taps,
                          taps, &y, context);
    };
    EXPECT_FALSE(is_settled(16));
    EXPECT_TRUE(is_settled(22));
  }
}

// Beside 2^90 every term is an error, and their own sum drops the one that decides.
TEST(Bound, OfRunningSums) {
  for (const Isa isa : UsableIsas()) {
    Context context{.isa = isa};
    const Tensor x = Tensor::From<float>(
        {8}, {0x1p90F, 0x1p30F, 0x1p-30F, -0x1p30F, 1, 0x1p-24F, -0x1p-40F, -0x1p90F});
    EXPECT_EQ(LastOf("CumSum", "", {x, Tensor::From<int64_t>({}, {0})}, context), 0x1.000002p0F);
  }
}

// One box has half the other's area, but for corners a few u from zero.
TEST(Bound, OfNonMaxSuppression) {
  constexpr int64_t kPairs = 500;
  Random random(0);
  std::vector<float> boxes;
  std::vector<float> scores;
  Shape selected;
  for (int64_t pair = 0; pair < kPairs; ++pair) {
    float low[4];
    for (float& corner : low) corner = static_cast<float>(random.Uniform(-4, 4) * kU);
    boxes.insert(boxes.end(), {low[0], low[1], 1, 1, low[2], low[3], 1, 2});
    scores.insert(scores.end(), {2, 1});
    const auto area = [](double x, double y, int height) -> mpq_class {
      return (1 - mpq_class(x)) * (height - mpq_class(y));
    };
    selected.insert(selected.end(), {pair, 0, 0});
    if (3 * area(std::max(low[0], low[2]), std::max(low[1], low[3]), 1) <=
        area(low[0], low[1], 1) + area(low[2], low[3], 2))
      selected.insert(selected.end(), {pair, 0, 1});
  }
  Tiers tiers;
  ExpectEverywhere("NonMaxSuppression", "",
                   {Tensor::From({kPairs, 2, 4}, boxes), Tensor::From({kPairs, 1, 2}, scores),
                    Tensor::From<int64_t>({1}, {2}), Tensor::From<float>({1}, {0.5F})},
                   Tensor::From({std::ssize(selected) / 3, 3}, selected), tiers);
}

// TryRound doubles the radius, and declines what is not finite.
bool Holds(const DoubleDouble& x, const mpq_class& value) {
  return !std::isfinite(x.high + x.low + x.radius) ||
         abs(mpq_class(x.high) + x.low - value) <= 2 * mpq_class(x.radius);
}

TEST(Bound, OfDoubleDoubles) {
  Random random(0);
  int finite = 0;
  for (int chain = 0; chain < 1000; ++chain) {
    const int reach = random.OneOf({2, 60, 600});
    const auto next = [&] {
      return std::ldexp(random.Uniform(-2, 2), static_cast<int>(random.Between(-reach, reach / 2)));
    };
    DoubleDouble x{next()};
    mpq_class exact = x.high;
    for (int step = 0; step < 6; ++step) {
      const DoubleDouble y = DoubleDouble::Sum(next(), next());
      const mpq_class other = mpq_class(y.high) + y.low;
      const int64_t operation = random.Between(0, 2);
      x = operation == 0 ? x + y : operation == 1 ? x * y : x / y.high;
      if (operation == 0) exact += other;
      if (operation == 1) exact *= other;
      if (operation == 2) exact /= y.high;
      ASSERT_TRUE(Holds(x, exact)) << "chain " << chain << ", step " << step;
    }
    finite += std::isfinite(x.radius) ? 1 : 0;
  }
  EXPECT_GT(finite, 800);
}

TEST(Bound, OfResizeWeights) {
  for (const double step : {0.3, 0x1.23456789p-200, 0x1.23456789p-520, 0x1p-1074}) {
    const kernels::AxisTaps taps({4, 9, 1, step}, {.cubic = true, .cubic_a = -0.6F});
    for (const kernels::AxisTaps::Phase& phase : taps.phases) {
      for (size_t t = 0; t < phase.weights.size(); ++t) {
        ASSERT_TRUE(std::isfinite(phase.weights[t].radius));
        EXPECT_TRUE(Holds(phase.weights[t], mpq_class(phase.numerators[t]) / phase.sum)) << step;
      }
    }
  }
}

}  // namespace
}  // namespace assay::test
