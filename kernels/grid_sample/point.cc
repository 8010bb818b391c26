#include "kernels/grid_sample/point.h"

#include <cmath>

#include "base/shape.h"
#include "base/types.h"
#include "kernels/grid_sample/sample_routines.h"
#include "kernels/layout/copy.h"
#include "kernels/rounding/double_double.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/real.h"

namespace assay::kernels {
namespace {

using Mode = SamplingRules::Mode;
using Padding = SamplingRules::Padding;

// The coordinate nearest + direction * distance. Far outside, `nearest` is moved to a place that
// pads alike.
template <class Number>
struct Place {
  int64_t nearest;
  int direction;
  Number distance;
};

struct Axis {
  int64_t length;
  const SamplingRules& rules;

  double Centre() const { return static_cast<double>(length - 1) / 2; }
  double Half() const { return rules.align_corners ? Centre() : static_cast<double>(length) / 2; }
  int64_t Period() const {
    return std::max<int64_t>(2, rules.align_corners ? 2 * length - 2 : 2 * length);
  }

  // -1 for a tap that adds no term.
  int64_t Padded(int64_t index) const {
    if (rules.padding == Padding::kReflection) return Reflect(index, length, rules.align_corners);
    if (rules.padding == Padding::kBorder) return std::clamp<int64_t>(index, 0, length - 1);
    return index >= 0 && index < length ? index : -1;
  }

  bool GivesNan(double g) const {
    return std::isnan(g) || (std::isinf(g) && rules.padding == Padding::kReflection);
  }

  mpq_class Coordinate(double g) const {
    if (std::isinf(g)) return g < 0 ? -4 : length + 4;
    if (rules.clamps_point && std::abs(g) > 1) return g < 0 ? 0 : length - 1;
    return mpq_class(g) * Half() + Centre();
  }

  Place<Real> ExactPlace(double g) const {
    mpq_class p = Coordinate(g);
    if (rules.padding == Padding::kReflection) {
      // The period is even, so taking it away changes no tie.
      const mpq_class lowest(rules.align_corners ? 0 : -0.5);
      p -= Floor((p - lowest) / Period()) * Period();
      if (rules.reflects_before_rounding && 2 * (p - lowest) > Period())
        p = Period() + 2 * lowest - p;
    }
    mpz_class nearest = Floor(p + 0.5);
    if (nearest == p + 0.5 && nearest % 2 != 0) --nearest;
    const mpq_class offset = p - nearest;
    const int64_t beyond = 2 * length + 4;
    return {nearest < -4       ? -4
            : nearest > beyond ? beyond
                               : nearest.get_si(),
            sgn(offset), mpq_class(abs(offset))};
  }

  // Whether the product with Half() is exact in two parts, and the index arithmetic is exact.
  bool HasQuickPlace(double g) const {
    return length < kLongestAxis && std::abs(g * Half()) < kFarthestCoordinate &&
           (g == 0 || std::abs(g) > 0x1p-800);
  }

  // The offset's low part rounds only where the high part has not cancelled, so its sign is right.
  Place<DoubleDouble> QuickPlace(double g) const {
    const DoubleDouble from_centre = rules.clamps_point && std::abs(g) > 1
                                         ? DoubleDouble{std::copysign(Centre(), g)}
                                         : DoubleDouble::Product(g, Half());
    const double nearest = std::rint(from_centre.high + Centre());
    DoubleDouble offset = DoubleDouble::Sum(from_centre.high, Centre() - nearest);
    offset.AddToLow(from_centre.low);
    const double total = offset.high + offset.low;
    const int direction = total > 0 ? 1 : total < 0 ? -1 : 0;
    return {static_cast<int64_t>(nearest), direction, direction < 0 ? -offset : offset};
  }
};

// The sum over the spatial axes from `a` on.
template <class Number, class Read>
Number SumFrom(const Sampler& sampler, const std::vector<Place<Number>>& places, size_t a,
               int64_t offset, const Read& read) {
  if (a == places.size()) return read(offset);
  const Axis axis{sampler.x.shape()[2 + a], sampler.rules};
  const Place<Number>& place = places[a];
  const bool cubic = sampler.rules.mode == Mode::kCubic;
  Number weights[4];
  TapWeights(cubic, place.distance, weights);
  Number sum;
  for (int t = 0; t < (place.direction == 0 ? 1 : cubic ? 4 : 2); ++t) {
    const int64_t index = axis.Padded(place.nearest + int64_t{kTapSteps[t]} * place.direction);
    if (index >= 0)
      sum += weights[t] * SumFrom(sampler, places, a + 1, offset * axis.length + index, read);
  }
  return sum;
}

// A point's grid value for a spatial axis. The grid has the innermost first.
double GridValue(const Tensor& grid, int64_t image, int64_t point, int64_t axis) {
  return ReadDouble(grid, (image * grid.shape()[1] + point + 1) * grid.shape()[2] - 1 - axis);
}

std::vector<double> GridValues(const Tensor& grid, int64_t image, int64_t point) {
  std::vector<double> values(grid.shape()[2]);
  for (int64_t a = 0; a < std::ssize(values); ++a) values[a] = GridValue(grid, image, point, a);
  return values;
}

}  // namespace

int64_t Sampler::NearestPixel(int64_t image, int64_t point) const {
  int64_t pixel = 0;
  for (size_t a = 0; const double g : GridValues(grid, image, point)) {
    const Axis axis{x.shape()[2 + a++], rules};
    if (axis.GivesNan(g)) return kNotANumber;
    const Place<DoubleDouble> quick = axis.QuickPlace(axis.HasQuickPlace(g) ? g : 0);
    const bool is_clear = axis.HasQuickPlace(g) && quick.distance.high < 0.49;
    const int64_t index = axis.Padded(is_clear ? quick.nearest : axis.ExactPlace(g).nearest);
    pixel = pixel < 0 || index < 0 ? kOutside : pixel * axis.length + index;
  }
  return pixel;
}

int64_t Sampler::Taps() const {
  const int bits = rules.mode == Mode::kNearest ? 0 : rules.mode == Mode::kLinear ? 1 : 2;
  return int64_t{1} << (bits * (x.rank() - 2));
}

bool Sampler::TryListTerms(int64_t image, int64_t point, std::vector<Term>& terms) const {
  const bool cubic = rules.mode == Mode::kCubic;
  terms.assign(1, {0, DoubleDouble{1}});
  for (int64_t a = 0; a < grid.shape()[2]; ++a) {
    const double g = GridValue(grid, image, point, a);
    const Axis axis{x.shape()[2 + a], rules};
    if (!axis.HasQuickPlace(g)) return false;
    const Place<DoubleDouble> place = axis.QuickPlace(g);
    DoubleDouble weights[4];
    TapWeights(cubic, place.distance, weights);
    const size_t before = terms.size();
    for (int t = 0; t < (place.direction == 0 ? 1 : cubic ? 4 : 2); ++t) {
      const int64_t index = axis.Padded(place.nearest + int64_t{kTapSteps[t]} * place.direction);
      for (size_t i = 0; index >= 0 && i < before; ++i) {
        terms.push_back({terms[i].pixel * axis.length + index,
                         a == 0 ? weights[t] : terms[i].weight * weights[t]});
      }
    }
    terms.erase(terms.begin(), terms.begin() + static_cast<ptrdiff_t>(before));
  }
  return true;
}

void Sampler::Refine(int64_t image, int64_t channel, int64_t point, void* to,
                     Context& context) const {
  const std::vector<double> values = GridValues(grid, image, point);
  const auto places = [&]<class Number>(Place<Number> (Axis::*place)(double) const) {
    std::vector<Place<Number>> result;
    for (size_t a = 0; a < values.size(); ++a)
      result.push_back((Axis{x.shape()[2 + a], rules}.*place)(values[a]));
    return result;
  };
  bool is_quick = FitsFloat32(x.type()) || x.type() == DataType::kFloat64;
  for (size_t a = 0; a < values.size(); ++a) {
    const Axis axis{x.shape()[2 + a], rules};
    if (axis.GivesNan(values[a])) return WriteDouble({x.type()}, NAN, to);
    is_quick = is_quick && axis.HasQuickPlace(values[a]);
  }
  const int64_t plane = image * x.shape()[1] + channel;
  const auto read_quickly = [&](int64_t offset) { return DoubleDouble{ReadDouble(x, offset)}; };
  if (is_quick &&
      TryRound(SumFrom(*this, places(&Axis::QuickPlace), 0, plane, read_quickly), {x.type()}, to)) {
    ++context.counters.second_tier;
    return;
  }
  const auto read = [&](int64_t offset) { return Real::At(x, offset); };
  RoundExactly([&] { return SumFrom(*this, places(&Axis::ExactPlace), 0, plane, read); },
               {x.type()}, to, context);
}

}  // namespace assay::kernels
