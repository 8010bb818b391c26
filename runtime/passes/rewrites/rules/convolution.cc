// Rules that turn a convolution into ones with fewer axes or simpler attributes. Each output keeps
// the terms of its sum, and gains only zeros, so the bits stay the same.

#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/windows.h"

namespace assay::runtime::rewrites {
namespace {

// The index of the input element that this tap contributes to this output of a ConvTranspose, or -1
// if there is none.
int64_t TransposedSource(const kernels::WindowAxis& axis, int64_t length, int64_t output,
                         int64_t tap) {
  const int64_t position = output - axis.Source(0, tap);
  return position >= 0 && position % axis.stride == 0 && position / axis.stride < length
             ? position / axis.stride
             : -1;
}

// A 3-D convolution as a 2-D one. Each output slice along the depth becomes an image of the batch,
// and the input slices under its kernel become further channels.
Term WithDepthInBatch(Formula& f) {
  const int rank = f[0].rank();
  Need(rank > 4);
  const Shape x = f[0].shape();
  const Shape w = f[1].shape();
  const bool is_transposed = f.Is("ConvTranspose");
  const kernels::WindowAxis depth = SlidingOf(f).window[0];
  IntList indices;
  for (int64_t tap = 0; tap < depth.taps; ++tap) {
    for (int64_t output = 0; output < depth.outputs; ++output)
      indices.push_back(is_transposed ? TransposedSource(depth, x[2], output, tap)
                                      : depth.Source(output, tap));
  }
  const int64_t area = ElementCount(x, 3, rank);
  const Term taps = Reshape(Take(Reshape(f[0], {x[0], x[1], x[2], area}), 2, indices),
                            {x[0], x[1] * depth.taps, depth.outputs, area});
  const Term images =
      Reshape(Transpose(taps, {0, 2, 1, 3}),
              Joined({x[0] * depth.outputs, x[1] * depth.taps}, SubShape(x, 3, rank)));
  const Term weights =
      is_transposed ? Reshape(Transpose(Reshape(f[1], {w[0], w[1], w[2], ElementCount(w, 3, rank)}),
                                        {0, 2, 1, 3}),
                              Joined({w[0] * w[2], w[1]}, SubShape(w, 3, rank)))
                    : Reshape(f[1], Joined({w[0], w[1] * w[2]}, SubShape(w, 3, rank)));
  const Term y = f.SameOp({images, weights, f[2]}, SlidingAlong(f, Iota(1, rank - 2)))[0];
  return Transpose(
      Reshape(y, {x[0], depth.outputs, y.length(1), ElementCount(y.shape(), 2, y.rank())}),
      {0, 2, 1, 3});
}

// `x` with `gap` zeros after each element of an axis.
Term WithGaps(const Term& x, int axis, int64_t gap) {
  if (gap == 0) return x;
  const Shape around = AroundAxis(x.shape(), axis);
  const Term spread = PadAxis(Reshape(x, {1, around[0] * around[1], 1, around[2]}), 2, 0, gap);
  return Reshape(spread, WithLength(x.shape(), axis, around[1] * (gap + 1)));
}

// A ConvTranspose is a Conv with the flipped kernel, on an input with stride - 1 zeros between its
// elements.
Term TransposeAsConv(Formula& f) {
  const kernels::Window window = SlidingOf(f).window;
  const Shape w = f[1].shape();
  const int rank = f[0].rank();
  const int64_t groups = f.call().Int("group");
  Term x = f[0];
  IntList before(rank);
  IntList after(rank);
  IntList dilations;
  for (int index = 2; const kernels::WindowAxis& axis : window) {
    dilations.push_back(axis.dilation);
    const int64_t reach = (axis.taps - 1) * axis.dilation;
    x = WithGaps(x, index, axis.stride - 1);
    before[index] = reach - axis.pad_before;
    after[index] = axis.outputs + reach - before[index] - x.length(index);
    ++index;
  }
  const int64_t taps = ElementCount(w, 2, rank);
  IntList backwards = Iota(0, taps);
  std::ranges::reverse(backwards);
  const Term flipped = Take(
      Transpose(Reshape(f[1], {groups, w[0] / groups, w[1], taps}), {0, 2, 1, 3}), 3, backwards);
  const Shape kernel = SubShape(w, 2, rank);
  return f.Op("Conv",
              {Pad(x, before, after),
               Reshape(flipped, Joined({groups * w[1], w[0] / groups}, kernel)), f[2]},
              {{"dilations", dilations}, {"group", groups}, {"kernel_shape", kernel}});
}

// The padding becomes a Pad node.
Term WithPadsApart(Formula& f) {
  const Sliding sliding = SlidingOf(f);
  IntList before = {0, 0};
  for (const kernels::WindowAxis& axis : sliding.window) before.push_back(axis.pad_before);
  Need(std::ranges::max(Joined(before, sliding.pads_after)) > 0);
  return f.SameOp({Pad(f[0], before, Joined({0, 0}, sliding.pads_after)), f[1], f[2]},
                  {{"auto_pad", ""}, {"pads", ""}})[0];
}

// Zeros fill the gaps in the kernel.
Term WithoutDilation(Formula& f) {
  Term weights = f[1];
  for (int index = 2; const kernels::WindowAxis& axis : SlidingOf(f).window) {
    weights = Slice(WithGaps(weights, index, axis.dilation - 1), index, 0,
                    (axis.taps - 1) * axis.dilation + 1);
    ++index;
  }
  Need(weights.shape() != f[1].shape());
  return f.SameOp(
      {f[0], weights, f[2]},
      {{"dilations", ""}, {"kernel_shape", SubShape(weights.shape(), 2, weights.rank())}})[0];
}

Term GroupByGroup(Formula& f) {
  constexpr int64_t kMaxGroups = 64;
  const int64_t groups = f.call().Int("group");
  Need(groups > 1 && groups <= kMaxGroups);
  Terms results;
  for (int64_t group = 0; group < groups; ++group) {
    const auto share = [&](const Term& x, int axis) {
      return x ? Slice(x, axis, x.length(axis) / groups * group, x.length(axis) / groups) : x;
    };
    results.push_back(
        f.SameOp({share(f[0], 1), share(f[1], 0), share(f[2], 0)}, {{"group", 1}})[0]);
  }
  return Concat(results, 1);
}

}  // namespace

Rules ConvolutionRules() {
  return {
      {"window_in_two_axes", "AveragePool Conv ConvTranspose LpPool MaxPool", WindowInTwoAxes,
       kSameBits, Preference::kFirst},
      {"conv_with_depth_in_batch", "Conv ConvTranspose", WithDepthInBatch, kSameBits},
      {"conv_transpose_as_conv", "ConvTranspose", TransposeAsConv, kSameBits},
      {"conv_with_pads_apart", "Conv", WithPadsApart, kSameBits, Preference::kLastResort},
      {"conv_without_dilation", "Conv ConvTranspose", WithoutDilation, kSameBits,
       Preference::kLastResort},
      {"conv_group_by_group", "Conv ConvTranspose", GroupByGroup, kSameBits,
       Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
