#include "runtime/passes/rewrites/terms.h"

#include <utility>

#include "base/text.h"
#include "runtime/ops/family.h"

namespace assay::runtime::rewrites {

Term Apply(std::string_view op_type, const Term& x, Attributes attributes) {
  return x.formula().Op(op_type, {x}, std::move(attributes));
}

Term Apply(std::string_view op_type, const Term& a, const Term& b) {
  return a.formula().Op(op_type, {a, b});
}

Term Apply(std::string_view op_type, const Term& a, double b) {
  const bool is_neutral =
      (b == 0 && IsAmong(op_type, "Add Sub")) || (b == 1 && IsAmong(op_type, "Mul Div"));
  return is_neutral ? a : Apply(op_type, a, a.formula().Scalar(a.type(), b));
}

Term Apply(std::string_view op_type, double a, const Term& b) {
  return op_type == "Add" || op_type == "Mul" ? Apply(op_type, b, a)
                                              : Apply(op_type, b.formula().Scalar(b.type(), a), b);
}

Term Plus(const Term& a, const Term& b) {
  if (a && b) return a + b;
  return a ? a : b;
}
Term Times(const Term& a, const Term& b) {
  if (a && b) return a * b;
  return a ? a : b;
}

Term Where(const Term& condition, const Term& a, const Term& b) {
  return condition.formula().Op("Where", {condition, a, b});
}

Term Where(const Term& condition, const Term& a, double b) {
  return Where(condition, a, a.formula().Scalar(a.type(), b));
}

Term AsBool(const Term& flags) {
  Formula& f = flags.formula();
  return f.limits().without_types.contains(kBool) ? f.BoundaryCast(Cast(flags, kFloat32), kBool)
                                                  : Cast(flags, kBool);
}

Term Hat(const Term& x) { return Apply("Relu", 1.0 - Apply("Abs", x)); }

Term Polynomial(const Term& x, const std::vector<double>& coefficients) {
  Term sum = x * coefficients.back();
  for (size_t i = coefficients.size() - 2; i > 0; --i) sum = (sum + coefficients[i]) * x;
  return sum + coefficients[0];
}

Term Arange(Formula& f, DataType type, const Shape& shape) {
  const int digits =
      f.limits().has_short_floats ? InfoOf(kFloat16).precision : InfoOf(type).precision;
  Need(!IsFloat(type) || static_cast<double>(ElementCount(shape)) <= std::ldexp(1, digits),
       "its floats cannot count so far");
  return Cast(f.Constant(ListTensor(Iota(0, ElementCount(shape))).Reshaped(shape)), type);
}

Term Swapped(const Term& x, int64_t a, int64_t b) {
  IntList order = Iota(0, x.rank());
  std::swap(order[NormalizedAxis(a, x.rank())], order[NormalizedAxis(b, x.rank())]);
  return Transpose(x, order);
}

Term Clip(const Term& x, double lowest, double highest) {
  Formula& f = x.formula();
  return f.Op("Clip", {x, f.Scalar(x.type(), lowest), f.Scalar(x.type(), highest)});
}

Term Cast(const Term& x, DataType type) {
  return !x || x.type() == type ? x : Apply("Cast", x, {{"to", static_cast<int64_t>(type)}});
}

Term Widened(const Term& x) {
  return x && IsFloat(x.type()) && FitsFloat32(x.type()) ? Cast(x, kFloat32) : x;
}

Term Reduce(std::string_view op_type, const Term& x, const IntList& axes) {
  return axes.empty() ? x : Apply(op_type, x, x.formula().List(axes));
}

Term Reshape(const Term& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Need(x.size() > 0, "a tensor is empty");
  return Apply("Reshape", x, x.formula().List(shape));
}

Term WithRank(const Term& x, int rank) {
  return Reshape(x, Joined(Shape(rank - x.rank(), 1), x.shape()));
}

Term AlongAxis(const Term& values, int axis, int rank) {
  if (!values) return values;
  Shape shape(rank - axis, 1);
  shape[0] = -1;
  return shape.size() == 1 && values.rank() == 1
             ? values
             : Apply("Reshape", values, values.formula().List(shape));
}

Term Transpose(const Term& x, const IntList& order) {
  if (std::ranges::is_sorted(order)) return x;
  // Moving only axes of length 1 is a Reshape, which costs nothing.
  if (x.has_fixed_shape()) {
    Shape shape;
    IntList moved;
    for (const int64_t axis : order) {
      if (shape.emplace_back(x.length(axis)) != 1) moved.push_back(axis);
    }
    if (std::ranges::is_sorted(moved)) return Reshape(x, shape);
  }
  return Apply("Transpose", x, {{"perm", order}});
}

Term Expand(const Term& x, const Shape& shape) {
  return x.size() == ElementCount(shape) ? Reshape(x, shape)
                                         : Apply("Expand", x, x.formula().List(shape));
}

Term Concat(const Terms& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : parts.at(0).formula().Op("Concat", parts, {{"axis", axis}});
}

Term Slice(const Term& x, int axis, int64_t start, int64_t count, int64_t step) {
  if (count <= 1) step = 1;
  if (start == 0 && step == 1 && count == x.length(axis)) return x;
  Formula& f = x.formula();
  const int64_t end = start + (count - 1) * step + (step > 0 ? 1 : -1);
  return f.Op("Slice", {x, f.List({start}), f.List({end < 0 ? -x.length(axis) - 1 : end}),
                        f.List({axis}), step == 1 ? Term() : f.List({step})});
}

Term Pad(Term x, IntList before, IntList after, const std::string& mode, const Term& fill) {
  IntList starts(before.size());
  IntList cuts(before.size());
  for (size_t axis = 0; axis < before.size(); ++axis) {
    starts[axis] = std::max<int64_t>(-before[axis], 0);
    cuts[axis] = starts[axis] + std::max<int64_t>(-after[axis], 0);
    before[axis] = std::max<int64_t>(before[axis], 0);
    after[axis] = std::max<int64_t>(after[axis], 0);
  }
  const IntList pads = Joined(before, after);
  if (std::ranges::max(pads) > 0)
    x = x.formula().Op("Pad", {x, x.formula().List(pads), fill}, {{"mode", mode}});
  for (int axis = 0; axis < std::ssize(cuts); ++axis) {
    if (cuts[axis] > 0) x = Slice(x, axis, starts[axis], x.length(axis) - cuts[axis]);
  }
  return x;
}

Term PadAxis(const Term& x, int axis, int64_t before, int64_t after, const std::string& mode,
             const Term& fill) {
  return Pad(x, WithLength(IntList(x.rank()), axis, before),
             WithLength(IntList(x.rank()), axis, after), mode, fill);
}

Term Take(Term x, int axis, IntList indices, const Term& fill) {
  Need(!indices.empty(), "a tensor is empty");
  const int64_t before = std::max<int64_t>(-std::ranges::min(indices), 0);
  x = PadAxis(x, axis, before, std::max<int64_t>(std::ranges::max(indices) + 1 - x.length(axis), 0),
              "constant", fill);
  for (int64_t& place : indices) place += before;
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  const auto breaks_run = [&](int64_t a, int64_t b) { return b - a != step; };
  // Slices took no steps before opset 10, and NPUs take none backwards.
  const bool is_slice =
      step == 1 || (step > 1 && x.formula().opset() >= 10 && !x.formula().Is("Slice"));
  if (is_slice && std::ranges::adjacent_find(indices, breaks_run) == indices.end())
    return Slice(x, axis, indices[0], std::ssize(indices), step);
  return x.formula().Op("Gather", {x, x.formula().List(indices)}, {{"axis", int64_t{axis}}});
}

}  // namespace assay::runtime::rewrites
