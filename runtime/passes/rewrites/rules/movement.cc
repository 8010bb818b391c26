// Rules that write an operator which only moves elements with other such operators.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Term AsReshape(Formula& f) { return Reshape(f[0], f.output().shape()); }

Term ShapeAsSlice(Formula& f) {
  Need(f.call().HasAttribute("start") || f.call().HasAttribute("end"));
  return f.Op("Slice", {Apply("Shape", f[0]), f.List({f.call().Int("start")}),
                        f.List({f.call().Int("end", kMaxRank)})});
}

Terms SplitAsSlices(Formula& f) {
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  Terms parts;
  for (int64_t start = 0; parts.size() < f.node().outputs.size();
       start += parts.back().length(axis))
    parts.push_back(Slice(f[0], axis, start, f.output(parts.size()).length(axis)));
  return parts;
}

// Slice and Pad treat each axis by itself. Running the node on the indices of one axis therefore
// gives the indices that a Gather has to take.
Term AsGathers(Formula& f) {
  const Call& call = f.call();
  const IntList first = call.Integers(1);
  const int64_t count = f.Is("Pad") ? std::ssize(first) / 2 : std::ssize(first);
  const IntList axes = NormalizedAxes(f[3] ? call.Integers(3) : Iota(0, count), f[0].rank());
  Need(f.Is("Slice") || call.Choice("mode") != "constant");
  Term x = f[0];
  for (int64_t i = 0; i < count; ++i) {
    const Term all = f.List(Iota(0, x.length(axes[i])));
    const Term taken = f.Is("Pad") ? f.SameOp({all, f.List({first[i], first[count + i]})})[0]
                                   : f.SameOp({all,
                                               f.List({first[i]}),
                                               f.List({call.Integers(2)[i]}),
                                               {},
                                               f[4] ? f.List({call.Integers(4)[i]}) : Term()})[0];
    const IntList indices(taken.constant().values<int64_t>().begin(),
                          taken.constant().values<int64_t>().end());
    if (indices != Iota(0, all.size())) x = f.Op("Gather", {x, taken}, {{"axis", axes[i]}});
  }
  return x;
}

Term PadAsConcat(Formula& f) {
  Need(f.call().Choice("mode") == "constant");
  const IntList pads = f.call().Integers(1);
  const int64_t count = std::ssize(pads) / 2;
  const IntList axes = NormalizedAxes(f[3] ? f.call().Integers(3) : Iota(0, count), f[0].rank());
  const Term fill = f[2] && f[2].size() > 0 ? f[2] : f.Scalar(f[0].type(), 0);
  Term x = f[0];
  for (int64_t i = 0; i < count; ++i) {
    const auto axis = static_cast<int>(axes[i]);
    Terms parts = {
        PadAxis(x, axis, std::min<int64_t>(pads[i], 0), std::min<int64_t>(pads[count + i], 0))};
    if (pads[i] > 0)
      parts.insert(parts.begin(), Expand(fill, WithLength(x.shape(), axis, pads[i])));
    if (pads[count + i] > 0)
      parts.push_back(Expand(fill, WithLength(x.shape(), axis, pads[count + i])));
    x = Concat(parts, axis);
  }
  return x;
}

Term RepeatAsConcat(Formula& f) {
  const Shape wanted = f.output().shape();
  Term x = WithRank(f[0], f.output().rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    Need(wanted[axis] / x.length(axis) <= kMaxParts, "it makes too many copies");
    x = Concat(Terms(wanted[axis] / x.length(axis), x), axis);
  }
  return x;
}

Term ExpandAsTile(Formula& f) {
  IntList repeats = f.output().shape();
  const Term x = WithRank(f[0], f.output().rank());
  for (int axis = 0; axis < x.rank(); ++axis) repeats[axis] /= x.length(axis);
  return Apply("Tile", x, f.List(repeats));
}

Term BlocksAsTranspose(Formula& f) {
  const Shape s = f[0].shape();
  const int64_t b = f.call().Int("blocksize");
  const bool is_dcr = f.call().Choice("mode") == "DCR";
  if (f.Is("SpaceToDepth"))
    return Transpose(Reshape(f[0], {s[0], s[1], s[2] / b, b, s[3] / b, b}),
                     is_dcr ? IntList{0, 3, 5, 1, 2, 4} : IntList{0, 1, 3, 5, 2, 4});
  return is_dcr
             ? Transpose(Reshape(f[0], {s[0], b, b, s[1] / b / b, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
             : Transpose(Reshape(f[0], {s[0], s[1] / b / b, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
}

Term CropAsSlice(Formula& f) {
  const IntList border = f.call().Ints("border");
  if (f.call().HasAttribute("scale"))
    return Slice(Slice(f[0], 2, border[1], f.output().length(2)), 3, border[0],
                 f.output().length(3));
  const auto end = [](int64_t cut) { return cut > 0 ? -cut : INT32_MAX; };
  return f.Op("Slice", {f[0], f.List({border[1], border[0]}),
                        f.List({end(border[3]), end(border[2])}), f.List({2, 3})});
}

// Constant indices fall into runs with an even step, and each run is one Slice.
Term GatherAsSlices(Formula& f) {
  Need(f[1].is_constant());
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  IntList indices = f.call().Integers(1);
  for (int64_t& place : indices) place = FloorMod(place, f[0].length(axis));
  Terms parts;
  for (size_t first = 0, last = 0; first < indices.size(); first = last) {
    const int64_t step = first + 1 < indices.size() && f.opset() >= 10
                             ? std::max<int64_t>(indices[first + 1] - indices[first], 1)
                             : 1;
    for (last = first + 1; last < indices.size() && indices[last] - indices[last - 1] == step;)
      ++last;
    Need(std::ssize(parts) < kMaxParts, "it would take too many");
    parts.push_back(Slice(f[0], axis, indices[first], static_cast<int64_t>(last - first), step));
  }
  return Concat(parts, axis);
}

Term CentreAsPad(Formula& f) {
  IntList before;
  IntList after;
  for (int axis = 0; axis < f[0].rank(); ++axis) {
    const int64_t growth = f.output().length(axis) - f[0].length(axis);
    before.push_back(growth / 2);
    after.push_back(growth - before.back());
  }
  return Pad(f[0], before, after);
}

Term TriangleAsWhere(Formula& f) {
  const Term offsets =
      Arange(f, kInt64, {f[0].length(-1)}) - Arange(f, kInt64, {f[0].length(-2), 1});
  const Term diagonal = f[1] ? Reshape(Cast(f[1], kInt64), {}) : f.Scalar(kInt64, 0);
  return Where(Apply(f.call().Flag("upper") ? "GreaterOrEqual" : "LessOrEqual", offsets, diagonal),
               f[0], 0);
}

Term CompressAsGather(Formula& f) {
  const Term indices = Reshape(Apply("NonZero", f.Constant(f[1].constant())),
                               {f.output().length(f.call().Int("axis", 0))});
  const bool has_axis = f.call().HasAttribute("axis");
  return f.Op("Gather", {has_axis ? f[0] : Apply("Reshape", f[0], f.List({-1})), indices},
              {{"axis", f.call().Int("axis", 0)}});
}

Term FillAsExpand(Formula& f) {
  const Tensor value = f.call().Get<Tensor>("value", ScalarOf(kFloat32, 0));
  return Apply("Expand", f.Constant(value.Reshaped({})), f[0]);
}

// Each input is padded with zeros to the full length, and they are added.
Term ConcatAsSum(Formula& f) {
  Need(f[0].type() != kBool && std::ssize(f.inputs()) <= kMaxParts);
  const int axis = NormalizedAxis(f.call().Int("axis"), f[0].rank());
  Term sum;
  for (int64_t start = 0; const Term& x : f.inputs()) {
    sum = Plus(sum, PadAxis(x, axis, start, f.output().length(axis) - start - x.length(axis)));
    start += x.length(axis);
  }
  return sum;
}

// Running the node on the indices of its input's elements gives the indices that a Gather has to
// take.
Term AsOneGather(Formula& f) {
  constexpr int64_t kMaxIndices = 1 << 18;
  Need(f.output().size() <= kMaxIndices && f[0].size() <= kMaxIndices);
  Terms inputs = f.inputs();
  inputs[0] = Arange(f, kInt64, f[0].shape());
  const Term indices = f.Constant(f.SameOp(inputs)[0].constant());
  return Apply("Gather", Reshape(f[0], {f[0].size()}), Reshape(indices, {indices.size()}));
}

}  // namespace

Rules MovementRules() {
  return {
      {"as_reshape", "Flatten Squeeze Unsqueeze", AsReshape, kSameBits},
      {"shape_as_slice", "Shape", ShapeAsSlice, kSameBits},
      {"split_as_slices", "Split", SplitAsSlices, kSameBits, Preference::kLastResort},
      {"axes_as_gathers", "Pad Slice", AsGathers, kSameBits, Preference::kLastResort},
      {"pad_as_concat", "Pad", PadAsConcat, kSameBits, Preference::kLastResort},
      {"repeat_as_concat", "Expand Tile", RepeatAsConcat, kSameBits, Preference::kLastResort},
      {"expand_as_tile", "Expand", ExpandAsTile, kSameBits, Preference::kLastResort},
      {"blocks_as_transpose", "DepthToSpace SpaceToDepth", BlocksAsTranspose, kSameBits},
      {"centre_crop_pad_as_pad", "CenterCropPad", CentreAsPad, kSameBits},
      {"trilu_as_where", "Trilu", TriangleAsWhere, kSameBits, Preference::kLastResort},
      {"compress_as_gather", "Compress", CompressAsGather, kSameBits},
      {"constant_of_shape_as_expand", "ConstantOfShape", FillAsExpand, kSameBits},
      {"concat_as_sum", "Concat", ConcatAsSum, kSameBits, Preference::kLastResort},
      {"as_one_gather", "Tile Transpose", AsOneGather, kSameBits, Preference::kLastResort},
      {"crop_as_slice", "Crop", CropAsSlice, kSameBits},
      {"gather_as_slices", "Gather", GatherAsSlices, kSameBits, Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
