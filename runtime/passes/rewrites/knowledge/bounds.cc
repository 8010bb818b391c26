// Interval arithmetic with one interval for each tensor. Rules use it to prove that a tensor is
// finite, before they multiply it by a zero, and that integers fit a narrower type.

#include "base/text.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/knowledge/deductions.h"

namespace assay::runtime::rewrites {
namespace {

constexpr double kLarge = Bounds::kLarge;
constexpr Bounds kFinite = {-kLarge, kLarge, false};

bool IsLarge(double value) { return std::isfinite(value) && std::abs(value) >= kLarge; }

Bounds WholeType(DataType type) {
  if (IsFloat(type)) return {};
  const double count = std::ldexp(1, InfoOf(type).precision);
  return {InfoOf(type).kind == TypeKind::kSigned ? -count : 0, type == kBool ? 1 : count - 1,
          false};
}

// About the largest number of the type. Integers never become infinite.
double LargestOf(DataType type) {
  return IsFloat(type) ? std::ldexp(1, 1 - InfoOf(type).lowest_exponent) : INFINITY;
}

// These two compute one end of an interval. A large value stays large, since it is assumed not to
// overflow. The exception is a constant near the end of the type's range, as attention masks use,
// which may push it to infinity.
double Sum(double a, double b, DataType type) {
  if (IsLarge(b)) std::swap(a, b);
  if (!IsLarge(a) || !std::isfinite(b)) return a + b;
  return !IsLarge(b) && std::abs(b) > LargestOf(type) / 2 && a * b > 0 ? a * INFINITY : a;
}

double Product(double a, double b, DataType type) {
  if (IsLarge(b)) std::swap(a, b);
  if (!IsLarge(a) || !std::isfinite(b) || b == 0) return a * b;
  const bool overflows = !IsLarge(b) && std::abs(b) > std::sqrt(LargestOf(type));
  return std::copysign(overflows ? INFINITY : kLarge, a * b);
}

bool HoldsZero(const Bounds& x) { return x.low <= 0 && x.high >= 0; }
bool HoldsInfinity(const Bounds& x) { return std::isinf(x.low) || std::isinf(x.high); }
Bounds OfNegation(const Bounds& x) { return {-x.high, -x.low, x.may_be_nan}; }

Bounds OfMagnitude(const Bounds& x) {
  return {std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high), x.may_be_nan};
}

Bounds Sum(const Bounds& a, const Bounds& b, DataType type) {
  if (std::isnan(a.low + b.high) || std::isnan(a.high + b.low)) return {};
  return {Sum(a.low, b.low, type), Sum(a.high, b.high, type), a.may_be_nan || b.may_be_nan};
}

Bounds Product(const Bounds& a, const Bounds& b, DataType type) {
  if ((HoldsZero(a) && HoldsInfinity(b)) || (HoldsZero(b) && HoldsInfinity(a))) return {};
  const auto [low, high] =
      std::minmax({Product(a.low, b.low, type), Product(a.low, b.high, type),
                   Product(a.high, b.low, type), Product(a.high, b.high, type)});
  return {low, high, a.may_be_nan || b.may_be_nan};
}

Bounds Inverse(const Bounds& x) {
  return HoldsZero(x) ? Bounds() : Bounds{1 / x.high, 1 / x.low, x.may_be_nan};
}

Bounds OfPower(const Bounds& x, const Bounds& exponent, DataType type) {
  const double n = exponent.low;
  if (n != exponent.high || !x.IsFinite() || std::abs(n) > 4) return {};
  if (n != std::floor(n) && x.low < 0) return {};
  const Bounds base = std::fmod(n, 2) == 0 ? OfMagnitude(x) : x;
  const auto raised = [&](double end) {
    return IsLarge(end) ? end : std::copysign(std::pow(std::abs(end), std::abs(n)), end);
  };
  const Bounds power = {raised(base.low), raised(base.high), false};
  if (n == 0) return {1, 1, false};
  if (n > 0) return power;
  return IsFloat(type) ? Inverse(power) : Bounds();
}

// Runs the operator on both ends of the interval. A large value is given as 1e39, which is above
// every float32, and the result counts as large unless the function has levelled off.
Bounds OfMonotonic(const Node& node, const Bounds& x) {
  const auto end = [](double value) { return IsLarge(value) ? std::copysign(1e39, value) : value; };
  const std::vector<double> y = kernels::ReadDoubles(
      RunNode(node, {Tensor::From({2}, std::vector{end(x.low), end(x.high)})})[0]);
  if (std::isnan(y[0]) || std::isnan(y[1])) return {};
  const auto result = [](double from, double to) {
    return IsLarge(from) && std::isfinite(to) && std::abs(to) > 1e3 ? std::copysign(kLarge, to)
                                                                    : to;
  };
  return {result(x.low, y[0]), result(x.high, y[1]), x.may_be_nan};
}

// Clip's limits are inputs, or attributes in old opsets, and either may be left out.
Bounds OfClip(const Node& node, const KnownInputs& inputs, Bounds x) {
  for (const size_t side : {1, 2}) {
    const std::optional<Attribute> old = ValueOf(node, side == 1 ? "min" : "max");
    if (!old && (side >= inputs.size() || inputs[side] == nullptr)) continue;
    const Bounds limit =
        side < inputs.size() && inputs[side] != nullptr
            ? BoundsOf(*inputs[side])
            : Bounds{std::get<float>(old.value()), std::get<float>(old.value()), false};
    const auto pick = [&](double a, double b) {
      return side == 1 ? std::max(a, b) : std::min(a, b);
    };
    x = {pick(x.low, limit.low), pick(x.high, limit.high), x.may_be_nan || limit.may_be_nan};
  }
  return x;
}

// Of a sum with up to as many terms as `x` has elements, each of which lies within `term`.
Bounds OfSum(const Known& x, const Bounds& term, DataType type) {
  const double count = x.HasFixedShape() ? static_cast<double>(x.example.size()) : kLarge;
  return term.IsFinite() ? Product(term, {0, IsFloat(type) ? kLarge : count, false}, kInt64)
                         : Bounds();
}

// An operator that only moves elements gives those of its data, or the value that it fills with.
Bounds OfCopies(const Node& node, const KnownInputs& inputs, DataType type) {
  const bool joins = IsAmong(node.op_type, "Concat Pad Scatter TensorScatter Where");
  Bounds bounds = BoundsOf(*inputs[node.op_type == "Where" ? 1 : 0]);
  for (size_t i = 1; joins && i < inputs.size(); ++i) {
    if (inputs[i] != nullptr && inputs[i]->example.type() == type)
      bounds = Hull(bounds, BoundsOf(*inputs[i]));
  }
  if (!IsAmong(node.op_type, "CenterCropPad MaxUnpool Pad Trilu")) return bounds;
  const double fill = std::get<float>(ValueOf(node, "value").value_or(0.0F));
  return Hull(bounds, {fill, fill, std::isnan(fill)});
}

// Of the exact result, before it is rounded to its type.
Bounds ExactBounds(const Node& node, const KnownInputs& inputs, size_t index, DataType type) {
  const auto is = [&](std::string_view op_types) { return IsAmong(node.op_type, op_types); };
  const auto at = [&](size_t input) { return BoundsOf(*inputs.at(input)); };
  if (type == kBool || Is(node, kQuantizes)) return IsFloat(type) ? kFinite : WholeType(type);
  if (is("ArgMax ArgMin NonMaxSuppression NonZero Shape Size") || (is("MaxPool TopK") && index > 0))
    return {0, is("Size") ? INT32_MAX : Bounds::kLargestInteger, false};
  if (Is(node, kMultiplies) && IsFloat(type)) return kFinite;
  if (is("ConstantOfShape")) {
    const std::optional<Attribute> value = ValueOf(node, "value");
    return value ? BoundsOf(Known::Constant(std::get<Tensor>(*value))) : Bounds{0, 0, false};
  }
  if (inputs.empty() || inputs[0] == nullptr || Is(node, kUsersOwn)) return {};
  if (Is(node, kCopies) && index == 0) return OfCopies(node, inputs, type);
  const Bounds x = at(0);
  if (is("Cast CastLike Split") || Is(node, kWithinInput)) return x;
  if (Is(node, kMonotonic) && IsFloat(type)) return OfMonotonic(node, x);
  if (is("Add")) return Sum(x, at(1), type);
  if (is("Sub")) return Sum(x, OfNegation(at(1)), type);
  if (is("Neg")) return OfNegation(x);
  if (is("Abs")) return OfMagnitude(x);
  if (is("Mul") && node.inputs[0] == node.inputs[1]) return OfMagnitude(Product(x, x, type));
  if (is("Mul")) return Product(x, at(1), type);
  if (is("Div") && IsFloat(type)) return Product(x, Inverse(at(1)), type);
  if (is("Div Relu Sign")) return Hull(Hull(x, OfNegation(x)), {-1, 1, false});
  if (is("Mod") && (!IsFloat(type) || (x.IsFinite() && !HoldsZero(at(1)))))
    return Hull(at(1), OfNegation(at(1)));
  if (is("Reciprocal")) return Inverse(x);
  if (is("Pow")) return OfPower(x, at(1), type);
  if (is("Clip")) return OfClip(node, inputs, x);
  if (is("Max Min")) {
    Bounds y = x;
    const auto pick = [&](double a, double b) {
      return is("Max") ? std::max(a, b) : std::min(a, b);
    };
    for (size_t i = 1; i < inputs.size(); ++i)
      y = {pick(y.low, at(i).low), pick(y.high, at(i).high), y.may_be_nan || at(i).may_be_nan};
    return y;
  }
  if (is("CumSum ReduceSum")) return OfSum(*inputs[0], x, type);
  if (is("ReduceL1 ReduceL2 ReduceSumSquare"))
    return OfSum(*inputs[0], OfMagnitude(is("ReduceL1") ? x : Product(x, x, type)), type);
  if (is("MatMul")) return OfSum(*inputs[0], Product(x, at(1), type), type);
  if (is("Range")) return Hull(x, at(1));
  if (is("OneHot")) return at(2);
  if (is("Hardmax HardSigmoid")) return {0, 1, x.may_be_nan};
  if (is("Softmax Cos Sin")) return {is("Softmax") ? 0.0 : -1.0, 1, !x.IsFinite()};
  const auto is_finite = [](const Known* input) {
    return input == nullptr || !IsFloat(input->example.type()) || BoundsOf(*input).IsFinite();
  };
  return Is(node, kKeepsFinite) && std::ranges::all_of(inputs, is_finite) ? kFinite : Bounds();
}

}  // namespace

bool Bounds::FitsIn(DataType integer_type) const {
  return low >= WholeType(integer_type).low && high <= WholeType(integer_type).high;
}

Bounds Hull(const Bounds& a, const Bounds& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

Bounds AssumedBounds(DataType type) {
  if (IsFloat(type)) return kFinite;
  const Bounds whole = WholeType(type);
  return {std::max(whole.low, -Bounds::kLargestInteger),
          std::min(whole.high, Bounds::kLargestInteger), false};
}

Bounds BoundsOf(const Known& tensor) {
  const Tensor& x = tensor.example;
  if (!tensor.HasFixedValue() || IsSmall(x.type()))
    return IsFloat(x.type()) || tensor.bounds.IsFinite() ? tensor.bounds : WholeType(x.type());
  if (x.size() == 0) return {0, 0, false};
  const auto extreme = [&](std::string_view op_type) {
    if (x.size() == 1) return kernels::ReadDouble(x, 0);
    Node node = NodeOfType(op_type);
    node.outputs = {"extreme"};
    return kernels::ReadDouble(RunNode(node, {x})[0], 0);
  };
  const double high = extreme("ReduceMax");
  return std::isnan(high) ? Bounds() : Bounds{extreme("ReduceMin"), high, false};
}

// Rounding is monotonic, so the rounded ends bound the rounded results.
Bounds ResultBounds(const Node& node, const KnownInputs& inputs, size_t index,
                    const Tensor& output) {
  const DataType type = output.type();
  Bounds bounds = ExactBounds(node, inputs, index, type);
  if (std::isnan(bounds.low) || std::isnan(bounds.high)) bounds = {};
  if (!IsFloat(type)) {
    bounds = {std::trunc(bounds.low), std::trunc(bounds.high), false};
    return bounds.FitsIn(type) ? bounds : WholeType(type);
  }
  for (double* end : {&bounds.low, &bounds.high}) {
    if (!IsLarge(*end)) *end = kernels::ReadDouble(ScalarOf(type, *end), 0);
  }
  return std::isnan(bounds.low) || std::isnan(bounds.high) ? Bounds() : bounds;
}

}  // namespace assay::runtime::rewrites
