// What ONNX Runtime's quantizer writes.

#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/quantization.h"

namespace assay::runtime {
namespace {

Tensor QGemm(const Call& call) {
  const auto operand = [&](size_t index, std::string_view name, std::string_view flag,
                           int own_axis) {
    call.OfRank(index, name, 2, 2);
    const Tensor matrix =
        Centred(call, index, index + 2, call.Flag(flag) ? 1 - own_axis : own_axis);
    return call.Flag(flag) ? call.Run("Transpose", {matrix}) : matrix;
  };
  const Tensor sums =
      MatrixProduct(call, operand(0, "A", "transA", 0), operand(3, "B", "transB", 1), kInt64);
  const Expr total = call.Has(6) ? Expr(sums) + Spread(call[6], sums.shape(), 1) : sums;
  const Expr value =
      total * (call.Float("alpha") * Scale(call, 1) * Spread(call[4], sums.shape(), 1));
  return call.Has(7) ? Requantized(call, value, 7) : call.Round(value, {kFloat32});
}

Tensor QLinearAdd(const Call& call) {
  return Requantized(call, Dequantized(call, 0) + Dequantized(call, 3), 6);
}
Tensor QLinearMul(const Call& call) {
  return Requantized(call, Dequantized(call, 0) * Dequantized(call, 3), 6);
}
Tensor QLinearSigmoid(const Call& call) {
  return Requantized(call, Sigmoid(Dequantized(call, 0)), 3);
}

Tensor QLinearLeakyRelu(const Call& call) {
  const Expr x = Dequantized(call, 0);
  return Requantized(call, IfLess(x, 0.0, x * call.Float("alpha"), x), 3);
}

Tensor QLinearSoftmax(const Call& call) {
  return Requantized(
      call,
      SoftmaxOf(call, Centred(call, 0, 2), SoftmaxAxes(call, call.Int("opset")), Scale(call, 1)),
      3);
}

Tensor QLinearWhere(const Call& call) {
  return Requantized(call, IfLess(0.0, call[0], Dequantized(call, 1), Dequantized(call, 4)), 7);
}

Tensor QLinearGlobalAveragePool(const Call& call) {
  const int rank = call.OfRank(0, "X", 3, kMaxRank).rank();
  const Shape axes = call.Flag("channels_last") ? Iota(1, rank - 1) : Iota(2, rank);
  return Requantized(call, kernels::Mean(Centred(call, 0, 2), axes) * Scale(call, 1), 3);
}

Tensor QLinearAveragePool(const Call& call) {
  const int rank = call.OfRank(0, "X", 3, kMaxRank).rank();
  const auto moved = [&](const Tensor& x, const Shape& order) {
    return call.Flag("channels_last") ? call.Copy(View(x).Permuted(order)) : x;
  };
  const Tensor steps = RoundAverages(
      call, moved(Centred(call, 0, 2), Joined({0, rank - 1}, Iota(1, rank - 1))), kSteps,
      [&](const Expr& average) { return average * Scale(call, 1) / Scale(call, 3); });
  return moved(FromSteps(call, steps, 3, call[0].type()), Joined(Joined({0}, Iota(2, rank)), {1}));
}

Tensor QLinearConcat(const Call& call) {
  ASSAY_REQUIRE(call.inputs().size() % 3 == 2,
                "expected three inputs per operand after the first two, got {} in all",
                call.inputs().size());
  Tensors parts;
  for (size_t i = 2; i < call.inputs().size(); i += 3)
    parts.push_back(Requantized(call, Dequantized(call, i), 0));
  return call.Run("Concat", parts, {{"axis", call.Int("axis")}});
}

Tensor AsInOnnx(const Call& call) {
  return call.Run(call.node().op_type, call.inputs(), call.node().attributes);
}

}  // namespace

Operators QLinearOperators() {
  constexpr unsigned kOnImages = kQuantizes | kLayoutSensitive;
  constexpr unsigned kOnElements = kQuantizes | kElementwise;
  const AttributeSpecs layout = {Flag("channels_last")};
  AttributeSpecs averaging = AveragingAttributes();
  for (AttributeSpec& spec : averaging) spec.since = 1;  // This domain has one opset.
  return {
      {"com.microsoft.DequantizeLinear",
       1,
       kOnce,
       Signature("Q|fQ?", "x x_scale x_zero_point"),
       AsInOnnx,
       kQuantizes | kKeepsShape,
       {Int("axis", 1)}},
      {"com.microsoft.QGemm",
       1,
       kOnce,
       "I|fIifii?f?i?",
       QGemm,
       kQuantizes,
       {Float("alpha", 1), Flag("transA"), Flag("transB")}},
      {"com.microsoft.QLinearAdd", 1, kOnce, "I|fI?IfI?fI?", QLinearAdd, kOnElements},
      {"com.microsoft.QLinearAveragePool", 1, kOnce, "I|fI?fI?", QLinearAveragePool, kOnImages,
       averaging + layout},
      {"com.microsoft.QLinearConcat", 1, kOnce, "|fin*", QLinearConcat, kQuantizes, {Int("axis")}},
      {"com.microsoft.QLinearGlobalAveragePool", 1, kOnce, "I|fIfI", QLinearGlobalAveragePool,
       kOnImages, layout},
      {"com.microsoft.QLinearLeakyRelu",
       1,
       kOnce,
       "I|fI?fI?",
       QLinearLeakyRelu,
       kOnElements,
       {Float("alpha", 0.01)}},
      {"com.microsoft.QLinearMul", 1, kOnce, "I|fI?IfI?fI?", QLinearMul, kOnElements},
      {"com.microsoft.QLinearSigmoid", 1, kOnce, "I|fI?fI?", QLinearSigmoid, kOnElements},
      {"com.microsoft.QLinearSoftmax",
       1,
       kOnce,
       "I|fI?fI",
       QLinearSoftmax,
       kQuantizes,
       {Int("axis", -1), Int("opset", 13)}},
      {"com.microsoft.QLinearWhere", 1, kOnce, "b|IfIIfIfI", QLinearWhere, kOnElements},
      {"com.microsoft.QuantizeLinear",
       1,
       kComposed,
       Signature("n|nq?", "x y_scale y_zero_point"),
       AsInOnnx,
       kQuantizes | kKeepsShape,
       {Int("axis", 1)},
       "As ONNX's."},
  };
}

}  // namespace assay::runtime
