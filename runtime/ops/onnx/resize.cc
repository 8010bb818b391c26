// Resize and Upsample.

#include "runtime/ops/family.h"
#include "runtime/ops/resize_plan.h"

namespace assay::runtime {
namespace {

// A plan grows with the lengths of the resized axes, and is kept only if none exceeds this.
constexpr int64_t kLongestKept = 1 << 14;

kernels::Plan Prepared(const ResizePlan& plan, const TensorType& type, double extrapolation) {
  kernels::Plan interpolate =
      plan.nearest ? nullptr
                   : kernels::PlanInterpolation(type, plan.axes, plan.filter, plan.to_integer);
  return [plan, extrapolation, interpolate = std::move(interpolate)](const Tensor& x,
                                                                     Context& context) {
    Tensor out = plan.nearest ? Tensor(x.type(), plan.shape) : interpolate(x, context);
    if (plan.nearest) kernels::Remap(x, plan.picks, {}, out, context);
    if (plan.extrapolates) {
      Tensor fill(x.type(), {});
      kernels::WriteDouble({x.type(), plan.to_integer}, extrapolation, fill.mutable_bytes());
      FillOutside(plan.axes, fill, out, context);
    }
    return out;
  };
}

Tensor Resize(const Call& call) {
  const Tensor& x = call[0];
  const ResizePlan plan = PlanResize(call);
  call.WarnOfReadings(
      [&](std::string_view convention) { return !SameResult(plan, PlanResize(call, convention)); });
  return call.Produce({x.type(), plan.shape}, [&](Context& context) {
    if (std::ranges::none_of(plan.axes, [](const auto& axis) { return axis.has_value(); }))
      return x;
    kernels::Plan prepared =
        Prepared(plan, TypeOf(x), plan.extrapolates ? call.Float("extrapolation_value") : 0);
    const auto is_short = [](const auto& axis) {
      return !axis || std::max(axis->inputs, axis->outputs) <= kLongestKept;
    };
    return std::ranges::all_of(plan.axes, is_short)
               ? RunAndOffer(&call.node(), std::move(prepared), x, context)
               : prepared(x, context);
  });
}

AttributeSpecs ResizeAttributes() {
  return {
      Choice("coordinate_transformation_mode",
             "half_pixel asymmetric align_corners pytorch_half_pixel tf_half_pixel_for_nn "
             "half_pixel_symmetric")
          .Also("tf_crop_and_resize")
          .Since(11)
          .Before(11, "asymmetric")
          .Guessed(),
      Choice("mode", "nearest linear cubic").Also("bilinear").Guessed(),
      Choice("nearest_mode", "round_prefer_floor floor round_prefer_ceil ceil")
          .Since(11)
          .Before(11, "")
          .Guessed("nearest"),
      Flag("antialias").Since(18).Guessed(),
      Flag("exclude_outside").Since(11).Guessed(),
      Choice("keep_aspect_ratio_policy", "stretch not_larger not_smaller").Since(18).Guessed(),
      Float("cubic_coeff_a", -0.75).Since(11).Fitted(0.25, "cubic"),
      Float("extrapolation_value", 0).Since(11),
      Ints("axes").Since(18),
      // The broadest come last.
      Convention("align_corners_divisor", "output_length scaled_length", kByOldReference),
      Convention("crop_divisor", "output_length scaled_length", kByOldReference),
      Convention("single_output", "zero minus_half", kByOldReference),
      Convention("nearest_ties", "exact float32", kByOnnxRuntime),
      Convention("integer_rounding", "nearest truncate", kByOnnxRuntime),
      Convention("output_length", "float32 exact", kByReference),
      Convention("untouched_axis", "unit_scale same_shape", kByOnnxRuntime),
      Convention("coordinate_scale", "given lengths", kByNcnn | kByTfLite),
  };
}

// Those of the first Resize. Converters turn it into a later one, so those are borrowed.
AttributeSpecs UpsampleAttributes() {
  AttributeSpecs specs = ResizeAttributes();
  for (AttributeSpec& spec : specs) {
    if (spec.since > 1) spec.origin = Origin::kBorrowed;
    spec.since = 1;
    spec.changed_at = INT_MAX;
  }
  return specs + AttributeSpecs{Of(Kind::kFloats, "scales").Until(9)};
}

}  // namespace

Operators ResizeOperators() {
  return {
      {"Resize", 10, kOnce, Signature("o|f?f?i?", "X roi scales sizes"), Resize,
       kResizes | kKeepsAxes | kKeepsFinite, ResizeAttributes()},
      {"Upsample", 7, kOnce, Signature("o|f?", "X scales"), Resize,
       kResizes | kKeepsAxes | kKeepsFinite, UpsampleAttributes()},
  };
}

}  // namespace assay::runtime
