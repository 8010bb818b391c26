// Rules that write an activation with the simpler operators of its definition.

#include <numbers>

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term PositivePart(const Term& x) { return Apply("Relu", x); }
// max(-x, 0). Writing it as Relu(x) - x would turn an infinity into NaN.
Term NegativePart(const Term& x) { return Apply("Relu", x * -1.0); }

Term Gelu(Formula& f) {
  const Term x = f.Is("GeGLU") ? f[0] : Plus(f[0], f[1]);
  const bool by_tanh = f.Is("FastGelu") || TextOf(f.node(), "approximate") == "tanh";
  // In the tanh form, (1 + tanh(t)) / 2 is sigmoid(2t). The Erf form is spelled as PyTorch exports
  // it, since SDKs recognise that pattern and fuse it.
  const Term y =
      by_tanh ? x * Apply("Sigmoid", x * (1.0 + 0.044715 * x * x) * std::sqrt(8 / std::numbers::pi))
              : x * (Apply("Erf", x / std::numbers::sqrt2) + 1.0) * 0.5;
  return Times(y, f.Is("GeGLU") ? f[1] : Term());
}

Term Swish(Formula& f) {
  return Times(f[0] * Apply("Sigmoid", f[0] * f.call().Float("alpha")), f[1]);
}
Term HardSwish(Formula& f) {
  return f[0] * Apply("HardSigmoid", f[0], {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
}
Term HardSigmoid(Formula& f) {
  return Clip(f[0] * f.call().Float("alpha") + f.call().Float("beta"), 0, 1);
}
Term Mish(Formula& f) { return f[0] * Apply("Tanh", Apply("Softplus", f[0])); }
Term Softplus(Formula& f) {
  return PositivePart(f[0]) + Apply("Log1p", Apply("Exp", Apply("Neg", Apply("Abs", f[0]))));
}

// The Clip keeps an infinity from giving NaN. Beyond 2^60 the result rounds to 1 in any type.
Term Softsign(Formula& f) {
  const Term x = Clip(f[0], -0x1p60, 0x1p60);
  return x / (Apply("Abs", x) + 1.0);
}

Term Elu(Formula& f) {
  const double alpha = f.call().Float("alpha");
  Need(alpha != 0 || !f.Is("Celu"), "its alpha is 0");
  const Term below = Apply("Expm1", NegativePart(f[0]) * (f.Is("Celu") ? -1 / alpha : -1)) * alpha;
  return (PositivePart(f[0]) + below) * (f.Is("Selu") ? f.call().Float("gamma") : 1);
}

// For each element, one of the two terms is zero, so the bits stay the same.
Term Leaky(Formula& f) {
  return PositivePart(f[0]) -
         (f[1] ? NegativePart(f[0]) * f[1] : NegativePart(f[0]) * f.call().Float("alpha"));
}

Term Relu(Formula& f) { return Apply("Max", f[0], 0.0); }
Term ThresholdedRelu(Formula& f) {
  return Where(Apply("Greater", f[0], f.call().Float("alpha")), f[0], 0);
}

Term Shrink(Formula& f) {
  Need(IsFloat(f[0].type()), "integers would round otherwise");
  const double edge = f.call().Float("lambd");
  const double bias = f.call().Float("bias");
  return Where(Apply("Less", f[0], -edge), f[0] + bias,
               Where(Apply("Greater", f[0], edge), f[0] - bias, 0));
}

// (1 + tanh(x / 2)) / 2 would lose all the digits of a small result.
Term Sigmoid(Formula& f) { return 1.0 / (Apply("Exp", f[0] * -1.0) + 1.0); }

Term ScaledTanh(Formula& f) {
  return Apply("Tanh", f[0] * f.call().Float("beta")) * f.call().Float("alpha");
}

Term Clipped(Formula& f) {
  const Term raised = f[1] ? Apply("Max", f[0], f[1]) : f[0];
  return f[2] ? Apply("Min", raised, f[2]) : raised;
}

}  // namespace

Rules ActivationRules() {
  return {
      {"gelu_as_formula", "BiasGelu FastGelu GeGLU Gelu", Gelu, kEqualOverReals},
      {"swish_as_formula", "QuickGelu SwiGLU Swish", Swish, kEqualOverReals},
      {"hard_swish_as_formula", "HardSwish", HardSwish, kEqualOverReals},
      {"hard_sigmoid_as_formula", "HardSigmoid", HardSigmoid, kEqualOverReals},
      {"mish_as_formula", "Mish", Mish, kEqualOverReals},
      {"softplus_as_formula", "Softplus", Softplus, kEqualOverReals},
      {"softsign_as_formula", "Softsign", Softsign, kEqualOverReals},
      {"elu_as_formula", "Celu Elu Selu", Elu, kEqualOverReals},
      {"leaky_relu_as_formula", "LeakyRelu PRelu", Leaky, kSameBits},
      {"relu_as_max", "Relu", Relu, kSameBits},
      {"thresholded_relu_as_formula", "ThresholdedRelu", ThresholdedRelu, kSameBits},
      {"shrink_as_formula", "Shrink", Shrink, kSameBits},
      {"sigmoid_as_formula", "Sigmoid", Sigmoid, kEqualOverReals},
      {"scaled_tanh_as_formula", "ScaledTanh", ScaledTanh, kEqualOverReals},
      {"clip_as_min_and_max", "Clip", Clipped, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
