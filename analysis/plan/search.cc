#include "analysis/plan/search.h"

#include <algorithm>
#include <deque>
#include <utility>

namespace assay::analysis {
namespace {

// A ruined or a perfect result says little about how far away the aim is.
constexpr double kLongestStride = 20;

Climbed LowestRung(const Ladder& ladder, const Try& attempt, const ClimbLimits& limits) {
  // The answer lies from `low` to `high`. All that was tried below failed, and `high` has passed.
  size_t low = 0;
  const size_t top = ladder.LastRungWithin(limits.most_cost);
  size_t high = top + 1;
  std::optional<Climbed> best;
  int streak = 0;  // Of tries on the same side of the aim.
  bool has_just_passed = false;
  size_t rung = std::min(limits.start, top);
  for (int tries = 1;; ++tries) {
    Standing standing = attempt(ladder.WidthsAt(rung));
    if (std::isfinite(limits.reserve_cost)) {
      const double bought =
          ladder.SqnrFor(ladder.CostAt(rung) + limits.reserve_cost) - ladder.SqnrAt(rung);
      standing.margin += std::max(standing.reserve - bought, 0.0);
    }
    streak =
        std::exchange(has_just_passed, standing.Passes()) == standing.Passes() ? streak + 1 : 1;
    if (standing.Passes()) {
      high = rung;
    } else {
      low = rung + 1;
    }
    const bool has_passed = high <= top;
    if (standing.Passes() || !best || (!has_passed && standing.margin > best->standing.margin))
      best = {rung, standing};
    if (low == high) return *best;
    if (has_passed) {
      const size_t enough = ladder.RungWith(ladder.SqnrAt(high) - best->standing.margin);
      const double saving = ladder.CostAt(high) - ladder.CostAt(std::max(low, enough));
      if (tries >= limits.tries || saving < limits.saving) return *best;
    }

    // The ladder predicts how the error changes. Each miss on the same side lengthens the stride.
    double stride = std::clamp(limits.margin - standing.margin, -kLongestStride, kLongestStride);
    if (!standing.Passes()) stride = std::max(stride, 1.0);
    rung = ladder.RungWith(ladder.SqnrAt(rung) + stride * std::pow(1.5, streak - 1));
    if (has_passed && low > 0 && (streak > 1 || rung < low || rung >= high))
      rung = (low + high) / 2;
    if (!has_passed && tries >= limits.tries) rung = top;
    rung = std::clamp(rung, low, high - 1);
  }
}

}  // namespace

Climbed Climb(Ladder& ladder, const Try& attempt, const ClimbLimits& limits) {
  const Climbed direct = LowestRung(ladder, attempt, limits);
  if (!direct.standing.Passes() || direct.rung == 0) return direct;
  const double cost = ladder.CostAt(direct.rung);
  const Ladder detour = ladder.WithDetour(direct.rung);
  if (detour.WidthsAt(direct.rung) == ladder.WidthsAt(direct.rung)) return direct;
  ClimbLimits again = limits;
  again.start = detour.RungWith(ladder.SqnrAt(direct.rung) - direct.standing.margin);
  if (detour.CostAt(again.start) >= cost - limits.saving) return direct;
  again.tries = limits.tries / 2;
  again.most_cost = cost - limits.saving;
  const Climbed around = LowestRung(detour, attempt, again);
  if (!around.standing.Passes()) return direct;
  ladder = detour;
  return around;
}

Climbed Prune(Ladder& ladder, Climbed climbed, const Try& attempt, int tries, double most_loss) {
  if (!climbed.standing.Passes() || climbed.rung < 2) return climbed;
  const double least_sqnr = climbed.standing.sqnr - most_loss;
  // Runs of steps, the largest first. The last step is needed, or the rung below would have passed.
  std::deque<std::pair<size_t, size_t>> runs = {{0, climbed.rung - 1}};
  while (!runs.empty() && tries-- > 0) {
    const auto [first, last] = runs.front();
    runs.pop_front();
    const size_t count = last - first;
    Ladder without = ladder.WithPostponed(first, last, climbed.rung);
    const Standing standing = attempt(without.WidthsAt(climbed.rung - count));
    if (standing.Passes() && (std::isinf(most_loss) || standing.sqnr >= least_sqnr)) {
      ladder = std::move(without);
      climbed = {climbed.rung - count, standing};
      for (auto& run : runs) {
        if (run.first >= last) run = {run.first - count, run.second - count};
      }
    } else if (count > 1) {
      runs.emplace_back(first + count / 2, last);
      runs.emplace_back(first, first + count / 2);
    }
  }
  return climbed;
}

}  // namespace assay::analysis
