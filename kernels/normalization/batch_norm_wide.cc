#include "kernels/normalization/batch_norm_wide.h"

#include <algorithm>
#include <cmath>

#include "kernels/formula/evaluate.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/formula/wide_mix.h"

namespace assay::kernels {
namespace {

constexpr int64_t kFewestPerChannel = 512;  // These pay for working out a channel's two numbers.
constexpr int64_t kShortestRow = 16;
constexpr int64_t kToleratedShare = 512;  // One refined output in this many.

// A formula's elements as wide balls. The low part is the rest, rounded once, so it is within u of
// itself or has underflowed.
class WideValues {
 public:
  WideValues(const Expr& formula, Context& context)
      : high_(Evaluate(formula, {DataType::kFloat64}, context)),
        low_(Evaluate(formula - high_, {DataType::kFloat64}, context)) {
    for (const double low : low_.values<double>())
      radii_.push_back(2 * kRoundoff * std::abs(low) + kTiny);
  }

  WideArray operator[](int64_t i) const {
    return {&high_.values<double>()[i], &low_.values<double>()[i], &radii_[i]};
  }

 private:
  Tensor high_;
  Tensor low_;
  std::vector<double> radii_;
};

}  // namespace

Tensor TryWideAffine(const Expr& formula, const Tensor& x, const Expr& slope, const Expr& offset,
                     Context& context) {
  const int64_t channels = x.shape()[1];
  const int64_t length = x.shape()[2];
  if (length < kShortestRow || x.shape()[0] * length < kFewestPerChannel) return {};
  const WideValues slopes(slope, context);
  const WideValues offsets(offset, context);
  const WideMixRoutines& routines = RoutinesFor<WideMixRoutines>(context.isa);
  Tensor out(x.type(), x.shape());
  std::atomic<int64_t> allowance = 16 + x.size() / kToleratedShare;
  ParallelFor(context, x.size(), int64_t{64} * kBlock, [&](int64_t first, int64_t last) {
    ExactEvaluator exact(formula, context);
    Balls sums;
    double results[kBlock];
    while (first < last && allowance >= 0) {
      const int count = BlockLength(first, std::min(last, first + length - first % length));
      const int64_t channel = first / length % channels;
      const WideArray start = offsets[channel];
      std::ranges::fill(sums.mid, *start.high);
      std::ranges::fill(sums.low, *start.low);
      std::ranges::fill(sums.radius, *start.radius);
      routines.add_row({&x.values<double>()[first]}, slopes[channel], /*from_zero=*/false, count,
                       sums);
      const bool has_open = routines.settle(sums, 1, count, results);
      double* to = &out.mutable_values<double>()[first];
      std::copy_n(results, count, to);
      for (int i = 0; has_open && i < count; ++i) {
        if (std::isnan(to[i]) && --allowance >= 0) exact.Round(first + i, {x.type()}, to + i);
      }
      first += count;
    }
  });
  return allowance >= 0 ? out : Tensor();
}

}  // namespace assay::kernels
