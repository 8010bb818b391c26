#include "kernels/formula/sums.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/formula/evaluate.h"
#include "kernels/formula/sum_routines.h"
#include "kernels/layout/block.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

// The bound of a plain sum grows with its length, and setting a formula up counts for less.
constexpr int64_t kLongestPlainRow = 1 << 12;

Tensor SumsByFormula(const Tensor& x, const Shape& axes, bool averages, Context& context) {
  return Evaluate(averages ? Mean(x, axes) : Sum(x, axes), {x.type()}, context);
}

// An exact sum's quotient may be rounded to float64 on the way, as in Resize. Otherwise the
// division and the settle test add 3u, and the spare u covers the radius's own roundings.
void RoundRowSums(const Tensor& x, int64_t length, bool averages, int64_t first, int count,
                  Tensor& out, Context& context) {
  Stretch rows[kBlock];
  for (int i = 0; i < count; ++i) rows[i] = {(first + i) * length, length};
  double sums[kBlock + kMaxLanes];
  double radii[kBlock + kMaxLanes];
  RoutinesFor<SumRoutines>(context.isa)
      .sum(x.values<float>().data(), {.count = count, .stretches = rows}, Summand::kValue, sums,
           radii);
  std::fill_n(sums + count, kMaxLanes, 0.0);
  std::fill_n(radii + count, kMaxLanes, 0.0);
  const double divisor = averages ? static_cast<double>(length) : 1;
  for (int i = 0; i < count; ++i) {
    sums[i] /= divisor;
    radii[i] = radii[i] == 0 ? 0 : radii[i] / divisor + 4 * kRoundoff * std::abs(sums[i]);
  }
  int unsettled[kBlock];
  const int open =
      RoutinesFor<RowRoutines>(context.isa)
          .settle({out.type()}, sums, radii, count, MutableElementAt(out, first), unsettled);
  if (open == 0) return;

  // They share one formula, since setting it up takes longer than a row does.
  Tensor hard(x.type(), {open, length});
  for (int i = 0; i < open; ++i) {
    std::copy_n(&x.values<float>()[rows[unsettled[i]].start], length,
                &hard.mutable_values<float>()[i * length]);
  }
  const Tensor y = SumsByFormula(hard, {1}, averages, context);
  for (int i = 0; i < open; ++i)
    out.mutable_values<float>()[first + unsettled[i]] = y.values<float>()[i];
}

}  // namespace

Plan PlanSums(const TensorType& x, const Shape& axes, bool averages, Shape result) {
  const auto rank = static_cast<int>(x.shape.size());
  const int first_axis = rank - static_cast<int>(axes.size());
  const int64_t length = ElementCount(x.shape, first_axis, rank);
  const bool has_rows = x.type == DataType::kFloat32 && axes == Iota(first_axis, rank) &&
                        length >= kPieceLanes && length <= kLongestPlainRow;
  return [=, result = std::move(result)](const Tensor& given, Context& context) {
    if (!has_rows) return SumsByFormula(given, axes, averages, context).Reshaped(result);
    Tensor out(given.type(), result);
    const auto compute = [&](int64_t first, int64_t last) {
      for (; first < last; first += kBlock)
        RoundRowSums(given, length, averages, first, BlockLength(first, last), out, context);
    };
    ParallelFor(context, out.size(), RoundUp((1 << 16) / length, kMaxLanes), std::cref(compute));
    return out;
  };
}

}  // namespace assay::kernels
