// Rules for nodes with too many axes. Each reshapes the operands to fewer axes, and runs the same
// operator on those. The same elements are combined, so the bits stay the same.

#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/grouping.h"

namespace assay::runtime::rewrites {
namespace {

// Merges the leading axes of the operands, which broadcast to `shape`, into at most `max_rank`. The
// last `trailing` axes stay as they are. An operand that broadcasts along only a part of a merged
// axis has to be expanded, so the groups are chosen to need as little of that as possible.
Terms JoinBroadcast(Terms operands, const Shape& shape, int max_rank, int trailing = 0) {
  const auto rank = static_cast<int>(shape.size());
  std::vector<Shape> shapes;
  for (const Term& x : operands)
    shapes.push_back(x ? Joined(Shape(rank + trailing - x.rank(), 1), x.shape())
                       : Shape(rank + trailing, 1));
  const Grouping groups(rank, max_rank, [&](int first, int last) {
    double added = 0;
    for (const Shape& own : shapes) {
      const int64_t count = ElementCount(own, first, last);
      const int64_t runs = count > 1 ? ElementCount(own) / count : 0;
      added += static_cast<double>(runs * (ElementCount(shape, first, last) - count));
    }
    return added;
  });
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i] ||
        (operands[i].size() == 1 && operands[i].rank() <= max_rank && trailing == 0))
      continue;
    Shape full = shapes[i];
    const Shape joined = groups.Of(full);
    for (int axis = 0; axis < rank; ++axis)
      full[axis] = joined[groups.GroupOf(axis)] > 1 ? shape[axis] : 1;
    operands[i] = Reshape(Expand(WithRank(operands[i], rank + trailing), full),
                          Joined(groups.Of(full), SubShape(full, rank, rank + trailing)));
  }
  return operands;
}

Terms Elementwise(Formula& f) {
  const bool has_one_scale =
      f.Is("QuantizeLinear DequantizeLinear DynamicQuantizeLinear") && (!f[1] || f[1].size() <= 1);
  Need(Is(f.node(), kElementwise) || has_one_scale);
  const int max_rank = LowerRank(f);
  return f.SameOp(JoinBroadcast(f.inputs(), f.output().shape(), max_rank));
}

Terms Matrices(Formula& f) {
  const int max_rank = LowerRank(f) - 2;
  if (f.Is("Trilu"))
    return f.SameOp(
        {JoinBroadcast({f[0]}, SubShape(f[0].shape(), 0, f[0].rank() - 2), max_rank, 2)[0], f[1]});
  const Term a = f[0].rank() == 1 ? Reshape(f[0], {1, f[0].size()}) : f[0];
  const Term b = f[1].rank() == 1 ? Reshape(f[1], {f[1].size(), 1}) : f[1];
  if (b.rank() == 2)
    return f.SameOp({Grouping(a.rank(), max_rank + 2, IntList{a.rank() - 1}).Of(a), b});
  const Shape batch =
      BroadcastShapes(SubShape(a.shape(), 0, a.rank() - 2), SubShape(b.shape(), 0, b.rank() - 2));
  return f.SameOp(JoinBroadcast({a, b}, batch, max_rank, 2));
}

// A permutation in its simplest form. Axes of length 1 are dropped, and axes that stay neighbours
// are merged into the first of them.
struct Permutation {
  IntList axes;   // Those that are left, in the order of the result.
  Shape lengths;  // By axis of the input.
};

Permutation SimplifiedPermutation(Formula& f) {
  const int rank = f[0].rank();
  IntList reversed = Iota(0, rank);
  std::ranges::reverse(reversed);
  Permutation simple{.lengths = f[0].shape()};
  int64_t next = -1;
  for (const int64_t axis : NormalizedAxes(f.call().Ints("perm", reversed), rank)) {
    if (simple.lengths[axis] == 1) continue;
    if (axis == next) {
      simple.lengths[simple.axes.back()] *= simple.lengths[axis];
    } else {
      simple.axes.push_back(axis);
    }
    next = axis + 1;
    while (next < rank && f[0].length(next) == 1) ++next;
  }
  return simple;
}

// A chain of Transposes of low rank. Each moves the next axis of the result to its place, until the
// axes that remain are few enough for a single Transpose.
Term Transposition(Formula& f) {
  const int max_rank = LowerRank(f);
  const Permutation simple = SimplifiedPermutation(f);
  const IntList& wanted = simple.axes;
  const Shape& lengths = simple.lengths;
  IntList order = wanted;  // That of the axes in `x`.
  std::ranges::sort(order);
  const auto count = [&](auto first, auto last) {
    return std::accumulate(first, last, int64_t{1},
                           [&](int64_t product, int64_t axis) { return product * lengths[axis]; });
  };
  Term x = f[0];
  for (auto place = order.begin(); order != wanted; ++place) {
    const auto done = place - order.begin();
    const int64_t settled = count(order.begin(), place);
    if (order.end() - place + (settled > 1 ? 1 : 0) <= max_rank) {
      Shape shape(settled > 1 || order.end() - place < max_rank ? 1 : 0, settled);
      IntList perm(shape.size(), 0);
      const auto offset = std::ssize(shape);
      for (auto i = done; i < std::ssize(order); ++i) {
        shape.push_back(lengths[order[i]]);
        perm.push_back(offset + (std::ranges::find(order, wanted[i]) - place));
      }
      return Transpose(Reshape(x, shape), perm);
    }
    const auto found = std::ranges::find(order, wanted[done]);
    const auto end = max_rank >= 4 ? found + 1 : order.end();
    const Shape shape = {settled, count(place, found), count(found, end), count(end, order.end())};
    x = max_rank >= 4 ? Transpose(Reshape(x, shape), {0, 2, 1, 3})
                      : Transpose(Reshape(x, SubShape(shape, 0, 3)), {0, 2, 1});
    std::rotate(place, found, end);
  }
  return x;
}

// Expand and Tile, one axis at a time.
Term Repetition(Formula& f) {
  const int max_rank = LowerRank(f);
  const Shape wanted = f.output().shape();
  Term x = WithRank(f[0], f.output().rank());
  Shape shape = x.shape();
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == wanted[axis]) continue;
    const Shape view =
        Joined(Shape(max_rank >= 4 ? 1 : 0, 1),
               {ElementCount(shape, 0, axis), 1, ElementCount(shape, axis, std::ssize(shape))});
    x = Expand(Reshape(x, view),
               WithLength(view, std::ssize(view) - 2, wanted[axis] / shape[axis]));
    shape[axis] = wanted[axis];
  }
  return x;
}

Terms AlongOneAxis(Formula& f) {
  const int max_rank = LowerRank(f);
  Terms inputs = f.inputs();
  const int axis = NormalizedAxis(
      f.Is("CumSum CumProd") ? f.call().Integer(1, "axis") : f.call().Int("axis"), f[0].rank());
  const Grouping groups(f[0].rank(), max_rank, IntList{axis});
  const bool is_blocked = f.call().Int("block_size", 0) > 0;
  const size_t data =
      f.Is("Concat GatherElements ScatterElements") || is_blocked ? inputs.size() : 1;
  for (size_t i = 0; i < data; ++i) {
    Need(WithLength(f[i].shape(), axis, 0) == WithLength(f[0].shape(), axis, 0),
         "its inputs differ along other axes too");
    inputs[i] = groups.Of(f[i]);
  }
  if (f.Is("CumSum CumProd")) return f.SameOp({inputs[0], f.Scalar(kInt64, groups.GroupOf(axis))});
  return f.SameOp(inputs, {{"axis", groups.GroupOf(axis)}});
}

Term Gathering(Formula& f) {
  const int max_rank = LowerRank(f);
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const Grouping groups(f[0].rank(), max_rank, IntList{axis});
  return f.SameOp({groups.Of(f[0]), Reshape(f[1], {f[1].size()})},
                  {{"axis", groups.GroupOf(axis)}})[0];
}

// Slice and Pad, one axis at a time.
Term AxisByAxis(Formula& f) {
  const int max_rank = LowerRank(f);
  const Call& call = f.call();
  const IntList first = call.Integers(1);
  const int64_t count = f.Is("Pad") ? std::ssize(first) / 2 : std::ssize(first);
  const IntList axes = NormalizedAxes(f[3] ? call.Integers(3) : Iota(0, count), f[0].rank());
  Shape shape = f[0].shape();
  Term x = f[0];
  for (int64_t i = 0; i < count; ++i) {
    if (f.Is("Pad") && first[i] == 0 && first[count + i] == 0) continue;
    const Grouping groups(shape.size(), max_rank, IntList{axes[i]});
    const int axis = groups.GroupOf(axes[i]);
    x = Reshape(x, groups.Of(shape));
    if (f.Is("Pad")) {
      IntList pads(2 * int64_t{groups.rank()});
      pads[axis] = first[i];
      pads[groups.rank() + axis] = first[count + i];
      x = f.SameOp({x, f.List(pads), f[2]})[0];
    } else {
      x = f.SameOp({x, f.List({first[i]}), f.List({call.Integers(2)[i]}), f.List({axis}),
                    f[4] ? f.List({call.Integers(4)[i]}) : Term()})[0];
    }
    shape[axes[i]] = x.length(axis);
  }
  return x;
}

Term ReductionOnMergedAxes(Formula& f) {
  Need(Is(f.node(), kReduces));
  const int max_rank = LowerRank(f);
  const int rank = f[0].rank();
  IntList axes = NormalizedAxes(f.call().Integers(1), rank);
  if (axes.empty() && f.call().Flag("noop_with_empty_axes"))
    return f.SameOp({Grouping(rank, max_rank).Of(f[0])})[0];
  if (axes.empty()) axes = Iota(0, rank);
  IntList kept;
  std::ranges::copy_if(Iota(0, rank), std::back_inserter(kept),
                       [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const Grouping groups(rank, max_rank, [&](int first, int last) {
    const auto inside =
        std::ranges::count_if(axes, [&](int64_t axis) { return axis >= first && axis < last; });
    return inside == 0 || inside == last - first ? std::optional(0.0) : std::nullopt;
  });
  // Reduced and kept axes alternate too often, so a Transpose has to sort them first.
  if (groups.rank() > max_rank) {
    const int64_t results = f.output().size();
    return Reduce(f.node().op_type,
                  Reshape(Transpose(f[0], Joined(kept, axes)), {results, f[0].size() / results}),
                  {1});
  }
  std::set<int64_t> reduced;
  for (const int64_t axis : axes) reduced.insert(groups.GroupOf(axis));
  return Reduce(f.node().op_type, groups.Of(f[0]), {reduced.begin(), reduced.end()});
}

// These operators treat all spatial axes alike, so those can be merged.
Terms WithSpatialAxesMerged(Formula& f) {
  const int max_rank = LowerRank(f);
  Terms inputs = f.inputs();
  inputs[0] = Grouping(f[0].rank(), max_rank, IntList{0, 1}).Of(f[0]);
  return f.SameOp(inputs);
}

// These normalize over the trailing axes, which can be merged, as can the leading ones.
Terms ByRow(Formula& f) {
  LowerRank(f);
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const Shape row = SubShape(f[0].shape(), axis, f[0].rank());
  Terms inputs = {Reshape(f[0], {1, f[0].size() / ElementCount(row), ElementCount(row)})};
  for (size_t i = 1; f[i]; ++i) {
    const Shape own = Joined(Shape(f[0].rank() - f[i].rank(), 1), f[i].shape());
    Need(ElementCount(own, 0, axis) == 1, "its rows have scales of their own");
    inputs.push_back(
        Reshape(Expand(Reshape(f[i], SubShape(own, axis, f[0].rank())), row), {ElementCount(row)}));
  }
  return f.SameOp(inputs, {{"axis", -1}});
}

}  // namespace

Rules RankRules() {
  return {
      {"elementwise_in_fewer_axes", "", Elementwise, kSameBits},
      {"matrices_in_fewer_axes", "MatMul Trilu", Matrices, kSameBits},
      {"transpose_in_fewer_axes", "Transpose", Transposition, kSameBits},
      {"repeat_in_fewer_axes", "Expand Tile", Repetition, kSameBits},
      {"one_axis_in_fewer_axes",
       "ArgMax ArgMin Concat CumProd CumSum DequantizeLinear GatherElements Hardmax LogSoftmax "
       "LpNormalization QuantizeLinear ScatterElements Softmax Split TopK",
       AlongOneAxis, kSameBits},
      {"gather_in_fewer_axes", "Gather", Gathering, kSameBits},
      {"each_axis_in_fewer_axes", "Pad Slice", AxisByAxis, kSameBits},
      {"reduce_in_fewer_axes", "", ReductionOnMergedAxes, kSameBits},
      {"channels_in_fewer_axes",
       "BatchNormalization GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization "
       "InstanceNormalization LRN",
       WithSpatialAxesMerged, kSameBits},
      {"rows_in_fewer_axes", "LayerNormalization RMSNormalization", ByRow, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
