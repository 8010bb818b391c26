// Operators that work along axes or windows, in every layout that their kernels tell apart.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

using oracle::Element;
using oracle::Number;
using Line = std::vector<double>;

// Short and long axes, in every order.
Shape RandomShape(Random& random) {
  Shape shape = {random.Between(1, 3), random.EdgeLength(), random.OneOf<int64_t>({1, 2, 9, 40})};
  if (random.Between(0, 4) == 0)
    shape = {1, random.Between(1, 3), random.OneOf<int64_t>({270, 1100})};
  for (int i = 0; i < 3; ++i) std::swap(shape[i], shape[random.Between(0, 2)]);
  return shape;
}

// Replaces each line along the axis with `length` values.
template <class Function>
Tensor MapLines(const Tensor& x, int axis, int64_t length, DataType type,
                const Function& function) {
  Shape shape = x.shape();
  const int64_t count = std::exchange(shape[axis], length);
  const int64_t inner = oracle::Count({shape.begin() + axis + 1, shape.end()});
  Line results(oracle::Count(shape));
  for (int64_t number = 0; number < x.size() / count; ++number) {
    Line line;
    for (int64_t i = 0; i < count; ++i)
      line.push_back(Element(x, (number / inner * count + i) * inner + number % inner));
    for (int64_t i = 0; const double y : function(line))
      results[(number / inner * length + i++) * inner + number % inner] = y;
  }
  if (type == kInt64) return Tensor::From(shape, Shape(results.begin(), results.end()));
  return oracle::TensorOf(type, shape, results);
}

// NaN wins, and -0 lies below +0.
double Extreme(const Line& line, double sign) {
  double best = -INFINITY;
  for (const double value : line) {
    const double x = sign * value;
    if (std::isnan(x)) return NAN;
    if (x > best || (x == best && !std::signbit(x))) best = x;
  }
  return sign * best;
}

Number Total(const Line& line) { return std::accumulate(line.begin(), line.end(), Number()); }

class Lines : public testing::Test {
 protected:
  template <class Body>
  static void ForEachCase(int count, const Body& body) {
    for (int seed = 0; seed < count; ++seed) {
      SCOPED_TRACE(seed);
      Random random(seed);
      const DataType type = random.OneOf({kFloat32, kFloat32, kFloat32, kFloat16, kBfloat16});
      body(random.Make(type, RandomShape(random), static_cast<Values>(seed % 7)),
           static_cast<int>(random.Between(0, 2)), random);
    }
  }

  Tiers tiers_;
};

TEST_F(Lines, AreReduced) {
  ForEachCase(70, [&](const Tensor& x, int axis, Random&) {
    const auto expect = [&](const char* op_type, const auto& reduce) {
      ExpectEverywhere(
          op_type, "", {x, Tensor::From<int64_t>({1}, {axis})},
          MapLines(x, axis, 1, x.type(), [&](const Line& line) { return Line{reduce(line)}; }),
          tiers_);
    };
    const auto sum_of = [&](const auto& term) {
      return [&, term](const Line& line) {
        Number sum;
        for (const double value : line) sum = sum + term(value, std::ssize(line));
        return oracle::Round(sum, x.type());
      };
    };
    expect("ReduceMean",
           sum_of([](double v, int64_t n) { return Number(v) * oracle::Ratio(1, n); }));
    expect("ReduceL1", sum_of([](double v, int64_t) { return Number(std::abs(v)); }));
    expect("ReduceSumSquare", sum_of([](double v, int64_t) { return Number(v) * v; }));
    expect("ReduceMax", [](const Line& line) { return Extreme(line, 1); });
    expect("ReduceMin", [](const Line& line) { return Extreme(line, -1); });
  });
}

TEST_F(Lines, HaveRunningSums) {
  ForEachCase(70, [&](const Tensor& x, int axis, Random& random) {
    const int64_t exclusive = random.Between(0, 1);
    const int64_t reverse = random.Between(0, 1);
    const auto sums = [&](Line line) {
      if (reverse != 0) std::ranges::reverse(line);
      Number sum;
      for (double& value : line) {
        const Number before = std::exchange(sum, sum + value);
        value = oracle::Round(exclusive != 0 ? before : sum, x.type());
      }
      if (reverse != 0) std::ranges::reverse(line);
      return line;
    };
    ExpectEverywhere("CumSum", fmt::format("exclusive={} reverse={}", exclusive, reverse),
                     {x, Tensor::From<int64_t>({}, {axis})},
                     MapLines(x, axis, x.shape()[axis], x.type(), sums), tiers_);
  });
}

TEST_F(Lines, AreRanked) {
  ForEachCase(70, [&](const Tensor& x, int axis, Random& random) {
    const int64_t largest = random.Between(0, 1);
    const auto order = [&](const Line& line, bool prefers_last) {
      Line places(line.size());
      std::iota(places.begin(), places.end(), 0);
      if (prefers_last) std::ranges::reverse(places);
      const auto key = [&](double place) {
        const double value = line[static_cast<size_t>(place)];
        return std::isnan(value) ? std::pair(1, 0.0) : std::pair(0, value);
      };
      std::ranges::stable_sort(places, [&](double a, double b) {
        return largest != 0 ? key(b) < key(a) : key(a) < key(b);
      });
      return places;
    };
    const bool last = random.Between(0, 1) != 0;
    ExpectEverywhere(
        largest != 0 ? "ArgMax" : "ArgMin",
        fmt::format("axis={} select_last_index={:d}", axis, last), {x},
        MapLines(x, axis, 1, kInt64, [&](const Line& line) { return Line{order(line, last)[0]}; }),
        tiers_);

    const int64_t count = random.Between(1, std::min<int64_t>(x.shape()[axis], 60));
    const auto top = [&](const Line& line) {
      Line values = order(line, false);
      values.resize(count);
      for (double& value : values) value = line[static_cast<size_t>(value)];
      return values;
    };
    ExpectEverywhere("TopK", fmt::format("axis={} largest={}", axis, largest),
                     {x, Tensor::From<int64_t>({1}, {count})},
                     MapLines(x, axis, count, x.type(), top), tiers_);
  });
}

void ExpectSoftmax(const Tensor& x, int axis, bool is_log, Tiers& tiers) {
  const DataType type = x.type();
  const auto softmax = [&](Line line) {
    oracle::Float sum(200);
    oracle::Float y(200);
    const auto weight = [&, peak = Extreme(line, 1)](double value) {
      mpfr_set_d(*y, value, MPFR_RNDN);
      mpfr_sub_d(*y, *y, peak, MPFR_RNDN);
      mpfr_exp(*y, *y, MPFR_RNDN);
      return *y;
    };
    mpfr_set_zero(*sum, 1);
    for (const double value : line) mpfr_add(*sum, *sum, weight(value), MPFR_RNDN);
    for (double& value : line) {
      mpfr_div(*y, weight(value), *sum, MPFR_RNDN);
      if (is_log) mpfr_log(*y, *y, MPFR_RNDN);
      value = oracle::Round(*y, type);
    }
    return line;
  };
  ExpectEverywhere(is_log ? "LogSoftmax" : "Softmax", fmt::format("axis={}", axis), {x},
                   MapLines(x, axis, x.shape()[axis], type, softmax), tiers);
}

TEST_F(Lines, HaveASoftmax) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DataType type = random.OneOf({kFloat32, kFloat32, kFloat16});
    const Shape shape = seed < 4 ? Shape{2, 1, 3069 + 3 * seed} : RandomShape(random);
    const auto axis = static_cast<int>(seed < 4 ? 2 : random.Between(0, 2));
    // Around zero and far from it, close together and masked.
    const double centre = random.OneOf({0.0, 0.0, 250.0, -9000.0});
    const double spread = random.OneOf({1e-6, 3.0, 12.0});
    Line values(oracle::Count(shape));
    for (double& value : values) {
      value = oracle::Round(centre + spread * random.Uniform(-1, 1), type);
      if (seed % 4 == 0 && random.Between(0, 5) == 0) value = -INFINITY;
    }
    const Tensor x = oracle::TensorOf(type, shape, values);
    const bool is_log = seed % 2 == 1 || seed % 8 == 0;
    ExpectSoftmax(x, axis, is_log, tiers_);
  }
}

// The softmax of {x, 0} or its logarithm lies within 14 last places of float64 from a midpoint, by
// a search of all float32 x from 1/4 to 16 in magnitude.
TEST_F(Lines, SettleASoftmaxNearAMidpointInTheSecondTier) {
  const std::vector<float> hard[] = {
      {0x1.1bff5ep-2F, 0x1.65937p-2F, -0x1.32c9ap-1F, -0x1.c9bb96p+3F},
      {0x1.605a5ap-2F, 0x1.c4490ap-2F, -0x1.afed68p+0F, -0x1.47f11p+2F, 0x1.2ab37ep+3F}};
  for (const bool is_log : {false, true}) {
    for (const float value : hard[is_log ? 1 : 0]) {
      for (const auto& [length, inner] : {std::pair<int64_t, int64_t>{2, 1}, {9000, 1}, {40, 9}}) {
        std::vector<float> x(length * inner, -INFINITY);
        std::fill_n(x.begin(), inner, value);
        std::fill_n(x.end() - inner, inner, 0.0F);
        Tiers tiers;
        ExpectSoftmax(Tensor::From({1, length, inner}, x), 1, is_log, tiers);
        EXPECT_GT(tiers.second, 0) << value;
        EXPECT_EQ(tiers.exact, 0) << value;
      }
    }
  }
}

// Many differences from the peak are ties, which the tiny logarithm of the sum breaks.
TEST_F(Lines, SettleALogSoftmaxBelowAHighPeakInTheSecondTier) {
  Random random(0);
  for (const float peak : {40.3F, 70.7F, 300.1F}) {
    std::vector<float> x(100, peak);
    for (size_t i = 1; i < x.size(); ++i)
      x[i] = std::ldexp(
          std::round(std::ldexp(
              static_cast<float>(random.Uniform(-2, 2)) + (peak > 99 ? 230.0F : 0.0F), 20)),
          -20);
    ExpectSoftmax(Tensor::From({1, 100, 1}, x), 1, /*is_log=*/true, tiers_);
  }
  EXPECT_GT(tiers_.second, 0);
  EXPECT_EQ(tiers_.exact, 0);
}

TEST(Pools, MatchTheOracle) {
  Tiers tiers;
  for (int seed = 0; seed < 140; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t axes = random.Between(1, 3);
    Shape shape = {1, random.Between(1, 3)};
    Shape result = shape;
    Shape taps;
    Shape strides;
    Shape dilations;
    Shape pads;
    for (int64_t a = 0; a < axes; ++a) {
      taps.push_back(random.Between(1, a + 1 == axes ? 5 : 3));
      strides.push_back(random.OneOf({1, 2, 2, 3, 4, 5}));
      dilations.push_back(random.OneOf({1, 1, 2}));
      pads.push_back(random.Between(0, taps[a] / 2));
      const int64_t reach = (taps[a] - 1) * dilations[a] + 1;
      shape.push_back(reach + (a + 1 == axes ? random.EdgeLength() - 1 : random.Between(0, 3)));
      result.push_back((shape.back() + 2 * pads[a] - reach) / strides[a] + 1);
    }
    const DataType type = random.OneOf({kFloat32, kFloat32, kFloat16, kUint8});
    const Tensor x = random.Make(type, shape, static_cast<Values>(seed % 7));
    Line maxima;
    Line averages;
    for (int64_t i = 0; i < oracle::Count(result); ++i) {
      const Shape at = oracle::PositionOf(i, result);
      Line window;
      for (int64_t t = 0; t < oracle::Count(taps); ++t) {
        const Shape tap = oracle::PositionOf(t, taps);
        int64_t index = at[1];
        for (int64_t a = 0; a < axes && index >= 0; ++a) {
          const int64_t place = at[2 + a] * strides[a] + tap[a] * dilations[a] - pads[a];
          index = place < 0 || place >= shape[2 + a] ? -1 : index * shape[2 + a] + place;
        }
        if (index >= 0) window.push_back(Element(x, index));
      }
      maxima.push_back(Extreme(window, 1));
      averages.push_back(oracle::Round(Total(window) * oracle::Ratio(1, std::ssize(window)), type));
    }
    const std::string attributes =
        fmt::format("kernel_shape={0} strides={1} dilations={2} pads={3},{3}", fmt::join(taps, ","),
                    fmt::join(strides, ","), fmt::join(dilations, ","), fmt::join(pads, ","));
    ExpectEverywhere("MaxPool", attributes, {x}, oracle::TensorOf(type, result, maxima), tiers);
    if (type == kUint8) continue;
    ExpectEverywhere("AveragePool", attributes, {x}, oracle::TensorOf(type, result, averages),
                     tiers);
  }
}

}  // namespace
}  // namespace assay::test
