#include <cmath>

#include "tests/oracle/kernels.h"
#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

// Some lie on pixels or half way between, and some are too small for g + 1 to be exact.
Tensor RandomGrid(Random& random, DataType type, const Shape& shape) {
  const int64_t kind = random.Between(0, 3);
  std::vector<double> values(oracle::Count(shape));
  for (double& g : values) {
    const double any = random.Uniform(-1, 1);
    g = oracle::Round(
        random.OneOf({1.3 * any, kind == 0 ? std::round(12 * any) / 8 : any,
                      kind == 1 ? std::ldexp(any, -70) : any, kind == 2 ? 9 * any : any}),
        type);
  }
  return oracle::TensorOf(type, shape, values);
}

void ExpectOracle(Random& random, const Shape& shape, const Shape& points, Tiers& tiers) {
  const DataType type = random.FloatType();
  const Tensor x = random.Make(type, shape, random.Kind());
  const Tensor grid = RandomGrid(random, random.OneOf({type, kFloat32}),
                                 Joined(Joined({shape[0]}, points), {std::ssize(points)}));
  const GridSampleOptions options{random.OneOf({"linear", "linear", "cubic", "nearest"}),
                                  random.OneOf({"zeros", "border", "reflection"}),
                                  random.Between(0, 1) == 0};
  ExpectEverywhere("GridSample",
                   fmt::format("mode={} padding_mode={} align_corners={:d}", options.mode,
                               options.padding_mode, options.align_corners),
                   {x, grid}, oracle::GridSample(x, grid, options), tiers);
}

TEST(GridSample, MatchesTheOracleInEveryMode) {
  Tiers tiers;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Shape shape = {random.Between(1, 2), random.OneOf<int64_t>({1, 2, 3, 4, 5, 8, 9, 17})};
    Shape points;
    for (int64_t axes = random.OneOf({1, 2, 2, 2, 3, 3, 4}), axis = 0; axis < axes; ++axis) {
      shape.push_back(random.Between(1, 16 / axes));
      points.push_back(axis + 1 < axes ? 1 : axes > 2 ? random.Between(1, 9) : random.EdgeLength());
    }
    ExpectOracle(random, shape, points, tiers);
  }
  EXPECT_GT(tiers.second, 0);
  EXPECT_GT(tiers.exact, 0);
}

TEST(GridSample, MatchesTheOracleOnManyPointsAndChannels) {
  Tiers tiers;
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto [shape, points] = random.OneOf<std::pair<Shape, Shape>>({{{1, 3, 16, 24}, {23, 29}},
                                                                        {{1, 70, 4, 8}, {5, 13}},
                                                                        {{2, 9, 8, 8}, {11, 17}},
                                                                        {{1, 2, 70, 90}, {3, 50}}});
    ExpectOracle(random, shape, points, tiers);
  }
}

// The last group overlaps the one before, or is whole.
TEST(GridSample, MatchesTheOracleInGroupsOfChannels) {
  Tiers tiers;
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    ExpectOracle(random, {1 + seed % 2, random.OneOf<int64_t>({128, 131, 150}), 3, 5},
                 {1, seed % 4 == 0 ? 135 : 9}, tiers);
  }
}

// Few enough points are hard that the kernel for few channels keeps going.
TEST(GridSample, MatchesTheOracleOnColourImages) {
  Tiers tiers;
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape shape = {2, random.Between(1, 4), random.Between(2, 5), random.Between(2, 9)};
    const Tensor x = random.Make(seed % 3 == 0 ? kFloat16 : kFloat32, shape, random.Kind());
    const DataType grid_type = random.OneOf({x.type(), x.type(), kFloat16, kFloat32});
    std::vector<double> values(4 * random.OneOf({8, 13, 64, 65, 127}));
    // Coarse values make ties.
    const double steps = seed % 4 < 2 ? 8 : 0x1p40;
    for (double& g : values) g = std::round(random.Uniform(-1.6, 1.6) * steps) / steps;
    for (const double g : {0.0, 1.0, -1.0, 0.5, 0x1p-24, 0x1p-28, -0x1p-60, 0x1p-149,
                           grid_type == kFloat16 ? 6e4 : 1e30})
      values[random.Between(0, std::ssize(values) - 1)] = g;
    for (double& g : values) g = oracle::Round(g, grid_type);
    const Tensor grid = oracle::TensorOf(grid_type, {2, 1, std::ssize(values) / 4, 2}, values);
    const GridSampleOptions options{"linear", random.OneOf({"zeros", "border"}), seed % 2 == 0};
    ExpectEverywhere("GridSample",
                     fmt::format("padding_mode={} align_corners={:d}", options.padding_mode,
                                 options.align_corners),
                     {x, grid}, oracle::GridSample(x, grid, options), tiers);
  }
}

// Float64 drops the last term, so the sum must not pass for exact.
TEST(Bound, OfExactPlanarSums) {
  const Tensor x = Tensor::From<float>({1, 1, 2, 2}, {2, 2, 0x1p-22F, 0x1p-52F});
  std::vector<double> grid(128, -0.5);
  grid[0] = grid[1] = 0;
  std::vector<float> y(64, 2);
  y[0] = 0x1.000002p0F;
  Tiers tiers;
  ExpectEverywhere("GridSample", "", {x, oracle::TensorOf(kFloat16, {1, 1, 64, 2}, grid)},
                   Tensor::From({1, 1, 1, 64}, y), tiers);
}

TEST(GridSample, TreatsOneGridValueAmongManyThatIsNotFinite) {
  const Tensor x = Tensor::From<float>({1, 1, 2, 2}, {1, 2, 4, 8});
  std::vector<float> grid(128, -0.5F);
  std::ranges::copy(std::vector{NAN, 0.0F, 9.0F, NAN, INFINITY, -0.5F, -0.5F, -INFINITY},
                    grid.begin());
  Tiers tiers;
  for (const bool zeros : {true, false}) {
    std::vector<float> y = {NAN, NAN, zeros ? 0.0F : 2.0F, zeros ? 0.0F : 1.0F};
    y.resize(64, 1);
    ExpectEverywhere("GridSample", zeros ? "padding_mode=zeros" : "padding_mode=border",
                     {x, Tensor::From({1, 1, 64, 2}, grid)}, Tensor::From({1, 1, 1, 64}, y), tiers);
  }
}

// At the centre of four pixels, two huge ones cancel, and float64 loses a small one before them.
TEST(GridSample, AllowsForTheLargestValueWhereverItLies) {
  constexpr int64_t kSide = 256;
  const std::pair<int64_t, int64_t> cases[] = {{1, 0},   {1, 128}, {1, 254},  {3, 0},
                                               {3, 127}, {8, 5},   {11, 128}, {8, 254}};
  for (const auto& [channels, corner] : cases) {
    Random random(corner);
    Tensor x = random.Make(kFloat32, {1, channels, kSide, kSide}, Values::kNormal);
    float* square =
        &x.mutable_values<float>()[(channels - 1) * kSide * kSide + corner * (kSide + 1)];
    square[1] = 0x1p60F;
    square[kSide] = -0x1p60F;
    const float centre = static_cast<float>(2 * corner + 2) / kSide - 1;
    const Tensor grid = Tensor::From<float>({1, 1, 1, 2}, {centre, centre});
    Tiers tiers;
    ExpectEverywhere("GridSample", "", {x, grid},
                     oracle::GridSample(x, grid, {"linear", "zeros", false}), tiers);
    EXPECT_GT(tiers.second, 0);
  }
}

// In most orders, a sum in two parts loses the small values.
TEST(GridSample, KeepsWhatIsLeftWhereFloat64ValuesCancelTwice) {
  std::vector<double> values = {0x1p200, -0x1p200, 0x1p100, -0x1p100, 1, 3, 0x1p-51, 0x1p-300};
  std::vector<double> x;
  for (Random random(0); x.size() < 800;) {
    for (int64_t i = 1; i < std::ssize(values); ++i)
      std::swap(values[i], values[random.Between(0, i)]);
    x.insert(x.end(), values.begin(), values.end());
  }
  Tiers tiers;
  ExpectEverywhere(
      "GridSample", "",
      {Tensor::From({1, 100, 2, 2, 2}, x), Tensor::From<double>({1, 1, 1, 1, 3}, {0, 0, 0})},
      Tensor::From({1, 100, 1, 1, 1}, std::vector(100, 0.5 + 0x1p-53)), tiers);
}

// The one value lies in a far corner of the taps, where the product of the weights is least.
TEST(GridSample, MatchesTheOracleWhereWeightsUnderflow) {
  Tiers tiers;
  for (int seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const bool cubic = seed % 2 == 0;
    const int64_t axes = cubic ? random.Between(2, 4) : random.Between(5, 8);
    const Shape shape = Joined({1, 1}, Shape(axes, cubic ? 5 : 3));
    std::vector<float> x(oracle::Count(shape));
    x.back() = random.OneOf({1.0F, -1.0F, 0x1p-149F, -0x1p-149F, INFINITY, -INFINITY});
    const Tensor grid = Tensor::From(Joined(Shape(axes + 1, 1), {axes}),
                                     std::vector(axes, random.OneOf({0x1p-149F, 0x1p-24F})));
    const GridSampleOptions options{cubic ? "cubic" : "linear"};
    ExpectEverywhere("GridSample", "mode=" + options.mode, {Tensor::From(shape, x), grid},
                     oracle::GridSample(Tensor::From(shape, x), grid, options), tiers);
  }
}

TEST(GridSample, TreatsGridValuesThatAreNotFinite) {
  const Tensor x = Tensor::From<float>({1, 1, 3}, {1, 2, 4});
  const Tensor grid = Tensor::From<float>({1, 3, 1}, {NAN, -INFINITY, INFINITY});
  Tiers tiers;
  ExpectEverywhere("GridSample", "padding_mode=zeros", {x, grid},
                   Tensor::From<float>({1, 1, 3}, {NAN, 0, 0}), tiers);
  ExpectEverywhere("GridSample", "padding_mode=border", {x, grid},
                   Tensor::From<float>({1, 1, 3}, {NAN, 1, 4}), tiers);
  ExpectEverywhere("GridSample", "padding_mode=reflection", {x, grid},
                   Tensor::From<float>({1, 1, 3}, {NAN, NAN, NAN}), tiers);
}

}  // namespace
}  // namespace assay::test
