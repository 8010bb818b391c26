// Layer normalizations of a sum, which is not rounded on the way.

#include "kernels/normalization/batch_norm.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

// A scale or a bias, along the last axis of `x`. One that is left out is zero.
Expr Parameter(const Call& call, size_t index, std::string_view name, const Expr& x) {
  return call.OfShape(index, name, {x.shape().back()}) ? Expr(call[index]) : 0.0;
}

// The result, and if they are wanted the mean, the inverse deviation and `x` itself.
Tensors Normalize(const Call& call, const Expr& x, const Shape& axes, bool centres,
                  const Expr& scale, const Expr& bias, DataType type) {
  const double epsilon = call.Float("epsilon");
  const Expr mean = centres ? Mean(x, axes) : 0.0;
  const Expr variance = centres ? Variance(x, mean, axes) : Mean(x * x, axes);
  const auto wanted = [&](size_t output, const Expr& value, DataType own_type) {
    return call.Wants(output) ? call.Round(value, {own_type}) : Tensor();
  };
  return {call.Round(Normalized(x, mean, variance, epsilon, scale, bias), {type}),
          wanted(1, IfLess(variance, 0.0, 0.0, mean), kFloat32),
          wanted(2, 1.0 / Sqrt(variance + epsilon), kFloat32), wanted(3, x, type)};
}

template <bool kCentres>
Tensors SkipLayerNormalization(const Call& call) {
  const Tensor& input = call.OfRank(0, "input", 1, kMaxRank);
  Expr x = Expr(input) + View(call[1]).BroadcastTo(input.shape());
  if (const size_t bias = kCentres ? 4 : 3; call.Has(bias))
    x = x + Parameter(call, bias, "bias", x);
  return Normalize(call, x, {input.rank() - 1}, kCentres, Parameter(call, 2, "gamma", x),
                   kCentres ? Parameter(call, 3, "beta", x) : 0.0, input.type());
}

Tensors SimplifiedLayerNormalization(const Call& call) {
  const Attributes attributes = {{"axis", call.Int("axis")},
                                 {"epsilon", call.Get<float>("epsilon")}};
  const Tensor y = call.Run("RMSNormalization", call.inputs(), attributes);
  if (!call.Wants(1)) return {y};
  const Expr x = call[0];
  const Shape axes = Iota(NormalizedAxis(call.Int("axis"), y.rank()), y.rank());
  return {y, call.Round(1.0 / Sqrt(Mean(x * x, axes) + call.Float("epsilon")),
                        {call.Type("stash_type")})};
}

Tensors EmbedLayerNormalization(const Call& call) {
  const Shape& shape = call.OfRank(0, "input_ids", 2, 2).shape();
  const auto rows = [&](size_t table, const Tensor& ids) {
    call.OfRank(table, "an embedding", 2, 2);
    return Expr(call.Run("Gather", {call[table], call.Copy(View(ids).BroadcastTo(shape))}));
  };
  ASSAY_REQUIRE(call.Has(1) == call.Has(4),
                "expected both segment_ids and segment_embedding, or neither");
  Expr x = rows(2, call[0]) + rows(3, call.Has(8) ? call[8] : Positions(call, shape[1]));
  if (call.Has(1)) x = x + rows(4, call[1]);
  const Tensor y = Normalize(call, x, {2}, true, Parameter(call, 5, "gamma", x),
                             Parameter(call, 6, "beta", x), call[2].type())[0];
  const Tensor words =
      call.OfShape(7, "mask", shape)
          ? call.Cast(call.Run("Equal", {call[7], ScalarOf(call[7].type(), 1)}), kInt32)
          : call.Filled(shape, kInt32, 0);
  return {y, call.Fold(Native::kAdd, words, {1}).Reshaped({shape[0]}),
          call.Wants(2) ? call.Round(x, {y.type()}) : Tensor()};
}

}  // namespace

Operators LayerNormOperators() {
  const AttributeSpec epsilon = Float("epsilon", 1e-12).Fitted(1e-3);
  return {
      {"SimplifiedLayerNormalization",
       1,
       kOnce,
       "ff",
       SimplifiedLayerNormalization,
       kOptionalOutputs | kKeepsFinite,
       {Int("axis", -1), Float("epsilon", 1e-5).Fitted(1e-3), TypeCode("stash_type", kFloat32)},
       "ONNX Runtime's RMSNormalization."},
      {"com.microsoft.EmbedLayerNormalization",
       1,
       kOnce,
       "ii?FFF?FFi?i?",
       EmbedLayerNormalization,
       kPlain,
       {epsilon, Int("mask_index_type")}},
      {"com.microsoft.SkipLayerNormalization",
       1,
       kOnce,
       "FFFF?F?",
       SkipLayerNormalization<true>,
       kOptionalOutputs | kKeepsFinite,
       {epsilon}},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       1,
       kOnce,
       "FFFF?",
       SkipLayerNormalization<false>,
       kOptionalOutputs | kKeepsFinite,
       {epsilon}},
  };
}

}  // namespace assay::runtime
