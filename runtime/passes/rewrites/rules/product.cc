// Rules that turn Gemm, MatMul and Conv into each other, and that write Gather and ReduceSum as
// products.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term TransposedIf(const Term& x, bool transposes) {
  return transposes && x.rank() > 1 ? Swapped(x, -2, -1) : x;
}

Term AsMatMul(Formula& f) {
  const Call& call = f.call();
  const auto operand = [&](size_t input, const std::string& side) {
    const int rank = f[input].rank();
    const bool moves_batch = call.Int("transBatch" + side, 0) != 0;
    return TransposedIf(
        moves_batch ? Transpose(f[input], Joined(Iota(1, rank - 1), {0, rank - 1})) : f[input],
        call.Flag("trans" + side));
  };
  const bool is_scaled = call.Float("alpha") != 1 || (f[2] && call.Float("beta") != 1);
  Need(!is_scaled || IsFloat(f[0].type()), "integers would round otherwise");
  if (f[2] || is_scaled) f.AddsRounding();
  return Plus(Apply("MatMul", operand(0, "A"), operand(1, "B")) * call.Float("alpha"),
              f[2] && call.Float("beta") != 0 ? f[2] * call.Float("beta") : Term());
}

// A constant matrix becomes the weights of a 1x1 Conv.
Term AsConv(Formula& f) {
  Need(f[1].is_constant() && f[1].rank() == 2);
  const int64_t depth = f[1].length(0);
  const Term columns = Transpose(Reshape(f[0], {1, 1, f[0].size() / depth, depth}), {0, 3, 2, 1});
  const Term kernel = Reshape(Swapped(f[1], 0, 1), {f[1].length(1), depth, 1, 1});
  return Transpose(f.Op("Conv", {columns, kernel}, {{"kernel_shape", IntList{1, 1}}}),
                   {0, 3, 2, 1});
}

Term AsSumOfProducts(Formula& f) {
  Need(f.output().size() * f[0].length(-1) <= kMaxElements, "it has too many products");
  if (IsFloat(f[0].type())) f.AddsRounding();
  if (f[1].rank() == 1) return Reduce("ReduceSum", f[0] * f[1], {-1});
  Shape right = f[1].shape();
  right.insert(right.end() - 2, 1);
  return Reduce("ReduceSum", Reshape(f[0], Joined(f[0].shape(), {1})) * Reshape(f[1], right), {-2});
}

// Multiplies one axis of `x` by a constant matrix. With zeros and ones, that picks or sums
// elements.
Term TimesMatrixAlong(const Term& x, int axis, int64_t outputs, const std::vector<double>& matrix) {
  const Term weights = x.formula().Numbers(x.type(), {x.length(axis), outputs}, matrix);
  return Swapped(Apply("MatMul", Swapped(x, axis, -1), weights), axis, -1);
}

Term GatherAsMatMul(Formula& f) {
  constexpr int64_t kLargestMatrix = 1 << 20;
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const int64_t length = f[0].length(axis);
  Need(IsFloat(f[0].type()) && f[1].is_constant() && length * f[1].size() <= kLargestMatrix);
  f.NeedFixedShapes();
  f.NeedFinite(f[0]);
  std::vector<double> matrix(length * f[1].size());
  for (int64_t output = 0; const int64_t index : f.call().Integers(1))
    matrix[FloorMod(index, length) * f[1].size() + output++] = 1;
  return TimesMatrixAlong(f[0], axis, f[1].size(), matrix);
}

Term SumAsMatMul(Formula& f) {
  Need(IsFloat(f[0].type()) && f[1] && f[1].size() == 1);
  const int axis = NormalizedAxis(f.call().Integers(1)[0], f[0].rank());
  return TimesMatrixAlong(f[0], axis, 1, std::vector<double>(f[0].length(axis), 1));
}

}  // namespace

Rules ProductRules() {
  return {
      {"gemm_as_mat_mul", "FusedMatMul Gemm", AsMatMul, kSameBits},
      {"mat_mul_as_conv", "MatMul", AsConv, kSameBits, Preference::kLastResort},
      {"mat_mul_as_sum", "MatMul", AsSumOfProducts, kSameBits, Preference::kLastResort},
      {"gather_as_mat_mul", "Gather", GatherAsMatMul, kSameBits, Preference::kLastResort},
      {"sum_as_mat_mul", "ReduceSum", SumAsMatMul, kSameBits, Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
