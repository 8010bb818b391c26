// Rules that write operators on quantized tensors with operators on floats.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

constexpr double kExactInFloat32 = 0x1p24;

// A scale or zero point of QuantizeLinear or DequantizeLinear, shaped to broadcast.
Term Parameter(Formula& f, size_t input) {
  const Term x = f[input];
  if (!x || x.size() == 1) return x ? Reshape(x, {}) : x;
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const int64_t block = f.call().Int("block_size");
  if (block <= 0) return AlongAxis(x, axis, f[0].rank());
  IntList places = Iota(0, f[0].length(axis));
  for (int64_t& place : places) place /= block;
  return Take(x, axis, places);
}

bool IsShortInteger(DataType type) { return !IsFloat(type) && !IsSmall(type) && SizeOf(type) <= 2; }

// The result of quantizing `x` to that type, but still held in float32.
Term Levels(const Term& x, const Term& scale, const Term& zero_point, DataType type) {
  Need(IsShortInteger(type) && x.type() == scale.type() && IsFloat(x.type()));
  const double count = std::ldexp(1, InfoOf(type).precision);
  const Term steps = Plus(Cast(Apply("Round", x / scale), kFloat32), Cast(zero_point, kFloat32));
  return Clip(steps, InfoOf(type).kind == TypeKind::kSigned ? -count : 0, count - 1);
}

Term Quantize(Formula& f) {
  Need(f.node().domain.empty() && !f.call().HasAttribute("precision"));
  return Levels(f[0], Parameter(f, 1), Parameter(f, 2), f.output().type());
}

Term Scaled(Formula& f, const Term& levels) {
  Need(f.node().domain.empty());
  if (!IsShortInteger(f[0].type()) || f.output().type() != kFloat32) f.AddsRounding();
  return (f[2] ? levels - Cast(Parameter(f, 2), kFloat32) : levels) *
         Cast(Parameter(f, 1), kFloat32);
}

Term Dequantize(Formula& f) {
  Need(!f[0].is_constant() && !IsSmall(f[0].type()));
  return Scaled(f, Cast(f[0], kFloat32));
}

// Replaces a DequantizeLinear together with the QuantizeLinear before it, so that no tensor of
// integers is left.
Term PairOfQuantizers(Formula& f) {
  const std::optional<Node>& producer = f.producer();
  if (!producer || producer->QualifiedType() != "QuantizeLinear") throw Declined{};
  const auto own = [&](size_t input) {
    const Term x(f, input < producer->inputs.size() ? producer->inputs[input] : "");
    Need(!x || (x.is_constant() && x.size() == 1));
    return x ? Reshape(x, {}) : x;
  };
  Need(!producer->attributes.contains("precision") && f.output().type() == kFloat32);
  return Scaled(f, Levels(Term(f, producer->inputs[0]), own(1), own(2), f[0].type()));
}

Terms DynamicQuantize(Formula& f) {
  const auto extreme = [&](const std::string& which) {
    return Apply(which, Apply("Reduce" + which, f[0], {{"keepdims", 0}}), 0.0);
  };
  const Term lowest = extreme("Min");
  const Term range = extreme("Max") - lowest;
  const Term scale = Where(Apply("Greater", range, 0.0), range / 255.0, 1);
  const Term zero_point = Apply("QuantizeLinear", Apply("Neg", lowest), scale);
  return {f.Op("QuantizeLinear", {f[0], scale, zero_point}), scale, zero_point};
}

// The integers minus their zero point, in float32. A list of zero points lies along `axis`.
Term LessZeroPoint(const Term& x, const Term& zero_point, int axis) {
  const Term wide = Cast(x, kFloat32);
  if (!zero_point) return wide;
  const Term zero = Cast(zero_point, kFloat32);
  if (zero.size() == 1) return wide - Reshape(zero, {});
  return wide -
         (zero.rank() == 1 ? AlongAxis(zero, NormalizedAxis(axis, x.rank()), x.rank()) : zero);
}

// Sums of integers below 2^24 are exact in float32, in any order. If a sum could be larger, the
// weights are split into digits that are small enough, and the sums for each digit are combined in
// int32.
Term IntegerSums(Formula& f) {
  const bool is_conv = f.Is("ConvInteger");
  const Term x = LessZeroPoint(f[0], f[2], -2);
  Term rest = LessZeroPoint(f[1], f[3], is_conv ? 0 : -1);
  const auto largest = [](const Term& values) {
    return std::max({-values.bounds().low, values.bounds().high, 1.0});
  };
  const auto depth = static_cast<double>(is_conv ? f[1].size() / f[1].length(0) : f[0].length(-1));
  const double max_digit = std::floor(kExactInFloat32 / depth / largest(x));
  Need(max_digit >= 2, "its sums are too long for float32");
  const double base = std::ldexp(1, std::ilogb(max_digit));
  Term sum;
  for (double unit = 1, size = largest(rest); true; unit *= base, size = std::ceil(size / base)) {
    const Term upper = size > max_digit ? Apply("Floor", rest * (1 / base)) : Term();
    const Term digit = upper ? rest - upper * base : rest;
    const Term part = f.Op(is_conv ? "Conv" : "MatMul", {x, digit}, f.node().attributes);
    sum = Plus(sum, Cast(Clip(part, -kExactInFloat32, kExactInFloat32), kInt32) * unit);
    if (!upper) return sum;
    rest = upper;
  }
}

// Dequantizes the node's input at that position, whose scale and zero point are the next two.
Term Dequantized(Formula& f, size_t input, int64_t axis = 1) {
  if (f[input + 1].size() > 1)
    return f.Op("DequantizeLinear", {f[input], f[input + 1], f[input + 2]}, {{"axis", axis}});
  const auto as_scalar = [](const Term& x) { return x ? Reshape(x, {}) : x; };
  return f.Op("DequantizeLinear", {f[input], as_scalar(f[input + 1]), as_scalar(f[input + 2])});
}

Term DequantizedBias(Formula& f, size_t input) {
  if (!f[input]) return {};
  const Term scale = Reshape(f[1], {}) * (f[4].size() == 1 ? Reshape(f[4], {}) : f[4]);
  return f.Op("DequantizeLinear", {f[input], scale},
              f[4].size() == 1 ? Attributes() : Attributes{{"axis", f[input].rank() - 1}});
}

// DequantizeLinear, the operator on floats, and QuantizeLinear: the form that converters fuse. A
// result near a tie may differ by one step.
Term BetweenQuantizers(Formula& f) {
  const Call& call = f.call();
  Attributes attributes = f.node().attributes;
  Need(call.Int("channels_last", 0) == 0, "its channels are last");
  attributes.erase("channels_last");
  const std::string op_type = f.Is("QGemm") ? "Gemm" : f.node().op_type.substr(7);
  size_t scale = 3;
  Terms operands;
  if (f.Is("QLinearConcat")) {
    for (size_t input = 2; f[input]; input += 3) operands.push_back(Dequantized(f, input));
    scale = 0;
  } else if (f.Is("QLinearConv")) {
    operands = {Dequantized(f, 0), Dequantized(f, 3, 0), DequantizedBias(f, 8)};
    scale = 6;
  } else if (f.Is("QGemm")) {
    operands = {Dequantized(f, 0, call.Int("transA")),
                Dequantized(f, 3, call.Flag("transB") ? 0 : 1), DequantizedBias(f, 6)};
    attributes["beta"] = call.Get<float>("alpha");
    scale = 7;
  } else if (f.Is("QLinearAdd QLinearMatMul QLinearMul")) {
    operands = {Dequantized(f, 0, -2), Dequantized(f, 3, -1)};
    scale = 6;
  } else {
    operands = {Dequantized(f, 0)};
  }
  const Term y = f.Op(op_type, operands, attributes);
  if (!f[scale]) return y;
  Need(f[scale].is_constant(), "its scale is computed");
  const Term zero_point = f[scale + 1] ? Reshape(f[scale + 1], {}) : f.Scalar(f.output().type(), 0);
  return f.Op("QuantizeLinear", {y, Reshape(f[scale], {}), zero_point});
}

Term ScaledSums(Formula& f) {
  Terms inputs = f.inputs();
  inputs.resize(7);
  if (f.Is("DynamicQuantizeMatMul")) {
    Node node = NodeOfType("DynamicQuantizeLinear");
    node.outputs = {"y", "scale", "zero_point"};
    const Terms x = f.Emit(node, {f[0]});
    inputs = {x[0], f[1], x[1], f[2], x[2], f[3], f[4]};
  }
  Need(inputs[2].size() == 1 && inputs[3].rank() <= 1, "its rows have scales of their own");
  // The integers' sums would overflow float16.
  if (f.limits().has_short_floats && inputs[2].type() == kFloat32) {
    return Plus(f.Op("MatMul", {LessZeroPoint(inputs[0], inputs[4], -2) * Reshape(inputs[2], {}),
                                LessZeroPoint(inputs[1], inputs[5], -1) * inputs[3]}),
                inputs[6]);
  }
  const Term sums = f.Op("MatMulInteger", {inputs[0], inputs[1], inputs[4], inputs[5]});
  return Plus(Cast(sums, inputs[2].type()) * (inputs[2] * inputs[3]), inputs[6]);
}

}  // namespace

Rules QuantizedRules() {
  return {
      {"quantize_as_formula", "QuantizeLinear", Quantize, kSameBits, Preference::kLastResort},
      {"dequantize_as_formula", "DequantizeLinear", Dequantize, kSameBits, Preference::kLastResort},
      {"quantizers_as_formula", "DequantizeLinear", PairOfQuantizers, kSameBits},
      {"dynamic_quantize_as_formula", "DynamicQuantizeLinear", DynamicQuantize, kSameBits},
      {"integer_sums_in_floats", "ConvInteger MatMulInteger", IntegerSums, kSameBits},
      {"between_quantizers",
       "QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearConv QLinearGlobalAveragePool "
       "QLinearLeakyRelu QLinearMatMul QLinearMul QLinearSigmoid",
       BetweenQuantizers, kEqualOverReals},
      {"scaled_integer_sums", "DynamicQuantizeMatMul MatMulIntegerToFloat", ScaledSums,
       kEqualOverReals},
  };
}

}  // namespace assay::runtime::rewrites
