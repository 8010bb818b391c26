// Sequences and optionals. An optional that is not empty is just its value.

#include "base/memory.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

Tensors ItemsOf(const Tensor& sequence) {
  return {sequence.items().begin(), sequence.items().end()};
}

// Input `index` as a place in the first input, or `last` if it is left out.
int64_t Position(const Call& call, size_t index, int64_t last) {
  const int64_t length = std::ssize(call[0].items());
  ASSAY_REQUIRE(last >= 0, "the sequence is empty");
  const int64_t position = call.Has(index) ? call.Integer(index, "position") : last;
  ASSAY_REQUIRE(position >= -length && position <= last, "expected position in [{}, {}], got {}",
                -length, last, position);
  return position < 0 ? position + length : position;
}

Tensor SequenceEmpty(const Call& call) { return Tensor::Sequence(call.Type("dtype"), {}); }

Tensor SequenceConstruct(const Call& call) {
  return Tensor::Sequence(call[0].type(), call.inputs());
}

Tensor SequenceLength(const Call& call) {
  return ListTensor({std::ssize(call[0].items())}).Reshaped({});
}

Tensor SequenceAt(const Call& call) {
  return call[0].items()[Position(call, 1, std::ssize(call[0].items()) - 1)];
}

Tensor SequenceInsert(const Call& call) {
  const int64_t length = std::ssize(call[0].items());
  const int64_t position = Position(call, 2, length);
  if (position == length) return call[0].Appended(call[1]);
  Tensors items = ItemsOf(call[0]);
  items.insert(items.begin() + position, call[1]);
  return Tensor::Sequence(call[0].type(), std::move(items));
}

Tensor SequenceErase(const Call& call) {
  Tensors items = ItemsOf(call[0]);
  items.erase(items.begin() + Position(call, 1, std::ssize(items) - 1));
  return Tensor::Sequence(call[0].type(), std::move(items));
}

Shape PartLengths(const Call& call, int64_t length) {
  if (call.Has(1) && call.OfRank(1, "split", 0, 1).rank() == 1) {
    Shape lengths = call.Integers(1);
    ASSAY_REQUIRE(
        std::ranges::all_of(lengths, [](int64_t part) { return part >= 0; }) &&
            std::accumulate(lengths.begin(), lengths.end(), int64_t{0}, CheckedAdd) == length,
        "expected split to have lengths that add up to {}, got {}", length, ListText(lengths));
    return lengths;
  }
  const int64_t each = call.Has(1) ? call.Integer(1, "split") : 1;
  ASSAY_REQUIRE(each > 0, "expected a positive split, got {}", each);
  const int64_t parts = CeilDiv(length, each);
  if (call.environment().infers_shapes && parts > kLargestInferredValue) throw UnknownValue();
  RequireMemory(parts, 2 * sizeof(Tensor));
  Shape lengths(parts, each);
  if (length % each != 0) lengths.back() = length % each;
  return lengths;
}

Tensor SplitToSequence(const Call& call) {
  const View whole = call[0];
  const int axis = NormalizedAxis(call.Int("axis"), whole.rank());
  const bool keeps_axis = call.Has(1) || call.Flag("keepdims");
  Tensors items;
  for (int64_t start = 0; const int64_t length : PartLengths(call, whole.shape[axis])) {
    items.push_back(
        call.Copy(keeps_axis ? whole.Sliced(axis, start, length) : whole.At(axis, start)));
    start += length;
  }
  return Tensor::Sequence(whole.type(), std::move(items));
}

Tensor ConcatFromSequence(const Call& call) {
  Tensors items = ItemsOf(call[0]);
  ASSAY_REQUIRE(!items.empty(), "the sequence is empty, so the result has no shape");
  if (call.Flag("new_axis")) {
    const Shape common = items[0].shape();
    Shape shape = common;
    shape.insert(shape.begin() + NormalizedAxis(call.Int("axis"), items[0].rank() + 1), 1);
    for (Tensor& item : items) {
      ASSAY_REQUIRE(item.shape() == common, "expected tensors of one shape, got {} and {}",
                    ShapeText(common), ShapeText(item.shape()));
      item = item.Reshaped(shape);
    }
  }
  return call.Run("Concat", std::move(items), {{"axis", call.Int("axis")}});
}

Tensor Optional(const Call& call) { return call.Has(0) ? call[0] : Tensor::None(); }

Tensor OptionalHasElement(const Call& call) {
  return ScalarOf(kBool, call.Has(0) && !call[0].is_none() ? 1 : 0);
}

Tensor OptionalGetElement(const Call& call) {
  ASSAY_REQUIRE(!call[0].is_none(), "the optional is empty");
  return call[0];
}

}  // namespace

Operators SequenceOperators() {
  return {
      {"ConcatFromSequence",
       11,
       kExact,
       "s",
       ConcatFromSequence,
       kCopies | kOnSequences,
       {Int("axis"), Flag("new_axis")}},
      {"Optional",
       15,
       kExact,
       "v?",
       Optional,
       kCopies | kBundles | kOnSequences,
       {Of(Kind::kType, "type")}},
      {"OptionalGetElement", 15, kExact, "v", OptionalGetElement, kCopies | kOnSequences},
      {"OptionalHasElement", 15, kExact, "v?", OptionalHasElement, kOnSequences},
      {"SequenceAt", 11, kExact, "s|i", SequenceAt, kCopies | kOnSequences},
      {"SequenceConstruct", 11, kExact, "T*", SequenceConstruct, kCopies | kBundles | kOnSequences},
      {"SequenceEmpty",
       11,
       kExact,
       "",
       SequenceEmpty,
       kBundles | kOnSequences,
       {TypeCode("dtype", kFloat32)}},
      {"SequenceErase", 11, kExact, "s|i?", SequenceErase, kCopies | kOnSequences},
      {"SequenceInsert", 11, kExact, "st|i?", SequenceInsert, kCopies | kOnSequences},
      {"SequenceLength", 11, kExact, "s", SequenceLength, kReadsShapeOnly | kOnSequences},
      {"SplitToSequence",
       11,
       kExact,
       "t|i?",
       SplitToSequence,
       kCopies | kBundles | kOnSequences,
       {Int("axis", 0), Flag("keepdims", true)}},
  };
}

}  // namespace assay::runtime
