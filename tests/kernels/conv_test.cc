#include <cmath>

#include "kernels/rounding/element.h"
#include "runtime/ir/schema.h"
#include "tests/oracle/kernels.h"
#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

using runtime::AttributeText;

void ExpectOracle(const Tensor& x, const Tensor& weights, const Tensor& bias, const ConvOptions& o,
                  Tiers& tiers) {
  ExpectEverywhere("Conv",
                   fmt::format("strides={} pads={} dilations={} group={}", AttributeText(o.strides),
                               AttributeText(o.pads), AttributeText(o.dilations), o.group),
                   {x, weights, bias}, oracle::Conv(x, weights, bias, o), tiers);
}

void ExpectOracle(Random& random, DataType type, const Shape& shape, const Shape& weights,
                  const ConvOptions& options, Tiers& tiers) {
  const Values kind = random.Kind();
  const Tensor x = random.Make(type, shape, kind);
  const Tensor w = random.Make(type, weights, random.OneOf({kind, kind, Values::kNormal}));
  ExpectOracle(x, w, random.Between(0, 2) == 0 ? Tensor() : random.Make(type, {weights[0]}, kind),
               options, tiers);
}

TEST(Conv, MatchesTheOracleForEveryGeometry) {
  Tiers tiers;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t axes = random.OneOf({1, 2, 2, 3, 4});
    ConvOptions options{.pads = Shape(2 * axes), .group = random.OneOf({1, 1, 2, 3})};
    Shape weights = {options.group * random.OneOf({1, 1, 2, 5, 6, 7, 13}),
                     random.OneOf({1, 1, 2, 3, 5})};
    Shape shape = {random.Between(1, 2), options.group * weights[1]};
    for (int64_t axis = 0; axis < axes; ++axis) {
      weights.push_back(random.Between(1, axes > 2 ? 2 + axis % 2 : 4));
      options.strides.push_back(random.OneOf({1, 1, 2, 3}));
      options.dilations.push_back(random.OneOf({1, 1, 2}));
      options.pads[axis] = random.Between(0, axes > 2 ? 1 : 2);
      options.pads[axes + axis] = random.Between(0, 1);
      shape.push_back((weights.back() - 1) * options.dilations[axis] +
                      (axis + 1 == axes && axes < 3 ? random.EdgeLength() : random.Between(1, 2)));
    }
    ExpectOracle(random, random.FloatType(), shape, weights, options, tiers);
  }
  EXPECT_GT(tiers.second, 0);
  EXPECT_GT(tiers.exact, 0);
}

TEST(Conv, MatchesTheOracleAcrossBlocksOfDepthAndColumns) {
  Tiers tiers;
  for (int seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto [channels, filters, length] = random.OneOf<std::array<int64_t, 3>>(
        {{191, 7, 33}, {193, 13, 17}, {600, 5, 9}, {3, 7, 1100}, {2, 800, 3}, {300, 40, 1}});
    ExpectOracle(random, kFloat32, {1, channels, length}, {filters, channels, 1},
                 {{1}, {0, 0}, {1}}, tiers);
  }
}

TEST(Conv, MatchesTheOracleWhenDepthwise) {
  Tiers tiers;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t taps = random.OneOf({3, 3, 5});
    const int64_t stride = random.OneOf({1, 1, 2});
    const int64_t dilation = random.OneOf({1, 1, 2});
    const int64_t pad = taps / 2 * dilation;
    ExpectOracle(random, seed % 5 == 0 ? kFloat16 : kFloat32,
                 {1, 3, random.Between(1, 30), random.OneOf({5, 16, 37, 70})},
                 {random.OneOf({3, 3, 6}), 1, taps, taps},
                 {{stride, stride}, {pad, pad, pad, pad}, {dilation, dilation}, 3}, tiers);
  }
}

// Channels fill the lanes, the last group of them only in part.
TEST(Conv, MatchesTheOracleOnSmallDepthwisePlanes) {
  Tiers tiers;
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t axes = random.OneOf({1, 2, 2, 3});
    ConvOptions options{.pads = Shape(2 * axes), .group = random.OneOf({6, 8, 13, 16})};
    Shape shape = {random.Between(1, 2), options.group};
    Shape weights = {options.group, 1};
    for (int64_t axis = 0; axis < axes; ++axis) {
      weights.push_back(axes == 3 ? 2 : random.OneOf({2, 3, 3, 5}));
      options.strides.push_back(random.OneOf({1, 1, 2}));
      options.dilations.push_back(axes == 2 ? random.OneOf({1, 1, 2}) : 1);
      options.pads[axis] = random.Between(0, 1);
      options.pads[axes + axis] = random.Between(0, 1);
      shape.push_back((weights.back() - 1) * options.dilations[axis] +
                      (axes == 1 ? random.Between(15, 40) : random.Between(5, 7) - 2 * (axes - 2)));
    }
    ExpectOracle(random, random.OneOf({kFloat32, kFloat32, kFloat16, kBfloat16}), shape, weights,
                 options, tiers);
  }
  EXPECT_GT(tiers.second, 0);
  EXPECT_EQ(tiers.depthwise_bands, 0);
}

// Across the edges of strips, panels, blocks of depth, and rows of several panels.
TEST(Conv, MatchesTheOracleWhereConstantWeightsAreStreamed) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto [depth, filters, length] = random.OneOf<std::array<int64_t, 3>>(
        {{32, 16, 3}, {33, 25, 17}, {257, 17, 9}, {513, 16, 8}, {32, 195, 10}, {35, 41, 26}});
    const DataType type = random.OneOf({kFloat32, kFloat32, kFloat16, kBfloat16});
    const Values kind = random.Kind();
    const Tensor x = random.Make(type, {1, depth, length}, kind);
    const Tensor w = random.Make(type, {filters, depth, 1}, random.OneOf({kind, Values::kNormal}));
    const Tensor bias = random.Make(type, {filters}, kind);
    const Tensor y = oracle::Conv(x, w, bias, {{1}, {0, 0}, {1}});
    Tiers tiers;
    ExpectEverywhere("Conv", "", {x, w, bias}, y, tiers);
    // The same sums with the weights on the right.
    std::vector<double> turned;
    for (int64_t i = 0; i < y.size(); ++i)
      turned.push_back(kernels::ReadDouble(y, i % filters * length + i / filters));
    ExpectEverywhere("Gemm", "transA=1 transB=1",
                     {x.Reshaped({depth, length}), w.Reshaped({filters, depth}), bias},
                     oracle::TensorOf(type, {length, filters}, turned), tiers);
    // Only this kernel keeps a Gemm's weights, and it keeps them in float32.
    EXPECT_GE(tiers.kept_bytes, 2 * std::ssize(kernels::UsableIsas()) * 4 * w.size());
  }
}

// In blocks of seven rows that fit or overlap, and of four.
TEST(Conv, MatchesTheOracleInBlocksOfDepthwiseRows) {
  Tiers tiers;
  for (const int64_t rows : {6, 7, 8, 13, 28, 33}) {
    SCOPED_TRACE(rows);
    Random random(rows);
    ExpectOracle(random.Make(kFloat32, {1, 2, rows, 19}, Values::kNormal),
                 random.Make(kFloat32, {2, 1, 5, 5}, Values::kNormal), {},
                 {{1, 1}, {2, 2, 2, 2}, {1, 1}, 2}, tiers);
  }
}

TEST(Conv, MatchesTheOracleAcrossDepthwiseBands) {
  for (int seed = 0; seed < 14; ++seed) {
    SCOPED_TRACE(seed);
    Tiers tiers;
    Random random(seed);
    const auto [lengths, taps] = random.OneOf<std::pair<Shape, Shape>>(
        {{{2, 8300}, {2, 2}}, {{71, 50}, {3, 3}}, {{3, 30, 57}, {2, 3, 1}}, {{9000}, {3}}});
    const int64_t stride = 1 + seed % 2;
    const auto kind = static_cast<Values>(seed % 7);
    const Values of_weights = seed < 7 && kind != Values::kSpecial ? kind : Values::kNormal;
    const Tensor x = random.Make(kFloat32, Joined({1, 1}, lengths), kind);
    ExpectOracle(x, random.Make(kFloat32, Joined({1, 1}, taps), of_weights), {},
                 {Shape(taps.size(), stride), Shape(2 * taps.size(), 1), Shape(taps.size(), 1)},
                 tiers);
    EXPECT_GT(tiers.depthwise_bands, std::ssize(kernels::UsableIsas()));
  }
}

// These are large enough for Winograd's algorithm.
TEST(Conv, MatchesTheOracleWhenThreeWide) {
  Tiers tiers;
  for (int seed = 0; seed < 14; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape taps = random.OneOf<Shape>({{3, 3}, {3, 3}, {1, 3, 3}, {3, 3, 3}});
    const int64_t channels = random.Between(16, 19);
    Shape shape = {1, channels, random.Between(11, 14), random.Between(13, 19)};
    if (taps.size() == 3) shape.insert(shape.begin() + 2, 2);
    ConvOptions options{Shape(taps.size(), 1), Shape(2 * taps.size(), 1), Shape(taps.size(), 1)};
    if (taps[0] == 1) options.pads[0] = options.pads[3] = 0;
    options.pads.back() = random.Between(0, 2);
    const DataType type = seed % 9 == 0 ? kFloat16 : kFloat32;
    const auto kind = static_cast<Values>(seed % 7);
    const Tensor x = random.Make(type, shape, kind);
    const Tensor weights = random.Make(type, Joined({random.Between(16, 19), channels}, taps),
                                       seed % 2 == 0 ? kind : Values::kNormal);
    ExpectOracle(
        x, weights,
        seed % 3 == 0 ? Tensor() : random.Make(type, {weights.shape()[0]}, Values::kNormal),
        options, tiers);
  }
  EXPECT_GT(tiers.second, 0);
  EXPECT_GT(tiers.winograd_blocks, 0);
}

TEST(Conv, MatchesTheOracleAcrossWinogradBlocks) {
  Random random(0);
  const auto blocks_of = [&](const Shape& shape, int64_t filters) {
    const Tensor x = random.Make(kFloat32, shape, Values::kNormal);
    const Tensor weights = random.Make(kFloat32, {filters, shape[1], 3, 3}, Values::kNormal);
    Tiers tiers;
    ExpectOracle(x, weights, random.Make(kFloat32, {filters}, Values::kNormal),
                 {{1, 1}, {1, 1, 1, 1}, {1, 1}}, tiers);
    return tiers.winograd_blocks / std::ssize(kernels::UsableIsas());
  };
  EXPECT_GT(blocks_of({2, 16, 21, 25}, 16), 1);  // Of tiles.
  EXPECT_GT(blocks_of({1, 41, 7, 10}, 35), 0);   // With two of channels and two of filters.
}

TEST(Conv, MatchesTheOracleWhereWinogradCutsTheKernelOrLeavesAnAxis) {
  const std::pair<Shape, Shape> cases[] = {{{1, 16, 7, 10}, {17, 16, 5, 5}},
                                           {{1, 17, 9, 8}, {16, 17, 3, 5}},
                                           {{1, 48, 8, 11}, {49, 48, 3, 1}},
                                           {{2, 49, 4, 2, 6}, {48, 49, 3, 1, 1}}};
  for (int seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto& [shape, filters] = cases[seed % 4];
    const size_t axes = shape.size() - 2;
    ConvOptions options{Shape(axes, 1), {}, Shape(axes, 1)};
    for (size_t a = 0; a < 2 * axes; ++a) options.pads.push_back(filters[2 + a % axes] / 2);
    Tensor x = random.Make(kFloat32, shape, seed == 4 ? Values::kCancelling : Values::kNormal);
    if (seed > 4) x.mutable_values<float>()[random.Between(0, x.size() - 1)] = NAN;
    Tiers tiers;
    ExpectOracle(x, random.Make(kFloat32, filters, Values::kNormal),
                 random.Make(kFloat32, {filters[0]}, Values::kNormal), options, tiers);
    EXPECT_TRUE(seed == 4 || tiers.winograd_blocks > 0);
  }
}

// With every number of taps in a piece, and with sheets that share their tiles: in several stacks,
// beside padding that is deeper than the kernel, and with a stride that matches the dilation or
// not.
TEST(Conv, MatchesTheOracleWhereWinogradHasStridesOrSheets) {
  struct Case {
    Shape shape;
    Shape filters;
    ConvOptions options;
  };
  const Case cases[] = {
      {{1, 49, 16, 15}, {48, 49, 3, 3}, {{2, 2}, {1, 1, 1, 1}, {1, 1}}},
      {{1, 48, 8, 16}, {48, 48, 3, 4}, {{1, 2}, {1, 2, 1, 0}, {1, 1}}},
      {{1, 48, 8, 8}, {48, 48, 1, 3}, {{1, 1}, {0, 1, 0, 1}, {1, 1}}},
      {{1, 48, 9, 23}, {48, 48, 3, 1}, {{1, 2}, {1, 0, 0, 0}, {1, 1}}},
      {{1, 16, 8, 9}, {16, 16, 7, 7}, {{1, 1}, {3, 3, 3, 3}, {1, 1}}},
      {{2, 16, 11, 3, 5}, {16, 16, 3, 3, 3}, {{1, 1, 1}, {1, 1, 1, 1, 1, 1}, {1, 1, 1}}},
      {{1, 16, 1, 3, 4}, {17, 16, 2, 3, 3}, {{1, 1, 1}, {10, 1, 1, 9, 1, 1}, {1, 1, 1}}},
      {{1, 16, 9, 5, 4}, {16, 16, 3, 3, 3}, {{2, 1, 1}, {3, 1, 1, 2, 1, 1}, {2, 1, 1}}},
      {{1, 16, 7, 5, 4}, {16, 16, 3, 3, 3}, {{1, 1, 1}, {2, 1, 1, 0, 1, 1}, {2, 1, 1}}},
      {{1, 16, 17, 9, 17}, {16, 16, 2, 3, 3}, {{1, 1, 1}, {0, 0, 0, 1, 0, 0}, {1, 1, 1}}}};
  for (int seed = 0; const auto& [shape, filters, options] : cases) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Tensor x = random.Make(kFloat32, shape, Values::kNormal);
    x.mutable_values<float>()[random.Between(0, x.size() - 1)] *= seed++ % 2 == 0 ? 0x1p16F : NAN;
    Tiers tiers;
    ExpectOracle(x, random.Make(kFloat32, filters, Values::kNormal),
                 random.Make(kFloat32, {filters[0]}, Values::kNormal), options, tiers);
    EXPECT_GT(tiers.winograd_blocks, 0);
  }
}

// The last two cases have several bands across, and several blocks of depth.
TEST(Conv, MatchesTheOracleWhereItIsFoldedForWinograd) {
  struct Case {
    Shape x;
    Shape weights;
    ConvOptions options;
  };
  const Case cases[] = {{{1, 29, 25, 24}, {16, 29, 3, 3}, {{1, 1}, {2, 1, 2, 3}, {2, 2}}},
                        {{2, 29, 5, 38}, {16, 29, 3, 3}, {{1, 1}, {1, 3, 1, 2}, {1, 3}}},
                        {{1, 52, 95}, {48, 52, 5}, {{1}, {2, 1}, {1}}},
                        {{1, 52, 141}, {48, 52, 5}, {{2}, {2, 2}, {1}}},
                        {{1, 86, 143}, {48, 86, 3}, {{1}, {2, 2}, {2}}},
                        {{1, 86, 1, 71}, {48, 86, 1, 3}, {{1, 1}, {0, 1, 0, 1}, {1, 1}}}};
  for (int seed = 0; const auto& [shape, weights, options] : cases) {
    SCOPED_TRACE(seed);
    Random random(seed++);
    Tensor x = random.Make(kFloat32, shape, Values::kNormal);
    if (seed % 2 == 0) x.mutable_values<float>()[x.size() / 3] = NAN;
    Tiers tiers;
    ExpectOracle(x, random.Make(kFloat32, weights, Values::kNormal),
                 random.Make(kFloat32, {weights[0]}, Values::kNormal), options, tiers);
    EXPECT_GT(tiers.winograd_blocks, 0);
  }
}

TEST(Conv, MatchesTheOracleWhereWindowsAreReadInPlace) {
  const std::pair<Shape, Shape> cases[] = {
      {{2, 3, 17, 31}, {7, 3, 3, 3}},      {{1, 4, 9, 47}, {10, 2, 2, 5}},
      {{1, 2, 3, 8, 32}, {5, 2, 2, 3, 3}}, {{1, 3, 190}, {6, 3, 4}},
      {{1, 12, 3600}, {5, 12, 2}},         {{1, 11, 7, 31}, {5, 11, 5, 5}}};
  for (int seed = 0; seed < 21; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto& [shape, filters] = cases[seed < 16 ? seed % 4 : seed < 17 ? 4 : 5];
    const size_t axes = shape.size() - 2;
    const ConvOptions options{Shape(axes, seed < 8 ? 2 : 1), Shape(2 * axes, 1), Shape(axes, 1),
                              shape[1] / filters[1]};
    const DataType type = seed % 5 == 0 ? kFloat16 : kFloat32;
    const auto kind = static_cast<Values>(seed % 7);
    const Values of_weights = kind == Values::kSpecial ? Values::kNormal : kind;
    Tiers tiers;
    ExpectOracle(random.Make(type, shape, kind), random.Make(type, filters, of_weights),
                 seed % 3 == 0 ? Tensor() : random.Make(type, {filters[0]}, kind), options, tiers);
    EXPECT_GT(tiers.depthwise_bands, 0);
  }
}

TEST(Conv, ANanReachesOnlyTheWindowsThatHoldIt) {
  for (int seed = 0; seed < 4; ++seed) {
    Random random(seed);
    const Shape taps = seed < 2 ? Shape{3, 3} : Shape{2, 3, 3};
    Tensor x = random.Make(kFloat32, seed < 2 ? Shape{2, 17, 9, 10} : Shape{1, 17, 3, 6, 7},
                           Values::kNormal);
    for (int i = 0; i < 3; ++i) x.mutable_values<float>()[random.Between(0, x.size() - 1)] = NAN;
    ConvOptions options{Shape(taps.size(), 1), Shape(2 * taps.size(), 1), Shape(taps.size(), 1)};
    if (seed == 3) options.strides[0] = 2;
    const Tensor weights = random.Make(kFloat32, Joined({16, 17}, taps), Values::kNormal);
    Tiers tiers;
    ExpectOracle(x, weights, {}, options, tiers);
    EXPECT_GT(tiers.winograd_blocks, 0);
  }
}

// A large pixel swamps the transformed tile, although the windows beside it do not hold it.
TEST(Conv, AnOutlierDoesNotBlurItsNeighbours) {
  for (const int exponent : {10, 16, 20, 24, 28, 40}) {
    Random random(exponent);
    Tensor x = random.Make(kFloat32, {1, 16, 16, 16}, Values::kNormal);
    for (int i = 0; i < 8; ++i)
      x.mutable_values<float>()[random.Between(0, x.size() - 1)] *= std::ldexp(1.0F, exponent);
    Tiers tiers;
    ExpectOracle(x, random.Make(kFloat32, {16, 16, 3, 3}, Values::kNormal), {},
                 {{1, 1}, {1, 1, 1, 1}, {1, 1}}, tiers);
  }
}

// One filter takes the depthwise kernel, and three the matrix product.
TEST(Conv, RefinesWhatFloat64RoundsOntoATie) {
  for (const int64_t filters : {1, 3}) {
    const Tensor ones = Tensor::From({filters, 5, 1}, std::vector(5 * filters, 1.0F));
    const Tensor above_tie = Tensor::From({1, filters, 1}, std::vector(filters, 0x1.000002p0F));
    Tiers second;
    ExpectEverywhere("Conv", "",
                     {Tensor::From<float>({1, 5, 1}, {1, 0x1p-24F, 0x1p-70F, 0, 0}), ones},
                     above_tie, second);
    EXPECT_GT(second.second, 0);
    EXPECT_EQ(second.exact, 0);
    Tiers exact;
    ExpectEverywhere(
        "Conv", "",
        {Tensor::From<float>({1, 5, 1}, {0x1p100F, 1, 0x1p-24F, 0x1p-120F, -0x1p100F}), ones},
        above_tie, exact);
    EXPECT_GT(exact.exact, 0);
  }
}

// Each window of the flat part is a tie, which one differing pixel tips where it is in the window.
TEST(Conv, RepeatsATieOnlyForTheSameWindow) {
  for (const auto& [channels, filters, side] :
       {std::array<int64_t, 3>{1, 1, 20}, {8, 8, 9}, {1, 6, 20}}) {
    std::vector<float> x(channels * side * side, 1);
    x[side * side / 2] = 0x1.000002p0F;
    std::vector<float> weights;
    for (int64_t i = 0; i < filters; ++i)
      weights.insert(weights.end(), {1, 0x1p-24F, 0x1p-70F, -0x1p-70F});
    Tiers tiers;
    ExpectOracle(Tensor::From({1, channels, side, side}, x),
                 Tensor::From({filters, 1, 2, 2}, weights), {},
                 {{1, 1}, {0, 0, 0, 0}, {1, 1}, channels}, tiers);
    EXPECT_GT(tiers.second, 0);
  }
}

// The sum starts just below a tie, and float64 drops each later term, which together pass it.
TEST(Conv, AllowsForARoundingAtEveryTap) {
  for (const int64_t filters : {1, 3}) {
    std::vector<float> terms(100, 0x1.fp-54F);
    terms[0] = 1;
    terms[1] = 0x1p-24F;
    terms[2] = -0x1p-52F * 46;
    Tiers tiers;
    ExpectEverywhere("Conv", "",
                     {Tensor::From({1, 1, 100}, terms),
                      Tensor::From({filters, 1, 100}, std::vector(100 * filters, 1.0F))},
                     Tensor::From({1, filters, 1}, std::vector(filters, 0x1.000002p0F)), tiers);
  }
}

// A product of matrices is a convolution with one tap.
TEST(MatMul, MatchesTheOracle) {
  Tiers tiers;
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DataType type = random.FloatType();
    const Shape sizes = {random.EdgeLength(), random.OneOf<int64_t>({1, 7, 16, 200}),
                         random.EdgeLength()};
    const Values kind = random.Kind();
    const Tensor a = random.Make(type, {sizes[0], sizes[1], 1}, kind);
    const Tensor b = random.Make(type, {1, sizes[1], sizes[2]}, kind);
    const Tensor c = random.Make(type, {sizes[0]}, kind);
    const auto expected = [&](const Tensor& bias) {
      return oracle::Conv(b, a, bias, {{1}, {0, 0}, {1}}).Reshaped({sizes[0], sizes[2]});
    };
    const runtime::Tensors operands = {a.Reshaped({sizes[0], sizes[1]}),
                                       b.Reshaped({sizes[1], sizes[2]})};
    ExpectEverywhere("MatMul", "", operands, expected({}), tiers);
    ExpectEverywhere("Gemm", "", {operands[0], operands[1], c.Reshaped({sizes[0], 1})}, expected(c),
                     tiers);
  }
}

// The last row's sum is positive, and float64 takes it for zero.
TEST(Gemm, AFactorThatIsNotFiniteMeetsTheExactSum) {
  const Tensor a = Tensor::From<float>({4, 3}, {1, 2, 0, -1, 0, 0, 1, -1, 0, 0x1p60F, 1, -0x1p60F});
  const Tensor b = Tensor::From<float>({3, 1}, {1, 1, 1});
  const auto column = [](const std::vector<float>& values) { return Tensor::From({4, 1}, values); };
  const Tensor c = column({1, -1, 0, -1});
  Tiers tiers;
  ExpectEverywhere("Gemm", "alpha=inf", {a, b}, column({INFINITY, -INFINITY, NAN, INFINITY}),
                   tiers);
  ExpectEverywhere("Gemm", "alpha=-inf", {a, b, c}, column({-INFINITY, INFINITY, NAN, -INFINITY}),
                   tiers);
  ExpectEverywhere("Gemm", "beta=inf", {a, b, c}, column({INFINITY, -INFINITY, NAN, -INFINITY}),
                   tiers);
  ExpectEverywhere("Gemm", "alpha=inf beta=inf", {a, b, c}, column({INFINITY, -INFINITY, NAN, NAN}),
                   tiers);
  ExpectEverywhere("Gemm", "alpha=nan", {a, b}, column({NAN, NAN, NAN, NAN}), tiers);
}

}  // namespace
}  // namespace assay::test
