// The rule that writes an Einsum as one MatMul for each operand after the first.

#include "runtime/ops/equation.h"
#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// A tensor whose elements are in the order of these labels. Each label occurs once, and stands for
// an axis longer than 1.
struct Operand {
  Term term;
  Labels labels;
};

Labels Filtered(const Labels& labels, const std::function<bool(char)>& holds) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), holds);
  return kept;
}

// Drops the labels of axes of length 1, and takes the diagonal where a label is repeated.
Operand OperandOf(const Term& x, const Labels& labels, const Equation& equation) {
  const IntList strides = RowMajorStrides(x.shape());
  Operand operand{x};
  IntList steps;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.length(axis) == 1) continue;
    if (!Has(operand.labels, labels[axis])) operand.labels.push_back(labels[axis]);
    steps.resize(operand.labels.size());
    steps[operand.labels.find(labels[axis])] += strides[axis];
  }
  const Shape shape = equation.ShapeOf(operand.labels);
  if (ElementCount(shape) < x.size()) {
    IntList diagonal(ElementCount(shape));
    for (int64_t i = 0; i < std::ssize(diagonal); ++i) diagonal[i] = Dot(Unravel(i, shape), steps);
    operand.term = Take(Reshape(x, {x.size()}), 0, diagonal);
  }
  return operand;
}

// Transposes and reshapes the operand so that it has one axis for each group of labels.
Term Arranged(const Operand& operand, const std::vector<Labels>& groups, const Equation& equation) {
  IntList order;
  Shape shape;
  for (const Labels& group : groups) {
    for (const char label : group)
      order.push_back(static_cast<int64_t>(operand.labels.find(label)));
    shape.push_back(ElementCount(equation.ShapeOf(group)));
  }
  if (std::ranges::is_sorted(order)) return Reshape(operand.term, shape);
  return Reshape(Transpose(Reshape(operand.term, equation.ShapeOf(operand.labels)), order), shape);
}

// Sums over the labels that are not `needed`.
Operand SummedOverOthers(const Operand& operand, const Labels& needed, const Equation& equation) {
  const Labels kept = Filtered(operand.labels, [&](char label) { return Has(needed, label); });
  if (kept == operand.labels) return operand;
  const Labels summed = Filtered(operand.labels, [&](char label) { return !Has(needed, label); });
  return {Reduce("ReduceSum", Arranged(operand, {kept, summed}, equation), {1}), kept};
}

Term EinsumAsProducts(Formula& f) {
  f.NeedFixedShapes();
  const Equation equation = ReadEquation(f.call());
  std::vector<Operand> operands;
  for (size_t i = 0; i < equation.inputs.size(); ++i)
    operands.push_back(OperandOf(f[i], equation.inputs[i], equation));
  Operand a = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    Labels later = equation.output;
    for (size_t j = i + 1; j < operands.size(); ++j) later += operands[j].labels;
    const Labels before = a.labels + operands[i].labels;
    a = SummedOverOthers(a, later + operands[i].labels, equation);
    const Operand b = SummedOverOthers(operands[i], later + a.labels, equation);
    if (i > 1 || a.labels + b.labels != before) f.AddsRounding();
    const Labels batch =
        Filtered(a.labels, [&](char label) { return Has(b.labels, label) && Has(later, label); });
    const Labels inner = Filtered(a.labels, [&](char label) { return !Has(later, label); });
    const Labels rows = Filtered(a.labels, [&](char label) { return !Has(b.labels, label); });
    const Labels columns = Filtered(b.labels, [&](char label) { return !Has(a.labels, label); });
    a = {Apply(inner.empty() ? "Mul" : "MatMul", Arranged(a, {batch, rows, inner}, equation),
               Arranged(b, {batch, inner, columns}, equation)),
         batch + rows + columns};
  }
  a = SummedOverOthers(a, equation.output, equation);
  return Arranged(a, {Filtered(equation.output, [&](char label) { return Has(a.labels, label); })},
                  equation);
}

}  // namespace

Rules EinsumRules() {
  return {
      {"einsum_as_products", "Einsum", EinsumAsProducts, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
