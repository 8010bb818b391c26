// Rules that give a Conv a smaller kernel or stride, or turn it into a MatMul, by stacking shifted
// copies of its input as further channels (im2col). Each output keeps the terms of its sum. The
// rules for Col2Im, which does the reverse, are here too.

#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/windows.h"

namespace assay::runtime::rewrites {
namespace {

// How one spatial axis is folded into the channels. For copy c of the input, tap i of the new
// kernel is tap `c * tap_of_copy + i * tap_step` of the old one.
struct Folding {
  int64_t copies;
  int64_t taps;
  int64_t tap_of_copy;
  int64_t tap_step;
  kernels::WindowAxis rest;  // The window that slides over the copies.
  int64_t step;              // The distance between the input elements that one copy takes.
};

// Cuts the kernel into runs of at most `most` neighbouring taps, with a copy of the input for each.
Folding SplitKernel(const kernels::WindowAxis& axis, int64_t most) {
  const int64_t taps = std::min(axis.taps, most);
  if (taps == 1) return {axis.taps, 1, 1, 1, {1, 1, 1, 0, axis.outputs}, axis.stride};
  return {CeilDiv(axis.taps, taps),
          taps,
          taps,
          1,
          {taps, axis.stride, axis.dilation, 0, axis.outputs},
          1};
}

// The polyphase form: one copy of the input, and one kernel of stride 1, for each phase of the
// stride.
Folding SplitStride(const kernels::WindowAxis& axis) {
  if (axis.stride == 1) return SplitKernel(axis, axis.taps);
  if (axis.dilation > 1) return SplitKernel(axis, 1);
  const int64_t taps = CeilDiv(axis.taps, axis.stride);
  return {std::min(axis.taps, axis.stride), taps,       1, axis.stride,
          {taps, 1, 1, 0, axis.outputs},    axis.stride};
}

struct Folded {
  Term x;
  Term weights;
  Attributes attributes;
};

Folded Fold(Formula& f, const std::function<Folding(const kernels::WindowAxis&)>& plan) {
  const kernels::Window window = SlidingOf(f).window;
  const Shape x = f[0].shape();
  const int64_t groups = f.call().Int("group");
  Folded folded{Reshape(f[0], Joined({x[0] * groups, x[1] / groups}, SubShape(x, 2, f[0].rank()))),
                f[1]};
  IntList strides;
  IntList dilations;
  for (int index = 2; const kernels::WindowAxis& axis : window) {
    const Folding folding = plan(axis);
    Need(folding.copies <= kMaxParts &&
             folded.x.size() * folding.copies / folding.step <= 4 * kMaxElements,
         "it would take too many copies");
    const int64_t length = folding.rest.Source(axis.outputs - 1, folding.taps - 1) + 1;
    // One Pad serves all the copies.
    const int64_t shift = folding.tap_of_copy * axis.dilation;
    const int64_t reach = (folding.copies - 1) * shift + (length - 1) * folding.step + 1;
    const Term padded = PadAxis(folded.x, index, axis.pad_before,
                                std::max<int64_t>(reach - axis.pad_before - x[index], 0));
    Terms copies;
    Terms kernels;
    for (int64_t copy = 0; copy < folding.copies; ++copy) {
      IntList indices = Iota(0, length);
      for (int64_t& place : indices) place = copy * shift + place * folding.step;
      copies.push_back(Take(padded, index, indices));
      Shape taps = Iota(0, folding.taps);
      for (int64_t& tap : taps) tap = copy * folding.tap_of_copy + tap * folding.tap_step;
      kernels.push_back(Take(folded.weights, index, taps));
    }
    folded = {Concat(copies, 1), Concat(kernels, 1)};
    strides.push_back(folding.rest.stride);
    dilations.push_back(folding.rest.dilation);
    ++index;
  }
  const Shape all = folded.x.shape();
  folded.x = Reshape(folded.x, Joined({x[0], all[1] * groups}, SubShape(all, 2, f[0].rank())));
  folded.attributes = {{"auto_pad", ""},
                       {"pads", ""},
                       {"kernel_shape", SubShape(folded.weights.shape(), 2, f[0].rank())},
                       {"strides", strides},
                       {"dilations", dilations}};
  return folded;
}

Term ConvOf(Formula& f, const Folded& folded) {
  return f.SameOp({folded.x, folded.weights, f[2]}, folded.attributes)[0];
}

Term WithStrideInChannels(Formula& f) {
  Need(std::ranges::any_of(SlidingOf(f).window, [](const auto& axis) { return axis.stride > 1; }));
  return ConvOf(f, Fold(f, SplitStride));
}

// Takes the largest of the common kernel sizes that the limits allow.
Term WithTapsInChannels(Formula& f) {
  const int64_t longest = std::ranges::max(TapsOf(SlidingOf(f).window));
  for (const int64_t most : {31, 15, 7, 5, 3, 1}) {
    if (most >= longest) continue;
    Term y = ConvOf(f, Fold(f, [&](const auto& axis) { return SplitKernel(axis, most); }));
    if (most == 1 || f.Allows(y)) return y;
  }
  throw Declined{};
}

// An even kernel gets one more tap, of weight zero.
Term WithOddKernel(Formula& f) {
  const int rank = f[0].rank();
  Attributes attributes = SlidingAlong(f, Iota(0, rank - 2));
  auto& taps = std::get<IntList>(attributes.at("kernel_shape"));
  IntList added(rank);
  for (int i = 0; const kernels::WindowAxis& axis : SlidingOf(f).window) {
    added[2 + i] = 1 - axis.taps % 2;
    taps[i] += added[2 + i];
    std::get<IntList>(attributes.at("pads"))[rank - 2 + i] += added[2 + i] * axis.dilation;
    ++i;
  }
  Need(std::ranges::max(added) > 0);
  return f.SameOp({f[0], Pad(f[1], IntList(rank), added), f[2]}, attributes)[0];
}

// This also works if the weights are computed, as those of a Siamese tracker are.
Term ConvAsMatMul(Formula& f) {
  const Folded folded = Fold(f, [](const auto& axis) { return SplitKernel(axis, 1); });
  const int64_t groups = f.call().Int("group");
  const Shape y = f.output().shape();
  const int64_t depth = folded.weights.length(1);
  const Term sums =
      Apply("MatMul", Reshape(folded.weights, {1, groups, y[1] / groups, depth}),
            Reshape(folded.x, {y[0], groups, depth, ElementCount(y, 2, f.output().rank())}));
  if (!f[2]) return sums;
  f.AddsRounding();
  return sums + Reshape(f[2], {groups, y[1] / groups, 1});
}

Sliding BlocksOf(Formula& f) {
  f.NeedFixedShapes();
  return ReadSliding(f.call(), f.call().Integers(1), f.call().Integers(2));
}

// Each position in the block is an input channel, whose kernel has a single 1 at that position.
Term Col2ImAsConvTranspose(Formula& f) {
  const Sliding sliding = BlocksOf(f);
  Need(IsFloat(f[0].type()));
  f.NeedFinite(f[0]);
  const Shape taps = TapsOf(sliding.window);
  const int64_t count = ElementCount(taps);
  const Shape y = f.output().shape();
  IntList strides;
  IntList dilations;
  IntList before = {0, 0};
  IntList after = {0, 0};
  for (const kernels::WindowAxis& axis : sliding.window) {
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    after.push_back(y[before.size()] - 1 - axis.Source(axis.outputs - 1, axis.taps - 1));
    before.push_back(-axis.pad_before);
  }
  const Term ones = Apply("EyeLike", Expand(f.Scalar(f[0].type(), 0), {count, count}));
  return Pad(f.Op("ConvTranspose",
                  {Reshape(f[0], Joined({y[0] * y[1], count}, OutputsOf(sliding.window))),
                   Reshape(ones, Joined({count, 1}, taps))},
                  {{"kernel_shape", taps}, {"strides", strides}, {"dilations", dilations}}),
             before, after);
}

// Each pixel gathers the elements that add up to it, and they are summed. A pixel with fewer than
// the most gathers zeros for the rest.
Term Col2ImAsGather(Formula& f) {
  const kernels::Window window = BlocksOf(f).window;
  const Shape image = f.call().Integers(1);
  const Shape terms = Joined(TapsOf(window), OutputsOf(window));
  const int64_t area = ElementCount(image);
  IntList indices(area, ElementCount(terms));
  IntList counts(area);
  for (int64_t i = 0; i < ElementCount(terms); ++i) {
    const IntList at = Unravel(i, terms);
    int64_t pixel = 0;
    for (size_t axis = 0; axis < image.size() && pixel >= 0; ++axis) {
      const int64_t own = window[axis].Source(at[image.size() + axis], at[axis]);
      pixel = own >= 0 && own < image[axis] ? pixel * image[axis] + own : -1;
    }
    if (pixel < 0) continue;
    const int64_t place = counts[pixel]++ * area + pixel;
    if (place >= std::ssize(indices)) indices.resize(indices.size() + area, ElementCount(terms));
    indices[place] = i;
  }
  const int64_t planes = f.output().size() / area;
  const Term layers = Reshape(Take(Reshape(f[0], {planes, ElementCount(terms)}), 1, indices),
                              {planes, std::ssize(indices) / area, area});
  return layers.length(1) == 1 ? layers : Reduce("ReduceSum", layers, {1});
}

}  // namespace

Rules Im2ColRules() {
  using enum Preference;
  return {
      {"conv_with_stride_in_channels", "Conv", WithStrideInChannels, kSameBits, kLastResort},
      {"conv_with_taps_in_channels", "Conv", WithTapsInChannels, kSameBits, kLastResort},
      {"conv_with_odd_kernel", "Conv", WithOddKernel, kSameBits, kLastResort},
      {"conv_as_mat_mul", "Conv", ConvAsMatMul, kSameBits, kLastResort},
      {"col2im_as_conv_transpose", "Col2Im", Col2ImAsConvTranspose, kSameBits},
      {"col2im_as_gather", "Col2Im", Col2ImAsGather, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
