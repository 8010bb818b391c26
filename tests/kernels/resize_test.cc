#include "tests/oracle/kernels.h"
#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

template <class T>
Tensor List(const std::vector<T>& values) {
  return Tensor::From({std::ssize(values)}, values);
}

void ExpectOracle(const Tensor& x, const ResizeOptions& o, Tiers& tiers) {
  ExpectEverywhere(
      "Resize",
      fmt::format("mode={} coordinate_transformation_mode={} nearest_mode={} cubic_coeff_a={} "
                  "exclude_outside={:d} antialias={:d} extrapolation_value={}",
                  o.mode, o.coordinate_transformation_mode, o.nearest_mode, o.cubic_coeff_a,
                  o.exclude_outside, o.antialias, o.extrapolation_value),
      {x, List(o.roi), List(o.scales), List(o.sizes)}, oracle::Resize(x, o), tiers);
}

ResizeOptions RandomOptions(Random& random, const Shape& shape) {
  ResizeOptions options{
      .mode = random.OneOf({"linear", "linear", "cubic", "nearest"}),
      .coordinate_transformation_mode = random.OneOf(
          {"half_pixel", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
           "align_corners", "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .nearest_mode = random.OneOf({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_coeff_a = random.OneOf({-0.75F, -0.5F, -0.6F}),
      .antialias = random.Between(0, 3) == 0,
      .extrapolation_value = 7.3F};
  // That mode can leave a point with no tap inside.
  options.exclude_outside =
      random.Between(0, 3) == 0 && options.coordinate_transformation_mode != "tf_half_pixel_for_nn";
  const bool has_sizes = random.Between(0, 1) == 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool stays = random.Between(0, axis + 2 < shape.size() ? 1 : 6) == 0;
    if (has_sizes)
      options.sizes.push_back(stays ? shape[axis] : random.Between(1, 2 * shape[axis] + 1));
    if (!has_sizes)
      options.scales.push_back(stays             ? 1
                               : shape[axis] < 4 ? random.OneOf({2.0F, 1.7F, 3.0F})
                                                 : random.OneOf({2.0F, 0.5F, 0.3F, 0.7F, 1.5F}));
  }
  for (size_t i = 0;
       options.coordinate_transformation_mode == "tf_crop_and_resize" && i < 2 * shape.size();
       ++i) {
    options.roi.push_back(i < shape.size() ? random.OneOf({0.0F, 0.0F, 0.25F, -0.1F})
                                           : random.OneOf({1.0F, 1.0F, 0.6F, 1.2F}));
  }
  return options;
}

TEST(Resize, MatchesTheOracleInEveryMode) {
  Tiers tiers;
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Shape shape(random.Between(0, 3));
    for (int64_t& length : shape) length = random.Between(1, 12 / std::ssize(shape));
    shape.push_back(random.EdgeLength());
    ExpectOracle(random.Make(seed % 10 == 0 ? kUint8 : random.FloatType(), shape, random.Kind()),
                 RandomOptions(random, shape), tiers);
  }
  EXPECT_GT(tiers.second, 0);
  EXPECT_GT(tiers.exact, 0);
}

TEST(Resize, MatchesTheOracleOnLongRowsAndManyOfThem) {
  Tiers tiers;
  for (int seed = 0; seed < 28; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto [shape, sizes] = random.OneOf<std::pair<Shape, Shape>>({{{2, 3, 700}, {2, 6, 1400}},
                                                                       {{2, 9, 2100}, {2, 3, 525}},
                                                                       {{3, 33, 33}, {3, 65, 65}},
                                                                       {{1, 90, 130}, {1, 13, 17}},
                                                                       {{5, 9, 20}, {10, 18, 40}},
                                                                       {{2, 40, 48}, {2, 10, 12}},
                                                                       {{12, 13, 140}, {3, 4, 19}},
                                                                       {{4, 5, 300}, {3, 9, 300}}});
    ExpectOracle(
        random.Make(seed % 5 == 0 ? kFloat16 : kFloat32, shape, static_cast<Values>(seed % 7)),
        {.sizes = sizes,
         .mode = random.OneOf({"linear", "linear", "cubic"}),
         .coordinate_transformation_mode = random.OneOf({"half_pixel", "align_corners"}),
         .antialias = seed % 4 == 0},
        tiers);
  }
}

TEST(Resize, MatchesTheOracleWithTheChannelsLast) {
  Tiers tiers;
  for (int seed = 0; seed < 84; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t channels = random.OneOf({1, 2, 3, 3, 7, 8, 13, 24});
    const int64_t width = seed < 3 ? 5000 / channels : random.EdgeLength();
    const Shape shape = {random.Between(1, 2), random.Between(1, seed < 3 ? 2 : 6), width,
                         channels};
    const DataType type = random.OneOf({kFloat32, kFloat32, kFloat16, kUint8});
    ExpectOracle(random.Make(type, shape, static_cast<Values>(seed % 7)),
                 {.sizes = {shape[0], random.Between(1, seed < 3 ? 2 : 9),
                            random.Between(1, 2 * width), channels},
                  .mode = random.OneOf({"linear", "linear", "cubic"}),
                  .coordinate_transformation_mode = random.OneOf({"half_pixel", "align_corners"}),
                  .antialias = seed % 4 == 3},
                 tiers);
  }
}

TEST(Resize, MatchesTheOracleWhereRowsAreShrunkInPlace) {
  Tiers tiers;
  for (int seed = 0; seed < 70; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t width = random.OneOf({15, 16, 17, 31, 32, 33, 48, 70});
    const Tensor x = random.Make(seed % 2 == 0 ? kFloat16 : kFloat32,
                                 {random.OneOf({2, 4}), 12, width}, static_cast<Values>(seed % 7));
    ExpectOracle(
        x,
        {.sizes = {2, random.OneOf({3, 5, 6}), random.OneOf({width / 2, width / 4, width})},
         .mode = random.OneOf({"linear", "linear", "cubic"}),
         .antialias = seed % 3 == 0},
        tiers);
  }
  EXPECT_GT(tiers.second, 0);
}

// Each way of finding the four taps, at ratios with many ties and with few.
TEST(Resize, MatchesTheOracleWhereBothAxesAreDoneAtOnce) {
  Tiers tiers;
  for (int seed = 0; seed < 140; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t channels = random.OneOf({1, 1, 2, 3, 7, 8, 11, 16});
    const int64_t width = random.EdgeLength();
    const int64_t inputs = random.OneOf(
        {2 * width, 2 * width - 1, 4 * width, 3 * width + 1, 9 * width, width / 2 + 1});
    ExpectOracle(random.Make(seed % 3 == 0 ? kFloat16 : kFloat32, {2, 6, inputs, channels},
                             static_cast<Values>(seed % 7)),
                 {.sizes = {2, random.OneOf({1, 3, 3, 5}), width, channels},
                  .mode = "linear",
                  .coordinate_transformation_mode =
                      random.OneOf({"half_pixel", "align_corners", "asymmetric"})},
                 tiers);
  }
  EXPECT_GT(tiers.second, 0);
}

// Several boxes along each axis, some of which hold a value that is too small to prove them exact.
TEST(Resize, MatchesTheOracleWhereSomeBoxesSpanAWideRange) {
  Tiers tiers;
  const std::pair<Shape, Shape> cases[] = {{{2, 3, 2049}, {2, 6, 4098}},
                                           {{1, 50, 700}, {1, 100, 701}},
                                           {{1, 2, 90, 24}, {1, 4, 180, 24}},
                                           {{3, 2100}, {3, 4200}}};
  for (Random random(0); const auto& [shape, sizes] : cases) {
    Tensor x = random.Make(kFloat32, shape, Values::kNormal);
    for (const int64_t place : {int64_t{5}, x.size() - 1})
      x.mutable_values<float>()[place] = 0x1p-60F;
    ExpectOracle(x, {.sizes = sizes, .mode = "linear"}, tiers);
  }
}

// Enough rows for their elements to be picked by permutations, of each size of word.
TEST(Resize, MatchesTheOracleOnManyRowsOfNearestElements) {
  Tiers tiers;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t channels = seed < 6 ? 1 : random.OneOf({1, 1, 2, 3, 4, 5});
    const int64_t width = seed < 6 ? 2500 : random.Between(1, 90);
    ResizeOptions options{
        .sizes = {random.Between(8, 11), random.Between(width / 8 + 1, 2 * width), channels},
        .mode = "nearest"};
    if (seed % 10 == 9) {
      options.coordinate_transformation_mode = "tf_crop_and_resize";
      options.roi = {0, 1, 0, 1, 0, 1};  // Mirrors the rows.
    }
    ExpectOracle(random.Make(random.OneOf({kFloat32, kFloat16, kUint8, kFloat64}),
                             {5, width, channels}, Values::kPixels),
                 options, tiers);
  }
}

// From 130 inputs, 31 linear and 33 cubic outputs are the fewest whose taps fit a vector's window.
TEST(Resize, MatchesTheOracleAtTheWidestWindow) {
  Tiers tiers;
  for (int seed = 0; seed < 84; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    ExpectOracle(
        random.Make(random.OneOf({kFloat16, kFloat32}), {5, 130}, static_cast<Values>(seed % 7)),
        {.sizes = {random.OneOf({2, 5, 7}), 29 + seed % 6}, .mode = seed < 42 ? "linear" : "cubic"},
        tiers);
  }
}

TEST(Resize, ATapOfWeightZeroAddsNoTerm) {
  Tiers tiers;
  ExpectEverywhere("Resize", "mode=linear coordinate_transformation_mode=align_corners",
                   {List<float>({1, INFINITY, 3}), {}, {}, List<int64_t>({5})},
                   List<float>({1, INFINITY, INFINITY, INFINITY, 3}), tiers);
}

// Each axis brings weights near 2^-149 or 2^-298, so their products leave float64's range.
TEST(Resize, MatchesTheOracleWhereWeightsUnderflow) {
  Tiers tiers;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool cubic = seed % 6 != 0;
    const Shape shape(cubic ? random.Between(2, 5) : 8, cubic ? 3 : 2);
    ResizeOptions options{.sizes = Shape(shape.size(), 1),
                          .mode = cubic ? "cubic" : "linear",
                          .coordinate_transformation_mode = "tf_crop_and_resize"};
    options.sizes.back() = 12;  // Too many to refine, so each gets a bound of its own.
    for (size_t i = 0; i < 2 * shape.size(); ++i)
      options.roi.push_back(random.OneOf({0x1p-149F, 0x1p-149F, 0x3p-140F, 0x1p-120F}));
    std::vector<float> x(oracle::Count(shape));
    x.back() = random.OneOf({1.0F, -1.0F, 0x1p-149F, -0x1p127F, INFINITY, -INFINITY});
    ExpectOracle(Tensor::From(shape, x), options, tiers);
  }
}

// At t, the weight of element 1 is about 3t/4, and that of element 2 about -3t^2/4.
TEST(Resize, AWeightBelowEveryFloat64KeepsItsSign) {
  const auto expect = [](const std::vector<float>& x, float y) {
    Tiers tiers;
    ExpectEverywhere("Resize", "mode=cubic coordinate_transformation_mode=tf_crop_and_resize",
                     {List(x), List<double>({0x1p-1074, 0x1p-1074}), {}, List<int64_t>({1})},
                     List<float>({y}), tiers);
  };
  expect({0, 0, 1}, -0.0F);
  expect({0, 0, -1}, 0.0F);
  expect({0, -0x1p-149F, 0}, -0.0F);
  expect({0, 0, INFINITY}, -INFINITY);
  expect({1, INFINITY, 0}, INFINITY);
}

}  // namespace
}  // namespace assay::test
