// Arithmetic on broadcast operands, and conversions between types.

#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using enum Native;

// Neg and Abs change the sign bit alone, so a NaN keeps its payload.
Tensor EditSignBit(const Call& call, Native operation, bool complement) {
  const DataType bits = BitsTypeOf(call[0].type());
  const uint64_t sign = uint64_t{1} << (8 * SizeOf(bits) - 1);
  const uint64_t mask = complement ? sign - 1 : sign;
  return call
      .Apply(operation, call[0].Reinterpreted(bits),
             Tensor::FromBytes(bits, {}, &mask, SizeOf(bits)))
      .Reinterpreted(call[0].type());
}

Tensor Neg(const Call& call) {
  if (IsFloat(call[0].type())) return EditSignBit(call, kXor, false);
  return call.Apply(kSubtract, ScalarOf(call[0].type(), 0), call[0]);
}

Tensor Absolute(const Call& call) {
  return IsFloat(call[0].type()) ? EditSignBit(call, kAnd, true) : Unary<kAbs>(call);
}

Tensor Reciprocal(const Call& call) {
  return call.Apply(kDivide, ScalarOf(call[0].type(), 1), call[0]);
}

Tensor Mod(const Call& call) {
  const bool fmod = call.Flag("fmod");
  ASSAY_REQUIRE(fmod || !IsFloat(call[0].type()), "expected fmod = 1 for {} inputs, got 0",
                NameOf(call[0].type()));
  return call.Apply(fmod ? kRemainder : kModulo, call[0], call[1]);
}

template <Native kOperation>
Tensor FoldInputs(const Call& call) {
  Tensor result = call[0];
  for (size_t i = 1; i < call.inputs().size(); ++i)
    result = call.Apply(kOperation, result, call[i]);
  return result;
}

// A balanced tree keeps the formula shallow however many inputs there are.
Expr SumOf(std::span<const Tensor> terms) {
  if (terms.size() == 1) return terms[0];
  return SumOf(terms.first(terms.size() / 2)) + SumOf(terms.subspan(terms.size() / 2));
}

Tensor SumInputs(const Call& call) {
  if (call.inputs().size() <= 2 || !IsFloat(call[0].type())) return FoldInputs<kAdd>(call);
  return call.Round(SumOf(call.inputs()));
}

Tensor MeanInputs(const Call& call) {
  return call.Round(SumOf(call.inputs()) / static_cast<double>(call.inputs().size()));
}

Tensor Clip(const Call& call) {
  Tensor result = call[0];
  for (const auto& [index, name, operation] : {std::tuple{1, "min", kMax}, {2, "max", kMin}}) {
    if (call.HasAttribute(name)) {
      result = call.Apply(operation, result, ScalarOf(result.type(), call.Float(name, 0)));
    } else if (call.Has(index)) {
      result = call.Apply(operation, result, call.Scalar(index, name));
    }
  }
  return result;
}

Tensor IntegerPow(const Call& call, const Tensor& exponent) {
  const Tensor& base = call[0];
  const Tensor wrapped = call.Cast(
      call.Apply(kPower, call.Cast(base, kUint64), call.Cast(exponent, kUint64)), base.type());
  const Tensor negative = call.Apply(kLess, exponent, ScalarOf(exponent.type(), 0));
  // With a negative exponent only its parity matters, unless the base is zero.
  const Tensor parity = call.Apply(kAnd, exponent, ScalarOf(exponent.type(), 1));
  return call.Run("Where", {negative, call.Round(Pow(base, Expr(parity) - 4.0)), wrapped});
}

Tensor Power(const Call& call) {
  const Tensor exponent = SecondOperand(call);
  if (!IsFloat(call[0].type()) && !IsFloat(exponent.type())) return IntegerPow(call, exponent);
  const Expr x = call[0];
  if (exponent.size() == 1 && exponent.rank() <= call[0].rank() && !IsPlaceholder(exponent)) {
    // Products have exact ties, which a logarithm and an exponential could not settle.
    const double power = kernels::ReadDouble(exponent, 0);
    const Expr square = x * x;
    if (power == 2) return call.Round(square);
    if (power == 3) return call.Round(square * x);
    if (power == 4) return call.Round(square * square);
  }
  return call.Round(Pow(x, exponent));
}

Tensor Affine(const Call& call) {
  return call.Round(Expr(call[0]) * call.Float("alpha", 1) + call.Float("beta", 0));
}

Tensor ImageScaler(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 4, 4);
  const auto bias = call.Get<std::vector<float>>("bias", std::vector<float>(x.shape()[1]));
  ASSAY_REQUIRE(std::ssize(bias) == x.shape()[1], "expected a bias for each of {} channels, got {}",
                x.shape()[1], bias.size());
  return call.Round(Expr(x) * call.Float("scale", 1) + Tensor::From({x.shape()[1], 1, 1}, bias));
}

Tensor CastTo(const Call& call) { return call.Cast(call[0], TypeFromOnnx(call.Int("to"))); }
Tensor CastLike(const Call& call) { return call.Cast(call[0], call[1].type()); }

Tensor BitCast(const Call& call) {
  const DataType type = TypeFromOnnx(call.Int("to"));
  ASSAY_REQUIRE(SizeOf(type) == SizeOf(call[0].type()), "expected a type as wide as {}, got {}",
                NameOf(call[0].type()), NameOf(type));
  if (type == kBool) return call.Cast(call[0], kBool);
  return call[0].Reinterpreted(type);
}

constexpr Operator kTable[] = {
    {"Abs", 1, kExact, "n", Absolute},
    {"Add", 1, kOnce, "NN", Binary<kAdd>, "axis broadcast"},
    {"Affine", 1, kOnce, "f", Affine, "alpha beta", "Retired from ONNX."},
    {"BitCast", 1, kExact, "t", BitCast, "to"},
    {"Cast", 6, kOnce, "t", CastTo, "to saturate round_mode"},
    {"CastLike", 1, kOnce, "tt", CastLike, "saturate round_mode"},
    {"Ceil", 1, kExact, "f", Unary<kCeil>},
    {"Clip", 1, kExact, "NN?N?", Clip, "min max"},
    {"Div", 1, kOnce, "NN", Binary<kDivide>, "axis broadcast"},
    {"Floor", 1, kExact, "f", Unary<kFloor>},
    {"ImageScaler", 1, kOnce, "f", ImageScaler, "bias scale", "Retired from ONNX."},
    {"Max", 1, kExact, "N*", FoldInputs<kMax>},
    {"Mean", 1, kOnce, "F*", MeanInputs},
    {"Min", 1, kExact, "N*", FoldInputs<kMin>},
    {"Mod", 1, kExact, "NN", Mod, "fmod"},
    {"Mul", 1, kOnce, "NN", Binary<kMultiply>, "axis broadcast"},
    {"Neg", 1, kExact, "n", Neg},
    {"Pow", 1, kOnce, "nn", Power, "axis broadcast"},
    {"Reciprocal", 1, kOnce, "f", Reciprocal},
    {"Round", 1, kExact, "f", Unary<kRound>},
    {"Sign", 1, kExact, "n", Unary<kSign>},
    {"Sqrt", 1, kOnce, "f", Unary<kSqrt>},
    {"Sub", 1, kOnce, "NN", Binary<kSubtract>, "axis broadcast"},
    {"Sum", 1, kOnce, "N*", SumInputs},
};

}  // namespace

Operators ArithmeticOperators() { return kTable; }

}  // namespace assay::runtime
