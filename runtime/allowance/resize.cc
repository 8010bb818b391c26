// Resize: the rounding of its sums, and the slope of the image times that of its coordinates.

#include <array>

#include "base/text.h"
#include "kernels/resize/taps.h"
#include "runtime/allowance/allowance.h"
#include "runtime/ops/family.h"
#include "runtime/ops/resize_plan.h"

namespace assay::runtime {
namespace {

using kernels::AxisMap;
using kernels::ResizeAxis;

// A coordinate is first + i * step. The scale rounds, and may be inverted; then come a product and
// a sum. A crop has a difference besides. None of them is larger than |first| + i |step|.
constexpr double kCoordinateRoundings = 5;

// The a and b of a coordinate (i + a) * step + b, for the transformations that have this form.
std::optional<std::pair<double, double>> PlainForm(const ResizeAxis& axis) {
  for (const auto& [a, b] : {std::pair(0.0, 0.0), {0.5, -0.5}, {0.5, 0.0}}) {
    if (axis.first == a * axis.step + b) return std::pair(a, b);
  }
  return std::nullopt;
}

// The coordinates that kernels get in the arithmetic of Number, by each usual order of the steps.
template <class Number>
void AddComputed(double i, double b, const mpq_class& step, std::vector<double>& coordinates) {
  const auto from = static_cast<Number>(step.get_num().get_d());
  const auto to = static_cast<Number>(step.get_den().get_d());
  const auto index = static_cast<Number>(i);
  const auto shift = static_cast<Number>(b);
  const Number scale = to / from;
  coordinates.push_back(index / scale + shift);
  coordinates.push_back(index * from / to + shift);
  coordinates.push_back(index / to * from + shift);
  for (const Number factor : {from / to, 1 / scale}) {
    coordinates.push_back(index * factor + shift);
    coordinates.push_back(std::fma(index, factor, shift));
  }
}

class ResizeBounds {
 public:
  explicit ResizeBounds(const Subject& subject)
      : subject_(subject),
        inputs_(TextOf(subject.node, "mode") == "nearest" ? subject.inputs
                                                          : subject.WithFloatPixels()),
        plan_(
            PlanResize(Call(*SchemaOf(subject.node), subject.node, inputs_, environment_, false))),
        allowance_(subject.Run(inputs_)) {
    environment_.context.isa = subject.isa;
    environment_.context.cancelled = subject.cancelled;
  }

  Allowance Take() {
    allowance_.is_exact = plan_.nearest || !IsFloat(inputs_[0].type());
    if (allowance_.golden.empty()) return std::move(allowance_);
    if (plan_.nearest) AddOtherPicks();
    if (!allowance_.is_exact) AddInterpolation();
    if (plan_.extrapolates) AddOtherEdges();
    return std::move(allowance_);
  }

 private:
  // With each coordinate as far to one side as rounding can take it.
  ResizeAxis Shifted(ResizeAxis axis, int side) const {
    const double error = side * kCoordinateRoundings * subject_.WorkingUnit();
    // An offset that centres the image is a difference of two numbers of half its length.
    const double offset = plan_.extrapolates ? 0
                          : PlainForm(axis)  ? 1
                                             : static_cast<double>(axis.inputs);
    axis.first += error * (std::abs(axis.first.get_d()) + offset);
    axis.step += error * std::abs(axis.step.get_d());
    return axis;
  }

  // A tie falls the other way only where some arithmetic really takes it there. Were every tie
  // free, so would be a shift by a pixel whenever the scale is a half.
  std::array<AxisMap, 2> LowestAndHighestPicks(size_t a) const {
    const ResizeAxis& axis = plan_.axes[a].value();
    const auto form = PlainForm(axis);
    const kernels::NearestRule rule = RuleOf(a);
    // A scale such as 1.7 is itself rounded, and the kernel may have been given more digits.
    const bool is_rounded = axis.step.get_den() > 1 << 20;
    if (!form || is_rounded || plan_.extrapolates)
      return {NearestIndices(Shifted(axis, -1), rule), NearestIndices(Shifted(axis, 1), rule)};
    std::array<AxisMap, 2> picks = {plan_.picks[a], plan_.picks[a]};
    std::vector<double> computed;
    for (int64_t i = 0; i < axis.outputs && axis.step != 0; ++i) {
      computed.clear();
      const double index = static_cast<double>(i) + form->first;
      AddComputed<float>(index, form->second, axis.step, computed);
      AddComputed<double>(index, form->second, axis.step, computed);
      for (const double coordinate : computed) {
        if (!std::isfinite(coordinate)) continue;
        const int64_t pick = NearestIndex(mpq_class(coordinate), rule, axis.inputs);
        picks[0][i] = std::min(picks[0][i], pick);
        picks[1][i] = std::max(picks[1][i], pick);
      }
    }
    return picks;
  }

  // The plan keeps only the picks, and not the rule.
  kernels::NearestRule RuleOf(size_t a) const {
    using enum kernels::NearestRule;
    const std::string word = TextOf(subject_.node, "nearest_mode");
    if (word == "floor") return kFloor;
    if (word == "ceil") return kCeil;
    if (word == "round_prefer_ceil") return kPreferCeil;
    if (!word.empty() || TextOf(subject_.node, "coordinate_transformation_mode") != "asymmetric")
      return kPreferFloor;
    return plan_.axes[a].value().step > 1 ? kCeil : kFloor;  // Before opset 11.
  }

  Tensor Picked(const std::vector<AxisMap>& picks) {
    Tensor out(inputs_[0].type(), plan_.shape);
    kernels::Remap(inputs_[0], picks, {}, out, environment_.context);
    return out;
  }

  Tensor Interpolated(const kernels::ResizeAxes& axes) {
    return Interpolate(inputs_[0], axes, plan_.filter, plan_.to_integer, environment_.context);
  }

  void AddAlternative(Tensor result, const kernels::ResizeAxes& axes) {
    if (plan_.extrapolates) {
      const double fill = ParseDouble(TextOf(subject_.node, "extrapolation_value")).value_or(0);
      Tensor value(result.type(), {});
      kernels::WriteDouble({result.type(), plan_.to_integer}, static_cast<float>(fill),
                           value.mutable_bytes());
      FillOutside(axes, value, result, environment_.context);
    }
    allowance_.alternatives.push_back(RealsOf(result));
  }

  void AddOtherPicks() {
    std::vector<std::vector<AxisMap>> choices = {plan_.picks};
    for (size_t a = 0; a < plan_.axes.size(); ++a) {
      if (!plan_.axes[a]) continue;
      const auto [lowest, highest] = LowestAndHighestPicks(a);
      if (lowest == highest) continue;
      const size_t count = choices.size();
      for (size_t i = 0; i < count; ++i) {
        choices[i][a] = lowest;
        choices.push_back(choices[i]);
        choices.back()[a] = highest;
      }
    }
    if (choices.size() == 1) return;
    for (const std::vector<AxisMap>& picks : choices) AddAlternative(Picked(picks), plan_.axes);
  }

  // A coordinate on the image's edge may round to just outside it, or the reverse.
  void AddOtherEdges() {
    if (std::ranges::none_of(plan_.axes, [](const auto& axis) { return axis.has_value(); })) return;
    for (const int side : {-1, 1}) {
      kernels::ResizeAxes axes = plan_.axes;
      for (std::optional<ResizeAxis>& axis : axes) {
        if (axis) axis = Shifted(*axis, side);
      }
      AddAlternative(plan_.nearest ? Picked(plan_.picks) : Interpolated(plan_.axes), axes);
    }
  }

  // Replaces each element by the largest one that the filter can reach along an axis.
  void SpreadLargest(size_t a, Shape& shape, Reals& largest) const {
    const ResizeAxis& axis = plan_.axes[a].value();
    const double reach = (plan_.filter.cubic ? 2 : 1) / axis.filter_scale.get_d();
    const ResizeAxis ends[] = {Shifted(axis, -1), Shifted(axis, 1)};
    const Shape around = AroundAxis(shape, static_cast<int>(a));
    const auto place = [&](double coordinate) {
      return static_cast<int64_t>(
          std::clamp(coordinate, 0.0, static_cast<double>(axis.inputs - 1)));
    };
    Reals spread(around[0] * axis.outputs * around[2]);
    for (int64_t i = 0; i < axis.outputs; ++i) {
      const auto coordinate = [&](const ResizeAxis& end) {
        return mpq_class(end.first + end.step * i).get_d();
      };
      // At an edge, kernels move the pair of taps inwards, or repeat one.
      const int64_t first = std::min(place(std::ceil(coordinate(ends[0]) - reach)),
                                     std::max<int64_t>(axis.inputs - 2, 0));
      const int64_t last = std::max(place(std::floor(coordinate(ends[1]) + reach)), place(1));
      for (int64_t outer = 0; outer < around[0]; ++outer) {
        double* to = &spread[(outer * axis.outputs + i) * around[2]];
        for (int64_t source = first; source <= last; ++source) {
          const double* from = &largest[(outer * axis.inputs + source) * around[2]];
          for (int64_t k = 0; k < around[2]; ++k) to[k] = from[k] > to[k] ? from[k] : to[k];
        }
      }
    }
    shape[a] = axis.outputs;
    largest = std::move(spread);
  }

  template <class Function>
  Reals LargestUnderFilter(const Function& function) const {
    Reals largest = RealsOf(inputs_[0]);
    std::ranges::transform(largest, largest.begin(), function);
    Shape shape = inputs_[0].shape();
    for (size_t a = 0; a < shape.size(); ++a) {
      if (plan_.axes[a]) SpreadLargest(a, shape, largest);
    }
    return largest;
  }

  void AddSlope(size_t a, const Reals& centre) {
    Reals moved[2];
    for (const int side : {0, 1}) {
      kernels::ResizeAxes axes = plan_.axes;
      axes[a] = Shifted(axes[a].value(), 2 * side - 1);
      moved[side] = RealsOf(Interpolated(axes));
    }
    for (size_t i = 0; i < centre.size(); ++i) {
      const double distance =
          std::max(std::abs(moved[0][i] - centre[i]), std::abs(moved[1][i] - centre[i]));
      if (std::isfinite(distance)) allowance_.radius.each[i] += distance;
    }
  }

  void AddInterpolation() {
    allowance_.radius.each.resize(allowance_.golden.size());
    const Reals centre = plan_.extrapolates ? RealsOf(Interpolated(plan_.axes)) : allowance_.golden;
    double error = 0;
    double gain = 1;
    double shifts = 0;
    for (size_t a = 0; a < plan_.axes.size(); ++a) {
      if (!plan_.axes[a]) continue;
      const ResizeAxis& axis = plan_.axes[a].value();
      const kernels::AxisTaps taps(axis, plan_.filter);
      error += InterpolationError(subject_, plan_.filter.cubic, taps.most_taps);
      gain *= taps.gain / taps.denominator;
      const ResizeAxis end = Shifted(axis, 1);
      shifts += mpq_class((end.first - axis.first + (end.step - axis.step) * axis.outputs) *
                          axis.filter_scale)
                    .get_d();
      AddSlope(a, centre);
    }
    // The slope along one axis changes with the shift along another.
    const auto axes =
        std::ranges::count_if(plan_.axes, [](const auto& a) { return a.has_value(); });
    if (axes > 1) error += 2 * shifts * shifts;

    bool is_finite = true;
    const Reals largest = LargestUnderFilter([&](double x) {
      is_finite = is_finite && std::isfinite(x);
      return std::isfinite(x) ? std::abs(x) : 0;
    });
    for (size_t i = 0; i < largest.size(); ++i)
      allowance_.radius.each[i] += error * gain * largest[i];
    if (is_finite) return;
    const auto tainted = LargestUnderFilter([](double x) { return std::isfinite(x) ? 0 : 1; });
    allowance_.may_be_nan.assign(tainted.begin(), tainted.end());
  }

  const Subject& subject_;
  Environment environment_;
  Tensors inputs_;
  ResizePlan plan_;
  Allowance allowance_;
};

}  // namespace

Allowance ResizeAllowance(const Subject& subject) { return ResizeBounds(subject).Take(); }

}  // namespace assay::runtime
