// Reductions, Softmax and running totals.

#include "kernels/formula/sums.h"
#include "kernels/memo.h"
#include "kernels/normalization/softmax.h"
#include "kernels/sequence/prefix.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

using Reducer = Tensor (*)(const Call&, const Shape& axes);

Shape ReducedAxes(const Call& call) {
  const int rank = call[0].rank();
  Shape axes = NormalizedAxes(call.InputOrInts(1, "axes").value_or(Shape()), rank);
  if (axes.empty() && !call.Flag("noop_with_empty_axes")) axes = Iota(0, rank);
  std::ranges::sort(axes);
  return axes;
}

Shape ReducedShape(const Call& call, const Shape& axes) {
  const bool keeps = call.Flag("keepdims");
  Shape shape;
  for (int axis = 0; axis < call[0].rank(); ++axis) {
    const bool is_reduced = std::ranges::binary_search(axes, axis);
    if (keeps || !is_reduced) shape.push_back(is_reduced ? 1 : call[0].shape()[axis]);
  }
  return shape;
}

template <Reducer kReducer>
Tensor Reduce(const Call& call) {
  const Shape axes = ReducedAxes(call);
  return kReducer(call, axes).Reshaped(ReducedShape(call, axes));
}

template <Native kOperation>
Tensor Folded(const Call& call, const Shape& axes) {
  return call.Fold(kOperation, call[0], axes);
}

bool Wraps(const Call& call) { return !IsFloat(call[0].type()); }

Tensor ReduceSum(const Call& call) {
  const Shape axes = ReducedAxes(call);
  if (axes.empty()) return call[0];
  const Shape shape = ReducedShape(call, axes);
  if (Wraps(call)) return Folded<Native::kAdd>(call, axes).Reshaped(shape);
  return RoundSums(call, axes, /*averages=*/false, shape);
}

Tensor ReduceMean(const Call& call) {
  const Shape axes = ReducedAxes(call);
  return RoundSums(call, axes, /*averages=*/true, ReducedShape(call, axes));
}

Tensor Product(const Call& call, const Shape& axes) {
  return Wraps(call) ? Folded<Native::kMultiply>(call, axes)
                     : call.Round(kernels::Product(call[0], axes));
}

Tensor SumSquare(const Call& call, const Shape& axes) {
  const Expr x = call[0];
  return Wraps(call)
             ? call.Fold(Native::kAdd, call.Apply(Native::kMultiply, call[0], call[0]), axes)
             : call.Round(Sum(x * x, axes));
}

Tensor L1(const Call& call, const Shape& axes) {
  return Wraps(call) ? call.Fold(Native::kAdd, Unary<Native::kAbs>(call), axes)
                     : call.Round(Norm(call[0], 1, axes));
}

Tensor L2(const Call& call, const Shape& axes) { return call.Round(Norm(call[0], 2, axes)); }
Tensor LogSum(const Call& call, const Shape& axes) {
  return call.Round(Log(kernels::Sum(call[0], axes)));
}

// log(sum of exp(x - peak)). The peak's own 1 stays out of the sum, so a tiny rest keeps its
// digits.
Expr LogSumExpAbove(const Expr& x, const Expr& peak, const Shape& axes,
                    const std::function<Expr(const Expr&)>& counted = std::identity()) {
  return Log1p(Sum(counted(IfLess(x, peak, Exp(x - peak), 0.0)), axes) +
               (Sum(counted(IfLess(x, peak, 0.0, 1.0)), axes) - 1.0));
}

Tensor LogSumExp(const Call& call, const Shape& axes) {
  const Expr peak = Folded<Native::kMax>(call, axes);
  return call.Round(peak + LogSumExpAbove(call[0], peak, axes));
}

// An opset with the node's rule. Before 13, all axes from `axis` on count as one.
int AxisRuleOf(const Call& call) {
  return (call.opset() < 13) != call.TakesOther("axis_rule") ? 12 : 13;
}

Expr Shares(const Expr& exponents, const Shape& axes) {
  const Expr weight = Exp(exponents);
  return weight * (1.0 / Sum(weight, axes));
}

// The peak's own term is exp(peak - peak), so an infinite one makes the sum NaN, as in Softmax.
Expr LogShares(const Expr& x, const Expr& peak, const Shape& axes, const Expr& picked) {
  // NOLINTNEXTLINE(misc-redundant-expression)
  return (picked - peak) - (LogSumExpAbove(x, peak, axes) + (peak - peak));
}

template <bool kLog>
Tensor Softmax(const Call& call) {
  const Shape& shape = call[0].shape();
  const Shape axes = SoftmaxAxes(call, AxisRuleOf(call));
  const auto first = static_cast<int>(axes.front());
  const auto last = static_cast<int>(axes.back()) + 1;
  const Shape lines = {ElementCount(shape, 0, first), ElementCount(shape, first, last),
                       ElementCount(shape, last, call[0].rank())};
  const auto formula = [](const Tensor& x, Context& context) {
    const Expr peak = Fold(Native::kMax, x, {1}, context);
    return kLog ? LogShares(x, peak, {1}, x) : Shares(x - peak, {1});
  };
  const auto plan = [=](const Tensor& x, Context& context) {
    return kernels::Softmax(x.Reshaped(lines), {kLog, formula}, context).Reshaped(x.shape());
  };
  return call.Produce(TypeOf(call[0]), [&](Context& context) {
    return kernels::RunAndOffer(&call.node(), plan, call[0], context);
  });
}

// Each prefix is a sum of its own, over [outer, prefix, term, inner].
Tensor LogCumSumExp(const Call& call) {
  const Shape shape = AroundAxis(call[0].shape(), NormalizedAxis(call.Int("axis"), call[0].rank()));
  const int64_t length = shape[1];
  Tensor peaks = call[0].Reshaped(shape);
  for (int64_t reach = 1; reach < length; reach *= 2) {
    const Tensor earlier = call.Run(
        "Pad", {peaks, ListTensor({0, reach, 0, 0, -reach, 0}), ScalarOf(peaks.type(), -INFINITY)});
    peaks = call.Apply(Native::kMax, peaks, earlier);
  }
  const Expr peak = peaks.Reshaped({shape[0], length, 1, shape[2]});
  const Tensor places = Positions(call, length);
  const auto in_prefix = [&](const Expr& term) {
    return IfLess(AlongAxis(places, 1, 4), AlongAxis(places, 2, 4), 0.0, term);
  };
  const Expr x = call[0].Reshaped({shape[0], 1, length, shape[2]});
  return call.Round(peak + LogSumExpAbove(x, peak, {2}, in_prefix)).Reshaped(call[0].shape());
}

template <bool kProduct>
Tensor Cumulative(const Call& call) {
  const int axis = NormalizedAxis(call.Integer(1, "axis"), call[0].rank());
  const kernels::PrefixRule rule{kProduct, call.Flag("exclusive"), call.Flag("reverse")};
  return call.Produce(TypeOf(call[0]), [&](Context& context) {
    return PrefixTotals(call[0].Reshaped(AroundAxis(call[0].shape(), axis)), rule, context);
  });
}

// The axes became an input in opset `moved`.
AttributeSpecs Axes(int moved = 18) {
  return {Ints("axes").Until(moved), Flag("keepdims", true),
          Flag("noop_with_empty_axes").Since(moved)};
}

}  // namespace

Expr Norm(const Expr& x, int64_t p, const Shape& axes) {
  constexpr int64_t kLargestP = 1024;  // The exact powers grow with p.
  ASSAY_REQUIRE(p >= 1 && p <= kLargestP, "expected p between 1 and {}, got {}", kLargestP, p);
  if (p == 1) return Sum(Abs(x), axes);
  if (p == 2) return Sqrt(Sum(x * x, axes));
  const Expr power = static_cast<double>(p);
  return Pow(Sum(Pow(Abs(x), power), axes), 1.0 / power);
}

Tensor RoundSums(const Call& call, const Shape& axes, bool averages, const Shape& shape) {
  return call.Produce({call[0].type(), shape}, [&](Context& context) {
    return RunAndOffer(&call.node(), kernels::PlanSums(TypeOf(call[0]), axes, averages, shape),
                       call[0], context);
  });
}

Shape SoftmaxAxes(const Call& call, int64_t opset) {
  const int axis = NormalizedAxis(call.Int("axis"), call[0].rank());
  return Iota(axis, opset < 13 ? call[0].rank() : axis + 1);
}

Expr SoftmaxOf(const Call& call, const Tensor& x, const Shape& axes,
               const std::optional<Expr>& scale) {
  const Expr shifted = Expr(x) - call.Fold(Native::kMax, x, axes);
  return Shares(scale ? shifted * *scale : shifted, axes);
}

Expr LogSoftmaxOf(const Call& call, const Tensor& x, const Shape& axes, const Expr& picked) {
  return LogShares(x, call.Fold(Native::kMax, x, axes), axes, picked);
}

Operators ReductionOperators() {
  const AttributeSpec axis_rule = Fault("axis_rule", "own_opset other_opset");
  const Signature reducing("ni?", "data axes");
  const AttributeSpecs running = {Flag("exclusive"), Flag("reverse")};
  return {
      {"CumProd", 26, kOnce, Signature("ni", "x axis"), Cumulative<true>,
       kKeepsShape | kAnyIntegerWidth, running},
      {"CumSum", 11, kOnce, Signature("ni", "x axis"), Cumulative<false>,
       kKeepsShape | kAnyIntegerWidth | kModular, running},
      {"LogCumSumExp",
       29,
       kOnce,
       "f",
       LogCumSumExp,
       kPlain,
       {Int("axis", 0)},
       "Takes time in the square of the length."},
      {"LogSoftmax",
       1,
       kOnce,
       "f",
       Softmax<true>,
       kKeepsShape | kKeepsFinite,
       {SoftmaxAxis(), axis_rule}},
      {"ReduceL1", 1, kOnce, reducing, Reduce<L1>, kReduces, Axes()},
      {"ReduceL2", 1, kOnce, reducing, Reduce<L2>, kReduces, Axes()},
      {"ReduceLogSum", 1, kOnce, reducing, Reduce<LogSum>, kReduces, Axes()},
      {"ReduceLogSumExp", 1, kOnce, reducing, Reduce<LogSumExp>, kReduces | kKeepsFinite, Axes()},
      {"ReduceMax", 1, kExact, Signature("oi?", "data axes"), Reduce<Folded<Native::kMax>>,
       kReduces | kWithinInput | kAnyIntegerWidth, Axes()},
      {"ReduceMean", 1, kOnce, reducing, ReduceMean, kReduces | kWithinInput, Axes()},
      {"ReduceMin", 1, kExact, Signature("oi?", "data axes"), Reduce<Folded<Native::kMin>>,
       kReduces | kWithinInput | kAnyIntegerWidth, Axes()},
      {"ReduceProd", 1, kOnce, reducing, Reduce<Product>, kReduces | kAnyIntegerWidth, Axes()},
      {"ReduceSum", 1, kOnce, reducing, ReduceSum, kReduces | kAnyIntegerWidth | kModular,
       Axes(13)},
      {"ReduceSumSquare", 1, kOnce, reducing, Reduce<SumSquare>, kReduces, Axes()},
      {"Softmax", 1, kOnce, "f", Softmax<false>, kKeepsShape, {SoftmaxAxis(), axis_rule}},
  };
}

}  // namespace assay::runtime
