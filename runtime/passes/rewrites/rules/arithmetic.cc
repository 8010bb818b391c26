// Rules for arithmetic that old opsets or small SDKs lack, in terms of other arithmetic.

#include "runtime/exec/lone_node.h"
#include "runtime/ir/support.h"
#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term Negated(Formula& f) { return f[0] * -1.0; }
Term Difference(Formula& f) { return f[0] + Apply("Neg", f[1]); }
Term Reciprocal(Formula& f) { return 1.0 / f[0]; }
Term Absolute(Formula& f) { return Apply("Max", f[0], Apply("Neg", f[0])); }

// a / b is a * (1 / b). The reciprocal of a subnormal number overflows, so such a divisor is scaled
// up first, and the dividend with it. That overflows only where the quotient does.
Term Quotient(Formula& f) {
  Need(IsFloat(f[0].type()));
  const Term inverse = Apply("Reciprocal", f[1]);
  if (inverse.bounds().IsFinite()) return f[0] * inverse;
  const Term scale = Clip(Apply("Abs", inverse), 1, 0x1p54);
  return f[0] * scale * Apply("Reciprocal", f[1] * scale);
}

// A small whole exponent takes repeated squaring, and a further half takes a Sqrt.
Term Power(Formula& f) {
  constexpr double kLargestExponent = 16;
  Need(f[1].is_constant() && f[1].size() == 1 && (f[1].rank() == 0 || f[1].rank() <= f[0].rank()));
  const double exponent = kernels::ReadDouble(f[1].constant(), 0);
  const double whole = std::floor(std::abs(exponent));
  const bool has_half = std::abs(exponent) - whole == 0.5;
  Need(exponent != 0 && whole <= kLargestExponent && (has_half || whole == std::abs(exponent)));
  Need(IsFloat(f[0].type()) || (exponent > 0 && !has_half));
  if (exponent != 0.5 && exponent != -1 && exponent != 1 && exponent != 2) f.AddsRounding();
  Term power = has_half ? Apply("Sqrt", f[0]) : Term();
  Term square = f[0];
  for (auto rest = static_cast<int>(whole); rest > 0; rest /= 2) {
    if (rest % 2 != 0) power = Times(power, square);
    square = square * square;
  }
  return exponent > 0 ? power : 1.0 / power;
}

// An operator with any number of inputs, as a chain of nodes with two.
Term PairByPair(Formula& f) {
  Need(f.Is("Sum Mean") || f.inputs().size() != 2);
  Term result;
  for (const Term& x : f.inputs())
    result = result ? Apply(f.Is("Sum Mean") ? "Add" : f.node().op_type, result, x) : x;
  if (f.Is("Mean") || (f.Is("Sum") && f.inputs().size() > 2)) f.AddsRounding();
  return f.Is("Mean") ? result / static_cast<double>(f.inputs().size()) : result;
}

// In opset 7, Max and Min do not broadcast, so their operands are expanded first.
Term Broadcast(Formula& f) {
  Need(f.opset() < 8);
  Terms operands;
  for (const Term& x : f.inputs()) operands.push_back(Expand(x, f.output().shape()));
  return f.SameOp(operands)[0];
}

Term CastLike(Formula& f) {
  Attributes attributes = IsSmall(f[1].type()) ? f.node().attributes : Attributes();
  attributes["to"] = static_cast<int64_t>(f[1].type());
  return Apply("Cast", f[0], attributes);
}

Term Affine(Formula& f) {
  if (f.Is("Affine")) return f[0] * f.call().Float("alpha") + f.call().Float("beta");
  const auto bias = f.call().Get<std::vector<float>>("bias", std::vector<float>{0});
  return f[0] * f.call().Float("scale") +
         f.Numbers(f[0].type(), {std::ssize(bias), 1, 1}, {bias.begin(), bias.end()});
}

// Tidying leaves some nodes of constants in place, such as a DequantizeLinear of weights. If the
// limits rule one out, it is computed after all.
Terms AsConstants(Formula& f) {
  Need(f.node().Subgraphs().empty() && !IsRandom(f.node()) && !f.Is("Identity") &&
       std::ranges::all_of(f.inputs(), [](const Term& x) { return !x || x.is_constant(); }));
  Terms results;
  for (const Tensor& result : RunNode(f.node(), f.call().inputs()))
    results.push_back(result ? f.Constant(result) : Term());
  return results;
}

}  // namespace

Rules ArithmeticRules() {
  return {
      {"neg_as_mul", "Neg", Negated, kSameBits},
      {"sub_as_add", "Sub", Difference, kSameBits, Preference::kLastResort},
      {"reciprocal_as_div", "Reciprocal", Reciprocal, kSameBits},
      {"abs_as_max", "Abs", Absolute, kSameBits, Preference::kLastResort},
      {"div_as_mul", "Div", Quotient, kEqualOverReals},
      {"pow_as_mul", "Pow", Power, kSameBits},
      {"pair_by_pair", "Max Mean Min Sum", PairByPair, kSameBits},
      {"expand_operands", "Max Min", Broadcast, kSameBits},
      {"cast_like_as_cast", "CastLike", CastLike, kSameBits},
      {"affine_as_arithmetic", "Affine ImageScaler", Affine, kEqualOverReals},
      {"as_constants", "", AsConstants, kSameBits, Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
