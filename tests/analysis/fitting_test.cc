#include "analysis/diagnose/fitting.h"

#include <gtest/gtest.h>

namespace assay::analysis {
namespace {

Settings FitTo(float gain) {
  std::vector<float> values = {1, -2, 4, 0.5, -8, 16};
  const Tensor own = Tensor::From({6}, values);
  for (float& value : values) value *= gain;
  return FitFactor("node", own, Tensor::From({6}, values), /*per_channel=*/false);
}

TEST(FitFactor, TakesNoSharedRoundingForAGain) {
  EXPECT_TRUE(FitTo(1.000003F).empty());
  EXPECT_TRUE(FitTo(0.999997F).empty());
  EXPECT_EQ(FitTo(1.00003F).size(), 1U);
  EXPECT_EQ(FitTo(0.9992F).size(), 1U);
}

}  // namespace
}  // namespace assay::analysis
