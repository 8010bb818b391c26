#include "runtime/allowance/allowance.h"

#include "runtime/ops/family.h"

namespace assay::runtime {

void Radius::Add(Radius other) {
  if (other.each.empty()) return;
  if (each.empty()) {
    *this = std::move(other);
    return;
  }
  double own = 0;
  double theirs = 0;
  for (size_t i = 0; i < each.size(); ++i) {
    own += each[i] < INFINITY ? each[i] : 0;
    theirs += other.each[i] < INFINITY ? other.each[i] : 0;
    each[i] += other.each[i];
  }
  if (own + theirs > 0) common = (common * own + other.common * theirs) / (own + theirs);
}

Allowance::Allowance(const Tensor& exact) : result(exact), golden(RealsOf(exact)) {}

bool IsSumOfProducts(const Subject& subject) {
  return Is(subject.node, kMultiplies) && SchemaOf(subject.node)->rounding == kOnce &&
         std::ranges::all_of(subject.inputs,
                             [](const Tensor& x) { return !x || IsFloat(x.type()); });
}

bool HasStoredStatistics(const Node& node) {
  return node.QualifiedType() == "BatchNormalization" && node.outputs.size() == 1 &&
         TextOf(node, "training_mode") != "1";
}

double InterpolationError(const Subject& subject, bool cubic, int64_t taps) {
  // A linear weight rounds in its fraction, in 1 - t, and twice more if it is scaled and
  // normalised. Horner's form of an outer cubic weight, ((at - 5a)t + 8a)t - 4a, passes
  // through 2.25, 4.5 and 3 on its way to almost nothing. At t = 2 that leaves 30u; the other three
  // add less than that.
  const double weights = cubic ? 60 : 4;
  // In 16 bits, a kernel may store the weights, the products and each axis's sum.
  constexpr double kStored = 3;
  return (weights + static_cast<double>(taps)) * subject.WorkingUnit() +
         kStored * subject.NarrowUnit();
}

Allowance AllowanceOf(const Subject& subject) {
  const Node& node = subject.node;
  const bool is_batch_norm = HasStoredStatistics(node);
  const bool is_derived =
      Is(node, kResizes) || Is(node, kSamples) || IsSumOfProducts(subject) || is_batch_norm;
  if (is_derived && subject.trials == 0) return Allowance(subject.Run(subject.Widened()));
  if (Is(node, kResizes)) return ResizeAllowance(subject);
  if (Is(node, kSamples)) return GridSampleAllowance(subject);
  if (!IsFloat(subject.type) || SchemaOf(node)->rounding == kExact) {
    Allowance none(subject.Run(subject.inputs));
    none.is_exact = true;
    return none;
  }
  if (IsSumOfProducts(subject)) return ProductsAllowance(subject);
  return is_batch_norm ? BatchNormAllowance(subject) : SensitivityAllowance(subject);
}

}  // namespace assay::runtime
