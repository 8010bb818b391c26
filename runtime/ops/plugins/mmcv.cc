// The plugins that mmcv and mmdeploy export, which ONNX has since got operators for.

#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"

namespace assay::runtime {
namespace {

Tensor GridSampler(const Call& call) {
  return call.Run("GridSample", call.inputs(), GridSampleAttributesOf(call));
}

Tensor Deformed(const Call& call, const Tensor& weights, const Tensor& bias, const Tensor& mask) {
  return call.Run("DeformConv", {call.OfRank(0, "input", 4, 4), weights, call[1], bias, mask},
                  DeformConvAttributesOf(call));
}

Tensor DeformConv(const Call& call) {
  ASSAY_REQUIRE(!call.Flag("bias"), "expected bias = 0, since it has no such input");
  return Deformed(call, call[2], {}, {});
}

Tensor ModulatedDeformConv(const Call& call) { return Deformed(call, call[3], call[4], call[2]); }

}  // namespace

// The codes are PyTorch's, and so is the reading.
Attributes GridSampleAttributesOf(const Call& plugin) {
  const auto word = [&](std::string_view name, const std::vector<std::string>& words) {
    const int64_t code = plugin.Int(name);
    ASSAY_REQUIRE(code >= 0 && code < 3, "expected {} to be 0, 1 or 2, got {}", name, code);
    return words[code];
  };
  return {{"mode", word("interpolation_mode", {"linear", "nearest", "cubic"})},
          {"padding_mode", word("padding_mode", {"zeros", "border", "reflection"})},
          {"align_corners", plugin.Int("align_corners")},
          {"nearest_reflection", "reflect_first"}};
}

Attributes DeformConvAttributesOf(const Call& plugin) {
  const Shape padding = plugin.Ints("padding", Shape{0, 0});
  return {{"strides", plugin.Ints("stride", Shape{1, 1})},
          {"pads", Joined(padding, padding)},
          {"dilations", plugin.Ints("dilation", Shape{1, 1})},
          {"group", plugin.Int("groups")},
          {"offset_group", plugin.Int("deform_groups")}};
}

Operators MmcvOperators() {
  const auto code = [](std::string_view name) {
    return AttributeSpec{name, Kind::kInt, 0, "0 1 2"}.Guessed();
  };
  const AttributeSpecs sampling = {code("interpolation_mode"), Flag("align_corners").Guessed(),
                                   code("padding_mode")};
  const AttributeSpecs sliding = {Int("deform_groups", 1), Ints("dilation"), Int("groups", 1),
                                  Ints("padding"), Ints("stride")};
  Operators all;
  for (const std::string domain : {"mmcv.", "mmdeploy."}) {
    all.insert(all.end(),
               {
                   {domain + "grid_sampler", 1, kOnce, "ff", GridSampler,
                    kSamples | kLayoutSensitive | kKeepsFinite, sampling,
                    "GridSample, with PyTorch's conventions."},
                   {domain + "MMCVDeformConv2d", 1, kOnce, "FFF", DeformConv, kLayoutSensitive,
                    sliding + AttributeSpecs{Flag("bias"), Int("im2col_step")}},
                   {domain + "MMCVModulatedDeformConv2d", 1, kOnce, "FFFFF?", ModulatedDeformConv,
                    kLayoutSensitive, sliding},
               });
  }
  return all;
}

}  // namespace assay::runtime
