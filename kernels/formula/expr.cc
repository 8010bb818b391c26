#include "kernels/formula/expr.h"

#include "base/shape.h"
#include "kernels/layout/reduction.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

using enum Operation;

bool NeverNegative(const Expr& x) { return x.node().never_negative; }

Expr::Node Combination(Operation operation, std::vector<Expr> operands, bool never_negative) {
  Expr::Node node{.operation = operation, .never_negative = never_negative};
  for (const Expr& operand : operands) {
    node.shape = BroadcastShapes(node.shape, operand.shape());
    node.transcendental |= operand.node().transcendental;
  }
  node.operands = std::move(operands);
  return node;
}

Expr Algebraic(Operation operation, std::vector<Expr> operands, bool never_negative = false) {
  return Expr(Combination(operation, std::move(operands), never_negative));
}

Expr Transcendental(Operation operation, std::vector<Expr> operands, bool never_negative = false) {
  Expr::Node node = Combination(operation, std::move(operands), never_negative);
  node.transcendental = true;
  return Expr(std::move(node));
}

Expr Reduced(Operation operation, const Expr& operand, const Shape& axes) {
  Expr::Node node = Combination(operation, {operand}, NeverNegative(operand));
  node.shape = Reduction(operand.shape(), axes).result_shape;
  node.axes = axes;
  return Expr(std::move(node));
}

}  // namespace

Expr::Expr(View input)
    : Expr(Node{.operation = kInput, .shape = input.shape, .input = std::move(input)}) {}

Expr::Expr(double constant)
    : Expr(Node{.operation = kInput,
                .input = Tensor::FromBytes(DataType::kFloat64, {}, &constant, sizeof(constant)),
                .never_negative = constant >= 0}) {}

Expr operator+(const Expr& a, const Expr& b) {
  return Algebraic(kAdd, {a, b}, NeverNegative(a) && NeverNegative(b));
}
Expr operator-(const Expr& a, const Expr& b) { return Algebraic(kSubtract, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) {
  return Algebraic(kMultiply, {a, b},
                   &a.node() == &b.node() || (NeverNegative(a) && NeverNegative(b)));
}
Expr operator/(const Expr& a, const Expr& b) {
  return Algebraic(kDivide, {a, b}, NeverNegative(a) && NeverNegative(b));
}
Expr operator-(const Expr& x) { return Algebraic(kNegate, {x}); }
Expr Abs(const Expr& x) { return Algebraic(kAbs, {x}, true); }
Expr Max(const Expr& a, const Expr& b) {
  return Algebraic(kMax, {a, b}, NeverNegative(a) || NeverNegative(b));
}
Expr Min(const Expr& a, const Expr& b) {
  return Algebraic(kMin, {a, b}, NeverNegative(a) && NeverNegative(b));
}
Expr Clamp(const Expr& x, const Expr& low, const Expr& high) { return Min(Max(x, low), high); }
Expr IfLess(const Expr& a, const Expr& b, const Expr& then, const Expr& otherwise) {
  return Algebraic(kIfLess, {a, b, then, otherwise},
                   NeverNegative(then) && NeverNegative(otherwise));
}

Expr Sqrt(const Expr& x) { return Algebraic(kSqrt, {x}, true); }
Expr Exp(const Expr& x) { return Transcendental(kExp, {x}, true); }
Expr Expm1(const Expr& x) { return Transcendental(kExpm1, {x}); }
Expr Log(const Expr& x) { return Transcendental(kLog, {x}); }
Expr Log1p(const Expr& x) { return Transcendental(kLog1p, {x}, NeverNegative(x)); }
Expr Sigmoid(const Expr& x) { return Transcendental(kSigmoid, {x}, true); }
Expr Tanh(const Expr& x) { return Transcendental(kTanh, {x}); }
Expr Erf(const Expr& x) { return Transcendental(kErf, {x}); }
Expr Erfc(const Expr& x) { return Transcendental(kErfc, {x}, true); }
Expr Sin(const Expr& x) { return Transcendental(kSin, {x}); }
Expr Cos(const Expr& x) { return Transcendental(kCos, {x}); }
Expr Atan(const Expr& x) { return Transcendental(kAtan, {x}); }
Expr Pow(const Expr& base, const Expr& exponent) {
  return Transcendental(kPow, {base, exponent}, NeverNegative(base));
}
Expr Pi() { return 4.0 * Atan(1.0); }

Expr Sum(const Expr& terms, const Shape& axes) { return Reduced(kSum, terms, axes); }
Expr Product(const Expr& factors, const Shape& axes) { return Reduced(kProduct, factors, axes); }
Expr Mean(const Expr& terms, const Shape& axes) {
  return Sum(terms, axes) / static_cast<double>(Reduction(terms.shape(), axes).terms);
}

// Deviations suit the estimate, which would suffer from cancellation; moments suit the exact tier,
// which has a fast sum of products.
Expr Variance(const Expr& x, const Expr& mean, const Shape& axes) {
  const Expr deviation = x - mean;
  return EstimatedBy(Mean(x * x, axes) - mean * mean, Mean(deviation * deviation, axes));
}

Expr EstimatedBy(const Expr& exact, const Expr& estimate) {
  return Algebraic(kEstimatedBy, {exact, estimate},
                   NeverNegative(exact) || NeverNegative(estimate));
}

}  // namespace assay::kernels
