// Operators that move elements by a rule that their values do not affect.

#include "base/memory.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

Tensor Transpose(const Call& call) {
  Shape reversed = Iota(0, call[0].rank());
  std::ranges::reverse(reversed);
  const Shape order = call.Ints("perm", reversed);
  ASSAY_REQUIRE(order.size() == reversed.size(), "expected perm to list {} axes, got {}",
                reversed.size(), ListText(order));
  return call.Copy(View(call[0]).Permuted(NormalizedAxes(order, call[0].rank())));
}

Tensor Expand(const Call& call) {
  const Shape shape = call.Integers(1);
  ElementCount(shape);
  return call.Copy(View(call[0]).BroadcastTo(BroadcastShapes(call[0].shape(), shape)));
}

Tensor Tile(const Call& call) {
  const View x = call[0];
  call.OfShape(1, "repeats", {x.rank()});
  const Shape repeats = call.Integers(1);
  Shape shape = x.shape;
  View tiled(x.tensor, {}, {});
  for (int axis = 0; axis < x.rank(); ++axis) {
    ASSAY_REQUIRE(repeats[axis] >= 0, "expected no negative repeats, got {}", ListText(repeats));
    shape[axis] = CheckedMul(shape[axis], repeats[axis]);
    for (const auto& [length, stride] :
         {std::pair{repeats[axis], int64_t{0}}, {x.shape[axis], x.strides[axis]}}) {
      if (length == 1) continue;
      tiled.shape.push_back(length);
      tiled.strides.push_back(stride);
    }
  }
  return call.Produce({x.type(), shape}, [&](Context& context) { return Dense(tiled, context); });
}

Tensor Concat(const Call& call) {
  const int axis = NormalizedAxis(call.Int("axis"), call[0].rank());
  const Shape common = WithLength(call[0].shape(), axis, 0);
  Shape shape = common;
  for (const Tensor& part : call.inputs()) {
    ASSAY_REQUIRE(part.rank() == call[0].rank() && WithLength(part.shape(), axis, 0) == common,
                  "expected shapes that differ along axis {} only, got {} and {}", axis,
                  ShapeText(call[0].shape()), ShapeText(part.shape()));
    shape[axis] = CheckedAdd(shape[axis], part.shape()[axis]);
  }
  return call.Produce({call[0].type(), shape}, [&](Context& context) {
    Tensor out(call[0].type(), shape);
    for (int64_t start = 0; const Tensor& part : call.inputs()) {
      Copy(part, View(out).Sliced(axis, start, part.shape()[axis]), context);
      start += part.shape()[axis];
    }
    return out;
  });
}

Tensors Split(const Call& call) {
  const int axis = NormalizedAxis(call.Int("axis"), call[0].rank());
  const int64_t length = call[0].shape()[axis];
  const auto parts = std::ssize(call.node().outputs);
  ASSAY_REQUIRE(parts > 0 && call.Int("num_outputs", parts) == parts,
                "num_outputs is {}, but it has {} outputs", call.Int("num_outputs", 1), parts);
  Shape lengths = call.InputOrInts(1, "split").value_or(Shape());
  if (lengths.empty()) {
    ASSAY_REQUIRE(call.opset() >= 18 || length % parts == 0,
                  "cannot split a length of {} into {} equal parts", length, parts);
    const int64_t each = CeilDiv(length, parts);
    for (int64_t i = 0; i < parts; ++i)
      lengths.push_back(std::clamp<int64_t>(length - i * each, 0, each));
  }
  ASSAY_REQUIRE(
      std::ssize(lengths) == parts && std::ranges::min(lengths) >= 0 &&
          std::accumulate(lengths.begin(), lengths.end(), int64_t{0}, CheckedAdd) == length,
      "expected {} lengths that add up to {}, got {}", parts, length, ListText(lengths));
  Tensors outputs;
  for (int64_t start = 0; const int64_t count : lengths) {
    outputs.push_back(call.Copy(View(call[0]).Sliced(axis, start, count)));
    start += count;
  }
  return outputs;
}

// The axes that a list of `count` values is for.
Shape AxesOrFirst(const std::optional<Shape>& listed, size_t count, int rank) {
  const Shape axes = listed.value_or(Iota(0, static_cast<int64_t>(count)));
  ASSAY_REQUIRE(axes.size() == count, "expected {} axes, got {}", count, ListText(axes));
  return NormalizedAxes(axes, rank);
}

Tensor Slice(const Call& call) {
  View view = call[0];
  const Shape starts = call.InputOrInts(1, "starts").value_or(Shape());
  const Shape ends = call.InputOrInts(2, "ends").value_or(Shape());
  const Shape steps = call.Has(4) ? call.Integers(4) : Shape(starts.size(), 1);
  ASSAY_REQUIRE(ends.size() == starts.size() && steps.size() == starts.size(),
                "expected starts, ends and steps of one length, got {}, {} and {}",
                ListText(starts), ListText(ends), ListText(steps));
  const Shape axes = AxesOrFirst(call.InputOrInts(3, "axes"), starts.size(), view.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t length = view.shape[axes[i]];
    ASSAY_REQUIRE(steps[i] != 0, "expected no step of 0, got {}", ListText(steps));
    if (length == 0) continue;
    const int64_t step = std::clamp(steps[i], -length, length);
    const auto position = [&](int64_t index, int64_t lowest) {
      return std::clamp(index < 0 ? index + length : index, lowest, step < 0 ? length - 1 : length);
    };
    const int64_t start = position(starts[i], 0);
    const int64_t count = CeilDiv(position(ends[i], step < 0 ? -1 : 0) - start, step);
    view = view.Sliced(static_cast<int>(axes[i]), start, std::max<int64_t>(count, 0), step);
  }
  return call.Copy(view);
}

Tensor Pad(const Call& call) {
  const Tensor& x = call[0];
  const Shape pads = call.InputOrInts(1, "pads").value_or(Shape());
  const Shape axes = NormalizedAxes(call.Has(3) ? call.Integers(3) : Iota(0, x.rank()), x.rank());
  ASSAY_REQUIRE(pads.size() == 2 * axes.size(), "expected {} pads, got {}", 2 * axes.size(),
                ListText(pads));
  const std::string mode = call.Choice("mode");
  const Tensor fill = call[2].size() > 0 ? call.Scalar(2, "constant_value")
                                         : ScalarOf(x.type(), call.Float("value"));
  Shape before(x.rank());
  Shape after(x.rank());
  Shape shape = x.shape();
  bool misses_input = false;
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
    shape[axes[i]] = CheckedAdd(shape[axes[i]], CheckedAdd(pads[i], pads[axes.size() + i]));
    ASSAY_REQUIRE(shape[axes[i]] >= 0, "the pads {} remove more than all of {}", ListText(pads),
                  ShapeText(x.shape()));
    misses_input |= std::min(pads[i], after[axes[i]]) < -x.shape()[axes[i]];
  }
  if (misses_input && mode == "constant") return call.Copy(View(fill).BroadcastTo(shape));
  return call.Produce({x.type(), shape}, [&](Context& context) {
    if (mode == "constant") return Padded(x, before, after, fill, context);
    std::vector<kernels::AxisMap> maps(x.rank());
    for (const int64_t axis : axes) {
      // Negative pads crop first.
      const int64_t first = std::max<int64_t>(-before[axis], 0);
      const int64_t length = x.shape()[axis] - first + std::min<int64_t>(after[axis], 0);
      ASSAY_REQUIRE(length > 0, "cannot pad the empty axis {} in {} mode", axis, mode);
      RequireMemory(shape[axis], sizeof(int64_t));
      for (int64_t i = 0; i < shape[axis]; ++i) {
        const int64_t at = i - before[axis] - first;
        maps[axis].push_back(first + (mode == "edge"   ? std::clamp<int64_t>(at, 0, length - 1)
                                      : mode == "wrap" ? FloorMod(at, length)
                                                       : kernels::Reflect(at, length, true)));
      }
    }
    Tensor out(x.type(), shape);
    Remap(x, maps, fill, out, context);
    return out;
  });
}

Tensor CenterCropPad(const Call& call) {
  const Tensor& x = call[0];
  const Shape lengths = call.Integers(1);
  const Shape axes = AxesOrFirst(call.Ints("axes", Iota(0, x.rank())), lengths.size(), x.rank());
  Shape pads(2 * x.shape().size());
  for (size_t i = 0; i < axes.size(); ++i) {
    ASSAY_REQUIRE(lengths[i] >= 0, "expected no negative length, got {}", ListText(lengths));
    const int64_t growth = lengths[i] - x.shape()[axes[i]];
    pads[axes[i]] = growth / 2;
    pads[x.rank() + axes[i]] = growth - growth / 2;
  }
  return call.Run("Pad", {x, ListTensor(pads)});
}

Tensor Crop(const Call& call) {
  const Shape& shape = call.OfRank(0, "input", 4, 4).shape();
  const Shape border = call.Ints("border");  // Left, top, right, bottom.
  ASSAY_REQUIRE(border.size() == 4 && std::ranges::min(border) >= 0,
                "expected four borders, none negative, got {}", ListText(border));
  const Shape size = call.Ints("scale", Shape{shape[2] - CheckedAdd(border[1], border[3]),
                                              shape[3] - CheckedAdd(border[0], border[2])});
  ASSAY_REQUIRE(size.size() == 2 && std::ranges::min(size) >= 0 &&
                    size[0] <= shape[2] - border[1] && size[1] <= shape[3] - border[0],
                "a crop of {} with the border {} does not fit in {}", ListText(size),
                ListText(border), ShapeText(shape));
  return call.Copy(View(call[0]).Sliced(2, border[1], size[0]).Sliced(3, border[0], size[1]));
}

int64_t BlockSize(const Call& call) {
  const int64_t size = call.Int("blocksize");
  ASSAY_REQUIRE(size > 0, "expected a positive blocksize, got {}", size);
  return size;
}

Tensor DepthToSpace(const Call& call) {
  const Shape& s = call.OfRank(0, "input", 4, 4).shape();
  const int64_t b = BlockSize(call);
  ASSAY_REQUIRE(s[1] % CheckedMul(b, b) == 0, "expected a multiple of {} channels, got {}", b * b,
                s[1]);
  const int64_t depth = s[1] / (b * b);
  const View blocks =
      call.Choice("mode") == "DCR"
          ? View(call[0].Reshaped({s[0], b, b, depth, s[2], s[3]})).Permuted({0, 3, 4, 1, 5, 2})
          : View(call[0].Reshaped({s[0], depth, b, b, s[2], s[3]})).Permuted({0, 1, 4, 2, 5, 3});
  return call.Copy(blocks).Reshaped({s[0], depth, s[2] * b, s[3] * b});
}

Tensor SpaceToDepth(const Call& call) {
  const Shape& s = call.OfRank(0, "input", 4, 4).shape();
  const int64_t b = BlockSize(call);
  ASSAY_REQUIRE(s[2] % b == 0 && s[3] % b == 0,
                "expected a height and width that are multiples of {}, got {}", b, ShapeText(s));
  const View blocks = call[0].Reshaped({s[0], s[1], s[2] / b, b, s[3] / b, b});
  const Shape order =
      call.Choice("mode") == "DCR" ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4};
  return call.Copy(blocks.Permuted(order)).Reshaped({s[0], s[1] * b * b, s[2] / b, s[3] / b});
}

Tensor Trilu(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 2, kMaxRank);
  const int64_t k = call.Has(1) ? call.Integer(1, "k") : 0;
  const bool upper = call.Flag("upper");
  const Tensor above = Diagonals(call, upper ? Native::kLessOrEqual : Native::kLess,
                                 x.shape()[x.rank() - 2], x.shape().back(), k);
  const Tensor zero = ScalarOf(x.type(), 0);
  return call.Run("Where", {above, upper ? x : zero, upper ? zero : x});
}

}  // namespace

Operators MovementOperators() {
  constexpr unsigned kOnImages = kCopies | kLayoutSensitive;
  const AttributeSpec block_order = Choice("mode", "DCR CRD").Guessed();
  return {
      {"CenterCropPad", 18, kExact, "ti", CenterCropPad, kCopies | kKeepsAxes, {Ints("axes")}},
      {"Concat", 1, kExact, "T*", Concat, kCopies | kModular, {Int("axis").Before(4, 1)}},
      {"Crop",
       1,
       kExact,
       "t",
       Crop,
       kOnImages,
       {Ints("border"), Ints("scale")},
       "Retired from ONNX."},
      {"DepthToSpace",
       1,
       kExact,
       "t",
       DepthToSpace,
       kOnImages,
       {Int("blocksize"), block_order.Since(11)}},
      {"Expand", 8, kExact, Signature("ti", "data shape"), Expand,
       kCopies | kRankFromList | kModular},
      {"Pad",
       2,
       kExact,
       Signature("Ti?T?i?", "data pads constant_value/value axes"),
       Pad,
       kCopies | kKeepsAxes,
       {Choice("mode", "constant reflect edge").Also("wrap").Guessed(), Ints("pads").Until(11),
        Float("value", 0).Until(11)}},
      {"Slice",
       1,
       kExact,
       Signature("ti?i?i?i?", "data starts ends axes steps"),
       Slice,
       kCopies | kKeepsAxes | kModular,
       {Ints("axes").Until(10), Ints("ends").Until(10), Ints("starts").Until(10)}},
      {"SpaceToDepth",
       1,
       kExact,
       "t",
       SpaceToDepth,
       kOnImages,
       {Int("blocksize"), block_order.Since(28)}},
      {"Split",
       1,
       kExact,
       Signature("tn?", "input split"),
       Split,
       kCopies | kKeepsAxes,
       {Int("axis", 0), Int("num_outputs").Since(18), Ints("split").Until(13)}},
      {"Tile", 6, kExact, Signature("ti", "input repeats"), Tile, kCopies | kKeepsAxes | kModular},
      {"Transpose", 1, kExact, "t", Transpose, kCopies | kModular, {Ints("perm")}},
      {"Trilu",
       14,
       kExact,
       Signature("ti?", "input k"),
       Trilu,
       kCopies | kKeepsShape,
       {Flag("upper", true)}},
  };
}

}  // namespace assay::runtime
