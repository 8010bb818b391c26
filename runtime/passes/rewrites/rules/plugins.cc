// Rules that write plugin and contrib operators, and deformable convolutions, with ONNX operators
// that SDKs have.

#include "runtime/ops/formulas.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/windows.h"

namespace assay::runtime::rewrites {
namespace {

Term AsGridSample(Formula& f) {
  Need(!f.node().domain.empty());
  Attributes attributes = f.node().attributes;
  if (f.Is("grid_sampler")) {
    attributes = GridSampleAttributesOf(f.call());
    if (TextOf(f.node(), "interpolation_mode") != "1" || TextOf(f.node(), "padding_mode") != "2")
      attributes.erase("nearest_reflection");
  }
  return f.Op("GridSample", f.inputs(), attributes);
}

Term AsDeformConv(Formula& f) {
  const bool has_mask = f.Is("MMCVModulatedDeformConv2d");
  return f.Op("DeformConv",
              has_mask ? Terms{f[0], f[3], f[1], f[4], f[2]} : Terms{f[0], f[2], f[1]},
              DeformConvAttributesOf(f.call()));
}

// A GridSample reads the input at each displaced tap. With the taps as channels, a 1x1 Conv then
// applies the weights.
Term DeformAsSamples(Formula& f) {
  Need(f[0].rank() == 4, "it is not on images");
  const Shape x = f[0].shape();
  const Shape w = f[1].shape();
  const kernels::Window window = SlidingOf(f).window;
  const int64_t blocks = x[0] * f.call().Int("offset_group");
  const int64_t taps = w[2] * w[3];
  const int64_t points = ElementCount(OutputsOf(window));
  const Term offsets = Reshape(f[2], {blocks, taps, 2, points});
  Terms coordinates;
  for (const int axis : {1, 0}) {
    std::vector<double> places(taps * points);
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      const IntList at = Unravel(i, Joined(TapsOf(window), OutputsOf(window)));
      places[i] = static_cast<double>(window[axis].Source(at[2 + axis], at[axis])) -
                  static_cast<double>(x[2 + axis] - 1) / 2;
    }
    const Term moved = Reshape(Slice(offsets, 2, axis, 1), {blocks, taps, points, 1}) +
                       f.Numbers(offsets.type(), {taps, points, 1}, places);
    coordinates.push_back(moved * (2 / static_cast<double>(x[2 + axis])));
  }
  Term samples = Apply("GridSample", Reshape(f[0], {blocks, x[0] * x[1] / blocks, x[2], x[3]}),
                       Concat(coordinates, 3));
  if (f[4]) samples = samples * Reshape(f[4], {blocks, 1, taps, points});
  return f.Op("Conv",
              {Reshape(samples, Joined({x[0], x[1] * taps}, OutputsOf(window))),
               Reshape(f[1], {w[0], w[1] * taps, 1, 1}), f[3]},
              {{"group", f.call().Int("group")}, {"kernel_shape", IntList{1, 1}}});
}

// Multi-scale deformable attention is one GridSample for each level, and a weighted sum.
Term AttentionAsSamples(Formula& f) {
  const Shape value = f[0].shape();  // [batch, pixels, heads, channels]
  const Shape given = f[4].shape();  // [batch, queries, heads, levels, points]
  const Shape sizes = f.call().Integers(1);
  const int64_t planes = value[0] * value[2];
  const auto by_head = [&](const Term& x, int64_t level, int64_t width) {
    const Term all = Reshape(x, {given[0], given[1], given[2], given[3] * given[4] * width});
    return Transpose(Slice(all, 3, level * given[4] * width, given[4] * width), {0, 2, 1, 3});
  };
  Term sum;
  for (int64_t level = 0; level < given[3]; ++level) {
    const Shape image = {sizes[2 * level], sizes[2 * level + 1]};
    const Term maps =
        Transpose(Slice(f[0], 1, f.call().Integers(2)[level], ElementCount(image)), {0, 2, 3, 1});
    const Term grid = Reshape(by_head(f[3], level, 2), {planes, given[1], given[4], 2}) * 2.0 - 1.0;
    const Term samples =
        Apply("GridSample", Reshape(maps, Joined({planes, value[3]}, image)), grid);
    sum = Plus(sum, samples * Reshape(by_head(f[4], level, 1), {planes, 1, given[1], given[4]}));
  }
  return Transpose(
      Reshape(Reduce("ReduceSum", sum, {3}), {value[0], value[2] * value[3], given[1]}), {0, 2, 1});
}

// The grid for the identity transform is a constant, and theta times that is the wanted grid.
Term AffineGridAsMatMul(Formula& f) {
  const int64_t axes = f[0].length(1);
  const Shape size = f.call().Integers(1);
  const Term identity = Apply("EyeLike", Expand(f.Scalar(f[0].type(), 0), {axes, axes + 1}));
  const Term grid =
      f.SameOp({Reshape(identity, {1, axes, axes + 1}), f.List(WithLength(size, 0, 1))})[0];
  const Term points = PadAxis(Reshape(grid, {1, grid.size() / axes, axes}), 2, 0, 1, "constant",
                              f.Scalar(f[0].type(), 1));
  return Apply("MatMul", points, Transpose(f[0], {0, 2, 1}));
}

Term Unfused(Formula& f) {
  Attributes attributes = f.node().attributes;
  std::erase_if(attributes,
                [](const auto& entry) { return entry.first.starts_with("activation"); });
  const Term y =
      Plus(f.Op(f.Is("FusedConv") ? "Conv" : "Gemm", {f[0], f[1], f[2]}, attributes), f[3]);
  std::optional<Node> activation = ActivationOf(f.call());
  if (!activation) return y;
  if (activation->op_type != "Clip" || activation->attributes.size() != 2)
    return f.Op(activation->op_type, {y}, activation->attributes);
  return Clip(y, std::get<float>(activation->attributes["min"]),
              std::get<float>(activation->attributes["max"]));
}

Terms SkipAsSum(Formula& f) {
  const bool centres = f.Is("SkipLayerNormalization");
  const Term sum = Plus(f[0] + f[1], f[centres ? 4 : 3]);
  const Attributes epsilon = {{"epsilon", f.call().Get<float>("epsilon")}};
  return {centres ? f.Op("LayerNormalization", {sum, f[2], f[3]}, epsilon)
                  : f.Op("RMSNormalization", {sum, f[2]}, epsilon),
          {},
          {},
          sum};
}

Term AsInOnnx(Formula& f) {
  Need(!f.node().domain.empty());
  return f.Op(f.node().op_type, f.inputs(), f.node().attributes);
}

}  // namespace

Rules PluginRules() {
  return {
      {"plugin_as_grid_sample", "GridSample grid_sampler", AsGridSample, kSameBits},
      {"plugin_as_deform_conv", "MMCVDeformConv2d MMCVModulatedDeformConv2d", AsDeformConv,
       kSameBits},
      {"deform_conv_as_samples", "DeformConv", DeformAsSamples, kEqualOverReals},
      {"deformable_attention_as_samples",
       "MMCVMultiScaleDeformableAttention MultiscaleDeformableAttnPlugin_TRT", AttentionAsSamples,
       kEqualOverReals},
      {"affine_grid_as_mat_mul", "AffineGrid", AffineGridAsMatMul, kEqualOverReals},
      {"unfuse", "FusedConv FusedGemm", Unfused, kSameBits},
      {"skip_layer_norm_as_sum", "SkipLayerNormalization SkipSimplifiedLayerNormalization",
       SkipAsSum, kEqualOverReals},
      {"contrib_as_onnx", "DequantizeLinear QuantizeLinear", AsInOnnx, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
