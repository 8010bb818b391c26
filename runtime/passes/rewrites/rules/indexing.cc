// Rules for the operators that gather or scatter. Most flatten the indexed axes into one, and
// compute a single index from each tuple. The last resorts need no indexing at all: they compare
// each index with every position.

#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/grouping.h"

namespace assay::runtime::rewrites {
namespace {

// Turns negative indices, which count from the end, into ones from 0 to length - 1.
Term NonNegative(const Term& index, const Term& length) {
  if (index.bounds().low >= 0) return index;
  return index + length * Cast(Apply("Less", index, 0.0), kInt64);
}

// For GatherND and ScatterND: the data as a matrix, and the row of it that each index tuple names.
std::pair<Term, Term> AsRows(Formula& f) {
  const auto batch = static_cast<int>(f.call().Int("batch_dims", 0));
  const int64_t width = f[1].length(-1);
  const auto last = static_cast<int>(batch + width);
  const Shape data = f[0].shape();
  const Shape lengths = SubShape(data, batch, last);
  const int64_t batches = ElementCount(data, 0, batch);
  const Term tuples =
      NonNegative(Reshape(Cast(f[1], kInt64), {batches, f[1].size() / width / batches, width}),
                  f.List(lengths));
  const Term starts = f.Constant(ListTensor(Iota(0, batches)).Reshaped({batches, 1, 1})) *
                      static_cast<double>(ElementCount(lengths));
  Term rows = batches > 1 ? starts : Term();
  for (int64_t i = 0; const int64_t stride : RowMajorStrides(lengths))
    rows = Plus(rows, Slice(tuples, 2, i++, 1) * static_cast<double>(stride));
  return {Reshape(f[0], {ElementCount(data, 0, last), ElementCount(data, last, f[0].rank())}),
          Reshape(rows, {rows.size()})};
}

Term GatherTuples(Formula& f) {
  const auto [data, rows] = AsRows(f);
  return Apply("Gather", data, rows);
}

Term ScatterRows(Formula& f) {
  LowerRank(f);
  const auto [data, rows] = AsRows(f);
  return f.SameOp(
      {data, Reshape(rows, {rows.size(), 1}), Reshape(f[2], {rows.size(), data.length(1)})})[0];
}

// With constant indices, each row of the result is one of the data or one of the updates.
Term ScatterAsGather(Formula& f) {
  Need(f[1].is_constant() && f.call().Choice("reduction") == "none");
  const auto [data, rows] = AsRows(f);
  IntList places = Iota(0, data.length(0));
  const Tensor written = rows.constant();
  for (int64_t update = data.length(0); const int64_t row : written.values<int64_t>())
    places.at(row) = update++;
  return Take(Concat({data, Reshape(f[2], {rows.size(), data.length(1)})}, 0), 0, places);
}

// For GatherElements and ScatterElements: the indices into the flattened data.
Term FlatIndices(Formula& f) {
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const Shape shape = f[1].shape();
  const IntList strides = RowMajorStrides(f[0].shape());
  IntList starts(f[1].size());
  for (int64_t i = 0; i < std::ssize(starts); ++i)
    starts[i] = Dot(WithLength(Unravel(i, shape), axis, 0), strides);
  const Term index =
      NonNegative(Reshape(Cast(f[1], kInt64), {f[1].size()}), f.List({f[0].length(axis)}));
  return index * static_cast<double>(strides[axis]) + f.List(starts);
}

Term GatherElements(Formula& f) {
  return Apply("Gather", Reshape(f[0], {f[0].size()}), FlatIndices(f));
}

Attributes ReductionOf(Formula& f) {
  const std::string reduction = f.call().Choice("reduction");
  return reduction == "none" ? Attributes() : Attributes{{"reduction", reduction}};
}

Term ScatterElementsAsTuples(Formula& f) {
  const int64_t count = f[1].size();
  return f.Op(
      "ScatterND",
      {Reshape(f[0], {f[0].size()}), Reshape(FlatIndices(f), {count, 1}), Reshape(f[2], {count})},
      ReductionOf(f));
}

Term ScatterTuplesAsElements(Formula& f) {
  const auto [data, rows] = AsRows(f);
  const Shape shape = {rows.size(), data.length(1)};
  return f.Op("ScatterElements",
              {data, Expand(Reshape(rows, {rows.size(), 1}), shape), Reshape(f[2], shape)},
              ReductionOf(f));
}

// A float32 matrix of the shape [places, indices], with 1 where the index equals the place.
Term OneHotMatrix(const Term& indices, int64_t places) {
  Need(indices.size() * places <= kMaxElements, "it would compare too many pairs");
  const Term distances = Arange(indices.formula(), kFloat32, {places, 1}) -
                         Reshape(Cast(indices, kFloat32), {indices.size()});
  return Hat(distances);
}

// Each row of the data looks for the updates that name it. Without a reduction the last one wins.
Term ScatterByComparing(Formula& f) {
  const auto [data, rows] = AsRows(f);
  const int64_t count = data.length(0);
  const Term updates = Reshape(f[2], {rows.size(), data.length(1)});
  const Term hits = OneHotMatrix(rows, count);
  const std::string reduction = f.call().Choice("reduction");
  if (reduction == "none") {
    const Term places = Arange(f, kFloat32, {count + rows.size()});
    const Term last = Reduce("ReduceMax", hits * Slice(places, 0, count, rows.size()), {1});
    const Term source = Apply("Max", Reshape(last, {count}), Slice(places, 0, 0, count));
    return Apply("Gather", Concat({data, updates}, 0), Cast(source, kInt32));
  }
  Need(reduction != "mean" && data.type() != kBool);
  if (IsAmong(reduction, "add mul") && IsFloat(data.type())) f.AddsRounding();
  if (reduction == "add" && updates.bounds().IsFinite()) {
    f.NeedFinite(updates);
    return data + Apply("MatMul", Cast(hits, data.type()), updates);
  }
  Need(hits.size() * data.length(1) <= kMaxElements, "it would compare too many pairs");
  // An update for another row must change nothing. So it becomes 0 in a sum, 1 in a product, and
  // the row's own value in a maximum or minimum.
  const Term own = Reshape(data, {count, 1, data.length(1)});
  const Term misses =
      IsAmong(reduction, "max min") ? own : f.Scalar(data.type(), reduction == "mul" ? 1 : 0);
  const Term terms = Where(AsBool(Reshape(hits, {count, rows.size(), 1})), updates, misses);
  const std::map<std::string, std::string> reducers = {
      {"add", "ReduceSum"}, {"mul", "ReduceProd"}, {"max", "ReduceMax"}, {"min", "ReduceMin"}};
  return Reduce(reducers.at(reduction), Concat({own, terms}, 1), {1});
}

Term GatherByComparing(Formula& f) {
  Need(!f[1].is_constant() && IsFloat(f[0].type()));
  f.NeedFinite(f[0]);
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  const Shape around = AroundAxis(f[0].shape(), axis);
  const Term hits = OneHotMatrix(NonNegative(Cast(f[1], kInt64), f.List({around[1]})), around[1]);
  return Apply("MatMul", Cast(Swapped(hits, 0, 1), f[0].type()), Reshape(f[0], around));
}

Term OneHot(Formula& f) {
  const int64_t depth = f.call().Integer(1, "depth");
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank() + 1);
  const Shape shape = f[0].shape();
  const Term index =
      Reshape(NonNegative(Cast(f[0], kInt64), f.List({depth})),
              {ElementCount(shape, 0, axis), 1, ElementCount(shape, axis, f[0].rank())});
  return Where(Apply("Equal", index, Arange(f, kInt64, {depth, 1})),
               Reshape(Slice(f[2], 0, 1, 1), {}), Reshape(Slice(f[2], 0, 0, 1), {}));
}

Term Unpool(Formula& f) {
  const Shape count = {f[0].size()};
  return f.Op("ScatterElements", {Expand(f.Scalar(f[0].type(), 0), {f.output().size()}),
                                  Reshape(f[1], count), Reshape(f[0], count)});
}

Term Reversal(Formula& f) {
  const auto time = static_cast<int>(f.call().Int("time_axis"));
  const int rank = f[0].rank();
  const Term steps = AlongAxis(Arange(f, kInt64, {f[0].length(time)}), time, rank);
  const Term lengths = AlongAxis(Cast(f[1], kInt64), 1 - time, rank);
  const Term sources = Where(Apply("Less", steps, lengths), lengths - 1.0 - steps, steps);
  return f.Op("GatherElements", {f[0], Expand(sources, f[0].shape())}, {{"axis", time}});
}

Term CacheUpdate(Formula& f) {
  const int rank = f[0].rank();
  const int axis = NormalizedAxis(f.call().Int("axis"), rank);
  Term places = Plus(AlongAxis(Arange(f, kInt64, {f[1].length(axis)}), axis, rank),
                     AlongAxis(Cast(f[2], kInt64), 0, rank));
  if (f.call().Choice("mode") == "circular")
    places = Apply("Mod", places, static_cast<double>(f[0].length(axis)));
  return f.Op("ScatterElements", {f[0], Expand(places, f[1].shape()), f[1]}, {{"axis", axis}});
}

}  // namespace

Rules IndexingRules() {
  return {
      {"gather_nd_as_gather", "GatherND", GatherTuples, kSameBits},
      {"scatter_nd_in_fewer_axes", "ScatterND", ScatterRows, kSameBits},
      {"scatter_nd_as_gather", "ScatterND", ScatterAsGather, kSameBits},
      {"gather_elements_as_gather", "GatherElements", GatherElements, kSameBits,
       Preference::kLastResort},
      {"scatter_elements_as_nd", "ScatterElements", ScatterElementsAsTuples, kSameBits,
       Preference::kLastResort},
      {"scatter_nd_as_elements", "ScatterND", ScatterTuplesAsElements, kSameBits,
       Preference::kLastResort},
      {"scatter_nd_by_comparing", "ScatterND", ScatterByComparing, kSameBits,
       Preference::kLastResort},
      {"gather_by_comparing", "Gather", GatherByComparing, kSameBits, Preference::kLastResort},
      {"one_hot_by_comparing", "OneHot", OneHot, kSameBits},
      {"max_unpool_as_scatter", "MaxUnpool", Unpool, kSameBits},
      {"reverse_sequence_as_gather", "ReverseSequence", Reversal, kSameBits},
      {"tensor_scatter_as_elements", "TensorScatter", CacheUpdate, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
