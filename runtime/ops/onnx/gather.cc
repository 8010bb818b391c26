// Operators that pick elements by index or by condition.

#include "runtime/ops/family.h"
#include "runtime/ops/indexing.h"

namespace assay::runtime {
namespace {

// `x` is [outer, length, inner], and `rows` are positions along its middle axis.
Tensor Take(const Tensor& x, Shape rows, Context& context) {
  if (rows.size() == 1) return Dense(View(x).Sliced(1, rows[0], 1), context);
  Tensor out(x.type(), WithLength(x.shape(), 1, std::ssize(rows)));
  // Without its outer axis, threads share a long list of rows.
  const bool is_flat = x.shape()[0] == 1;
  const Tensor from = is_flat ? x.Reshaped(SubShape(x.shape(), 1, 3)) : x;
  if (is_flat) out = out.Reshaped(SubShape(out.shape(), 1, 3));
  std::vector<kernels::AxisMap> maps(from.rank());
  maps[is_flat ? 0 : 1] = std::move(rows);
  Remap(from, maps, {}, out, context);
  return out;
}

Tensor Gather(const Call& call) {
  const Tensor& x = call[0];
  const int axis = NormalizedAxis(call.Int("axis"), x.rank());
  const Shape shape = Joined(Joined(SubShape(x.shape(), 0, axis), call[1].shape()),
                             SubShape(x.shape(), axis + 1, x.rank()));
  return call.Produce({x.type(), shape}, [&](Context& context) {
    Shape rows = call.Integers(1);
    for (int64_t& row : rows) row = CheckedIndex(row, x.shape()[axis]);
    return Take(x.Reshaped(AroundAxis(x.shape(), axis)), std::move(rows), context);
  });
}

template <Indexing (*kIndexing)(const Call&)>
Tensor GatherRows(const Call& call) {
  const Tensor& x = call[0];
  const Indexing indexing = kIndexing(call);
  return call.Produce({x.type(), indexing.shape}, [&](Context& context) {
    return Take(x.Reshaped({1, x.size() / indexing.row_size, indexing.row_size}), indexing.rows(),
                context);
  });
}

Shape NonZeroPositions(const Call& call, size_t input) {
  const Tensor truth = kernels::Cast(call.Known(input), kBool, call.environment().context);
  const std::span bytes(truth.bytes(), truth.size());
  // Without a branch, since conditions are often random.
  Shape positions(bytes.size() - std::ranges::count(bytes, std::byte{0}) + 1);
  for (int64_t i = 0, count = 0; i < truth.size(); ++i) {
    positions[count] = i;
    count += static_cast<int64_t>(bytes[i] != std::byte{0});
  }
  positions.pop_back();
  return positions;
}

Tensor Compress(const Call& call) {
  call.OfRank(1, "condition", 1, 1);
  const Tensor x = call.HasAttribute("axis") ? call[0] : call[0].Reshaped({call[0].size()});
  return call.Run("Gather", {x, ListTensor(NonZeroPositions(call, 1))},
                  {{"axis", call.Int("axis", 0)}});
}

Tensor NonZero(const Call& call) {
  const Shape positions = NonZeroPositions(call, 0);
  const Shape& shape = call[0].shape();
  const Shape strides = RowMajorStrides(shape);
  Tensor out(kInt64, {call[0].rank(), std::ssize(positions)});
  auto to = out.mutable_values<int64_t>().begin();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t position : positions) *to++ = position / strides[axis] % shape[axis];
  }
  return out;
}

Tensor ReverseSequence(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 2, kMaxRank);
  const int time_axis = NormalizedAxis(call.Int("time_axis"), 2, "time_axis");
  const int batch_axis = NormalizedAxis(call.Int("batch_axis"), 2, "batch_axis");
  ASSAY_REQUIRE(time_axis != batch_axis, "time_axis and batch_axis are both {}", time_axis);
  call.OfShape(1, "sequence_lens", {x.shape()[batch_axis]});
  return call.Produce(TypeOf(x), [&](Context& context) {
    Tensor out = x.Clone();
    for (int64_t batch = 0; const int64_t length : call.Integers(1)) {
      ASSAY_REQUIRE(length >= 0 && length <= x.shape()[time_axis],
                    "expected each sequence length in [0, {}], got {}", x.shape()[time_axis],
                    length);
      Copy(View(x).At(batch_axis, batch).Sliced(0, length - 1, length, -1),
           View(out).At(batch_axis, batch).Sliced(0, 0, length), context);
      ++batch;
    }
    return out;
  });
}

}  // namespace

Operators GatherOperators() {
  return {
      {"Compress", 9, kExact, "tb", Compress, kCopies | kShapeFromData, {Int("axis")}},
      {"Gather",
       1,
       kExact,
       Signature("ti", "data indices"),
       Gather,
       kCopies | kIndexes,
       {Int("axis", 0)}},
      {"GatherElements",
       11,
       kExact,
       Signature("ti", "data indices"),
       GatherRows<ElementIndexing>,
       kCopies | kIndexes,
       {Int("axis", 0)}},
      {"GatherND",
       11,
       kExact,
       Signature("ti", "data indices"),
       GatherRows<TupleIndexing>,
       kCopies | kIndexes,
       {Int("batch_dims", 0).Since(12)}},
      {"NonZero", 9, kExact, "t", NonZero, kStepped | kShapeFromData},
      {"ReverseSequence",
       10,
       kExact,
       "ti",
       ReverseSequence,
       kCopies,
       {Int("batch_axis", 1), Int("time_axis", 0)}},
  };
}

}  // namespace assay::runtime
