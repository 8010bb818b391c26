#pragma once

// Operators on Terms, from which rules are written. Where a step would change nothing, such as
// adding 0 or reshaping to the same shape, it returns its operand and adds no node.

#include <concepts>

#include "runtime/passes/rewrites/formula.h"

namespace assay::runtime::rewrites {

Term Apply(std::string_view op_type, const Term& x, Attributes attributes = {});
Term Apply(std::string_view op_type, const Term& a, const Term& b);
Term Apply(std::string_view op_type, const Term& a, double b);
Term Apply(std::string_view op_type, double a, const Term& b);

template <class A, class B>
concept Operands = std::same_as<A, Term> || std::same_as<B, Term>;
template <class A, Operands<A> B>
Term operator+(const A& a, const B& b) {
  return Apply("Add", a, b);
}
template <class A, Operands<A> B>
Term operator-(const A& a, const B& b) {
  return Apply("Sub", a, b);
}
template <class A, Operands<A> B>
Term operator*(const A& a, const B& b) {
  return Apply("Mul", a, b);
}
template <class A, Operands<A> B>
Term operator/(const A& a, const B& b) {
  return Apply("Div", a, b);
}

// As + and *, but either operand may be left out.
Term Plus(const Term& a, const Term& b);
Term Times(const Term& a, const Term& b);
Term Where(const Term& condition, const Term& a, const Term& b);
Term Where(const Term& condition, const Term& a, double b);
// A tensor of zeros and ones, as bool.
Term AsBool(const Term& flags);
// max(0, 1 - |x|), the weight of linear interpolation. On whole numbers it is 1 at zero and 0
// elsewhere, so Hat(a - b) tests for equality without a comparison or a bool.
Term Hat(const Term& x);
// Of degree 1 or more. The constant coefficient is first.
Term Polynomial(const Term& x, const std::vector<double>& coefficients);
// A constant that holds 0, 1, 2 and so on. Declines if the SDK's floats cannot hold those exactly.
Term Arange(Formula& f, DataType type, const Shape& shape);
Term Clip(const Term& x, double lowest, double highest);
Term Cast(const Term& x, DataType type);
// Casts a 16-bit float to float32, so that squares do not overflow and coordinates keep their
// digits.
Term Widened(const Term& x);
// The reduced axes stay, with length 1.
Term Reduce(std::string_view op_type, const Term& x, const IntList& axes);

Term Reshape(const Term& x, const Shape& shape);
// Adds leading axes of length 1, as broadcasting does.
Term WithRank(const Term& x, int rank);
// Shapes a vector so that it broadcasts along `axis` of a tensor of that rank.
Term AlongAxis(const Term& values, int axis, int rank);
Term Transpose(const Term& x, const IntList& order);
Term Swapped(const Term& x, int64_t a, int64_t b);
Term Expand(const Term& x, const Shape& shape);
Term Concat(const Terms& parts, int64_t axis);
Term Slice(const Term& x, int axis, int64_t start, int64_t count, int64_t step = 1);
// A negative pad crops.
Term Pad(Term x, IntList before, IntList after, const std::string& mode = "constant",
         const Term& fill = {});
Term PadAxis(const Term& x, int axis, int64_t before, int64_t after,
             const std::string& mode = "constant", const Term& fill = {});
// The elements at constant indices of an axis, by a Slice if possible and else by a Gather. An
// index outside the axis gives `fill`, or zero.
Term Take(Term x, int axis, IntList indices, const Term& fill = {});

}  // namespace assay::runtime::rewrites
