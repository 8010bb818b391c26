#include "runtime/ops/resize_plan.h"

#include "base/memory.h"
#include "kernels/rounding/real.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using kernels::Floor;
using kernels::Fraction;
using kernels::NearestRule;

const mpq_class& Half() {
  static const mpq_class kHalf(1, 2);
  return kHalf;
}

struct Request {
  int64_t inputs;
  int64_t outputs;
  mpq_class scale = 1;
  mpq_class roi_start = 0;
  mpq_class roi_end = 1;
};

class Planner {
 public:
  Planner(const Call& call, std::string_view flipped)
      : call_(call),
        flipped_(flipped),
        legacy_(IsLegacyResize(call.node())),
        transformation_(call.Choice("coordinate_transformation_mode")),
        listed_(NormalizedAxes(call.Ints("axes", Iota(0, call[0].rank())), call[0].rank())) {
    for (const int64_t length : call[0].shape()) requests_.push_back({length, length});
  }

  ResizePlan Plan() {
    const std::string mode = call_.Choice("mode");
    ResizePlan plan{
        .nearest = mode == "nearest",
        .filter = {mode == "cubic", call_.Float("cubic_coeff_a"), call_.Flag("exclude_outside")},
        .to_integer = Other("integer_rounding") && !IsFloat(call_[0].type())
                          ? kernels::ToInteger::kTruncate
                          : kernels::ToInteger::kNearestEven,
        .extrapolates = transformation_ == "tf_crop_and_resize"};
    ASSAY_REQUIRE(std::isfinite(plan.filter.cubic_a), "expected a finite cubic_coeff_a, got {}",
                  plan.filter.cubic_a);
    ASSAY_REQUIRE(plan.nearest || call_[0].type() != kBool,
                  "expected the mode nearest for bool, got {}", mode);
    ReadLengths();
    if (plan.extrapolates) ReadRoi();
    for (const Request& request : requests_) plan.shape.push_back(request.outputs);
    // Listing each axis's picks takes time too, so a size that cannot be run is refused first.
    if (!call_.environment().infers_shapes) {
      WithErrorContext("a result of " + ShapeText(plan.shape),
                       [&] { RequireMemory(ElementCount(plan.shape), SizeOf(call_[0].type())); });
    }
    const bool copies = ElementCount(plan.shape) == 0 ||
                        (Other("untouched_axis") && plan.shape == call_[0].shape());
    const bool needs_picks = !call_.environment().infers_shapes ||
                             call_.environment().wants_warnings ||
                             ElementCount(plan.shape) <= kLargestInferredValue;
    for (Request& request : requests_) {
      if (!copies && Other("coordinate_scale"))
        request.scale = Fraction(request.outputs, request.inputs);
      const bool is_whole = request.roi_start == 0 && request.roi_end == 1;
      const bool untouched = copies || (request.scale == 1 && request.outputs == request.inputs &&
                                        (is_whole || Other("untouched_axis")));
      plan.axes.push_back(untouched ? std::nullopt : std::optional(AxisOf(request)));
      if (plan.nearest && needs_picks)
        plan.picks.push_back(untouched ? kernels::AxisMap()
                                       : Picks(request, plan.axes.back().value()));
    }
    return plan;
  }

  // Empty for an axis that is left alone.
  std::vector<std::vector<float>> Float32Coordinates() {
    const ResizePlan plan = Plan();
    std::vector<std::vector<float>> coordinates(requests_.size());
    for (size_t i = 0; i < requests_.size(); ++i) {
      if (plan.axes[i]) coordinates[i] = InFloat32(requests_[i]);
    }
    return coordinates;
  }

 private:
  bool Other(std::string_view convention) const {
    return call_.TakesOther(convention) != (convention == flipped_);
  }

  void RequirePerAxis(std::string_view name, size_t count, size_t each) const {
    ASSAY_REQUIRE(count == each * listed_.size(),
                  "expected {} values in {} for the input {}, got {}", each * listed_.size(), name,
                  ShapeText(call_[0].shape()), count);
  }

  void ReadLengths() {
    const size_t scales_at = legacy_ ? 1 : 2;
    std::vector<double> scales;
    if (call_[scales_at].size() > 0) scales = call_.Numbers(scales_at);
    for (const float scale : call_.Get<std::vector<float>>("scales", std::vector<float>()))
      scales.push_back(scale);
    const Shape sizes = call_.Integers(3);
    ASSAY_REQUIRE(scales.empty() != sizes.empty() || listed_.empty(),
                  "expected either scales or sizes, got {}", sizes.empty() ? "neither" : "both");
    if (sizes.empty()) {
      UseScales(scales);
    } else {
      UseSizes(sizes);
    }
  }

  static int64_t Length(const mpq_class& scaled) {
    ASSAY_REQUIRE(Floor(scaled).fits_slong_p(), "an axis would have {:g} elements", scaled.get_d());
    return Floor(scaled).get_si();
  }

  void UseScales(const std::vector<double>& scales) {
    RequirePerAxis("scales", scales.size(), 1);
    for (size_t i = 0; i < scales.size(); ++i) {
      ASSAY_REQUIRE(scales[i] > 0 && scales[i] < INFINITY,
                    "expected positive finite scales, got {}", scales[i]);
      Request& request = requests_[listed_[i]];
      request.scale = scales[i];
      const mpq_class exact = request.scale * request.inputs;
      request.outputs = Length(exact);
      if (scales[i] == 1 || Other("output_length")) continue;
      float rounded = 0;
      Context uncounted;
      RoundExactly([&] { return kernels::Real(exact); }, {kFloat32}, &rounded, uncounted);
      request.outputs = Length(rounded);
    }
  }

  void UseSizes(const Shape& sizes) {
    RequirePerAxis("sizes", sizes.size(), 1);
    std::vector<mpq_class> ratios;
    for (size_t i = 0; i < sizes.size(); ++i) {
      Request& request = requests_[listed_[i]];
      ASSAY_REQUIRE(sizes[i] >= 0 && (sizes[i] == 0 || request.inputs > 0),
                    "cannot resize {} to the sizes {}", ShapeText(call_[0].shape()),
                    ListText(sizes));
      request.outputs = sizes[i];
      if (request.inputs > 0) ratios.push_back(request.scale = Fraction(sizes[i], request.inputs));
    }
    const std::string policy = call_.Choice("keep_aspect_ratio_policy");
    if (policy == "stretch" || ratios.empty()) return;
    for (const int64_t axis : listed_) {
      Request& request = requests_[axis];
      request.scale = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
      request.outputs = Length(request.scale * request.inputs + Half());
    }
  }

  void ReadRoi() {
    if (legacy_ || call_[1].size() == 0) return;
    const std::vector<double> roi = call_.Numbers(1);
    RequirePerAxis("roi", roi.size(), 2);
    for (const double bound : roi)
      ASSAY_REQUIRE(std::isfinite(bound), "expected a finite roi, got {}", bound);
    for (size_t i = 0; i < listed_.size(); ++i) {
      requests_[listed_[i]].roi_start = roi[i];
      requests_[listed_[i]].roi_end = roi[listed_.size() + i];
    }
  }

  // The source coordinate of output `i`. With Number = float, the steps are ONNX Runtime's.
  template <class Number>
  Number Coordinate(const Request& request, const Number& i, const Number& scale) const {
    const auto number = [](const mpq_class& value) -> Number {
      if constexpr (std::is_same_v<Number, float>) {
        return static_cast<float>(value.get_d());
      } else {
        return value;
      }
    };
    const Number half = number(Half());
    const Number inputs = number(request.inputs);
    const Number outputs = number(request.outputs);
    const Number scaled = inputs * scale;
    const bool single = request.outputs == 1;
    if (transformation_ == "asymmetric") return i / scale;
    if (transformation_ == "tf_half_pixel_for_nn") return (i + half) / scale;
    if (transformation_ == "align_corners") {
      return single ? Number(0)
                    : Number(i * (inputs - 1) /
                             ((Other("align_corners_divisor") ? scaled : outputs) - 1));
    }
    if (transformation_ == "tf_crop_and_resize") {
      const Number start = number(request.roi_start);
      const Number end = number(request.roi_end);
      if (single) return half * (start + end) * (inputs - 1);
      return start * (inputs - 1) +
             i * (end - start) * (inputs - 1) / ((Other("crop_divisor") ? scaled : outputs) - 1);
    }
    if (transformation_ == "pytorch_half_pixel" && single)
      return Other("single_output") ? Number(-half) : Number(0);
    if (transformation_ == "half_pixel_symmetric")
      return inputs * half * (1 - outputs / scaled) + (i + half) / scale - half;
    return (i + half) / scale - half;
  }

  kernels::ResizeAxis AxisOf(const Request& request) const {
    auto first = Coordinate<mpq_class>(request, 0, request.scale);
    const auto second =
        request.outputs == 1 ? first : Coordinate<mpq_class>(request, 1, request.scale);
    mpq_class step = second - first;
    // Stepping by a power of two is exact in any arithmetic.
    const mpq_class error = call_.Get<float>(kCoordinateError, 0);
    if (error != 0 && mpz_popcount(mpz_class(step.get_num() * step.get_den()).get_mpz_t()) != 1) {
      first += error;
      step *= 1 + error;
    }
    return {request.inputs, request.outputs, first, step,
            call_.Flag("antialias") && request.scale < 1 ? request.scale : 1};
  }

  NearestRule RuleOf(const Request& request) const {
    if (legacy_ && transformation_ == "asymmetric" && !call_.HasAttribute("nearest_mode")) {
      return request.scale < 1 ? NearestRule::kCeil : NearestRule::kFloor;
    }
    const std::string rule = call_.Get<std::string>("nearest_mode", "round_prefer_floor");
    return rule == "floor"               ? NearestRule::kFloor
           : rule == "ceil"              ? NearestRule::kCeil
           : rule == "round_prefer_ceil" ? NearestRule::kPreferCeil
                                         : NearestRule::kPreferFloor;
  }

  kernels::AxisMap Picks(const Request& request, const kernels::ResizeAxis& axis) const {
    RequireMemory(axis.outputs, sizeof(int64_t));
    const NearestRule rule = RuleOf(request);
    if (!Other("nearest_ties")) return NearestIndices(axis, rule);
    kernels::AxisMap picks;
    for (const float coordinate : InFloat32(request))
      picks.push_back(NearestIndex(std::isfinite(coordinate) ? coordinate : 0, rule, axis.inputs));
    return picks;
  }

  std::vector<float> InFloat32(const Request& request) const {
    const auto scale =
        static_cast<float>(request.scale.get_num().get_d() / request.scale.get_den().get_d());
    std::vector<float> coordinates(request.outputs);
    for (int64_t i = 0; i < request.outputs; ++i)
      coordinates[i] = Coordinate<float>(request, static_cast<float>(i), scale);
    return coordinates;
  }

  const Call& call_;
  std::string_view flipped_;
  bool legacy_;
  std::string transformation_;
  Shape listed_;
  std::vector<Request> requests_;
};

// An axis that is left alone, as the map that it stands for.
kernels::ResizeAxis Explicit(const ResizePlan& plan, size_t axis) {
  const int64_t length = plan.shape[axis];
  return plan.axes[axis].value_or(kernels::ResizeAxis{length, length, 0, length == 1 ? 0 : 1});
}

bool SamePicks(const kernels::AxisMap& a, const kernels::AxisMap& b) {
  if (a.empty() == b.empty()) return a == b;
  return (a.empty() ? b : a) == Iota(0, std::ssize(a) + std::ssize(b));
}

}  // namespace

ResizePlan PlanResize(const Call& call, std::string_view flipped) {
  return Planner(call, flipped).Plan();
}

std::vector<std::vector<float>> Float32Coordinates(const Call& call) {
  return Planner(call, {}).Float32Coordinates();
}

bool SameResult(const ResizePlan& a, const ResizePlan& b) {
  if (a.shape != b.shape) return false;
  if (a.nearest && !std::ranges::equal(a.picks, b.picks, SamePicks)) return false;
  if (a.nearest && !a.extrapolates) return true;
  for (size_t i = 0; i < a.axes.size(); ++i) {
    const kernels::ResizeAxis one = Explicit(a, i);
    const kernels::ResizeAxis other = Explicit(b, i);
    if (one.first != other.first || one.step != other.step ||
        one.filter_scale != other.filter_scale)
      return false;
  }
  return a.nearest || a.to_integer == b.to_integer;
}

}  // namespace assay::runtime
