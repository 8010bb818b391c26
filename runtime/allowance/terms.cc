// Allowances for sums. The operator itself, run on magnitudes, gives the size of each one's terms.

#include "base/text.h"
#include "runtime/allowance/allowance.h"
#include "runtime/arithmetic/arithmetic.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

// An absent input stays so.
template <class Function>
Tensor Mapped(const Tensor& x, const Function& function) {
  if (!x) return x;
  if (x.type() == kFloat32) {
    Tensor y(kFloat32, x.shape());
    std::ranges::transform(x.values<float>(), y.mutable_values<float>().begin(),
                           [&](float value) { return static_cast<float>(function(value)); });
    return y;
  }
  Reals values = RealsOf(x);
  std::ranges::transform(values, values.begin(), function);
  return TensorOf(values, x);
}

constexpr auto kMagnitude = [](double x) { return std::abs(x); };
constexpr auto kSquare = [](double x) { return x * x; };

// The result with `function` applied to factors such as Gemm's alpha.
template <class Function>
Reals RunWithFactors(Subject subject, const Tensors& inputs, const Function& function) {
  for (auto& [name, value] : subject.node.attributes) {
    if (SpecOf(subject.node, name)->kind == Kind::kFloat)
      value = static_cast<float>(function(ParseDouble(AttributeText(value)).value_or(0)));
  }
  return RealsOf(subject.Run(inputs));
}

// The most terms that one element's sum can have, with its bias.
double TermsOf(const Subject& subject) {
  const Tensor& weights = subject.inputs[std::min<size_t>(1, subject.inputs.size() - 1)];
  if (subject.node.op_type == "Einsum") {
    Tensors ones = subject.Widened();
    for (Tensor& x : ones) x = Mapped(x, [](double) { return 1.0; });
    const Reals counts = RealsOf(subject.Run(ones));
    return counts.empty() ? 0 : counts[0];
  }
  if (weights.size() == 0 || weights.rank() < 2) return static_cast<double>(weights.size() + 1);
  const int axis = ChannelAxisOfWeights(subject.node, weights.rank());
  const int64_t sums =
      Is(subject.node, kConvolves)
          ? weights.shape()[axis]
          : weights.shape()[axis] * ElementCount(weights.shape(), 0, weights.rank() - 2);
  const int64_t terms = weights.size() / sums;
  return static_cast<double>(terms + 1);
}

// In units of u, for the sum y of n terms whose magnitudes add up to t, in any order.
double SumError(double y, double t, double n) {
  // Each term rounds as a product, maybe twice with a factor, and in at most n - 1 additions.
  const double worst = (n + 2) * t;
  // That is too wide to tell anything from about n = 500 on. No partial sum exceeds s = (t + |y|) /
  // 2, so n roundings that fall independently have a deviation below s sqrt(n) / 2 even if the sums
  // rise to s and fall back. This is six of those.
  const double scatter = 1.5 * std::sqrt(n) * (t + std::abs(y));
  // Equal terms, as in a flat image, round the same way for a whole binade. Over a growing sum that
  // comes to 3/8 n |y|, which the cap covers for chains of 5000 terms. Libraries split longer ones.
  constexpr double kLongestDrift = 2048;
  const double drift = std::min(n, kLongestDrift) * std::abs(y);
  return std::min(worst, 2 * t + scatter + drift);
}

}  // namespace

Allowance ProductsAllowance(const Subject& subject) {
  const Tensors inputs = subject.Widened();
  Allowance allowance(subject.Run(inputs));
  Tensors magnitudes = inputs;
  for (Tensor& x : magnitudes) x = Mapped(x, kMagnitude);
  Reals& radius = allowance.radius.each = RunWithFactors(subject, magnitudes, kMagnitude);
  const double count = TermsOf(subject);
  const double unit = subject.WorkingUnit();
  for (size_t i = 0; i < radius.size(); ++i)
    radius[i] = unit * SumError(allowance.golden[i], radius[i], count);
  if (subject.NarrowUnit() == 0) return allowance;

  // A 16-bit kernel may store the sum, and add its bias in a second pass.
  const bool has_bias = inputs.size() == 3 && SchemaOf(subject.node)->inputs.letters.ends_with('?');
  const Reals unbiased = has_bias ? RealsOf(subject.Run({inputs[0], inputs[1]})) : allowance.golden;
  for (size_t i = 0; i < radius.size(); ++i)
    radius[i] += subject.NarrowUnit() * std::abs(unbiased[i]);
  return allowance;
}

// An error that is uniform within its doubt d has the deviation d / sqrt(3), and a sum of such
// errors has no heavier tail than a normal one. Fewer than one in 10^10 then pass 6.5 deviations,
// which is 3.75 times the root of the summed squares. A sum of n terms cannot pass sqrt(n) times
// it.
Reals SpreadOfProducts(const Subject& subject, const std::vector<Reals>& doubts) {
  const Tensors inputs = subject.Widened();
  const bool has_bias = inputs.size() == 3 && SchemaOf(subject.node)->inputs.letters.ends_with('?');
  const size_t factors = has_bias ? 2 : inputs.size();
  const auto squared_doubt = [&](size_t k) {
    return doubts[k].empty() ? Tensor() : Mapped(TensorOf(doubts[k], inputs[k]), kSquare);
  };
  Radius squares;
  for (size_t k = 0; k < factors; ++k) {
    if (doubts[k].empty()) continue;
    Tensors operands(inputs.size());
    for (size_t j = 0; j < factors; ++j)
      operands[j] = j == k ? squared_doubt(k) : Mapped(inputs[j], kSquare);
    if (has_bias && squares.each.empty()) operands[2] = squared_doubt(2);
    squares.Add({RunWithFactors(subject, operands, kSquare)});
  }
  const double margin = std::min(3.75, std::sqrt(2 * TermsOf(subject)));
  for (double& value : squares.each) value = margin * std::sqrt(value);
  return std::move(squares.each);
}

// Kernels compute a (x - mean) + bias or a x + (bias - a mean), with a = scale / sqrt(var +
// epsilon), and may store each step in the result's type.
Allowance BatchNormAllowance(const Subject& subject) {
  const Tensors inputs = subject.Widened();
  Allowance allowance(subject.Run(inputs));
  const auto mapped = [&](size_t index, const auto& function) {
    return Mapped(inputs[index], function);
  };
  const Tensor no_bias = mapped(2, [](double) { return 0.0; });
  const Reals centred = RealsOf(subject.Run({inputs[0], inputs[1], no_bias, inputs[3], inputs[4]}));
  // |a x| + |a mean| + |bias|.
  const Reals terms =
      RealsOf(subject.Run({mapped(0, kMagnitude), mapped(1, kMagnitude), mapped(2, kMagnitude),
                           mapped(3, [](double mean) { return -std::abs(mean); }), inputs[4]}));
  // a rounds in the sum (by half), the root, the reciprocal and the product. x - mean rounds too.
  constexpr double kOfCentred = 4.5;
  // Stored, a and the folded bias round once each, and so does each product with a.
  constexpr double kOfTerms = 2;
  // x and the mean need not meet the same a: one may be divided by the root, and the other
  // multiplied by its reciprocal.
  constexpr double kOfTermsWhileWorking = kOfTerms + 3;
  const double unit = subject.WorkingUnit() + subject.NarrowUnit();
  allowance.radius.each.resize(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    allowance.radius.each[i] =
        unit * kOfCentred * std::abs(centred[i]) +
        (subject.NarrowUnit() * kOfTerms + subject.WorkingUnit() * kOfTermsWhileWorking) * terms[i];
  }
  return allowance;
}

}  // namespace assay::runtime
