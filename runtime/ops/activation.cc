// Activations. Each takes its limit at the infinities.

#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

Tensor Relu(const Call& call) {
  return call.Apply(Native::kMax, call[0], ScalarOf(call[0].type(), 0));
}

Tensor LeakyRelu(const Call& call) {
  return call.Apply(Native::kScaleNegative, call[0],
                    ScalarOf(kFloat32, call.Float("alpha", 0.01F)));
}

Tensor PRelu(const Call& call) {
  const bool per_channel = call.opset() < 7 && call[1].rank() == 1 && call[0].rank() > 1;
  const View slope = per_channel ? AlongAxis(call[1], 1, call[0].rank()) : call[1];
  return call.Apply(Native::kScaleNegative, call[0], slope.BroadcastTo(call[0].shape()));
}

Tensor ThresholdedRelu(const Call& call) {
  return call.Round(IfLess(call.Float("alpha", 1), call[0], call[0], 0.0));
}

Tensor Shrink(const Call& call) {
  const Expr x = call[0];
  const double threshold = call.Float("lambd", 0.5F);
  const double bias = call.Float("bias", 0);
  return call.Round(IfLess(x, -threshold, x + bias, IfLess(threshold, x, x - bias, 0.0)));
}

Expr EluOf(const Expr& x, double alpha) { return IfLess(x, 0.0, alpha * Expm1(Min(x, 0.0)), x); }

Tensor Elu(const Call& call) { return call.Round(EluOf(call[0], call.Float("alpha", 1))); }

Tensor Selu(const Call& call) {
  const bool short_defaults = call.opset() < 6;
  return call.Round(
      call.Float("gamma", short_defaults ? 1.0507F : 1.05070102214813232421875F) *
      EluOf(call[0], call.Float("alpha", short_defaults ? 1.6732F : 1.67326319217681884765625F)));
}

Tensor Celu(const Call& call) {
  const Expr x = call[0];
  const double alpha = call.Float("alpha", 1);
  return call.Round(IfLess(x, 0.0, alpha * Expm1(Min(x, 0.0) / alpha), x));
}

Tensor HardSigmoid(const Call& call) {
  return call.Round(
      Clamp(Expr(call[0]) * call.Float("alpha", 0.2F) + call.Float("beta", 0.5F), 0.0, 1.0));
}

Tensor HardSwish(const Call& call) {
  const Expr x = call[0];
  return call.Round(Max(x, -3.0) * Clamp(x + 3.0, 0.0, 6.0) / 6.0);
}

Tensor ScaledTanh(const Call& call) {
  return call.Round(call.Float("alpha", 1) * Tanh(Expr(call[0]) * call.Float("beta", 1)));
}

Tensor Softsign(const Call& call) {
  const Expr x = call[0];
  return RoundOdd(call, IfLess(Abs(x), INFINITY, x / (1.0 + Abs(x)), Clamp(x, -1.0, 1.0)));
}

Expr SoftplusOf(const Expr& x) { return Max(x, 0.0) + Log1p(Exp(-Abs(x))); }

Tensor Softplus(const Call& call) { return call.Round(SoftplusOf(call[0])); }

// x * gate(x), where the gate falls to zero on the left so fast that below `lowest` the product
// rounds to -0 in every type up to 32 bits.
Tensor Gated(const Call& call, double lowest, Expr (*gate)(const Expr&)) {
  const Expr x = call[0];
  const Expr bounded = Max(x, lowest);
  return call.Round(
      IfLess(-INFINITY, x, EstimatedBy(x * gate(x), bounded * gate(bounded)), Max(x, 0.0)));
}

Tensor Gelu(const Call& call) {
  if (call.Choice("approximate", {"none", "tanh"}) == "none") {
    return Gated(call, -15, [](const Expr& x) { return Erfc(x * -kernels::Sqrt(0.5)) * 0.5; });
  }
  // (1 + tanh(t)) / 2 is sigmoid(2t).
  return Gated(call, -15, [](const Expr& x) {
    return Sigmoid(Sqrt(8.0 / kernels::Pi()) * x * (1.0 + Expr(44715.0) / 1e6 * (x * x)));
  });
}

Tensor Mish(const Call& call) {
  return Gated(call, -200, [](const Expr& x) { return Tanh(SoftplusOf(x)); });
}

Tensor Swish(const Call& call) {
  const Expr x = call[0];
  const double alpha = call.Float("alpha", 1);
  if (alpha == 0) return call.Round(x * 0.5);
  const Expr scaled = x * alpha;
  return call.Round(IfLess(-INFINITY, scaled, x * Sigmoid(scaled), Max(scaled, 0.0)));
}

constexpr Operator kTable[] = {
    {"Celu", 1, kOnce, "f", Celu, "alpha"},
    {"Elu", 1, kOnce, "f", Elu, "alpha"},
    {"Gelu", 1, kOnce, "f", Gelu, "approximate"},
    {"HardSigmoid", 1, kOnce, "f", HardSigmoid, "alpha beta"},
    {"HardSwish", 1, kOnce, "f", HardSwish},
    {"LeakyRelu", 1, kOnce, "f", LeakyRelu, "alpha"},
    {"Mish", 1, kOnce, "f", Mish},
    {"PRelu", 1, kOnce, "NN", PRelu},
    {"Relu", 1, kExact, "n", Relu},
    {"ScaledTanh", 1, kOnce, "f", ScaledTanh, "alpha beta", "Retired from ONNX."},
    {"Selu", 1, kOnce, "f", Selu, "alpha gamma"},
    {"Shrink", 1, kOnce, "n", Shrink, "bias lambd"},
    {"Softplus", 1, kOnce, "f", Softplus},
    {"Softsign", 1, kOnce, "f", Softsign},
    {"Swish", 1, kOnce, "f", Swish, "alpha"},
    {"ThresholdedRelu", 1, kExact, "f", ThresholdedRelu, "alpha"},
};

}  // namespace

Operators ActivationOperators() { return kTable; }

}  // namespace assay::runtime
