#include "runtime/passes/rewrites/rules/windows.h"

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

Shape Spatial(const Term& x) { return SubShape(x.shape(), 2, x.rank()); }

}  // namespace

Sliding SlidingOf(Formula& f) {
  const Shape lengths = Spatial(f[0]);
  if (!f.Is("ConvTranspose"))
    return ReadSliding(f.call(), lengths, f[1] ? Spatial(f[1]) : f.call().Ints("kernel_shape"));
  Sliding sliding{ReadTransposedSliding(f.call(), lengths, Spatial(f[1]))};
  for (size_t i = 0; const kernels::WindowAxis& axis : sliding.window)
    sliding.pads_after.push_back(axis.Source(lengths[i++] - 1, axis.taps - 1) + 1 - axis.outputs);
  return sliding;
}

Attributes SlidingAlong(Formula& f, const IntList& axes) {
  const Sliding sliding = SlidingOf(f);
  Shape taps;
  IntList strides;
  IntList dilations;
  IntList before;
  IntList after;
  IntList extra;  // A ConvTranspose's output_padding.
  for (const int64_t index : axes) {
    const kernels::WindowAxis axis =
        index < 0 ? kernels::WindowAxis{1, 1, 1, 0, 0} : sliding.window[index];
    taps.push_back(axis.taps);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    before.push_back(axis.pad_before);
    after.push_back(index < 0 ? 0 : std::max<int64_t>(sliding.pads_after[index], 0));
    extra.push_back(index < 0 ? 0 : after.back() - sliding.pads_after[index]);
    Need(axis.pad_before >= 0 && extra.back() < std::max(axis.stride, axis.dilation),
         "its outputs go beyond its windows");
  }
  Attributes attributes = {{"auto_pad", ""},
                           {"kernel_shape", taps},
                           {"strides", strides},
                           {"dilations", dilations},
                           {"pads", Joined(before, after)}};
  if (f.Is("ConvTranspose"))
    attributes.insert({{"output_shape", ""},
                       {"surplus_outputs", ""},
                       {"output_padding", std::ranges::max(extra) > 0 ? Attribute(extra) : ""}});
  if (f.call().Choice("auto_pad") != "NOTSET" && !f[1]) attributes["ceil_mode"] = "";
  return attributes;
}

Terms WindowInTwoAxes(Formula& f) {
  Need(!f.call().Wants(1));
  const kernels::Window window = SlidingOf(f).window;
  const Shape lengths = Spatial(f[0]);
  IntList axes;
  Shape shape = SubShape(f[0].shape(), 0, 2);
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    const kernels::WindowAxis& axis = window[i];
    const bool is_left_alone = axis.taps == 1 && axis.pad_before == 0 &&
                               axis.outputs == lengths[i] && (axis.stride == 1 || lengths[i] == 1);
    if (is_left_alone && (lengths[i] == 1 || (!axes.empty() && axes.back() < 0))) {
      shape.back() *= lengths[i];
    } else {
      axes.push_back(is_left_alone ? -1 : i);
      shape.push_back(lengths[i]);
    }
  }
  Need(axes.size() <= 2 && (window.size() != 2 || f.call().Choice("auto_pad") != "NOTSET" ||
                            f.call().HasAttribute("output_shape")));
  shape.insert(shape.begin() + 2, 2 - axes.size(), 1);
  axes.insert(axes.begin(), 2 - axes.size(), -1);
  const Attributes attributes = SlidingAlong(f, axes);
  const Term weights = f[1]
                           ? Reshape(f[1], Joined(SubShape(f[1].shape(), 0, 2),
                                                  std::get<IntList>(attributes.at("kernel_shape"))))
                           : Term();
  return f.SameOp({Reshape(f[0], shape), weights, f[2]}, attributes);
}

}  // namespace assay::runtime::rewrites
