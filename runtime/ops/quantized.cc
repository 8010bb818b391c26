// Operators on quantized tensors. The exact real result is rounded once, half to even; then the
// zero point is added, and the sum saturates. A quantized operand is three inputs in a row: the
// integers, their scale and their zero point.

#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

// Steps beyond float32's exact integers saturate every output type anyway.
constexpr kernels::Target kSteps{kInt32, kernels::ToInteger::kNearestEven};

// A scale or zero point of one element, or a list along `axis` of `shape`, or a full-rank one.
Tensor Spread(const Tensor& parameter, const Shape& shape, int axis) {
  if (parameter.size() == 1) return parameter.Reshaped({});
  const auto rank = static_cast<int>(shape.size());
  Tensor spread = parameter.rank() == 1 && axis >= 0 && axis < rank
                      ? AlongAxis(parameter, axis, rank)
                      : parameter;
  View(spread).BroadcastTo(shape);
  return spread;
}

// x - zero_point, which float32 holds exactly.
Tensor Centred(const Call& call, size_t index, size_t zero_point, int axis = -1) {
  ASSAY_REQUIRE(SizeOf(call[index].type()) <= 2 && !IsFloat(call[index].type()),
                "expected input {} to be an integer of 8 or 16 bits, got {}", index,
                NameOf(call[index].type()));
  const Tensor x = call.Cast(call[index], kFloat32);
  if (!call.Has(zero_point)) return x;
  return call.Apply(Native::kSubtract, x,
                    call.Cast(Spread(call[zero_point], x.shape(), axis), kFloat32));
}

Expr Scale(const Call& call, size_t index) { return call.Scalar(index, "scale"); }
Expr Dequantized(const Call& call, size_t index) {
  return Centred(call, index, index + 2) * Scale(call, index + 1);
}

// `scale_at` is the input that holds the output's scale; its zero point follows.
Tensor FromSteps(const Call& call, const Tensor& steps, size_t scale_at, DataType otherwise) {
  if (!call.Has(scale_at + 1)) return call.Cast(call.Cast(steps, kFloat32), otherwise);
  const Tensor zero_point = call.Scalar(scale_at + 1, "y_zero_point");
  ASSAY_REQUIRE(SizeOf(zero_point.type()) <= 2, "expected an output of 8 or 16 bits, got {}",
                NameOf(zero_point.type()));
  return call.Cast(
      call.Apply(Native::kAdd, call.Cast(steps, kFloat32), call.Cast(zero_point, kFloat32)),
      zero_point.type());
}

Tensor Requantized(const Call& call, const Expr& value, size_t scale_at) {
  return FromSteps(call, call.Round(value / Scale(call, scale_at), kSteps), scale_at,
                   call[0].type());
}

Tensor ConvInteger(const Call& call) {
  return call.Cast(
      Convolve(call, ReadConv(call, Centred(call, 0, 2), Centred(call, 1, 3, 0), {}), kInt64),
      kInt32);
}

Tensor QLinearConv(const Call& call) {
  const Tensor sums =
      Convolve(call, ReadConv(call, Centred(call, 0, 2), Centred(call, 3, 5, 0), {}), kInt64);
  const Expr total = call.Has(8) ? Expr(sums) + Spread(call[8], sums.shape(), 1) : sums;
  return Requantized(call, total * (Scale(call, 1) * Spread(call[4], sums.shape(), 1)), 6);
}

// Parameters of the left operand are per row, and those of the right one per column.
Tensor IntegerProduct(const Call& call, size_t right, size_t left_zero_point,
                      size_t right_zero_point) {
  return MatrixProduct(call, Centred(call, 0, left_zero_point, call[0].rank() - 2),
                       Centred(call, right, right_zero_point), kInt64);
}

Tensor MatMulInteger(const Call& call) { return call.Cast(IntegerProduct(call, 1, 2, 3), kInt32); }

Tensor QLinearMatMul(const Call& call) {
  const Tensor sums = IntegerProduct(call, 3, 2, 5);
  return Requantized(call,
                     Expr(sums) * Spread(call[1], sums.shape(), sums.rank() - 2) *
                         Spread(call[4], sums.shape(), -1),
                     6);
}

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
      total * (call.Float("alpha", 1) * Scale(call, 1) * Spread(call[4], sums.shape(), 1));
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
  return Requantized(call, IfLess(x, 0.0, x * call.Float("alpha", 0.01F), x), 3);
}

Tensor QLinearSoftmax(const Call& call) {
  return Requantized(call,
                     SoftmaxOf(call, Centred(call, 0, 2), SoftmaxAxes(call, call.Int("opset", 13)),
                               Scale(call, 1)),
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

constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kTable[] = {
    {"ConvInteger", 1, kExact, "IiI?i?", ConvInteger, kConvAttributes},
    {"MatMulInteger", 1, kExact, "IiI?i?", MatMulInteger},
    {"QLinearConv", 1, kOnce, "IfIififii?", QLinearConv, kConvAttributes},
    {"QLinearMatMul", 1, kOnce, "IfIififi", QLinearMatMul},
    {"com.microsoft.QGemm", 1, kOnce, "IfIifii?f?i?", QGemm, "alpha transA transB"},
    {"com.microsoft.QLinearAdd", 1, kOnce, "IfI?IfI?fI?", QLinearAdd},
    {"com.microsoft.QLinearAveragePool", 1, kOnce, "IfI?fI?", QLinearAveragePool,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", 1, kOnce, "fin*", QLinearConcat, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", 1, kOnce, "IfIfI", QLinearGlobalAveragePool,
     "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", 1, kOnce, "IfI?fI?", QLinearLeakyRelu, "alpha"},
    {"com.microsoft.QLinearMul", 1, kOnce, "IfI?IfI?fI?", QLinearMul},
    {"com.microsoft.QLinearSigmoid", 1, kOnce, "IfI?fI?", QLinearSigmoid},
    {"com.microsoft.QLinearSoftmax", 1, kOnce, "IfI?fI", QLinearSoftmax, "axis opset"},
    {"com.microsoft.QLinearWhere", 1, kOnce, "bIfIIfIfI", QLinearWhere},
};

}  // namespace

Operators QuantizedOperators() { return kTable; }

}  // namespace assay::runtime
