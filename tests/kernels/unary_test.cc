#include "tests/oracle/unary.h"

#include <cmath>
#include <numeric>

#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

class Unary : public testing::TestWithParam<size_t> {
 protected:
  static void ExpectOracle(const Tensor& x, Tiers& tiers) {
    const oracle::UnaryFunction& function = oracle::UnaryFunctions()[GetParam()];
    std::vector<double> expected(x.size());
    for (int64_t i = 0; i < x.size(); ++i) {
      expected[i] = Apply(function, oracle::Element(x, i), x.type());
    }
    ExpectEverywhere(function.op_type, function.attributes, {x},
                     oracle::TensorOf(x.type(), x.shape(), expected), tiers);
  }
};

TEST_P(Unary, IsCorrectlyRoundedForEvery16BitInput) {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  Tiers tiers;
  for (const DataType type : {kFloat16, kBfloat16})
    ExpectOracle(Tensor::From({std::ssize(bits)}, bits).Reinterpreted(type), tiers);
}

// No float64 estimate decides a float64 result, so those all reach the exact tier.
TEST_P(Unary, IsCorrectlyRoundedForWiderInputs) {
  Random random(GetParam());
  Tiers tiers;
  for (const Values kind : {Values::kNormal, Values::kWide, Values::kPixels, Values::kSpecial}) {
    ExpectOracle(random.Make(kFloat32, {3001}, kind), tiers);
    const Tensor halves = random.Make(kFloat16, {501}, kind);
    std::vector<float> coarse(halves.size());  // These make ties.
    for (int64_t i = 0; i < halves.size(); ++i)
      coarse[i] = static_cast<float>(oracle::Element(halves, i));
    ExpectOracle(Tensor::From(halves.shape(), coarse), tiers);
    ExpectOracle(random.Make(kFloat64, {101}, kind), tiers);
  }
  if (oracle::UnaryFunctions()[GetParam()].op_type != std::string("Sqrt")) {
    EXPECT_GT(tiers.exact, 0);
  }
}

// The product 2^-25 + 2^-61 gives a tie if it is rounded on its own, or if its sum with 1/2 is
// rounded to float64.
TEST(HardSigmoid, RoundsOnceAndHasNoNegativeZero) {
  const auto in_vectors = [](std::vector<float> values) {
    while (values.size() < 37) values.push_back(values.end()[-4]);
    return Tensor::From({37}, values);
  };
  Tiers tiers;
  // 4097 * 16773121 is 2^36 + 1.
  ExpectEverywhere("HardSigmoid", "alpha=4097",
                   {in_vectors({16773121 * 0x1p-61F, INFINITY, -INFINITY, -NAN, 1, -1})},
                   in_vectors({0x1.000002p-1F, 1, 0, NAN, 1, 0}), tiers);
  ExpectEverywhere("HardSigmoid", "alpha=0.25 beta=0",
                   {in_vectors({-0.0F, -0x1p-149F, 0x1p-149F, 0x3p-149F})},
                   in_vectors({0, 0, 0, 0x1p-149F}), tiers);
}

INSTANTIATE_TEST_SUITE_P(Each, Unary, testing::Range<size_t>(0, oracle::UnaryFunctions().size()),
                         [](const auto& info) {
                           const oracle::UnaryFunction& function =
                               oracle::UnaryFunctions()[info.param];
                           return function.op_type +
                                  std::string(*function.attributes != '\0' ? "Tanh" : "");
                         });

}  // namespace
}  // namespace assay::test
