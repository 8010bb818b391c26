// GridSample: the rounding of its sums, and the slope of the image times that of its coordinates.

#include "base/text.h"
#include "kernels/grid_sample/rules.h"
#include "runtime/allowance/allowance.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using Rules = kernels::SamplingRules;
using Mode = Rules::Mode;
using Padding = Rules::Padding;

// ONNX has words for the modes, and mmcv has numbers.
Rules RulesOf(const Node& node) {
  const std::string mode =
      TextOf(node, SpecOf(node, "mode") != nullptr ? "mode" : "interpolation_mode");
  const std::string padding = TextOf(node, "padding_mode");
  Rules rules{IsAmong(mode, "nearest 1")         ? Mode::kNearest
              : IsAmong(mode, "cubic bicubic 2") ? Mode::kCubic
                                                 : Mode::kLinear,
              IsAmong(padding, "border 1")       ? Padding::kBorder
              : IsAmong(padding, "reflection 2") ? Padding::kReflection
                                                 : Padding::kZeros,
              TextOf(node, "align_corners") != "0"};
  rules.clamps_point = rules.mode == Mode::kCubic && rules.padding == Padding::kBorder &&
                       SpecOf(node, "cubic_border") != nullptr &&
                       TextOf(node, "cubic_border") == "clamp_point";
  return rules;
}

struct Tap {
  int64_t index;
  double weight;
};
using Taps = std::vector<Tap>;

// A coordinate, and how far rounding can move it.
struct Place {
  double at;
  double doubt;
};

// Rounds to a 16-bit type.
struct Stored {
  double operator()(double x) const {
    if (!std::isnormal(x)) return x;
    const int last = std::max(std::ilogb(x), type->lowest_exponent) + 1 - type->precision;
    return std::ldexp(std::rint(std::ldexp(x, -last)), last);
  }

  // The cubic filter at the distance t, by Horner's rule.
  double CubicWeight(double t, bool is_outer) const {
    const Stored& r = *this;
    return is_outer ? r(r(r(r(r(r(-0.75 * t) + 3.75) * t) - 6) * t) + 3)
                    : r(r(r(r(r(1.25 * t) - 2.25) * t) * t) + 1);
  }

  const TypeInfo* type;
};

struct Axis {
  int64_t length;
  Rules rules;

  // Where a kernel that has only 16 bits gets to, as PyTorch's has on a CPU. A bound on its error
  // would span whole pixels and so allow any result, so its steps are taken instead.
  Place StoredPlaceOf(double g, const Stored& r) const {
    const double shift = rules.align_corners ? 0 : 0.5;
    const double span = r(static_cast<double>(rules.align_corners ? length - 1 : length));
    double p = span > 0 ? r(r(r(g + 1) * span / 2) - shift) : 0;
    const double last = r(static_cast<double>(length - 1));
    const bool is_cubic = rules.mode == Mode::kCubic;
    if (rules.padding == Padding::kBorder && !is_cubic) return {std::clamp(p, 0.0, last), 0};
    // Rounded weights do not add up to 1, so the fraction counts even far outside.
    if (rules.padding != Padding::kReflection)
      return {
          std::clamp(std::floor(p), -4.0, last + 8) + (std::isfinite(p) ? p - std::floor(p) : 0),
          0};
    if (span == 0) return {0, 0};
    if (is_cubic) return {std::fmod(p, 2 * span), 0};
    p = std::abs(r(p + shift));
    // Three periods are the fewest that need not be a number of the type.
    const double doubt = p < 6 * span ? 0 : std::min(UnitOf(r.type->type) * p, 0.5);
    p = std::fmod(p, 2 * span);
    return {std::clamp(r(std::min(p, r(2 * span - p)) - shift), 0.0, last), doubt};
  }

  void StoredCubicTapsAt(double p, const Stored& r, Taps& taps) const {
    taps.clear();
    const double whole = std::floor(p);
    const double t = r(p - whole);
    for (int step = -1; step <= 2; ++step) {
      Add(static_cast<int64_t>(whole) + step,
          r.CubicWeight(r(std::abs(step - t)), step == -1 || step == 2), taps);
    }
  }

  Place PlaceOf(double g, double unit) const {
    const auto size = static_cast<double>(length);
    const double centre = (size - 1) / 2;
    if (rules.clamps_point && std::abs(g) > 1) return {g < 0 ? 0 : size - 1, 0};
    const double half = rules.align_corners ? centre : size / 2;
    const double p = half > 0 ? g * half + centre : 0;
    // ((g + 1) L - 1) / 2 rounds three times, near |p| + 1/2. g half + centre rounds twice.
    double doubt = unit * (3 * (std::abs(p) + 0.5) + std::abs(p - centre));
    // All steps to an exact tie are exact, so nothing excuses breaking it the other way.
    if (rules.mode == Mode::kNearest && std::abs(std::remainder(p, 1)) == 0.5 &&
        kernels::IsFloat32Value(g + 1))
      doubt = 0;
    if (rules.padding != Padding::kReflection)
      return {std::clamp(p, -4.0, size + 4), std::min(doubt, 0.5)};
    // Reflecting shifts the point and shifts it back. Outside the image it also takes away the
    // period, and runtimes break ties before that or after.
    const bool is_outside = std::abs(g) > 1;
    if (doubt > 0 || is_outside) doubt += unit * 2 * (std::abs(p) + (is_outside ? 2 * size : 1));
    return {half > 0 ? std::fmod(p, 4 * half) : 0, std::min(doubt, 0.5)};
  }

  // A tap in the zeros adds no term.
  void Add(int64_t index, double weight, Taps& taps) const {
    if (rules.padding == Padding::kReflection)
      index = kernels::Reflect(index, length, rules.align_corners);
    if (rules.padding == Padding::kBorder) index = std::clamp<int64_t>(index, 0, length - 1);
    if (index >= 0 && index < length) taps.push_back({index, weight});
  }

  void TapsAt(double p, Taps& taps) const {
    taps.clear();
    const double nearest = std::rint(p);
    if (rules.mode == Mode::kNearest)
      return Add(static_cast<int64_t>(nearest), /*weight=*/1.0, taps);
    double weights[4];
    kernels::TapWeights(rules.mode == Mode::kCubic, std::abs(p - nearest), weights);
    for (int t = 0; t < (rules.mode == Mode::kCubic ? 4 : 2); ++t) {
      const int step = p < nearest ? -kernels::kTapSteps[t] : kernels::kTapSteps[t];
      if (weights[t] != 0) Add(static_cast<int64_t>(nearest) + step, weights[t], taps);
    }
  }

  // Whatever a kernel may read, with or without weight.
  void TapsAround(const Place& place, Taps& taps) const {
    taps.clear();
    const int reach = rules.mode == Mode::kCubic ? 2 : 1;
    // Kernels move a point onto the border first, and then read its neighbour too.
    const double p = rules.padding == Padding::kBorder
                         ? std::clamp(place.at, 0.0, static_cast<double>(length - 1))
                         : place.at;
    for (auto index = static_cast<int64_t>(std::ceil(p - place.doubt)) - reach;
         index <= static_cast<int64_t>(std::floor(p + place.doubt)) + reach; ++index)
      Add(index, 1, taps);
  }
};

class SampleBounds {
 public:
  SampleBounds(const Subject& subject, const Tensors& inputs)
      : subject_(subject),
        rules_(RulesOf(subject.node)),
        allowance_(subject.Run(inputs)),
        x_(RealsOf(inputs[0])),
        grid_(RealsOf(inputs[1])),
        shape_(inputs[0].shape()),
        rank_(shape_.size() - 2),
        plane_(ElementCount(shape_, 2, inputs[0].rank())),
        points_(ElementCount(allowance_.result.shape(), 2, inputs[0].rank())),
        // Nothing is gained by more bits than the grid has.
        unit_(inputs[1].type() == kFloat64 ? subject.WorkingUnit() : UnitOf(kFloat32)),
        places_(rank_),
        taps_(rank_) {
    for (size_t a = 0; a < rank_; ++a) axes_.push_back({shape_[2 + a], rules_});
    allowance_.is_exact = rules_.mode == Mode::kNearest || !IsFloat(inputs[0].type());
    is_reversed_ = SpecOf(subject.node, "grid_order") == nullptr ||
                   TextOf(subject.node, "grid_order") != "outermost_first";
  }

  Allowance Take() {
    const bool is_nearest = rules_.mode == Mode::kNearest;
    if (allowance_.golden.empty() || (allowance_.is_exact && !is_nearest))
      return std::move(allowance_);
    allowance_.radius.each.resize(allowance_.golden.size());
    const Context context{.cancelled = subject_.cancelled};
    for (image_ = 0; image_ < shape_[0]; ++image_) {
      for (point_ = 0; point_ < points_; ++point_) {
        if (point_ % 1024 == 0) context.ThrowIfCancelled();
        if (!Locate()) continue;
        if (subject_.stores_coordinates) MoveGolden();
        if (is_nearest) {
          AddOtherPicks();
        } else {
          AddInterpolation();
        }
      }
    }
    return std::move(allowance_);
  }

 private:
  // False for a point that is nowhere.
  bool Locate() {
    for (size_t a = 0; a < rank_; ++a) {
      const double g =
          grid_[(image_ * points_ + point_) * rank_ + (is_reversed_ ? rank_ - 1 - a : a)];
      places_[a] = subject_.stores_coordinates ? axes_[a].StoredPlaceOf(g, stored_)
                                               : axes_[a].PlaceOf(g, unit_);
      if (std::isnan(g) || std::isnan(places_[a].at)) return false;
      axes_[a].TapsAt(places_[a].at, taps_[a]);
    }
    return true;
  }

  int64_t Output(int64_t channel) const {
    return (image_ * shape_[1] + channel) * points_ + point_;
  }
  const double* Plane(int64_t channel) const {
    return &x_[(image_ * shape_[1] + channel) * plane_];
  }

  // Each combination of the axes' taps, as places in a plane.
  const Taps& Combined() {
    combined_.assign(1, {0, 1});
    for (size_t a = 0; a < rank_; ++a) {
      scratch_.clear();
      for (const Tap& outer : combined_) {
        for (const Tap& tap : taps_[a])
          scratch_.push_back(
              {outer.index * axes_[a].length + tap.index, outer.weight * tap.weight});
      }
      combined_.swap(scratch_);
    }
    return combined_;
  }

  // By channel.
  void Sample(Reals& values) {
    const Taps& taps = Combined();
    values.assign(shape_[1], 0);
    for (int64_t c = 0; c < shape_[1]; ++c) {
      const double* plane = Plane(c);
      for (const Tap& tap : taps) values[c] += tap.weight * plane[tap.index];
    }
  }

  // Puts the point's samples at the present taps in a result.
  void SampleInto(Reals& result) {
    Sample(centre_);
    for (int64_t c = 0; c < shape_[1]; ++c) result[Output(c)] = centre_[c];
  }

  Reals& Alternative(size_t index) {
    if (allowance_.alternatives.size() == index)
      allowance_.alternatives.push_back(allowance_.golden);
    return allowance_.alternatives[index];
  }

  // A kernel that stores its coordinates may well compute its cubic weights in that type too.
  void MoveGolden() {
    if (rules_.mode == Mode::kCubic) {
      for (size_t a = 0; a < rank_; ++a)
        axes_[a].StoredCubicTapsAt(places_[a].at, stored_, taps_[a]);
      SampleInto(Alternative(0));
      for (size_t a = 0; a < rank_; ++a) axes_[a].TapsAt(places_[a].at, taps_[a]);
    }
    SampleInto(allowance_.golden);
  }

  void AddOtherPicks() {
    std::vector<size_t> doubtful;
    for (size_t a = 0; a < rank_; ++a) {
      const auto [at, doubt] = places_[a];
      if (std::rint(at - doubt) != std::rint(at + doubt)) doubtful.push_back(a);
    }
    // A tie in float64 may be none in exact arithmetic, so even the one choice may be new.
    for (size_t choice = 0; choice < size_t{1} << doubtful.size(); ++choice) {
      for (size_t bit = 0; const size_t a : doubtful) {
        const double side = (choice >> bit++) % 2 == 0 ? -1 : 1;
        axes_[a].TapsAt(places_[a].at + side * places_[a].doubt, taps_[a]);
      }
      SampleInto(Alternative(choice));
    }
  }

  void AddInterpolation() {
    const bool cubic = rules_.mode == Mode::kCubic;
    Sample(centre_);
    double shifts = 0;
    for (size_t a = 0; a < rank_; ++a) {
      for (const int side : {0, 1}) {
        axes_[a].TapsAt(places_[a].at + (2 * side - 1) * places_[a].doubt, taps_[a]);
        Sample(moved_[side]);
      }
      axes_[a].TapsAt(places_[a].at, taps_[a]);
      shifts += places_[a].doubt;
      for (int64_t c = 0; c < shape_[1]; ++c) {
        const double distance =
            std::max(std::abs(moved_[0][c] - centre_[c]), std::abs(moved_[1][c] - centre_[c]));
        if (std::isfinite(distance)) allowance_.radius.each[Output(c)] += distance;
      }
    }
    // Halfway between two pixels, the cubic weights' magnitudes add up to 11/8.
    const double gain = cubic ? std::pow(1.375, rank_) : 1;
    // The slope along one axis changes with the shift along another.
    const double error =
        static_cast<double>(rank_) * InterpolationError(subject_, cubic, cubic ? 4 : 2) +
        (rank_ > 1 ? 2 * shifts * shifts : 0);
    for (size_t a = 0; a < rank_; ++a) axes_[a].TapsAround(places_[a], taps_[a]);
    const Taps& around = Combined();
    for (int64_t c = 0; c < shape_[1]; ++c) {
      const double* plane = Plane(c);
      double largest = 0;
      for (const Tap& tap : around) {
        if (std::isfinite(plane[tap.index])) {
          largest = std::max(largest, std::abs(plane[tap.index]));
        } else {
          allowance_.may_be_nan.resize(allowance_.golden.size());
          allowance_.may_be_nan[Output(c)] = true;
        }
      }
      allowance_.radius.each[Output(c)] += error * gain * largest;
    }
  }

  const Subject& subject_;
  Rules rules_;
  Allowance allowance_;
  Reals x_;
  Reals grid_;
  Shape shape_;
  size_t rank_;
  int64_t plane_;
  int64_t points_;
  double unit_;
  bool is_reversed_;
  Stored stored_{&InfoOf(subject_.type)};
  std::vector<Axis> axes_;

  // The point at hand.
  int64_t image_ = 0;
  int64_t point_ = 0;
  std::vector<Place> places_;
  std::vector<Taps> taps_;
  Taps combined_;
  Taps scratch_;
  Reals centre_;
  Reals moved_[2];
};

}  // namespace

Allowance GridSampleAllowance(const Subject& subject) {
  const bool is_nearest = RulesOf(subject.node).mode == Mode::kNearest;
  return SampleBounds(subject, is_nearest ? subject.Widened() : subject.WithFloatPixels()).Take();
}

}  // namespace assay::runtime
