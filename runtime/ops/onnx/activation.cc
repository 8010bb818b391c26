// Activations. Each takes its limit at the infinities.

#include "kernels/formula/ramp.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/function.h"

namespace assay::runtime {
namespace {

Tensor Relu(const Call& call) {
  return call.Apply(Native::kMax, call[0], ScalarOf(call[0].type(), 0));
}

Tensor LeakyRelu(const Call& call) {
  return call.Apply(Native::kScaleNegative, call[0], ScalarOf(kFloat32, call.Float("alpha")));
}

Tensor PRelu(const Call& call) {
  const bool per_channel = call.opset() < 7 && call[1].rank() == 1 && call[0].rank() > 1;
  const View slope = per_channel ? AlongAxis(call[1], 1, call[0].rank()) : call[1];
  return call.Apply(Native::kScaleNegative, call[0], slope.BroadcastTo(call[0].shape()));
}

Tensor ThresholdedRelu(const Call& call) {
  const double alpha = call.Float("alpha");
  return RoundEach(call, {[=](const Expr& x) { return IfLess(alpha, x, x, 0.0); }});
}

Tensor Shrink(const Call& call) {
  const double threshold = call.Float("lambd");
  const double bias = call.Float("bias");
  return RoundEach(call, {[=](const Expr& x) {
                     return IfLess(x, -threshold, x + bias, IfLess(threshold, x, x - bias, 0.0));
                   }});
}

Expr EluOf(const Expr& x, double alpha) { return IfLess(x, 0.0, alpha * Expm1(Min(x, 0.0)), x); }

Tensor Elu(const Call& call) {
  const double alpha = call.Float("alpha");
  return RoundEach(call, {[=](const Expr& x) { return EluOf(x, alpha); }});
}

Tensor Selu(const Call& call) {
  const double alpha = call.Float("alpha");
  const double gamma = call.Float("gamma");
  return RoundEach(call, {[=](const Expr& x) { return gamma * EluOf(x, alpha); }});
}

Tensor Celu(const Call& call) {
  const double alpha = call.Float("alpha");
  return RoundEach(
      call, {[=](const Expr& x) { return IfLess(x, 0.0, alpha * Expm1(Min(x, 0.0) / alpha), x); }});
}

Tensor HardSigmoid(const Call& call) {
  const Tensor& x = call[0];
  const float alpha = call.Float("alpha");
  const float beta = call.Float("beta");
  if (x.type() != DataType::kFloat32)
    return RoundEach(call, {[=](const Expr& t) { return Clamp(t * alpha + beta, 0.0, 1.0); }});
  return call.Produce(TypeOf(x),
                      [&](Context& context) { return kernels::Ramp(x, alpha, beta, context); });
}

Expr HardSwish(const Expr& x) {
  const Expr bounded = Max(x, -3.0);
  return bounded * (Min(bounded, 3.0) + 3.0) / 6.0;
}

Tensor ScaledTanh(const Call& call) {
  const double alpha = call.Float("alpha");
  const double beta = call.Float("beta");
  return RoundEach(call, {[=](const Expr& x) { return alpha * Tanh(x * beta); }});
}

Expr Softsign(const Expr& x) {
  // Beyond 2^60 it rounds to 1 in every type.
  const Expr bounded = Clamp(x, -0x1p60, 0x1p60);
  return bounded / (1.0 + Abs(bounded));
}

Expr SoftplusOf(const Expr& x) { return Max(x, 0.0) + Log1p(Exp(-Abs(x))); }

// x * gate(x), where the gate falls to zero on the left so fast that below `lowest` the product
// rounds to -0 in every type up to 32 bits.
Expr Gated(const Expr& x, double lowest, Expr (*gate)(const Expr&)) {
  const Expr bounded = Max(x, lowest);
  return IfLess(-INFINITY, x, EstimatedBy(x * gate(x), bounded * gate(bounded)), Max(x, 0.0));
}

Expr Mish(const Expr& x) {
  return Gated(x, -200, [](const Expr& t) { return Tanh(SoftplusOf(t)); });
}

// A gated linear unit multiplies by its second input.
Tensor RoundUnit(const Call& call, const kernels::Function& gate) {
  if (!call.OfShape(1, "B", call[0].shape())) return RoundEach(call, gate);
  return call.Round(gate.formula(call[0]) * call[1]);
}

Tensor Gelu(const Call& call) {
  const bool by_tanh = call.Choice("approximate") == "tanh";
  return RoundUnit(call, GeluFunction(by_tanh, /*is_factor=*/call.Has(1)));
}

Tensor Swish(const Call& call) {
  const double alpha = call.Float("alpha");
  return RoundUnit(call, {[=](const Expr& x) { return SwishOf(x, alpha); }});
}

}  // namespace

Expr GeluOf(const Expr& x, bool by_tanh, bool is_factor) {
  // At -15 both are below 2^-160; at -20 below 2^-290, which a factor of 2^128 does not lift to
  // half of 2^-149. The former is within the range of the quick erfc.
  const double lowest = is_factor ? -20 : -15;
  if (!by_tanh)
    return Gated(x, lowest, [](const Expr& t) { return Erfc(t * -kernels::Sqrt(0.5)) * 0.5; });
  // (1 + tanh(t)) / 2 is sigmoid(2t).
  return Gated(x, lowest, [](const Expr& t) {
    return Sigmoid(Sqrt(8.0 / kernels::Pi()) * t * (1.0 + Expr(44715.0) / 1e6 * (t * t)));
  });
}

kernels::Function GeluFunction(bool by_tanh, bool is_factor) {
  return {.formula = [=](const Expr& x) { return GeluOf(x, by_tanh, is_factor); },
          .curve = by_tanh ? kernels::Curve::kGeluByTanh : kernels::Curve::kGelu};
}

Expr SwishOf(const Expr& x, double alpha) {
  if (alpha == 0) return x * 0.5;
  const Expr scaled = x * alpha;
  return IfLess(-INFINITY, scaled, x * Sigmoid(scaled), Max(scaled, 0.0));
}

Operators ActivationOperators() {
  const AttributeSpec approximate = Choice("approximate", "none tanh").Guessed();
  return {
      {"Celu", 12, kOnce, "f", Celu, kCurve | kKeepsFinite, {Float("alpha", 1)}},
      {"Elu", 1, kOnce, "f", Elu, kCurve | kKeepsFinite, {Float("alpha", 1)}},
      {"GeGLU", 29, kOnce, "FF", Gelu, kCurve | kKeepsFinite, {approximate}},
      {"Gelu", 20, kOnce, "f", Gelu, kCurve | kKeepsFinite, {approximate}},
      {"HardSigmoid",
       1,
       kOnce,
       "f",
       HardSigmoid,
       kElementwise,
       {Float("alpha", 0.2).Fitted(-0.03), Float("beta", 0.5)}},
      {"HardSwish", 14, kOnce, "f", Each<HardSwish, kernels::Curve::kHardSwish>,
       kCurve | kKeepsFinite},
      {"LeakyRelu",
       1,
       kOnce,
       "f",
       LeakyRelu,
       kElementwise | kKeepsFinite,
       {Float("alpha", 0.01).Fitted(0.1)}},
      {"Mish", 18, kOnce, "f", Each<Mish>, kCurve | kKeepsFinite},
      {"PRelu", 1, kOnce, Signature("NN", "X slope"), PRelu, kElementwise | kKeepsFinite},
      {"Relu", 1, kExact, "n", Relu, kElementwise | kMonotonic | kAnyIntegerWidth},
      {"ScaledTanh",
       1,
       kOnce,
       "f",
       ScaledTanh,
       kElementwise | kKeepsFinite,
       {Float("alpha", 1), Float("beta", 1)},
       "Retired from ONNX."},
      {"Selu",
       1,
       kOnce,
       "f",
       Selu,
       kCurve | kKeepsFinite,
       {Float("alpha", 1.67326319217681884765625).Before(6, 1.6732),
        Float("gamma", 1.05070102214813232421875).Before(6, 1.0507)}},
      {"Shrink",
       9,
       kOnce,
       "n",
       Shrink,
       kElementwise | kStepped | kKeepsFinite,
       {Float("bias", 0), Float("lambd", 0.5)}},
      {"Softplus", 1, kOnce, "f", Each<SoftplusOf>, kCurve | kMonotonic},
      {"Softsign", 1, kOnce, "f", EachOdd<Softsign>, kElementwise | kMonotonic},
      {"SwiGLU", 28, kOnce, "FF", Swish, kCurve | kKeepsFinite, {Float("alpha", 1)}},
      {"Swish", 24, kOnce, "f", Swish, kCurve | kKeepsFinite, {Float("alpha", 1)}},
      {"ThresholdedRelu",
       10,
       kExact,
       "f",
       ThresholdedRelu,
       kElementwise | kStepped | kKeepsFinite,
       {Float("alpha", 1)}},
  };
}

}  // namespace assay::runtime
