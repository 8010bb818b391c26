// Operators that rank elements. Ties go to the lower index.

#include <bit>

#include "base/memory.h"
#include "kernels/order/rank.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

using kernels::Ranking;

// The indices of the best `count` elements along an axis, best first.
Tensor Rank(const Call& call, const Tensor& x, int axis, const Ranking& ranking) {
  ASSAY_REQUIRE(ranking.count >= 0 && ranking.count <= x.shape()[axis],
                "cannot pick {} elements from axis {} of {}", ranking.count, axis,
                ShapeText(x.shape()));
  return call.Produce({kInt64, WithLength(x.shape(), axis, ranking.count)}, [&](Context& context) {
    return kernels::Rank(x.Reshaped(AroundAxis(x.shape(), axis)), ranking, context);
  });
}

template <bool kLargest>
Tensor ArgBest(const Call& call) {
  const int axis = NormalizedAxis(call.Int("axis"), call[0].rank());
  const bool is_float = IsFloat(call[0].type());
  const Tensor best =
      Rank(call, call[0], axis,
           {1, kLargest, call.Flag("select_last_index"), is_float && call.TakesOther("nan_rank")});
  call.WarnOfReadings([&](std::string_view) {
    return is_float && !call.environment().infers_shapes &&
           std::isnan(
               kernels::ReadDouble(call.Fold(Native::kMax, call[0], Iota(0, call[0].rank())), 0));
  });
  if (call.Flag("keepdims")) return best;
  return best.Reshaped(
      Joined(SubShape(best.shape(), 0, axis), SubShape(best.shape(), axis + 1, best.rank())));
}

Tensors TopK(const Call& call) {
  const int axis = NormalizedAxis(call.Int("axis"), call[0].rank());
  const int64_t count = call.opset() < 10 ? call.Int("k") : call.Integer(1, "K");
  const Tensor indices = Rank(call, call[0], axis, {count, call.Flag("largest")});
  return {call.Run("GatherElements", {call[0], indices}, {{"axis", int64_t{axis}}}), indices};
}

Tensor Hardmax(const Call& call) {
  const Tensor& x = call[0];
  if (x.size() == 0) return x;
  const Shape axes = SoftmaxAxes(call, call.opset());
  const auto first = static_cast<int>(axes.front());
  const auto last = static_cast<int>(axes.back()) + 1;
  const Tensor lines =
      x.Reshaped({ElementCount(x.shape(), 0, first), ElementCount(x.shape(), first, last),
                  ElementCount(x.shape(), last, x.rank())});
  const Tensor is_best = call.Apply(Native::kEqual, Rank(call, lines, 1, {1, true}),
                                    AlongAxis(Positions(call, lines.shape()[1]), 1, 3));
  return call.Cast(is_best, x.type()).Reshaped(x.shape());
}

Tensors Unique(const Call& call) {
  const Tensor x =
      call.HasAttribute("axis") ? call.Known(0) : call.Known(0).Reshaped({call[0].size()});
  const int axis = NormalizedAxis(call.Int("axis", 0), x.rank());
  Context& context = call.environment().context;
  const Shape shape = AroundAxis(x.shape(), axis);
  const Tensor keys =
      Dense(View(OrderKeys(x, context).Reshaped(shape)).Permuted({1, 0, 2}), context);
  const auto precedes = [&](int64_t a, int64_t b) {
    const auto slice = [&](int64_t i) {
      return keys.values<uint64_t>().subspan(i * shape[0] * shape[2], shape[0] * shape[2]);
    };
    return std::ranges::lexicographical_compare(slice(a), slice(b));
  };
  RequireMemory(shape[1], 16 * sizeof(int64_t));  // A class takes a tree node and a list.
  Shape inverse(shape[1]);
  std::map<int64_t, Shape, decltype(precedes)> classes(precedes);
  for (int64_t i = 0; i < shape[1]; ++i) {
    if (i % 4096 == 0) context.ThrowIfCancelled();
    classes[i].push_back(i);
  }
  Shape firsts;
  for (const auto& entry : classes) firsts.push_back(entry.first);
  if (!call.Flag("sorted")) std::ranges::sort(firsts);
  Shape counts;
  for (const int64_t first : firsts) {
    if (counts.size() % 4096 == 0) context.ThrowIfCancelled();
    for (const int64_t member : classes[first]) inverse[member] = std::ssize(counts);
    counts.push_back(std::ssize(classes[first]));
  }
  return {call.Run("Gather", {x, ListTensor(firsts)}, {{"axis", int64_t{axis}}}),
          ListTensor(firsts), ListTensor(inverse), ListTensor(counts)};
}

}  // namespace

Operators OrderOperators() {
  const AttributeSpecs picking = {Int("axis", 0), Flag("keepdims", true),
                                  Flag("select_last_index").Since(12)};
  return {
      {"ArgMax", 1, kExact, "n", ArgBest<true>, kStepped | kAnyIntegerWidth, picking},
      {"ArgMin", 1, kExact, "n", ArgBest<false>, kStepped | kAnyIntegerWidth,
       picking +
           AttributeSpecs{Convention("nan_rank", "highest lowest", kByReference | kByPyTorch)}},
      {"Hardmax", 1, kExact, "f", Hardmax, kStepped | kKeepsShape, {SoftmaxAxis()}},
      {"TopK",
       1,
       kExact,
       Signature("ni?", "X K"),
       TopK,
       kCopies | kStepped | kKeepsAxes,
       {Int("axis", -1), Int("k").Until(10), Flag("largest", true).Since(11),
        Flag("sorted", true).Since(11)},
       "Always sorted."},
      {"Unique",
       11,
       kExact,
       "t",
       Unique,
       kCopies | kStepped | kShapeFromData,
       {Int("axis"), Flag("sorted", true)}},
  };
}

}  // namespace assay::runtime
