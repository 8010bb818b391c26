#include "runtime/passes/rewrites/rules/sample_axis.h"

#include <gmpxx.h>

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

using Mode = kernels::SamplingRules::Mode;
using Padding = kernels::SamplingRules::Padding;

// The least Number above `bound`, or at it if `may_equal`.
template <class Number>
double LeastAbove(const mpq_class& bound, bool may_equal) {
  constexpr Number kInfinity = INFINITY;
  Number least = std::nextafter(static_cast<Number>(bound.get_d()), -kInfinity);
  while (may_equal ? least < bound : least <= bound) least = std::nextafter(least, kInfinity);
  // Hardware that flushes subnormals would take the number just above zero for zero.
  return least > 0 ? std::max(least, std::numeric_limits<Number>::min()) : least;
}

}  // namespace

SampleAxis::SampleAxis(const Term& grid, int64_t length, const kernels::SamplingRules& rules)
    : grid_(Widened(grid)), length_(length), rules_(rules) {
  // In grid values, reflection has a period of 4. Subtracting the nearest multiple of 4 is exact,
  // and leaves a value in [-2, 2], or one rounding beyond.
  if (Reflects()) grid_ = grid_ - 4.0 * Apply("Floor", grid_ * 0.25 + 0.5);
}

bool SampleAxis::Reflects() const { return rules_.padding == Padding::kReflection && length_ > 1; }
double SampleAxis::Centre() const { return static_cast<double>(length_ - 1) / 2; }
double SampleAxis::Half() const { return Centre() + (rules_.align_corners ? 0 : 0.5); }
double SampleAxis::Period() const { return 4 * Half(); }
int64_t SampleAxis::Reach() const { return rules_.mode == Mode::kCubic ? 2 : 1; }

int64_t SampleAxis::Padded(int64_t index) const {
  if (Reflects()) return kernels::Reflect(index, length_, rules_.align_corners);
  const int64_t inside = std::clamp<int64_t>(index, 0, length_ - 1);
  return rules_.padding == Padding::kZeros && inside != index ? -1 : inside;
}

// Beyond the reach every tap is padding, so nothing changes there.
Term SampleAxis::Coordinate() const {
  const Term place = grid_ * Half() + Centre();
  const auto reach = static_cast<double>(Reach());
  return Reflects() ? place : Clip(place, -reach, 2 * Centre() + reach);
}

Term SampleAxis::Place() const {
  if (!Reflects()) return Coordinate();
  const Term inside = Clip(grid_, -1, 1);
  return (inside + inside - grid_) * Half() + Centre();
}

// The rounded coordinate may fall on the other side of a tie. So it only picks the two candidates,
// and the grid value itself is compared with the exact boundary between them.
Term SampleAxis::Nearest() const {
  const int64_t lowest = Reflects() ? -length_ : -1;
  const int64_t highest = Reflects() ? 2 * length_ : length_;
  std::vector<double> boundaries;
  for (int64_t below = lowest; below <= highest; ++below) {
    const mpq_class tie =
        Half() == 0 ? mpq_class(below < 0 ? -1 : 1) : (mpq_class(below) + 0.5 - Centre()) / Half();
    const bool goes_up =
        (rules_.reflects_before_rounding && Reflects() ? Padded(below + 1) : below + 1) % 2 == 0;
    boundaries.push_back(grid_.type() == kFloat64 ? LeastAbove<double>(tie, goes_up)
                                                  : LeastAbove<float>(tie, goes_up));
  }
  const Term below = Apply("Floor", Coordinate());
  if (Half() == 0) return below;
  const Term table = grid_.formula().Numbers(grid_.type(), {std::ssize(boundaries)}, boundaries);
  const Term boundary = Apply("Gather", table, Cast(below - static_cast<double>(lowest), kInt32));
  return below + 1.0 - Cast(Apply("Less", grid_, boundary), grid_.type());
}

SampleAxis::Tap SampleAxis::TapAt(const Term& index, const Term& weight) const {
  if (Reflects()) {
    // The half keeps the quotient's rounding away from whole numbers.
    const Term within = index - Period() * Apply("Floor", (index + 0.5) / Period());
    return {Apply("Min", within, Period() - (rules_.align_corners ? 0 : 1) - within), weight};
  }
  const Term inside = Clip(index, 0, 2 * Centre());
  return {inside, rules_.padding == Padding::kZeros ? Times(weight, Hat(index - inside)) : weight};
}

std::vector<SampleAxis::Tap> SampleAxis::Taps() const {
  if (rules_.mode == Mode::kNearest) return {TapAt(Nearest(), {})};
  grid_.formula().AddsRounding();
  const Term place = Coordinate();
  const Term below = Apply("Floor", place);
  const Term t = place - below;
  const Term rest = 1.0 - t;
  if (rules_.mode == Mode::kLinear) return {TapAt(below, rest), TapAt(below + 1.0, t)};
  const Term outer = -0.75 * t * rest;
  const auto inner = [](const Term& near, const Term& far) {
    return far * (1.0 + near * (1.0 - 1.25 * near));
  };
  return {TapAt(below - 1.0, outer * rest), TapAt(below, inner(t, rest)),
          TapAt(below + 1.0, inner(rest, t)), TapAt(below + 2.0, outer * t)};
}

}  // namespace assay::runtime::rewrites
