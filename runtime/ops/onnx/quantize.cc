// Conversions between floats and their quantized form.

#include <optional>
#include "kernels/elementwise/steps.h"
#include "kernels/memo.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

// A scale or zero point, shaped to broadcast over the first input.
Tensor Parameter(const Call& call, size_t index, std::string_view name) {
  const Tensor& x = call[0];
  if (call[index].size() == 1) return call[index].Reshaped({});
  const int axis = NormalizedAxis(call.Int("axis"), x.rank());
  const int64_t length = x.shape()[axis];
  const int64_t block = call.Int("block_size");
  if (block <= 0) return AlongAxis(call.OfShape(index, name, {length}), axis, x.rank());
  call.OfShape(index, name, WithLength(x.shape(), axis, CeilDiv(length, block)));
  return call.Run(
      "Gather",
      {call[index], call.Apply(Native::kDivide, Positions(call, length), ListTensor({block}))},
      {{"axis", int64_t{axis}}});
}

DataType WideFloat(const Call& call, std::string_view name, DataType otherwise) {
  const DataType type = call.Type(name, otherwise);
  ASSAY_REQUIRE(IsFloat(type) && !IsSmall(type),
                "expected {} to be a float of 16 bits or more, got {}", name, NameOf(type));
  return type;
}

// As by Div, with its signed zeros. A quotient of numbers of 24 bits is either on a boundary of a
// type up to float32 or 2^-50 of itself away, so it may be rounded to float64 first.
Tensor Quotient(const Call& call, const Tensor& x, const Tensor& scale, DataType precision) {
  if (x.type() == precision && scale.type() == precision)
    return call.Apply(Native::kDivide, x, scale);
  if (!FitsFloat32(x.type()) || !FitsFloat32(scale.type()))
    return call.Round(Expr(x) / scale, {precision});
  return call.Cast(call.Apply(Native::kDivide, call.Cast(x, kFloat64), call.Cast(scale, kFloat64)),
                   precision);
}

// For float32 scales and integers of the usual types, where long runs of elements share them.
std::optional<kernels::ChannelSteps> PlainSteps(const Call& call, DataType type) {
  const int64_t count = call[1].size();
  if (!kernels::IsStepType(type) || call[1].type() != kFloat32 ||
      call.environment().infers_shapes || (call.Has(2) && call[2].size() != count))
    return std::nullopt;
  kernels::ChannelSteps channels{.length = call[0].size()};
  if (count != 1) {
    if (call.Int("block_size") > 0) return std::nullopt;
    const Shape shape =
        AroundAxis(call[0].shape(), NormalizedAxis(call.Int("axis"), call[0].rank()));
    channels.length = shape[2];
    if (channels.length < 16 || call[1].shape() != Shape{shape[1]} || call[2].rank() > 1)
      return std::nullopt;
  }
  const std::vector<double> zero_points =
      call.Has(2) ? call.Numbers(2) : std::vector<double>(count);
  for (size_t i = 0; const float scale : call[1].values<float>())
    channels.steps.push_back({scale, static_cast<float>(zero_points[i++])});
  return channels;
}

Tensor Planned(const Call& call, DataType type, const kernels::Plan& plan) {
  return call.Produce({type, call[0].shape()}, [&](Context& context) {
    return kernels::RunAndOffer(&call.node(), plan, call[0], context);
  });
}

Tensor QuantizeLinear(const Call& call) {
  const DataType type = call.Type("output_dtype", call.Has(2) ? call[2].type() : kUint8);
  ASSAY_REQUIRE(!call.Has(2) || call[2].type() == type,
                "expected y_zero_point to have the output_dtype {}, got {}", NameOf(type),
                NameOf(call[2].type()));
  ASSAY_REQUIRE(IsFloat(type) ? IsSmall(type) && type != kFloat8E8M0 : type != kBool,
                "expected the output to be an integer or a small signed float, got {}",
                NameOf(type));
  const Tensor scale = Parameter(call, 1, "y_scale");
  ASSAY_REQUIRE(scale.type() != kBool, "expected y_scale to be numeric, got bool");
  const DataType precision = WideFloat(
      call, "precision", IsFloat(scale.type()) && !IsSmall(scale.type()) ? scale.type() : kFloat64);
  if (const auto steps = PlainSteps(call, type);
      steps && call[0].type() == kFloat32 && precision == kFloat32) {
    return Planned(call, type, [channels = *steps, type](const Tensor& x, Context& context) {
      return ToChannelSteps(x, channels, type, context);
    });
  }
  const Tensor quotient = Quotient(call, call[0], scale, precision);
  if (IsFloat(type)) {
    const bool saturates = call.Flag("saturate");
    if (!call.Has(2)) {
      return call.Run("Cast", {quotient},
                      {{"to", static_cast<int64_t>(type)}, {"saturate", int64_t{saturates}}});
    }
    return call.Round(
        Expr(quotient) + Parameter(call, 2, "y_zero_point"),
        {type, {}, saturates ? kernels::Overflow::kSaturate : kernels::Overflow::kUsual});
  }
  // This type holds every sum that does not saturate.
  const DataType wide = SizeOf(type) <= 2 ? kFloat32 : kFloat64;
  Tensor steps = call.Cast(call.Apply(Native::kRound, quotient, quotient), wide);
  if (call.Has(2))
    steps = call.Apply(Native::kAdd, steps, call.Cast(Parameter(call, 2, "y_zero_point"), wide));
  return call.Cast(steps, type);
}

Tensor DequantizeLinear(const Call& call) {
  const DataType type = WideFloat(call, "output_dtype", call[1].type());
  if (const auto steps = PlainSteps(call, call[0].type()); steps && type == kFloat32) {
    return Planned(call, type, [channels = *steps](const Tensor& x, Context& context) {
      return OfChannelSteps(x, channels, context);
    });
  }
  const Expr steps = call.Has(2) ? Expr(call[0]) - Parameter(call, 2, "x_zero_point") : call[0];
  return call.Round(steps * Parameter(call, 1, "x_scale"), {type});
}

Tensors DynamicQuantizeLinear(const Call& call) {
  const Tensor& x = call[0];
  const Tensor zero = ScalarOf(x.type(), 0);
  const auto extreme = [&](Native operation) {
    return call.Apply(operation, call.Fold(operation, x, Iota(0, x.rank())).Reshaped({}), zero);
  };
  const Tensor lowest = extreme(Native::kMin);
  const Tensor range = call.Run("Sub", {extreme(Native::kMax), lowest});
  const Tensor scale = call.Run("Where", {call.Run("Equal", {range, zero}), ScalarOf(x.type(), 1),
                                          call.Run("Div", {range, ScalarOf(x.type(), 255)})});
  const Tensor zero_point = call.Run("QuantizeLinear", {call.Run("Neg", {lowest}), scale});
  return {call.Run("QuantizeLinear", {x, scale, zero_point}), scale, zero_point};
}

}  // namespace

Operators QuantizeOperators() {
  const AttributeSpec axis = Int("axis", 1).Since(13);
  const AttributeSpec block_size = Int("block_size", 0).Since(21);
  return {
      {"DequantizeLinear",
       10,
       kOnce,
       Signature("Q|rQ?", "x x_scale x_zero_point"),
       DequantizeLinear,
       kQuantizes | kKeepsShape,
       {axis, block_size, TypeCode("output_dtype").Since(23)}},
      {"DynamicQuantizeLinear",
       11,
       kComposed,
       "f",
       DynamicQuantizeLinear,
       kQuantizes,
       {},
       "scale = Div(Sub(Max(0, x), Min(0, x)), 255), or 1 if x is all zeros; the zero point is "
       "QuantizeLinear(-Min(0, x), scale); then QuantizeLinear."},
      {"QuantizeLinear",
       10,
       kComposed,
       Signature("n|tq?", "x y_scale y_zero_point"),
       QuantizeLinear,
       kQuantizes | kKeepsShape,
       {axis, block_size, TypeCode("output_dtype").Since(21), TypeCode("precision").Since(23),
        Flag("saturate", true).Since(19)},
       "Div in the scale's type or `precision`, then Round, add the zero point and saturate. "
       "A float output adds the zero point and rounds once."},
  };
}

}  // namespace assay::runtime
