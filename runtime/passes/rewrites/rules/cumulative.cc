// Rules that write sums, products and extremes along an axis with operators on two tensors, and the
// rule for determinants.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

int AxisOf(Formula& f) { return NormalizedAxis(f.call().Integer(1, "axis"), f[0].rank()); }

// A parallel prefix scan. Each step adds a shifted copy, so after the step with a shift of s each
// element holds the sum of its last 2s terms.
Term ByDoubling(Formula& f) {
  if (IsFloat(f[0].type())) f.AddsRounding();
  const int axis = AxisOf(f);
  const int64_t length = f[0].length(axis);
  const bool adds = f.Is("CumSum");
  const Term neutral = adds ? Term() : f.Scalar(f[0].type(), 1);
  const auto shifted = [&](const Term& x, int64_t shift) {
    const int64_t forward = f.call().Flag("reverse") ? -shift : shift;
    return PadAxis(x, axis, forward, -forward, "constant", neutral);
  };
  Term y = f.call().Flag("exclusive") ? shifted(f[0], 1) : f[0];
  for (int64_t shift = 1; shift < length; shift *= 2)
    y = Apply(adds ? "Add" : "Mul", y, shifted(y, shift));
  return y;
}

// A cumulative sum is a product with a triangular matrix of ones.
Term CumSumAsMatMul(Formula& f) {
  constexpr int64_t kLongest = 1024;
  const int axis = AxisOf(f);
  const int64_t length = f[0].length(axis);
  Need(IsFloat(f[0].type()) && length <= kLongest);
  f.NeedFinite(f[0]);
  std::vector<double> triangle(length * length);
  for (int64_t i = 0; i < std::ssize(triangle); ++i) {
    const int64_t lead = (i % length - i / length) * (f.call().Flag("reverse") ? -1 : 1);
    triangle[i] = lead >= f.call().Int("exclusive") ? 1 : 0;
  }
  const Term matrix = f.Numbers(f[0].type(), {length, length}, triangle);
  return Swapped(Apply("MatMul", Swapped(f[0], axis, -1), matrix), axis, -1);
}

// Combines the two halves of an axis, until one element is left.
Term ByHalving(Formula& f) {
  const std::string op_type = Renamed(
      f.node().op_type,
      {{"ReduceSum", "Add"}, {"ReduceProd", "Mul"}, {"ReduceMax", "Max"}, {"ReduceMin", "Min"}});
  if (IsFloat(f[0].type()) && f.Is("ReduceProd ReduceSum")) f.AddsRounding();
  Need(f[0].size() > 0, "its input is empty");
  IntList axes = NormalizedAxes(f.call().Integers(1), f[0].rank());
  if (axes.empty() && !f.call().Flag("noop_with_empty_axes")) axes = Iota(0, f[0].rank());
  Term x = f[0];
  for (const int64_t own : axes) {
    const auto axis = static_cast<int>(own);
    for (int64_t length = x.length(axis); length > 1; length = x.length(axis)) {
      const int64_t half = length / 2;
      Terms parts = {Apply(op_type, Slice(x, axis, 0, half), Slice(x, axis, half, half))};
      if (length % 2 != 0) parts.push_back(Slice(x, axis, length - 1, 1));
      x = Concat(parts, axis);
    }
  }
  return x;
}

// Leibniz's formula, a signed sum over all permutations. A 4x4 matrix has 24.
Term Determinant(Formula& f) {
  const int64_t n = f[0].length(-1);
  Need(n >= 1 && n <= 4, "its matrices are larger than 4x4");
  std::vector<IntList> indices(n);
  std::vector<double> signs;
  IntList order = Iota(0, n);
  do {
    signs.push_back(1);
    for (int64_t row = 0; row < n; ++row) {
      indices[row].push_back(row * n + order[row]);
      for (int64_t above = 0; above < row; ++above)
        signs.back() *= order[above] > order[row] ? -1 : 1;
    }
  } while (std::ranges::next_permutation(order).found);
  const Term x = Reshape(f[0], {f[0].size() / n / n, n * n});
  Term terms = f.Numbers(x.type(), {std::ssize(signs)}, signs);
  for (const IntList& row : indices) terms = Take(x, 1, row) * terms;
  return Reduce("ReduceSum", terms, {1});
}

}  // namespace

Rules CumulativeRules() {
  return {
      {"cumulate_by_doubling", "CumProd CumSum", ByDoubling, kSameBits},
      {"cum_sum_as_mat_mul", "CumSum", CumSumAsMatMul, kSameBits},
      {"reduce_by_halving", "ReduceMax ReduceMin ReduceProd ReduceSum", ByHalving, kSameBits,
       Preference::kLastResort},
      {"det_as_formula", "Det", Determinant, kEqualOverReals},
  };
}

}  // namespace assay::runtime::rewrites
