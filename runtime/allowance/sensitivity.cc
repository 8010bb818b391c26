// The allowance of an operator whose steps are not known. A stable kernel gives nearly the right
// result for nearly the given inputs, so the inputs are disturbed by a few roundings, and the
// result is allowed to move as far as it then does.

#include "base/attempt.h"
#include "runtime/allowance/allowance.h"
#include "runtime/exec/random.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

// A math library's function is within about 4 ULPs, which is up to 8u.
constexpr double kRoundings = 8;
// A trial moves an element by less than a quarter of its usual amount with a chance of 1/4 or
// less, so all of them do so for one element in 10^7.
constexpr int kTrials = 12;
constexpr double kMargin = 4;
// As for products: a sum's error grows with the root of its length, and libraries split long ones.
constexpr int64_t kLongestChain = 4096;

// The relative size of the disturbance.
double DisturbanceOf(const Subject& subject) {
  double roundings = kRoundings;
  if (!Is(subject.node, kElementwise)) {
    int64_t longest = 1;
    for (const Tensor& x : subject.inputs) longest = std::max(longest, x.size());
    roundings += 2 * std::sqrt(static_cast<double>(std::min(longest, kLongestChain)));
  }
  return roundings * subject.WorkingUnit();
}

Tensors Disturbed(const Subject& subject, Tensors inputs, double amount, uint64_t& state) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!subject.IsData(i)) continue;
    std::vector<double> values = kernels::ReadDoubles(inputs[i]);
    for (double& value : values)
      value *= 1 + amount * (static_cast<double>(NextRandom(state) >> 11) * 0x1p-52 - 1);
    inputs[i] = subject.Cast(Tensor::From(inputs[i].shape(), values), inputs[i].type());
  }
  return inputs;
}

// The farthest that each element moves.
std::vector<double> Movement(const Subject& subject, const Tensors& inputs,
                             const Allowance& allowance, double amount) {
  std::vector<double> farthest(allowance.golden.size());
  uint64_t state = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Tensor result;
    if (!Succeeds([&] { result = subject.Run(Disturbed(subject, inputs, amount, state)); }))
      continue;  // An input must have its very value, so nothing is allowed for it.
    if (result.shape() != allowance.shape) continue;
    for (size_t i = 0; const double value : kernels::ReadDoubles(result)) {
      const double distance = std::abs(value - allowance.golden[i]);
      if (std::isfinite(distance)) farthest[i] = std::max(farthest[i], distance);
      ++i;
    }
  }
  return farthest;
}

}  // namespace

Allowance SensitivityAllowance(const Subject& subject) {
  const Tensors inputs = subject.Widened();
  const Tensor golden = subject.Run(inputs);
  Allowance allowance(golden);
  // Only a conversion gives a narrow type from wide inputs, and that has one right result.
  allowance.is_exact = SizeOf(golden.type()) < 4;
  if (allowance.is_exact) return allowance;
  // Only a composed operator has steps of its own that round to 16 bits.
  const bool is_composed = SchemaOf(subject.node)->rounding == kComposed;
  const double amount = DisturbanceOf(subject) + (is_composed ? subject.NarrowUnit() : 0);
  // A threshold is met or not by the inputs as they are.
  if (!Is(subject.node, kStepped)) allowance.radius = Movement(subject, inputs, allowance, amount);
  double largest = 0;
  for (const double value : allowance.golden) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  // A polynomial's error is of the size of its curve, even where the result is tiny.
  const double floor = Is(subject.node, kApproximated) ? amount * std::min(largest, 1.0) : 0;
  for (size_t i = 0; double& radius : allowance.radius) {
    radius = kMargin * radius + floor +
             (amount + subject.NarrowUnit()) * std::abs(allowance.golden[i++]);
  }
  return allowance;
}

}  // namespace assay::runtime
