// Arithmetic on broadcast operands.

#include <cfloat>

#include "kernels/elementwise/clamp.h"
#include "runtime/ops/family.h"
#include "runtime/ops/function.h"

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
  const DataType type = call[0].type();
  if (call.Flag("fmod") || !IsFloat(type))
    return call.Apply(call.Flag("fmod") ? kRemainder : kModulo, call[0], call[1]);
  ASSAY_REQUIRE(call.opset() >= 28, "expected fmod = 1 for {} inputs before opset 28, got 0",
                NameOf(type));
  // The truncated remainder is exact, so moving it to the divisor's side is the one rounding.
  const Tensor rest = call.Apply(kRemainder, call[0], call[1]);
  const Tensor zero = ScalarOf(type, 0);
  const Tensor side = call.Run("Sign", {call[1]});
  const Tensor is_across = call.Apply(kLess, call.Apply(kMultiply, rest, side), zero);
  const Tensor moved = call.Run("Where", {is_across, call.Apply(kAdd, rest, call[1]), rest});
  return call.Run("Where",
                  {call.Apply(kEqual, rest, zero), call.Apply(kMultiply, zero, side), moved});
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

// The finite value next to an infinity.
Tensor Largest(const Call& call, const Tensor& infinity) {
  const DataType bits = BitsTypeOf(infinity.type());
  return call.Apply(kSubtract, infinity.Reinterpreted(bits), ScalarOf(bits, 1))
      .Reinterpreted(infinity.type());
}

bool Holds(const Call& call, const Tensor& x, const Tensor& infinity, Native extreme) {
  const auto folded = [&](Native operation, const Tensor& values) {
    return kernels::ReadDouble(call.Fold(operation, values, Iota(0, x.rank())), 0);
  };
  if (x.size() == 0 || call.environment().infers_shapes) return false;
  return !std::isfinite(folded(extreme, x)) && folded(kMax, call.Apply(kEqual, x, infinity)) != 0;
}

Tensor Clip(const Call& call) {
  const DataType type = call[0].type();
  Tensor bounds[2];
  for (const bool upper : {false, true}) {
    const char* name = upper ? "max" : "min";
    const size_t index = upper ? 2 : 1;
    const double sign = upper ? 1 : -1;
    const Tensor infinity = IsFloat(type) ? ScalarOf(type, sign * INFINITY) : Tensor();
    Tensor& bound = bounds[upper ? 1 : 0];
    if (call.HasAttribute(name)) {
      bound = ScalarOf(type, call.Float(name));
    } else if (call.Has(index)) {
      bound = call.Scalar(index, name);
    } else if (infinity && call.opset() >= 6 && call.opset() < 11) {
      bound = ScalarOf(type, sign * FLT_MAX);
    } else if (infinity && call.TakesOther("missing_bound")) {
      bound = Largest(call, infinity);
    } else if (infinity) {
      call.WarnOfReadings([&](std::string_view) {
        const Tensor x = bounds[0] ? call.Apply(kMax, call[0], bounds[0]) : call[0];
        return Holds(call, x, infinity, upper ? kMax : kMin);
      });
    }
  }
  const auto is_number = [](const Tensor& bound) {
    return bound && !IsPlaceholder(bound) && !std::isnan(kernels::ReadDouble(bound, 0));
  };
  if (type == kFloat32 && std::ranges::all_of(bounds, is_number)) {
    return call.Produce(TypeOf(call[0]), [&](Context& context) {
      return kernels::RunAndOffer(
          &call.node(),
          kernels::PlanClamp(bounds[0].values<float>()[0], bounds[1].values<float>()[0]), call[0],
          context);
    });
  }
  const Tensor raised = bounds[0] ? call.Apply(kMax, call[0], bounds[0]) : call[0];
  return bounds[1] ? call.Apply(kMin, raised, bounds[1]) : raised;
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

// Products and roots have exact ties, which a logarithm and an exponential could not settle.
Expr PowerOf(const Expr& x, double power) {
  if (power == 2) return x * x;
  if (power == 3) return x * x * x;
  if (power == 4) return PowerOf(x * x, 2);
  if (std::abs(power) != 0.5) return Pow(x, power);
  const Expr root = IfLess(-INFINITY, x, Sqrt(x), Abs(x));
  return power > 0 ? root : 1.0 / root;
}

Tensor Power(const Call& call) {
  const Tensor exponent = SecondOperand(call);
  if (!IsFloat(call[0].type()) && !IsFloat(exponent.type())) return IntegerPow(call, exponent);
  if (exponent.size() != 1 || exponent.rank() > call[0].rank() || IsPlaceholder(exponent) ||
      !(IsFloat(exponent.type()) || std::abs(kernels::ReadDouble(exponent, 0)) < 0x1p53))
    return call.Round(kernels::Pow(call[0], exponent));
  const double power = kernels::ReadDouble(exponent, 0);
  if (power == 2 && IsFloat(call[0].type())) return call.Apply(kMultiply, call[0], call[0]);
  return RoundEach(call, {[=](const Expr& x) { return PowerOf(x, power); }});
}

Tensor Affine(const Call& call) {
  return call.Round(Expr(call[0]) * call.Float("alpha") + call.Float("beta"));
}

Tensor ImageScaler(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 4, 4);
  const auto bias = call.Get<std::vector<float>>("bias", std::vector<float>(x.shape()[1]));
  ASSAY_REQUIRE(std::ssize(bias) == x.shape()[1], "expected a bias for each of {} channels, got {}",
                x.shape()[1], bias.size());
  return call.Round(Expr(x) * call.Float("scale") + Tensor::From({x.shape()[1], 1, 1}, bias));
}

}  // namespace

Operators ArithmeticOperators() {
  return {
      {"Abs", 1, kExact, "n", Absolute, kElementwise | kAnyIntegerWidth},
      {"Add", 1, kOnce, Signature("NN", "A B"), Binary<kAdd>,
       kElementwise | kAnyIntegerWidth | kModular, OldBroadcasting()},
      {"Affine",
       1,
       kOnce,
       "f",
       Affine,
       kElementwise | kKeepsFinite,
       {Float("alpha", 1), Float("beta", 0)},
       "Retired from ONNX."},
      {"Ceil", 1, kExact, "f", Unary<kCeil>, kElementwise | kStepped | kMonotonic},
      {"Clip",
       1,
       kExact,
       Signature("NN?N?", "input min max"),
       Clip,
       kElementwise | kAnyIntegerWidth,
       {Float("min").Until(11), Float("max").Until(11),
        Convention("missing_bound", "infinite finite", kByText | kByOnnxRuntime)}},
      {"Div", 1, kOnce, Signature("NN", "A B"), Binary<kDivide>, kElementwise | kAnyIntegerWidth,
       OldBroadcasting()},
      {"Floor", 1, kExact, "f", Unary<kFloor>, kElementwise | kStepped | kMonotonic},
      {"ImageScaler",
       1,
       kOnce,
       "f",
       ImageScaler,
       kLayoutSensitive | kKeepsFinite,
       {Of(Kind::kFloats, "bias"), Float("scale", 1)},
       "Retired from ONNX."},
      {"Max", 1, kExact, "N*", FoldInputs<kMax>, kElementwise | kAnyIntegerWidth},
      {"Mean", 1, kOnce, "F*", MeanInputs, kElementwise | kKeepsFinite},
      {"Min", 1, kExact, "N*", FoldInputs<kMin>, kElementwise | kAnyIntegerWidth},
      {"Mod",
       10,
       kOnce,
       Signature("NN", "A B"),
       Mod,
       kElementwise | kAnyIntegerWidth,
       {Flag("fmod")}},
      {"Mul", 1, kOnce, Signature("NN", "A B"), Binary<kMultiply>,
       kElementwise | kAnyIntegerWidth | kModular, OldBroadcasting()},
      {"Neg", 1, kExact, "n", Neg, kElementwise | kAnyIntegerWidth | kModular},
      {"Pow", 1, kOnce, Signature("nn", "X Y"), Power, kElementwise | kAnyIntegerWidth,
       OldBroadcasting()},
      {"Reciprocal", 1, kOnce, "f", Reciprocal, kElementwise},
      {"Round", 11, kExact, "f", Unary<kRound>, kElementwise | kStepped | kMonotonic},
      {"Sign", 9, kExact, "n", Unary<kSign>,
       kElementwise | kStepped | kMonotonic | kAnyIntegerWidth},
      {"Sqrt", 1, kOnce, "f", Unary<kSqrt>, kElementwise | kMonotonic},
      {"Sub", 1, kOnce, Signature("NN", "A B"), Binary<kSubtract>,
       kElementwise | kAnyIntegerWidth | kModular, OldBroadcasting()},
      {"Sum", 1, kOnce, "N*", SumInputs, kElementwise | kKeepsFinite},
  };
}

}  // namespace assay::runtime
