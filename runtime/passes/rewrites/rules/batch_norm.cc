// Rules for BatchNormalization, which in inference is a factor and a shift for each channel.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// The factor and the shift. Constant ones are computed in float64, so that each new constant is
// rounded only about once.
struct FactorAndShift {
  explicit FactorAndShift(Formula& f) {
    Need(!f.call().Flag("training_mode"), "it is in training mode");

    const bool is_constant =
        f[1].is_constant() && f[2].is_constant() && f[3].is_constant() && f[4].is_constant();
    const auto read = [&](size_t input) {
      return is_constant ? Cast(f[input], kFloat64) : Widened(f[input]);
    };
    factor = read(1) / Apply("Sqrt", read(4) + f.call().Float("epsilon"));
    shift = read(2) - read(3) * factor;
  }

  Term factor;
  Term shift;
};

// Folds the factor into the weights of the Conv or ConvTranspose before it, and the shift into its
// bias.
Term IntoConv(Formula& f) {
  const std::optional<Node>& producer = f.producer();
  if (!producer || !IsAmong(producer->QualifiedType(), "Conv ConvTranspose")) throw Declined{};
  const Term weights(f, producer->inputs.at(1));
  const Term bias(f, producer->inputs.size() > 2 ? producer->inputs[2] : "");
  const FactorAndShift affine(f);
  Need(weights.is_constant() && (!bias || bias.is_constant()) && affine.shift.is_constant());
  const Shape w = weights.shape();
  const int64_t groups = IntOf(*producer, "group", 1);
  // In both views of the weights, axes 0 and 2 together count the output channels.
  const Shape view = producer->op_type == "Conv"
                         ? Shape{1, 1, w[0], weights.size() / w[0]}
                         : Shape{groups, w[0] / groups, w[1], weights.size() / w[0] / w[1]};
  const Term scaled =
      Reshape(Cast(weights, kFloat64), view) * Reshape(affine.factor, {view[0], 1, view[2], 1});
  const Term shift = bias ? Cast(bias, kFloat64) * affine.factor + affine.shift : affine.shift;
  return f.Op(producer->op_type,
              {Term(f, producer->inputs[0]), Reshape(Cast(scaled, weights.type()), w),
               Cast(shift, weights.type())},
              producer->attributes);
}

Term AsArithmetic(Formula& f) {
  const FactorAndShift affine(f);
  const auto column = [&](const Term& values) {
    return AlongAxis(Cast(values, f[0].type()), std::min(1, f[0].rank() - 1), f[0].rank());
  };
  // x * factor + shift cancels digits if the mean lies many standard deviations from zero. Then the
  // mean is subtracted first, which takes one more node.
  constexpr double kMaxDeviations = 16;
  if (affine.shift.is_constant()) {
    const Bounds folded = (Cast(f[3], kFloat64) * affine.factor).bounds();
    if (std::max(-folded.low, folded.high) <= kMaxDeviations)
      return f[0] * column(affine.factor) + column(affine.shift);
  }
  return (f[0] - column(f[3])) * column(affine.factor) + column(f[2]);
}

}  // namespace

Rules BatchNormRules() {
  return {
      {"batch_norm_into_conv", "BatchNormalization", IntoConv, kEqualOverReals, Preference::kFirst},
      {"batch_norm_as_arithmetic", "BatchNormalization", AsArithmetic, kEqualOverReals},
  };
}

}  // namespace assay::runtime::rewrites
