// How a result answers to small changes of its inputs. That is also the allowance of an operator
// whose steps are not known: a stable kernel gives nearly the right result for nearly the given
// inputs.

#include "base/attempt.h"
#include "runtime/allowance/allowance.h"
#include "runtime/exec/random.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

// A math library's function is within about 4 ULPs, which is up to 8u.
constexpr double kRoundings = 8;
// A random trial moves an element by less than a quarter of its usual amount with a chance of 1/4
// or less, so kAllTrials of them all do so for one element in 10^7.
constexpr double kMargin = 4;
// As for products: a sum's error grows with the root of its length, and libraries split long ones.
constexpr int64_t kLongestChain = 4096;

// The relative size of the disturbance.
double DisturbanceOf(const Subject& subject, const Tensor& result) {
  // A curve is a few such functions in a row, and nothing else widens its bound.
  if (Is(subject.node, kElementwise)) return kMargin * kRoundings * subject.WorkingUnit();
  int64_t longest = 1;
  for (const Tensor& x : subject.inputs) longest = std::max(longest, x.size());
  const double scatter = 2 * std::sqrt(static_cast<double>(std::min(longest, kLongestChain)));
  // A reduction of like terms rounds the same way for a whole binade, by 3/8 u with each.
  const int64_t terms = std::min(longest / std::max<int64_t>(result.size(), 1), kLongestChain);
  return (kRoundings + scatter + 0.375 * static_cast<double>(terms)) * subject.WorkingUnit();
}

// `share` gives, for each element in turn, the share of its doubt by which it moves.
template <class Share>
Tensor Moved(const Tensor& x, const Reals& doubt, const Share& share) {
  if (doubt.empty()) return x;
  Reals values = RealsOf(x);
  for (size_t i = 0; i < values.size(); ++i) values[i] += share() * doubt[i];
  if (x.type() == kBool) {
    for (double& value : values) value = value > 0 ? 1 : 0;
  }
  return TensorOf(values, x);
}

// Raises `farthest` to `margin` times the distance that each element moves on other inputs.
void NoteMoves(const Subject& subject, const Tensors& inputs, const Reals& golden, double margin,
               Reals& farthest) {
  Tensor result;
  // An input that must have its very value gets no allowance.
  if (!Succeeds([&] { result = subject.Run(inputs); }) || result.size() != std::ssize(golden))
    return;
  const Reals moved = RealsOf(result);
  for (size_t i = 0; i < moved.size(); ++i) {
    const double distance = margin * std::abs(moved[i] - golden[i]);
    farthest[i] = distance > farthest[i] && distance < INFINITY ? distance : farthest[i];
  }
}

}  // namespace

Reals Spread(const Subject& subject, const std::vector<Reals>& doubts, const Reals& golden) {
  if (IsSumOfProducts(subject)) return SpreadOfProducts(subject, doubts);
  Tensors inputs = subject.Widened();
  const Tensors given = inputs;
  Reals total(golden.size());
  // An element of an elementwise result has one of each input, so the ends of their ranges give
  // the ends of its own. So do they where an operator only picks elements.
  if (Is(subject.node, kElementwise) || HasStoredStatistics(subject.node)) {
    for (size_t k = 0; k < doubts.size(); ++k) {
      if (doubts[k].empty()) continue;
      Reals farthest(golden.size());
      for (const double side : {-1, 1}) {
        inputs[k] = Moved(given[k], doubts[k], [=] { return side; });
        NoteMoves(subject, inputs, golden, 1, farthest);
      }
      inputs[k] = given[k];
      std::ranges::transform(total, farthest, total.begin(), std::plus());
    }
    return total;
  }
  const auto try_moving = [&](double margin, const auto& share) {
    for (size_t k = 0; k < doubts.size(); ++k) inputs[k] = Moved(given[k], doubts[k], share);
    NoteMoves(subject, inputs, golden, margin, total);
  };
  for (const double side : {-1, 1}) try_moving(1, [=] { return side; });
  if (SchemaOf(subject.node)->rounding == kExact) return total;
  uint64_t state = 0;
  for (int trial = 0; trial < subject.trials; ++trial)
    try_moving(kMargin, [&] { return static_cast<double>(NextRandom(state) >> 11) * 0x1p-52 - 1; });
  return total;
}

Allowance SensitivityAllowance(const Subject& subject) {
  const Tensors inputs = subject.Widened();
  Allowance allowance(subject.Run(inputs));
  // Only a conversion gives a narrow type from wide inputs, and that has one right result.
  allowance.is_exact = SizeOf(allowance.result.type()) < 4;
  if (allowance.is_exact) return allowance;

  // Only a composed operator has steps of its own that round to 16 bits.
  const bool is_composed = SchemaOf(subject.node)->rounding == kComposed;
  const double amount =
      DisturbanceOf(subject, allowance.result) + (is_composed ? subject.NarrowUnit() : 0);
  Reals& radius = allowance.radius.each;
  radius.resize(allowance.golden.size());
  // A threshold is met or not by the inputs as they are.
  if (subject.trials > 0 && !Is(subject.node, kStepped)) {
    std::vector<Reals> doubts(inputs.size());
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (subject.IsData(k)) doubts[k] = RealsOf(inputs[k]);
      for (double& doubt : doubts[k]) doubt = amount * std::abs(doubt);
    }
    radius = Spread(subject, doubts, allowance.golden);
  }

  // A polynomial's error is of the size of its curve, even where the result is tiny.
  const double floor = Is(subject.node, kApproximated) ? kRoundings * subject.WorkingUnit() : 0;
  const double relative = amount + subject.NarrowUnit();
  for (size_t i = 0; i < radius.size(); ++i)
    radius[i] += floor + relative * std::abs(allowance.golden[i]);
  return allowance;
}

}  // namespace assay::runtime
