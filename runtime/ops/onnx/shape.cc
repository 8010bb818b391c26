// Operators that read a shape or give the same elements another.

#include "base/text.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

Tensor Identity(const Call& call) { return call[0]; }

Tensors Dropout(const Call& call) {
  const bool trains = call.Has(2) && call.Integer(2, "training_mode") != 0;
  ASSAY_REQUIRE(!trains || (call.Has(1) && call.Numbers(1) == std::vector<double>{0}),
                "in training mode it is random, so give its result {} as an input, or export the "
                "model for inference",
                Quoted(call.node().outputs[0]));
  if (!call.Wants(1)) return {call[0]};
  return {call[0], call.Filled(call[0].shape(), call.opset() < 10 ? call[0].type() : kBool, 1)};
}

Tensor ShapeOf(const Call& call) {
  const int64_t rank = call[0].rank();
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const int64_t axis = call.Int(name, otherwise);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const int start = bound("start", 0);
  return ListTensor(SubShape(call[0].shape(), start, std::max(start, bound("end", rank))));
}

Tensor Size(const Call& call) { return ListTensor({call[0].size()}).Reshaped({}); }

Tensor Reshape(const Call& call) {
  const Tensor& x = call[0];
  ASSAY_REQUIRE(call.Has(1) || call.HasAttribute("shape"), "the input shape is missing");
  const Shape wanted = call.InputOrInts(1, "shape").value();
  const auto require = [&](bool holds) {
    ASSAY_REQUIRE(holds, "cannot reshape {} ({} elements) to {}", ShapeText(x.shape()), x.size(),
                  ListText(wanted));
  };
  Shape shape = wanted;
  for (size_t i = 0; i < shape.size(); ++i) {
    require(shape[i] >= -1);
    if (shape[i] != 0 || call.Flag("allowzero")) continue;
    require(i < x.shape().size());
    shape[i] = x.shape()[i];
  }
  require(std::ranges::count(shape, -1) <= 1);
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    require(ElementCount(shape) > 0);
    *rest = x.size() / ElementCount(shape);
  }
  require(ElementCount(shape) == x.size());
  return x.Reshaped(shape);
}

Tensor Flatten(const Call& call) {
  const int rank = call[0].rank();
  const int axis = call.Int("axis") == rank ? rank : NormalizedAxis(call.Int("axis"), rank);
  return call[0].Reshaped(
      {ElementCount(call[0].shape(), 0, axis), ElementCount(call[0].shape(), axis, rank)});
}

Tensor Squeeze(const Call& call) {
  const Tensor& x = call[0];
  const Shape axes = NormalizedAxes(call.InputOrInts(1, "axes").value_or(Shape()), x.rank());
  if (call.Has(1) && axes.empty() && !call.TakesOther("empty_axes")) {
    call.WarnOfReadings([&](std::string_view) { return std::ranges::count(x.shape(), 1) > 0; });
    return x;
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool drops = axes.empty() ? x.shape()[axis] == 1 : std::ranges::count(axes, axis) > 0;
    ASSAY_REQUIRE(!drops || x.shape()[axis] == 1, "expected axis {} of {} to have length 1", axis,
                  ShapeText(x.shape()));
    if (!drops) shape.push_back(x.shape()[axis]);
  }
  return x.Reshaped(shape);
}

Tensor Unsqueeze(const Call& call) {
  const std::optional<Shape> listed = call.InputOrInts(1, "axes");
  ASSAY_REQUIRE(listed.has_value(), "the input axes is missing");
  Shape axes = NormalizedAxes(*listed, call[0].rank() + static_cast<int>(listed->size()));
  std::ranges::sort(axes);
  Shape shape = call[0].shape();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return call[0].Reshaped(shape);
}

}  // namespace

Operators ShapeOperators() {
  return {
      {"Dropout",
       1,
       kExact,
       "rf?b?",
       Dropout,
       kCopies | kKeepsShape | kOptionalOutputs,
       {Flag("is_test").Until(7), Float("ratio", 0.5).Until(12), Int("seed").Since(12)},
       "Inference only."},
      {"Flatten", 1, kExact, "t", Flatten, kCopies | kReshapes | kModular, {Int("axis", 1)}},
      {"Identity", 1, kExact, "v", Identity, kCopies | kElementwise | kModular},
      {"Reshape",
       1,
       kExact,
       Signature("ti?", "data shape"),
       Reshape,
       kCopies | kReshapes | kRankFromList | kModular,
       {Flag("allowzero").Since(14), Ints("shape").Until(5)}},
      {"Shape",
       1,
       kExact,
       "t",
       ShapeOf,
       kReadsShapeOnly,
       {Int("end").Since(15), Int("start", 0).Since(15)}},
      {"Size", 1, kExact, "t", Size, kReadsShapeOnly},
      {"Squeeze",
       1,
       kExact,
       Signature("ti?", "data axes"),
       Squeeze,
       kCopies | kReshapes | kRankFromList | kModular,
       {Ints("axes").Until(13), Convention("empty_axes", "none all", kByOnnxRuntime)}},
      {"Unsqueeze",
       1,
       kExact,
       Signature("ti?", "data axes"),
       Unsqueeze,
       kCopies | kReshapes | kRankFromList | kModular,
       {Ints("axes").Until(13)}},
  };
}

}  // namespace assay::runtime
