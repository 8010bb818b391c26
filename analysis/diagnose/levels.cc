#include "analysis/diagnose/levels.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnose/stretch.h"

namespace assay::analysis {
namespace {

// The product of the factors, for each element of `like`.
runtime::Reals Broadcast(const Tensors& factors, const Tensor& like) {
  Tensor product(DataType::kFloat32, like.shape());
  std::ranges::fill(product.mutable_values<float>(), 1.0F);
  for (const Tensor& factor : factors) product = Combined("Mul", product, factor);
  ASSAY_REQUIRE(product.size() == like.size(), "the SDK's levels do not fit their operand");
  return runtime::RealsOf(product);
}

}  // namespace

Operand AtLevels(const Operand& operand, const runtime::Levels& levels) {
  // A quantizer's few roundings in float32 move a level of up to 255 by less than this.
  constexpr double kNearTie = 0x1p-12;
  const Tensor& x = operand.value;
  const runtime::Reals steps = Broadcast(levels.step, x);
  const runtime::Reals lowest = levels.lowest ? Broadcast({levels.lowest}, x) : runtime::Reals();
  const runtime::Reals highest = levels.highest ? Broadcast({levels.highest}, x) : runtime::Reals();
  runtime::Reals values = runtime::RealsOf(x);
  runtime::Reals doubts = operand.doubt.each;
  doubts.resize(values.size());
  bool has_doubts = false;
  for (size_t i = 0; i < values.size(); ++i) {
    double count = steps[i] != 0 ? values[i] / steps[i] : 0;
    if (!lowest.empty() && !highest.empty())
      count = std::min(std::max(count, lowest[i]), highest[i]);
    const double origin = lowest.empty() ? 0 : lowest[i];
    const double level = origin + std::rint(count - origin);
    const double step = std::abs(steps[i]);
    const bool may_differ = (std::abs(level - count) + kNearTie) * step + doubts[i] > step / 2;
    values[i] = level * steps[i];
    doubts[i] = may_differ ? doubts[i] + step : 0;
    has_doubts |= may_differ;
  }
  if (!has_doubts) doubts.clear();
  return {runtime::TensorOf(values, x), {std::move(doubts)}};
}

}  // namespace assay::analysis
