// Scatter: updates replace rows of the data in order, or all combine with them and round once.

#include <bit>
#include <cstring>

#include "kernels/order/rank.h"
#include "runtime/ops/family.h"
#include "runtime/ops/indexing.h"

namespace assay::runtime {
namespace {

// Row i of the matrix `from` replaces row rows[i] of `to`.
void PutRows(const Tensor& from, const Shape& rows, Tensor& to) {
  const size_t bytes = to.shape()[1] * SizeOf(to.type());
  const std::byte* source = from.bytes();
  std::byte* const target = to.mutable_bytes();
  for (const int64_t row : rows) {
    // A known size needs no call.
    std::byte* const place = target + row * bytes;
    if (bytes == 4) {
      std::memcpy(place, source, 4);
    } else {
      std::memcpy(place, source, bytes);
    }
    source += bytes;
  }
}

struct Combination {
  std::string_view name;
  Native operation;
  const char* reducer;
};

constexpr Combination kCombinations[] = {{"add", Native::kAdd, "ReduceSum"},
                                         {"mul", Native::kMultiply, "ReduceProd"},
                                         {"max", Native::kMax, "ReduceMax"},
                                         {"min", Native::kMin, "ReduceMin"},
                                         {"mean", Native::kAdd, nullptr}};

// Integers round down: the mean less (n - 1) / 2n lies within half a step of its floor.
Tensor MeanOfRows(const Call& call, const Tensor& terms, const Shape& counts) {
  ASSAY_REQUIRE(call[0].type() != kBool, "expected numbers for the reduction mean, got bool");
  const Expr count = AlongAxis(ListTensor(counts), 0, 3);
  const Expr sum = kernels::Sum(terms, {1});
  return call.Round((IsFloat(terms.type()) ? sum : sum - (count - 1.0) * 0.5) / count,
                    {terms.type(), kernels::ToInteger::kNearestEven});
}

// Rows with about as many updates are padded to one length, and reduced together.
void CombineRows(const Call& call, const Combination& how, const Tensor& updates, const Shape& rows,
                 Tensor& out, Context& context) {
  const int64_t own_rows = out.shape()[0];
  const Tensor pool = call.Run("Concat", {out, updates}, {{"axis", int64_t{0}}});
  Shape order = Iota(0, std::ssize(rows));
  int64_t comparisons = 0;
  std::ranges::stable_sort(order, Polling(context, comparisons, std::less()),
                           [&](int64_t update) { return rows[update]; });
  struct Bucket {
    Shape rows;
    Shape counts;
    kernels::AxisMap terms;
  };
  std::map<size_t, Bucket> buckets;
  for (auto first = order.begin(); first != order.end();) {
    const int64_t row = rows[*first];
    const auto last = std::find_if(first, order.end(), [&](int64_t i) { return rows[i] != row; });
    const size_t length = std::bit_ceil<size_t>(last - first + 1);
    Bucket& bucket = buckets[length];
    bucket.rows.push_back(row);
    bucket.counts.push_back(last - first + 1);
    bucket.terms.push_back(row);
    for (; first != last; ++first) bucket.terms.push_back(own_rows + *first);
    bucket.terms.resize(bucket.rows.size() * length, -1);
  }
  for (const auto& [length, bucket] : buckets) {
    Tensor terms(out.type(), {std::ssize(bucket.terms), out.shape()[1]});
    Remap(pool, {bucket.terms, {}}, IdentityOf(how.operation, out.type()), terms, context);
    terms = terms.Reshaped({std::ssize(bucket.rows), static_cast<int64_t>(length), out.shape()[1]});
    if (out.type() == kBool) terms = kernels::Cast(terms, kInt64, context);
    const Tensor combined = how.reducer != nullptr ? call.Run(how.reducer, {terms, ListTensor({1})})
                                                   : MeanOfRows(call, terms, bucket.counts);
    PutRows(kernels::Cast(combined, out.type(), context), bucket.rows, out);
  }
}

template <Indexing (*kIndexing)(const Call&)>
Tensor Scatter(const Call& call) {
  const Tensor& x = call[0];
  const Indexing indexing = kIndexing(call);
  const Tensor& updates = call.OfShape(2, "updates", indexing.shape);
  const std::string reduction = call.Get<std::string>("reduction", "none");
  if (updates.size() == 0) return x;
  // Inference gives up on large results, and combining has working tensors of any size.
  if (call.environment().infers_shapes && reduction != "none") return Placeholder(TypeOf(x));
  return call.Produce(TypeOf(x), [&](Context& context) {
    const Shape rows = indexing.rows();
    Tensor out = x.Clone().Reshaped({x.size() / indexing.row_size, indexing.row_size});
    if (reduction == "none") {
      PutRows(updates, rows, out);
    } else {
      CombineRows(call, *std::ranges::find(kCombinations, reduction, &Combination::name),
                  updates.Reshaped({std::ssize(rows), indexing.row_size}), rows, out, context);
    }
    return out;
  });
}

constexpr std::string_view kScatterNote =
    "Of updates to one element, the last wins, or all are combined.";

}  // namespace

Operators ScatterOperators() {
  const AttributeSpec axis = Int("axis", 0);
  const AttributeSpec reduction =
      Choice("reduction", "none add mul max min mean").Since(16).Guessed();
  return {
      {"Scatter",
       9,
       kExact,
       Signature("TiT", "data indices updates"),
       Scatter<ElementIndexing>,
       kCopies | kIndexes,
       {axis}},
      {"ScatterElements",
       11,
       kOnce,
       Signature("TiT", "data indices updates"),
       Scatter<ElementIndexing>,
       kKeepsShape | kIndexes | kKeepsFinite | kAnyIntegerWidth,
       {axis, reduction},
       kScatterNote},
      {"ScatterND",
       11,
       kOnce,
       Signature("TiT", "data indices updates"),
       Scatter<TupleIndexing>,
       kKeepsShape | kIndexes | kKeepsFinite | kAnyIntegerWidth,
       {reduction},
       kScatterNote},
  };
}

}  // namespace assay::runtime
