// Matrix products, each element rounded once.

#include "kernels/formula/evaluate.h"
#include "kernels/gemm/contraction.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

void CheckDepth(const View& left, const View& right) {
  ASSAY_REQUIRE(left.shape.back() == right.shape[right.rank() - 2],
                "cannot multiply {} by {}: {} columns against {} rows", ShapeText(left.shape),
                ShapeText(right.shape), left.shape.back(), right.shape[right.rank() - 2]);
}

Tensor MatMul(const Call& call) { return MatrixProduct(call, call[0], call[1], call[0].type()); }

Tensor Gemm(const Call& call) {
  const Tensor& a =
      call.OfRank(0, "A", call.opset() < 29 ? 2 : 1, call.opset() < 29 ? 2 : kMaxRank);
  const View b = call.OfRank(1, "B", 2, 2);
  const Shape swap =
      a.rank() < 2 ? Shape{0} : Joined(Iota(0, a.rank() - 2), {a.rank() - 1, a.rank() - 2});
  const View left = call.Flag("transA") ? View(a).Permuted(swap) : a;
  const int64_t rows = ElementCount(left.shape, 0, a.rank() - 1);
  const auto as_matrix = [&](const View& view) {
    return view.rank() == 2 ? view : View(call.Copy(view).Reshaped({rows, view.shape.back()}));
  };
  kernels::Contraction product{.left = as_matrix(left),
                               .right = call.Flag("transB") ? b.Permuted({1, 0}) : b,
                               .alpha = call.Float("alpha"),
                               .beta = call.Float("beta")};
  CheckDepth(product.left, product.right);
  const Shape shape = WithLength(left.shape, a.rank() - 1, product.right.shape[1]);
  const View addend = call.Has(2) ? as_matrix(View(call[2]).BroadcastTo(shape)) : View();
  // As in BLAS, C is not read under beta = 0.
  if (product.beta != 0) product.addend = addend;
  return call.Produce({a.type(), shape},
                      [&](Context& context) { return Contract(product, a.type(), context); });
}

// One Gemm for each group, of the tokens that chose it.
Tensor GroupedMatMul(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 2, 2);
  const View weights = call.OfRank(1, "weights", 3, 3);
  const int64_t choices = call.OfRank(2, "group_indices", 2, 2).shape()[1];
  const int64_t groups = weights.shape[0];
  const bool swaps = call.Flag("transB");
  const int64_t columns = weights.shape[swaps ? 1 : 2];
  call.OfShape(0, "input", {call[2].shape()[0], weights.shape[swaps ? 2 : 1]});
  call.OfShape(3, "bias", {groups, columns});
  const TensorType type{x.type(), {x.shape()[0], choices, columns}};
  if (call.environment().infers_shapes) return Placeholder(type);
  return call.Produce(type, [&](Context& context) {
    std::map<int64_t, Shape> places;
    for (int64_t place = 0; const int64_t group : call.Integers(2)) {
      ASSAY_REQUIRE(group >= 0 && group < groups, "expected each group in [0, {}), got {}", groups,
                    group);
      places[group].push_back(place++);
    }
    Tensor out(x.type(), {call[2].size(), columns});
    for (const auto& [group, own] : places) {
      const Tensor tokens =
          call.Run("Gather", {x, call.Run("Div", {ListTensor(own), ListTensor({choices})})});
      const View rows = call.Run("Gemm",
                                 {tokens, call.Copy(weights.At(0, group)),
                                  call.Has(3) ? call.Copy(View(call[3]).At(0, group)) : Tensor()},
                                 {{"transB", call.Int("transB")}});
      for (int64_t i = 0; i < std::ssize(own); ++i)
        Copy(rows.At(0, i), View(out).At(0, own[i]), context);
    }
    return out;
  });
}

}  // namespace

Tensor MatrixProduct(const Call& call, const Tensor& a, const Tensor& b, DataType type,
                     double alpha) {
  ASSAY_REQUIRE(a.rank() > 0 && b.rank() > 0, "expected no scalar operand, got {} and {}",
                ShapeText(a.shape()), ShapeText(b.shape()));
  View left = a.rank() == 1 ? a.Reshaped({1, a.size()}) : a;
  View right = b.rank() == 1 ? b.Reshaped({b.size(), 1}) : b;
  CheckDepth(left, right);
  const int64_t rows = left.shape[left.rank() - 2];
  const int64_t depth = left.shape.back();
  const int64_t columns = right.shape.back();
  const Shape batch = BroadcastShapes(SubShape(left.shape, 0, left.rank() - 2),
                                      SubShape(right.shape, 0, right.rank() - 2));
  Shape shape = batch;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);
  if (right.rank() == 2) {
    left = a.Reshaped({CheckedMul(ElementCount(batch), rows), depth});
  } else {
    left = left.BroadcastTo(Joined(batch, {rows, depth}));
    right = right.BroadcastTo(Joined(batch, {depth, columns}));
  }
  return call.Produce({type, shape}, [&](Context& context) {
    // Many tiny matrices are better taken in vectors across the batch.
    if (IsFloat(type) && alpha == 1 && right.rank() > 2 && right.rank() < kMaxRank &&
        rows * columns <= 16 && depth <= 32 / (rows * columns) && ElementCount(batch) > 64) {
      const Expr terms =
          Expr(View(left.tensor, Joined(left.shape, {1}), Joined(left.strides, {0}))) *
          View(right.tensor, Joined(batch, {1, depth, columns}),
               Joined(SubShape(right.strides, 0, right.rank() - 2), {0, columns, 1}));
      return Evaluate(Sum(terms, {right.rank() - 1}), {type}, context);
    }
    // A few columns would leave most lanes empty, so the many rows of a shallow product take them.
    if (right.rank() == 2 && columns <= 8 && depth < 32 && left.shape[0] >= 64) {
      const Tensor swapped = kernels::Contract({.left = right.Permuted({1, 0}),
                                                .right = Dense(left.Permuted({1, 0}), context),
                                                .alpha = alpha},
                                               type, context);
      return Dense(View(swapped).Permuted({1, 0}), context);
    }
    return kernels::Contract({.left = left, .right = right, .alpha = alpha}, type, context);
  });
}

Operators MatrixOperators() {
  return {
      {"Gemm",
       1,
       kOnce,
       Signature("NNN?", "A B C"),
       Gemm,
       kMultiplies,
       {Float("alpha", 1), Float("beta", 1), Flag("broadcast").Until(7), Flag("transA"),
        Flag("transB")}},
      {"GroupedMatMul", 29, kOnce, "FFiF?", GroupedMatMul, kMultiplies, {Flag("transB")}},
      {"MatMul", 1, kOnce, Signature("NN", "A B"), MatMul,
       kMultiplies | kAnyIntegerWidth | kModular},
  };
}

}  // namespace assay::runtime
