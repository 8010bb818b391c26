// Resize and Upsample.

#include "runtime/ops/family.h"
#include "runtime/ops/resize_plan.h"

namespace assay::runtime {
namespace {

Tensor Resize(const Call& call) {
  const Tensor& x = call[0];
  const ResizePlan plan = PlanResize(call);
  WarnOfReadings(call, [&](const Convention& convention) {
    return !SameResult(plan, PlanResize(call, &convention));
  });
  return call.Produce({x.type(), plan.shape}, [&](Context& context) {
    if (std::ranges::none_of(plan.axes, [](const auto& axis) { return axis.has_value(); }))
      return x;
    Tensor out = plan.nearest ? Tensor(x.type(), plan.shape)
                              : Interpolate(x, plan.axes, plan.filter, plan.to_integer, context);
    if (plan.nearest) kernels::Remap(x, plan.picks, {}, out, context);
    if (plan.extrapolates) {
      Tensor fill(x.type(), {});
      kernels::WriteDouble({x.type(), plan.to_integer}, call.Float("extrapolation_value", 0),
                           fill.mutable_bytes());
      FillOutside(plan.axes, fill, out, context);
    }
    return out;
  });
}

constexpr Operator kTable[] = {
    {"Resize", 10, kOnce, "tf?f?i?", Resize,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", 7, kOnce, "tf?", Resize,
     "coordinate_transformation_mode mode nearest_mode scales"},
};

}  // namespace

Operators ResizeOperators() { return kTable; }

}  // namespace assay::runtime
