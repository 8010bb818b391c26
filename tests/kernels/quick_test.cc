// The first tier of formulas: its estimates must lie within the bound that it works out.

#include "kernels/formula/quick.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "kernels/formula/curve_routines.h"
#include "tests/oracle/unary.h"
#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

using kernels::Expr;
using kernels::Isa;
using kernels::QuickFormula;
using oracle::Float;

constexpr mpfr_rnd_t kNear = MPFR_RNDN;
constexpr int kCount = kernels::kQuickRun;

std::optional<QuickFormula> QuickFormulaOf(const Expr& formula) {
  kernels::Context context;
  kernels::BallCache cache;
  return QuickFormula::Of(kernels::Program(formula, {0}, cache, context));
}

struct Case {
  const char* name;
  Expr (*formula)(const Expr& x);
  void (*oracle)(mpfr_ptr x);  // In place.
  double lowest;
  double highest;
};

template <int (*kFunction)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)>
void InPlace(mpfr_ptr x) {
  kFunction(x, x, kNear);
}

void Sigmoid(mpfr_ptr x) {
  mpfr_neg(x, x, kNear);
  mpfr_exp(x, x, kNear);
  mpfr_add_ui(x, x, 1, kNear);
  mpfr_ui_div(x, 1, x, kNear);
}

// An argument with the errors of many products, for a function to magnify.
constexpr double kAlmostOne = 1 + 0x1p-8;
Expr Blurred(const Expr& x) {
  Expr y = x;
  for (int i = 0; i < 80; ++i) y = y * kAlmostOne;
  return y;
}

template <void (*kFunction)(mpfr_ptr)>
void OfBlurred(mpfr_ptr x) {
  for (int i = 0; i < 80; ++i) mpfr_mul_d(x, x, kAlmostOne, kNear);
  kFunction(x);
}

std::vector<Case> Cases() {
  return {
      {"Exp", kernels::Exp, InPlace<mpfr_exp>, -400, 400},
      {"Expm1", kernels::Expm1, InPlace<mpfr_expm1>, -500, 400},
      {"Log", kernels::Log, InPlace<mpfr_log>, 0, 3},
      {"Log1p", kernels::Log1p, InPlace<mpfr_log1p>, -0.999, 3},
      {"Sigmoid", kernels::Sigmoid, Sigmoid, -400, 500},
      {"Tanh", kernels::Tanh, InPlace<mpfr_tanh>, -25, 25},
      {"Erf", kernels::Erf, InPlace<mpfr_erf>, -6, 6},
      {"Erfc", kernels::Erfc, InPlace<mpfr_erfc>, -13, 12},
      {"Sin", kernels::Sin, InPlace<mpfr_sin>, -1e6, 1e6},
      {"Cos", kernels::Cos, InPlace<mpfr_cos>, -1e6, 1e6},
      {"Atan", kernels::Atan, InPlace<mpfr_atan>, -9, 9},
      {"Pow", [](const Expr& x) { return Pow(x, 31.0); },
       [](mpfr_ptr x) { mpfr_pow_ui(x, x, 31, kNear); }, 1e-2, 4e5},
      {"BlurredSqrt", [](const Expr& x) { return Sqrt(Blurred(x)); }, OfBlurred<InPlace<mpfr_sqrt>>,
       0, 9},
      {"BlurredExp", [](const Expr& x) { return Exp(Blurred(x)); }, OfBlurred<InPlace<mpfr_exp>>,
       -292, 292},
      {"BlurredErfc", [](const Expr& x) { return Erfc(Blurred(x)); }, OfBlurred<InPlace<mpfr_erfc>>,
       0, 8.7},
  };
}

class QuickFunction : public testing::TestWithParam<Case> {};

TEST_P(QuickFunction, StaysWithinItsBound) {
  const Case& c = GetParam();
  Random random(0);
  std::vector<float> x(kCount);
  for (float& value : x) {
    const double scale = c.lowest > 0 ? 1 : random.OneOf({1.0, 1.0, 0x1p-4, 0x1p-10, 0x1p-90});
    value = static_cast<float>(random.Uniform(c.lowest, c.highest) * scale);
  }
  const std::optional<QuickFormula> quick = QuickFormulaOf(c.formula(Tensor::From({kCount}, x)));
  if (!quick) FAIL() << "it has no bound";

  // Without a bound, a float64 result is the estimate itself.
  kernels::QuickCode code = quick->Code();
  code.error = 0;
  std::vector<std::vector<double>> estimates;
  for (const Isa isa : kernels::UsableIsas()) {
    const void* input = x.data();
    ASSERT_EQ(kernels::RoutinesFor<kernels::QuickRoutines>(isa).round(
                  code, &input, kCount, {kFloat64}, estimates.emplace_back(kCount).data()),
              0);
  }
  Float exact(160);
  Float error(64);
  for (int i = 0; i < kCount; ++i) {
    mpfr_set_d(*exact, x[i], kNear);
    c.oracle(*exact);
    for (const std::vector<double>& y : estimates) {
      mpfr_sub_d(*error, *exact, y[i], kNear);
      ASSERT_LE(std::abs(mpfr_get_d(*error, kNear)), (quick->error - 0x2p-53) * std::abs(y[i]))
          << std::hexfloat << x[i];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, QuickFunction, testing::ValuesIn(Cases()),
                         [](const auto& info) { return info.param.name; });

TEST(QuickFormula, HasNoBoundWhereTermsMayCancelOrValuesLeaveTheRange) {
  const Expr x = Tensor::From<float>({2}, {1, 2});
  const Expr cube = x * x * x;
  EXPECT_TRUE(QuickFormulaOf(x * x - 1.0));
  EXPECT_FALSE(QuickFormulaOf(cube - 1.0));
  EXPECT_FALSE(QuickFormulaOf(Exp(x) + x));
  EXPECT_FALSE(QuickFormulaOf(Log(cube)));
  EXPECT_FALSE(QuickFormulaOf(Sin(cube)));
  EXPECT_FALSE(QuickFormulaOf(IfLess(cube, 1.0, x, 0.0)));
  EXPECT_TRUE(QuickFormulaOf(cube * cube));
  EXPECT_FALSE(QuickFormulaOf(cube * cube * x));
}

// x (1 + 2^-24 + gap) has a bound of 4u, and lies `gap` from a midpoint.
TEST(Bound, OfQuickFormulas) {
  for (const DataType type : {kFloat32, kFloat16}) {
    const double midpoint = type == kFloat32 ? 1 + 0x1p-24 : 1 + 0x1p-11;
    for (const Isa isa : kernels::UsableIsas()) {
      const auto is_open = [&](double gap) {
        const Tensor x = oracle::TensorOf(type, {70}, std::vector(70, 1.0));
        const std::optional<QuickFormula> quick =
            QuickFormulaOf(Expr(x) * (midpoint + gap * 0x1p-53));
        Tensor y(type, {70});
        const void* input = x.bytes();
        return !quick || kernels::RoutinesFor<kernels::QuickRoutines>(isa).round(
                             quick->Code(), &input, 70, {type}, y.mutable_bytes()) == 3;
      };
      for (const double side : {-1, 1}) {
        EXPECT_TRUE(is_open(2 * side)) << IsaName(isa);
        EXPECT_FALSE(is_open(10 * side)) << IsaName(isa);
      }
    }
  }
}

// The first inputs from `x` on whose results lie within `reach` u of a midpoint, by libm.
std::vector<float> NearMidpoints(const oracle::UnaryFunction& function, float x, double reach) {
  std::vector<float> found;
  for (; found.size() < 6; x = std::nextafter(x, INFINITY)) {
    const double y = function.screen(x);
    const double gap = reach * 0x1p-53 * y;
    if (static_cast<float>(y - gap) != static_cast<float>(y + gap)) found.push_back(x);
  }
  return found;
}

// An estimate that is off by all that its derivation allows still lies within its bound of these
// midpoints. Each stands in another group of a run, the last of which is partial. HardSwish comes
// that near only at subnormal inputs.
TEST(Bound, OfCurves) {
  using enum kernels::Curve;
  constexpr int kGroup = kernels::kQuickGroup;
  const std::tuple<kernels::Curve, std::string, double> curves[] = {
      {kExp, "Exp", 350},          {kSigmoid, "Sigmoid", 350},
      {kTanh, "Tanh", 350},        {kErf, "Erf", 800},
      {kGelu, "Gelu", 800},        {kGeluByTanh, "Geluapproximate=tanh", 800},
      {kHardSwish, "HardSwish", 3}};
  for (const auto& [curve, name, reach] : curves) {
    const auto function = std::ranges::find(oracle::UnaryFunctions(), name, [](const auto& one) {
      return std::string(one.op_type) + one.attributes;
    });
    std::vector<float> x(10 * kGroup + 9, 0.75F);
    for (int i = 0;
         const float near : NearMidpoints(*function, curve == kHardSwish ? 0 : 0.25F, reach))
      x[i++ * (2 * kGroup + 1)] = near;
    std::vector<float> y(x.size());
    for (const Isa isa : kernels::UsableIsas()) {
      EXPECT_EQ(kernels::RoutinesFor<kernels::CurveRoutines>(isa).round(
                    curve, kFloat32, x.data(), static_cast<int>(x.size()), y.data()),
                0b10101010101)
          << name << " " << IsaName(isa);
    }
  }
}

// Each of these has an argument that the first tier declines, or handles apart.
TEST(Pow, MatchesMpfrOnEveryKindOfBase) {
  Float base(64);
  Float power(256);
  for (const float exponent : {0.5F, -0.5F, 2.2F, -1.5F, 3.0F, 5.0F, -2.0F, 0.0F, INFINITY}) {
    for (const Values kind : {Values::kSpecial, Values::kSparse, Values::kWide, Values::kPixels}) {
      const Tensor x = Random(1).Make(kFloat32, {200}, kind);
      std::vector<double> expected;
      for (const float value : x.values<float>()) {
        mpfr_set_d(*base, value, kNear);
        mpfr_set_d(*power, exponent, kNear);
        mpfr_pow(*power, *base, *power, kNear);
        if (mpfr_zero_p(*power) != 0) mpfr_set_zero(*power, 1);
        expected.push_back(oracle::Round(*power, kFloat32));
      }
      Tiers tiers;
      ExpectEverywhere("Pow", "", {x, Tensor::From<float>({}, {exponent})},
                       oracle::TensorOf(kFloat32, {200}, expected), tiers);
    }
  }
}

}  // namespace
}  // namespace assay::test
