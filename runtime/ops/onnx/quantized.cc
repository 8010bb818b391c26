// Convolutions and matrix products of quantized tensors.

#include "kernels/elementwise/steps.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/quantization.h"
#include "runtime/ops/sliding.h"

namespace assay::runtime {
namespace {

// The rescaling of a QLinearConv or QLinearMatMul, unless its parameters have an unusual form.
std::optional<kernels::Rescaling> PlainRescaling(const Call& call, int64_t count) {
  const Tensor& bias = call[8];
  if (call[1].size() != 1 || call[6].size() != 1 || call[7].size() != 1 ||
      !kernels::IsStepType(call[7].type()) ||
      (call[4].size() != 1 && call[4].shape() != Shape{count}) ||
      (bias && (bias.type() != kInt32 || bias.shape() != Shape{count})))
    return std::nullopt;
  const double input_scale = call.Numbers(1)[0];
  const double output_scale = call.Numbers(6)[0];
  const std::vector<double> scales = call.Numbers(4);
  if (!ArePlainScales({input_scale, output_scale}) || !ArePlainScales(scales)) return std::nullopt;
  std::vector<ProductChannel> channels(bias ? count : std::ssize(scales));
  for (size_t i = 0; i < channels.size(); ++i) {
    const double scale = input_scale * scales[scales.size() == 1 ? 0 : i];
    channels[i] = {scale, bias ? bias.values<int32_t>()[i] : 0.0, scale};
  }
  return ExactRescaling(std::move(channels), output_scale,
                        kernels::RangeOf(call[7].type(), call.Integers(7)[0]));
}

// An absent tensor if the plan is empty.
Tensor Follow(const Call& call, kernels::Plan plan) {
  if (!plan) return {};
  return RunAndOffer(&call.node(), std::move(plan), call[0], call.environment().context);
}

// These two give an absent tensor where the integer kernels decline.
Tensor ConvOfBytes(const Call& call, size_t weights, size_t weights_zero_point, bool rescales) {
  if (call.environment().infers_shapes) return {};
  const kernels::ConvOperands conv = ReadConv(call, call[0], call[weights], {});
  const int64_t filters = conv.weights.shape()[0];
  const auto zero = PlainZeros(call, 0, 2, 1);
  const auto zeros = PlainZeros(call, weights, weights_zero_point, filters);
  if (!zero || !zeros || ElementCount(ResultShapeOf(conv)) == 0) return {};
  kernels::IntegerProduct product{*zero, *zeros};
  if (rescales) product.rescaling = PlainRescaling(call, filters);
  if (rescales && !product.rescaling) return {};
  return Follow(call, PlanIntegerConv(conv, std::move(product), call.environment().context));
}

Tensor MatMulOfBytes(const Call& call, size_t right, size_t right_zero_point, bool rescales) {
  std::optional<kernels::IntegerProduct> product = PlainFactors(call, right, 2, right_zero_point);
  if (product && rescales) product->rescaling = PlainRescaling(call, call[right].shape().back());
  if (!product || (rescales && !product->rescaling)) return {};
  return Follow(call, PlanIntegerMatMul(call[0], call[right], *std::move(product),
                                        call.environment().context));
}

Tensor ConvSums(const Call& call, size_t weights, size_t weights_zero_point) {
  return Convolve(
      call,
      ReadConv(call, Centred(call, 0, 2), CentredWeights(call, weights, weights_zero_point, 0), {}),
      kInt64);
}

Tensor ConvInteger(const Call& call) {
  if (Tensor y = ConvOfBytes(call, 1, 3, /*rescales=*/false)) return y;
  return call.Cast(ConvSums(call, 1, 3), kInt32);
}

Tensor QLinearConv(const Call& call) {
  if (Tensor y = ConvOfBytes(call, 3, 5, /*rescales=*/true)) return y;
  const Tensor sums = ConvSums(call, 3, 5);
  const Expr total = call.Has(8) ? Expr(sums) + Spread(call[8], sums.shape(), 1) : sums;
  return Requantized(call, total * (Scale(call, 1) * Spread(call[4], sums.shape(), 1)), 6);
}

Tensor MatMulInteger(const Call& call) {
  if (Tensor y = MatMulOfBytes(call, 1, 3, /*rescales=*/false)) return y;
  return call.Cast(IntegerSums(call, 1, 2, 3), kInt32);
}

// An operand of any quantized type, with an axis added to make it [..., rows, depth, columns].
Expr Factor(const Call& call, size_t index) {
  const bool is_left = index == 0;
  Shape shape = call.OfRank(index, is_left ? "a" : "b", 1, kMaxRank - 1).shape();
  if (shape.size() == 1) shape.insert(is_left ? shape.begin() : shape.end(), 1);
  const auto widened = [&](size_t input) {
    const Tensor x = input == index ? call[index].Reshaped(shape)
                                    : Spread(call[input], shape,
                                             is_left ? static_cast<int>(shape.size()) - 2 : -1);
    Shape wider = x.shape();
    if (wider.size() > (is_left ? 0 : 1)) wider.insert(wider.end() - (is_left ? 0 : 2), 1);
    return Expr(x.Reshaped(wider));
  };
  return (widened(index) - widened(index + 2)) * widened(index + 1);
}

// Floats are not whole numbers of steps, so this is one formula.
Tensor ProductOfSmallFloats(const Call& call) {
  const Tensor& a = call[0];
  const Tensor& b = call[3];
  const Expr left = Factor(call, 0);
  const Expr right = Factor(call, 3);
  ASSAY_REQUIRE(left.shape().end()[-2] == right.shape().end()[-2], "cannot multiply {} by {}",
                ShapeText(a.shape()), ShapeText(b.shape()));
  const Expr terms = left * right;
  Shape shape = SubShape(terms.shape(), 0, static_cast<int>(terms.shape().size()) - 3);
  if (a.rank() > 1) shape.push_back(a.shape().end()[-2]);
  if (b.rank() > 1) shape.push_back(b.shape().back());
  const Expr steps = Sum(terms, {std::ssize(terms.shape()) - 2}) / Scale(call, 6);
  const DataType type = call[7].type();
  if (!IsFloat(type)) return FromSteps(call, call.Round(steps, kSteps), 6, type).Reshaped(shape);
  return call
      .Round(steps + call.Scalar(7, "y_zero_point"), {type, {}, kernels::Overflow::kSaturate})
      .Reshaped(shape);
}

Tensor QLinearMatMul(const Call& call) {
  if (IsFloat(call[0].type()) || IsFloat(call[3].type()) || IsFloat(call[7].type()))
    return ProductOfSmallFloats(call);
  if (Tensor y = MatMulOfBytes(call, 3, 5, /*rescales=*/true)) return y;
  return Requantized(call, ScaledProduct(call, IntegerSums(call, 3, 2, 5), 3, 1, 4), 6);
}

}  // namespace

Operators QuantizedOperators() {
  constexpr unsigned kOnImages = kQuantizes | kLayoutSensitive;
  return {
      {"ConvInteger", 10, kExact, Signature("IiI?i?", "x w x_zero_point w_zero_point"), ConvInteger,
       kOnImages, ConvAttributes()},
      {"MatMulInteger", 10, kExact, Signature("IiI?i?", "A B a_zero_point b_zero_point"),
       MatMulInteger, kQuantizes},
      {"QLinearConv", 10, kOnce, "I|fIififii?", QLinearConv, kOnImages, ConvAttributes()},
      {"QLinearMatMul", 10, kOnce, "Q|fQqfqfq", QLinearMatMul, kQuantizes},
  };
}

}  // namespace assay::runtime
