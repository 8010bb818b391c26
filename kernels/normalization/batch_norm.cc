#include "kernels/normalization/batch_norm.h"

#include <cmath>
#include <optional>

#include "base/fail.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/formula/evaluate.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/gemm/contraction.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/normalization/batch_norm_routines.h"
#include "kernels/normalization/batch_norm_wide.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kShortestRow = 16;

// Declines non-finite parameters, and rational slopes: those give exact ties, which only the
// general evaluator's measured errors settle.
std::optional<std::vector<ChannelMap>> ChannelMaps(const BatchNormParameters& p) {
  for (const Tensor* tensor : {&p.scale, &p.bias, &p.mean, &p.variance}) {
    if (!FitsFloat32(tensor->type())) return std::nullopt;
  }
  std::vector<ChannelMap> maps;
  for (int64_t c = 0; c < p.scale.size(); ++c) {
    const double square = ReadDouble(p.variance, c) + p.epsilon;
    const double root = std::sqrt(square);
    const ChannelMap map{ReadDouble(p.mean, c), ReadDouble(p.scale, c) / root,
                         ReadDouble(p.bias, c) + 0.0};
    if (!std::isfinite(map.mean + map.slope + map.bias + root) ||
        std::fma(root, root, -square) == 0) {
      return std::nullopt;
    }
    maps.push_back(map);
  }
  return maps;
}

}  // namespace

Expr Normalized(const Expr& x, const Expr& mean, const Expr& variance, double epsilon,
                const Expr& scale, const Expr& bias) {
  return (x - mean) / Sqrt(variance + epsilon) * scale + bias;
}

Tensor BatchNorm(const Tensor& x, const BatchNormParameters& parameters, Context& context) {
  ASSAY_ASSERT(x.rank() == 3 && IsFloat(x.type()) && IsFloat32Value(parameters.epsilon));
  const int64_t channels = x.shape()[1];
  const int64_t length = x.shape()[2];
  const auto column = [&](const Tensor& tensor) {
    ASSAY_ASSERT(tensor.size() == channels);
    return tensor.Reshaped({channels, 1});
  };
  const Expr formula =
      Normalized(x, column(parameters.mean), column(parameters.variance), parameters.epsilon,
                 column(parameters.scale), column(parameters.bias));
  const auto maps =
      FitsFloat32(x.type()) && length >= kShortestRow ? ChannelMaps(parameters) : std::nullopt;
  if (!maps) {
    Tensor out;
    if (x.type() == DataType::kFloat64) {
      const Expr slope =
          column(parameters.scale) / Sqrt(Expr(column(parameters.variance)) + parameters.epsilon);
      out = TryWideAffine(formula, x, slope,
                          column(parameters.bias) - column(parameters.mean) * slope, context);
    }
    if (!out) out = Evaluate(formula, {x.type()}, context);
    if (parameters.rectifies) Rectify(out, context);
    return out;
  }

  Tensor out(x.type(), x.shape());
  const BatchNormRoutines& routines = RoutinesFor<BatchNormRoutines>(context.isa);
  ParallelFor(context, x.size(), int64_t{32} * kBatchNormRow, [&](int64_t first, int64_t last) {
    ExactEvaluator exact(formula, context);
    int unsettled[kBatchNormRow];
    while (first < last) {
      const auto count = static_cast<int>(
          std::min({last - first, length - first % length, int64_t{kBatchNormRow}}));
      const int open = routines.normalize(x.type(), ElementAt(x, first), count,
                                          (*maps)[first / length % channels],
                                          MutableElementAt(out, first), unsettled);
      for (int i = 0; i < open; ++i) {
        exact.Round(first + unsettled[i], {x.type()}, MutableElementAt(out, first + unsettled[i]));
      }
      if (parameters.rectifies)
        RoutinesFor<GemmRoutines>(context.isa)
            .rectify(x.type(), MutableElementAt(out, first), count);
      first += count;
    }
  });
  return out;
}

}  // namespace assay::kernels
