// Normalizations. Their statistics are exact too, so `stash_type` is always met.

#include "kernels/formula/evaluate.h"
#include "kernels/gemm/contraction.h"
#include "kernels/layout/window.h"
#include "kernels/normalization/batch_norm.h"
#include "kernels/normalization/row_norm.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

struct Moments {
  Moments(const Expr& x, const Shape& axes)
      : mean(Mean(x, axes)), variance(Variance(x, mean, axes)) {}
  Expr mean;
  Expr variance;
};

Tensor RoundNormalized(const Call& call, const Expr& x, const Moments& moments, const Expr& scale,
                       const Expr& bias) {
  return call
      .Round(Normalized(x, moments.mean, moments.variance, call.Float("epsilon"), scale, bias))
      .Reshaped(call[0].shape());
}

Tensor RoundRows(const Call& call, kernels::RowNorm norm) {
  return call.Produce(TypeOf(call[0]), [&](Context& context) {
    return RunAndOffer(&call.node(), PlanRowNorm(std::move(norm), context), call[0], context);
  });
}

// The same as RoundNormalized, where the moments over `axes` of `shape` are those of `rows`.
Tensor RoundRows(const Call& call, const Shape& shape, const Shape& axes, const Tensor& scale,
                 const Tensor& bias, const Shape& rows, bool by_column) {
  const double epsilon = call.Float("epsilon");
  const auto formula = [=](const Tensor& given) {
    const Expr x = given.Reshaped(shape);
    const Moments moments(x, axes);
    return Normalized(x, moments.mean, moments.variance, epsilon, scale, bias ? Expr(bias) : 0.0);
  };
  return RoundRows(call, {rows, call[1], call[2], by_column, epsilon, /*centres=*/true, formula});
}

// [batch, channels, the rest].
Tensor ByChannel(const Call& call) {
  const Tensor& x = call.OfRank(0, "X", 2, kMaxRank);
  return x.Reshaped(AroundAxis(x.shape(), 1));
}

Tensors TrainingBatchNorm(const Call& call, const Tensor& x) {
  const auto column = [&](size_t index) { return Expr(AlongAxis(call[index], 1, 3)); };
  const Moments moments(x, {0, 2});
  const Expr momentum = call.Float("momentum");
  const auto statistic = [&](size_t index, const Expr& value) {
    return call.Round(value, {call[index].type()}).Reshaped(call[index].shape());
  };
  return {RoundNormalized(call, x, moments, column(1), column(2)),
          statistic(3, column(3) * momentum + moments.mean * (1.0 - momentum)),
          statistic(4, column(4) * momentum + moments.variance * (1.0 - momentum)),
          statistic(3, moments.mean), statistic(4, moments.variance)};
}

Tensors BatchNormalization(const Call& call) {
  const Shape shape =
      call.OfRank(0, "X", 1, kMaxRank).rank() == 1 ? Shape{call[0].size(), 1} : call[0].shape();
  const auto rank = static_cast<int>(shape.size());
  // Without `spatial`, each element of a sample has its own parameters.
  const bool per_element = !call.Flag("spatial") && call[1].size() != shape[1];
  const Tensor x = call[0].Reshaped(per_element ? Shape{shape[0], ElementCount(shape, 1, rank), 1}
                                                : AroundAxis(shape, 1));
  for (size_t index = 1; const char* name : {"scale", "B", "mean", "var"}) {
    ASSAY_REQUIRE(call[index].size() == x.shape()[1],
                  "expected {} elements in {} for the input {}, got the shape {}", x.shape()[1],
                  name, ShapeText(call[0].shape()), ShapeText(call[index].shape()));
    ++index;
  }
  if (call.opset() >= 14 ? call.Flag("training_mode") : call.Wants(1) || call.Wants(2)) {
    Tensors results = TrainingBatchNorm(call, x);
    if (call.environment().rectifies) kernels::Rectify(results[0], call.environment().context);
    return results;
  }
  return {call.Produce(TypeOf(call[0]), [&](Context& context) {
    const kernels::BatchNormParameters parameters{
        call[1], call[2], call[3], call[4], call.Float("epsilon"), call.environment().rectifies};
    return RunAndOffer(&call.node(), PlanBatchNorm(TypeOf(x), parameters, context), call[0],
                       context);
  })};
}

Tensor InstanceNormalization(const Call& call) {
  const Tensor x = ByChannel(call);
  const Shape& shape = x.shape();
  return RoundRows(call, shape, {2}, AlongAxis(call.OfShape(1, "scale", {shape[1]}), 1, 3),
                   AlongAxis(call.OfShape(2, "B", {shape[1]}), 1, 3),
                   {shape[0] * shape[1], 1, shape[2]}, false);
}

Tensor GroupNormalization(const Call& call) {
  const Shape shape = ByChannel(call).shape();
  const int64_t groups = call.Int("num_groups");
  ASSAY_REQUIRE(groups > 0 && shape[1] % groups == 0,
                "expected num_groups to divide the {} channels, got {}", shape[1], groups);
  const Tensor x = call[0].Reshaped({shape[0], groups, shape[1] / groups, shape[2]});
  const int64_t per_group = call.opset() < 21 ? 1 : shape[1] / groups;
  const auto parameter = [&](size_t index, std::string_view name) {
    return call.OfShape(index, name, {groups * per_group}).Reshaped({groups, per_group, 1});
  };
  return RoundRows(
      call, x.shape(), {2, 3}, parameter(1, "scale"), parameter(2, "bias"),
      {shape[0] * groups, per_group, per_group == 1 ? shape[1] / groups * shape[2] : shape[2]},
      false);
}

// Also checks that the parameters broadcast to the input.
Shape LayerAxes(const Call& call) {
  for (const Tensor& parameter : call.inputs()) {
    if (parameter) View(parameter).BroadcastTo(call[0].shape());
  }
  return Iota(NormalizedAxis(call.Int("axis"), call[0].rank()), call[0].rank());
}

Tensors LayerNormalization(const Call& call) {
  const Tensor& x = call[0];
  const Shape axes = LayerAxes(call);
  const auto first = static_cast<int>(axes[0]);
  const Shape row = SubShape(x.shape(), first, x.rank());
  const Tensor y =
      call[1].shape() == row && (!call.Has(2) || call[2].shape() == row)
          ? RoundRows(call, x.shape(), axes, call[1], call[2],
                      {ElementCount(x.shape(), 0, first), 1, ElementCount(row)}, true)
          : RoundNormalized(call, x, Moments(x, axes), call[1], call.Has(2) ? Expr(call[2]) : 0.0);
  if (!call.Wants(1) && !call.Wants(2)) return {y};
  const Moments moments(x, axes);
  const kernels::Target stash{call.Type("stash_type")};
  return {y, call.Round(moments.mean, stash),
          call.Round(1.0 / Sqrt(moments.variance + call.Float("epsilon")), stash)};
}

Tensor RmsNormalization(const Call& call) {
  const Tensor& scale = call[1];
  const Shape axes = LayerAxes(call);
  const double epsilon = call.Float("epsilon");
  const auto formula = [=](const Tensor& given) {
    const Expr x = given;
    return x * (1.0 / Sqrt(Mean(x * x, axes) + epsilon)) * scale;
  };
  const Shape& shape = call[0].shape();
  const auto first = static_cast<int>(axes[0]);
  if (TypeOf(scale) != TensorType{call[0].type(), SubShape(shape, first, call[0].rank())})
    return call.Round(formula(call[0]), {scale.type()});
  return RoundRows(call, {{ElementCount(shape, 0, first), 1, scale.size()},
                          scale,
                          {},
                          true,
                          epsilon,
                          /*centres=*/false,
                          formula});
}

// The axes that are reduced go last, which makes rows.
Tensor MeanVarianceNormalization(const Call& call) {
  const int rank = call[0].rank();
  Shape axes = NormalizedAxes(call.Ints("axes", Shape{0, 2, 3}), rank);
  if (axes.empty()) axes = Iota(0, rank);
  Shape order = Iota(0, rank);
  const auto is_kept = [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; };
  const auto kept =
      static_cast<int>(std::stable_partition(order.begin(), order.end(), is_kept) - order.begin());
  Shape back(rank);
  for (int i = 0; i < rank; ++i) back[order[i]] = i;
  const double epsilon = call.Float("epsilon");
  return call.Produce(TypeOf(call[0]), [&](Context& context) {
    const Shape shape = View(call[0]).Permuted(order).shape;
    const Shape rows = {ElementCount(shape, 0, kept), 1, ElementCount(shape, kept, rank)};
    const auto formula = [=](const Tensor& given) {
      const Expr x = given.Reshaped(rows);
      const Moments moments(x, {2});
      return (x - moments.mean) / (Sqrt(moments.variance) + epsilon);
    };
    const kernels::Plan normalize = PlanRowNorm({.shape = rows,
                                                 .scale = ScalarOf(kFloat32, 1),
                                                 .by_column = false,
                                                 .epsilon = epsilon,
                                                 .formula = formula,
                                                 .adds_to_root = true},
                                                context);
    return Dense(
        View(normalize(Dense(View(call[0]).Permuted(order), context), context)).Permuted(back),
        context);
  });
}

Tensor LpNormalization(const Call& call) {
  const Expr norm =
      Norm(call[0], call.Int("p"), {NormalizedAxis(call.Int("axis"), call[0].rank())});
  return call.Round(call[0] / IfLess(0.0, norm, norm, norm + 1.0));
}

Tensor Lrn(const Call& call) {
  const Tensor x = ByChannel(call);
  const Shape& shape = x.shape();
  const int64_t size = call.Int("size");
  ASSAY_REQUIRE(size > 0, "expected a positive size, got {}", size);
  const int64_t before = std::min((size - 1) / 2, shape[1]);
  const int64_t taps = before + 1 + std::min(size / 2, shape[1]);
  return call.Produce(TypeOf(call[0]), [&](Context& context) {
    const Expr near = kernels::Windows(x, {{taps, 1, 1, before, shape[1]}, {1, 1, 1, 0, shape[2]}},
                                       ScalarOf(x.type(), 0), context);
    const Expr base =
        call.Float("bias") + Expr(call.Float("alpha")) / ListTensor({size}) * Sum(near * near, {1});
    return Evaluate(
        x.Reshaped({shape[0], 1, 1, shape[1], shape[2]}) / Pow(base, call.Float("beta")),
        {x.type()}, context);
  });
}

}  // namespace

Operators NormalizationOperators() {
  const AttributeSpec epsilon = Float("epsilon", 1e-5).Fitted(1e-3);
  const AttributeSpec stash = TypeCode("stash_type", kFloat32);
  return {
      {"BatchNormalization",
       1,
       kOnce,
       Signature("fffff", "X scale B input_mean input_var"),
       BatchNormalization,
       kLayoutSensitive | kRectifiable | kKeepsShape | kKeepsFinite,
       {epsilon, Flag("is_test").Until(7), Float("momentum", 0.9), Flag("spatial", true).Until(9),
        Flag("training_mode").Since(14)}},
      {"GroupNormalization",
       18,
       kOnce,
       Signature("FFF", "X scale B"),
       GroupNormalization,
       kLayoutSensitive | kKeepsShape | kKeepsFinite,
       {epsilon, Int("num_groups"), stash.Since(21)}},
      {"InstanceNormalization",
       1,
       kOnce,
       Signature("FFF", "X scale B"),
       InstanceNormalization,
       kLayoutSensitive | kKeepsShape | kKeepsFinite,
       {epsilon}},
      {"LRN",
       1,
       kOnce,
       "f",
       Lrn,
       kLayoutSensitive | kKeepsShape | kKeepsFinite,
       {Float("alpha", 1e-4), Float("beta", 0.75), Float("bias", 1), Int("size")}},
      {"LayerNormalization",
       17,
       kOnce,
       Signature("fff?", "X scale B"),
       LayerNormalization,
       kKeepsShape | kOptionalOutputs | kKeepsFinite,
       {Int("axis", -1), epsilon, stash}},
      {"LpNormalization",
       1,
       kOnce,
       "f",
       LpNormalization,
       kKeepsShape | kKeepsFinite,
       {Int("axis", -1), Int("p", 2)},
       "A zero norm gives zeros."},
      {"MeanVarianceNormalization",
       9,
       kOnce,
       "f",
       MeanVarianceNormalization,
       kKeepsFinite,
       {Ints("axes"), Float("epsilon", 1e-9).Since(29)}},
      {"RMSNormalization",
       23,
       kOnce,
       Signature("ff", "X scale B"),
       RmsNormalization,
       kKeepsShape | kKeepsFinite,
       {Int("axis", -1), epsilon, stash}},
  };
}

}  // namespace assay::runtime
