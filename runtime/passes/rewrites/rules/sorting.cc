// Rules for TopK, ArgMax and their kin, and the mask of NonMaxSuppression. They need no sorting:
// most compare each element with all the others.

#include "runtime/passes/rewrites/rules/sorting.h"

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term AsFloat(const Term& condition) { return Cast(condition, kFloat32); }

// The input as [rows, n], where each row runs along the node's axis.
Term RowsAlongAxis(Formula& f) {
  const Term x = Swapped(f[0], f.call().Int("axis"), -1);
  return Reshape(x, {x.size() / x.length(-1), x.length(-1)});
}

// Undoes RowsAlongAxis. The rows may have another length now.
Term FromRows(Formula& f, const Term& rows) {
  Shape shape = f[0].shape();
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  shape[axis] = shape.back();
  shape.back() = rows.length(1);
  return Swapped(Reshape(rows, shape), axis, -1);
}

Terms Picked(Formula& f, const Term& rows, const Term& indices) {
  return {FromRows(f, f.Op("GatherElements", {rows, indices}, {{"axis", 1}})),
          FromRows(f, indices)};
}

// An element's position in the sorted order is the number of elements that sort before it.
Terms TopKByCounting(Formula& f) {
  const int64_t count = f.call().Integer(1, "K");
  const Term x = RowsAlongAxis(f);
  const Term positions = Reduce("ReduceSum", Precedence(x, f.call().Flag("largest")), {1});
  const Term is_at = Hat(positions - Arange(f, kFloat32, {count, 1}));
  const Term indices = Reduce("ReduceSum", is_at * Arange(f, kFloat32, {x.length(1)}), {2});
  return Picked(f, x, Cast(Reshape(indices, {x.length(0), count}), kInt32));
}

// Each round takes the largest k that the limits allow, or a single element by ArgMax. It then sets
// the taken elements to minus infinity, so that the next round finds the next ones.
Terms TopKInRounds(Formula& f) {
  const int64_t count = f.call().Integer(1, "K");
  const bool largest = f.call().Flag("largest");
  const Term x = RowsAlongAxis(f);
  Need(IsFloat(x.type()) && count > 0);
  const auto best = [&](const Term& rest, int64_t size) {
    Node node = f.node();
    node.outputs = {"values", "indices"};
    node.attributes["axis"] = 1;
    return f.Emit(node, {rest, f.List({size})});
  };
  int64_t rounds = 2;
  while (rounds < count && rounds < kMaxParts && !f.Allows(best(x, CeilDiv(count, rounds))[0]))
    ++rounds;
  const int64_t size = CeilDiv(count, rounds);
  Need(size == 1 || f.Allows(best(x, size)[0]), "it would take too many rounds");
  if (count > 1) f.NeedFinite(x);
  f.NeedNoNan(x);
  const Term behind = f.Scalar(x.type(), largest ? -INFINITY : INFINITY);
  Terms indices;
  Term rest = x;
  for (int64_t done = 0; done < count; done += size) {
    const Term& own =
        indices.emplace_back(size == 1 ? Apply(largest ? "ArgMax" : "ArgMin", rest, {{"axis", 1}})
                                       : best(rest, std::min(size, count - done))[1]);
    rest = f.Op("ScatterElements", {rest, own, Expand(behind, own.shape())}, {{"axis", 1}});
  }
  return Picked(f, x, Concat(indices, 1));
}

// Each element that equals the extreme is multiplied by its position, and a ReduceMax finds the
// last. To find the first, the positions count backwards.
Term ArgBest(Formula& f) {
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const int64_t length = f[0].length(axis);
  f.NeedNoNan(f[0]);
  const bool is_min = f.Is("ArgMin");
  const Term extreme = Reduce(is_min ? "ReduceMin" : "ReduceMax", f[0], {axis});
  const Term is_extreme = 1.0 - AsFloat(Apply(is_min ? "Greater" : "Less", f[0], extreme));
  const Term positions = AlongAxis(Arange(f, kFloat32, {length}), axis, f[0].rank());
  const bool is_last = f.call().Int("select_last_index", 0) != 0;
  const auto last = static_cast<double>(length - 1);
  const Term winner =
      f.Op("ReduceMax", {is_extreme * (is_last ? positions : last - positions), f.List({axis})},
           {{"keepdims", f.call().Int("keepdims", 1)}});
  const Term place = is_last ? winner : last - winner;
  if (f.Is("Hardmax")) return Hat(positions - place);
  return Cast(Clip(place, 0, last), kInt32);
}

Term ArgBestAsTopK(Formula& f) {
  Need(!f.call().Flag("select_last_index"));
  f.NeedNoNan(f[0]);
  Node node = NodeOfType("TopK");
  node.outputs = {"values", "indices"};
  node.attributes = {{"axis", f.call().Int("axis")}, {"largest", f.Is("ArgMax") ? 1 : 0}};
  return f.Emit(node, {f[0], f.List({1})})[1];
}

// [images, n, n], with 1 where two boxes overlap by more than the threshold.
Term Overlaps(Formula& f, double threshold) {
  const Term first = Slice(f[0], 2, 0, 2);
  const Term second = Slice(f[0], 2, 2, 2);
  const bool is_centred = f.call().Flag("center_point_box");
  const Term low = is_centred ? first - second * 0.5 : Apply("Min", first, second);
  const Term high = is_centred ? first + second * 0.5 : Apply("Max", first, second);
  Term area;
  Term shared;
  for (const int axis : {0, 1}) {
    const Term from = Slice(low, 2, axis, 1);
    const Term to = Slice(high, 2, axis, 1);
    area = Times(area, to - from);
    shared = Times(shared, Apply("Relu", Apply("Min", to, Swapped(to, 1, 2)) -
                                             Apply("Max", from, Swapped(from, 1, 2))));
  }
  const Term united = Apply("Relu", area + Swapped(area, 1, 2) - shared);
  return AsFloat(Apply("Greater", shared, united * threshold));
}

}  // namespace

Term Precedence(const Term& x, bool largest_first) {
  Formula& f = x.formula();
  const int64_t n = x.length(1);
  Need(x.size() * n <= kMaxElements, "it would compare too many pairs");
  f.NeedNoNan(x);
  const Term column = Reshape(x, {x.length(0), n, 1});
  const Term row = Reshape(x, {x.length(0), 1, n});
  const Term wins = AsFloat(Apply(largest_first ? "Greater" : "Less", column, row));
  const Term loses = AsFloat(Apply(largest_first ? "Less" : "Greater", column, row));
  const Term is_earlier = Clip(Arange(f, kFloat32, {n}) - Arange(f, kFloat32, {n, 1}), 0, 1);
  return Clip(wins + is_earlier - loses, 0, 1);
}

// A box is kept unless a kept box with a higher score overlaps it. That rule is applied to all
// boxes at once, starting with every candidate kept. Each step settles at least one more box, and
// every two steps settle one more that is kept, which bounds the number of steps.
Term KeptBoxes(Formula& f) {
  const Shape shape = f[1].shape();
  const int64_t n = shape[2];
  const auto setting = [&](size_t input, double otherwise) {
    return f[input] && f[input].size() > 0 ? kernels::ReadDouble(f[input].constant(), 0)
                                           : otherwise;
  };
  const auto most = static_cast<int64_t>(std::min(setting(2, 0), static_cast<double>(n)));
  const int64_t steps = std::min(n, 2 * most) - 1;
  Need(steps <= 2 * kMaxParts, "it would take too many steps");
  const Shape square = {shape[0], shape[1], n, n};
  const Term before = Reshape(Precedence(Reshape(f[1], {shape[0] * shape[1], n}), true), square);
  const Term suppresses = before * Reshape(Overlaps(f, setting(3, 0)), {shape[0], 1, n, n});
  const Term scores = Reshape(f[1], {shape[0], shape[1], 1, n});
  const Term candidates = f[4] && f[4].size() > 0
                              ? AsFloat(Apply("Greater", scores, Reshape(f[4], {1})))
                              : Expand(f.Scalar(kFloat32, 1), scores.shape());
  Term kept = candidates;
  for (int64_t step = 0; step < steps; ++step)
    kept = Apply("Relu", candidates - Apply("MatMul", kept, suppresses));
  if (most < n) kept = kept * Clip(static_cast<double>(most) - Apply("MatMul", kept, before), 0, 1);
  return Apply("Greater", Reshape(kept, shape), 0.5);
}

Rules SortingRules() {
  using enum Preference;
  return {
      {"top_k_by_counting", "TopK", TopKByCounting, kSameBits, kLastResort},
      {"top_k_in_rounds", "TopK", TopKInRounds, kSameBits, kLastResort},
      {"arg_best_by_comparing", "ArgMax ArgMin Hardmax", ArgBest, kSameBits, kLastResort},
      {"arg_best_as_top_k", "ArgMax ArgMin", ArgBestAsTopK, kSameBits, kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
