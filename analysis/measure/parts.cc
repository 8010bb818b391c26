#include "analysis/measure/parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace assay::analysis {
namespace {

// Up to this many channels may each have a unit of their own. More than that are classes or
// features, which share one.
constexpr size_t kFewChannels = 16;

// The largest of n normal errors is about sqrt(2 ln n) standard deviations. In a sum of k squares
// it adds 2 ln n to the k that are expected.
double ChanceAmong(size_t peers, double elements) {
  return 10 * std::log10(1 + 2 * std::log(static_cast<double>(peers)) / elements);
}

// Whether the `low` parts, of `elements` values each and at most of the size `top`, lie too far
// below the `high` others to be of their kind. `next` and `typical` are the others' least size and
// their RMS.
bool StandApart(size_t low, double elements, double top, size_t high, double next, double typical) {
  // If r values of a smooth distribution fall below `top` on average, one does and none falls in
  // the 15 times wider range above it with a chance of r exp(-16 r), which is at most 2.3%.
  if (next >= 16 * top) return true;
  // A value of the others' kind falls between 0 and `top` with a chance of about top / typical / 2.
  // By Markov's inequality, 20 times the expected number do so with a chance of at most 5%. Parts
  // of many values pass that test at any ratio, so it also has to cost 3 of an integer's 8 bits.
  const double expected = static_cast<double>(high) * std::pow(top / typical, elements) / 2;
  return typical >= 8 * top && static_cast<double>(low) >= 20 * expected;
}

class PartJudge {
 public:
  PartJudge(const Division& division, WorstPart& worst)
      : division_(division), parts_(division.parts), worst_(worst), whole_(Sum(parts_)) {}

  void Judge() {
    std::vector<size_t> scores;
    std::vector<size_t> alike;
    const bool have_own_scales =
        division_.has_pieces || (!division_.is_pooled && parts_.size() <= kFewChannels);
    for (size_t k = 0; k < parts_.size(); ++k) {
      const Moments& part = parts_[k];
      if (part.count == 0) continue;
      const bool is_small = part.count < (division_.has_pieces ? 2 : kSmallPart);
      if (!is_small && part.HoldsScores()) {
        scores.push_back(k);
      } else if (part.signal == 0 || (!is_small && have_own_scales)) {
        Note(k, OwnSqnr(part), is_small ? ChanceAmong(parts_.size(), part.count) : 0);
      } else if (division_.has_pieces) {
        Note(k, Sqnr(std::max(part.signal, 1.0), part.noise), 0);
      } else {
        alike.push_back(k);
      }
    }
    JudgeScores(scores);
    JudgeByKind(alike);
  }

 private:
  std::string NameOf(size_t k) const {
    if (division_.has_pieces) return fmt::format("piece {} along axis {}", k, division_.axis);
    if (division_.axis == 1) return fmt::format("channel {}", k);
    return fmt::format("slice {} of axis {}", k, division_.axis);
  }

  void Note(size_t k, double sqnr, double chance) {
    if (sqnr + chance < worst_.Score()) worst_ = {sqnr, chance, NameOf(k)};
  }

  // A part that is mostly zero has no scale of its own, and is measured against the whole. So is a
  // channel that training has switched off: one below 2^-20 of both the whole and 1, which is 16
  // roundings of float32.
  double OwnSqnr(const Moments& part) const {
    const bool is_zero =
        2 * part.zeros > part.count || part.Power() < 0x1p-40 * std::min(whole_.Power(), 1.0);
    const double least = is_zero ? whole_.Power() * part.count : 0;
    return Sqnr(std::max(part.signal, least), part.noise);
  }

  // Scores share the unit 1, so a class that is weak throughout matters little. They are judged
  // together, and each alone only where one side is confident.
  void JudgeScores(const std::vector<size_t>& scores) {
    if (scores.empty()) return;
    Moments all;
    for (const size_t k : scores) all += parts_[k];
    const bool are_faint = division_.excuses_faint_scores && all.not_faint == 0;
    const double sqnr = are_faint ? Sqnr(all.count, all.noise) : OwnSqnr(all);
    if (sqnr < worst_.Score()) {
      worst_ = {sqnr, 0, NameOf(scores[0])};
      if (scores.size() > 1)
        worst_.name += fmt::format(", taken with {} more of scores,", scores.size() - 1);
    }
    // A class's confident scores may all belong to one object and share one error, so they count
    // as a single element here.
    for (const size_t k : scores)
      Note(k, Sqnr(parts_[k].confident, parts_[k].confident_noise), ChanceAmong(scores.size(), 1));
  }

  // A part may be near zero by chance, as some of a classifier's logits always are. So these take
  // their scale from all parts of their kind, and a gap in size shows where a kind ends.
  void JudgeByKind(std::vector<size_t> order) {
    std::ranges::stable_sort(order, {}, [&](size_t k) { return parts_[k].Power(); });
    // A few values do not prove that a part's scale is below 1, which is that of scores.
    const auto power_of = [&](size_t k) {
      return std::max(parts_[k].Power(), parts_[k].count < kSmallPart ? 1.0 : 0.0);
    };
    std::vector<double> power_from(order.size() + 1);
    for (size_t i = order.size(); i-- > 0;) power_from[i] = power_from[i + 1] + power_of(order[i]);
    double kind_power = 0;
    for (size_t first = 0, end = 1; end <= order.size(); ++end) {
      const size_t last = order[end - 1];
      const size_t rest = order.size() - end;
      kind_power += power_of(last);
      if (rest > 0 && (power_of(order[end]) <= power_of(last) ||
                       !StandApart(end - first, parts_[last].count, std::sqrt(power_of(last)), rest,
                                   std::sqrt(power_of(order[end])),
                                   std::sqrt(power_from[end] / static_cast<double>(rest)))))
        continue;
      const size_t peers = end - first;
      const double power = std::exchange(kind_power, 0) / static_cast<double>(peers);
      for (; first < end; ++first) {
        const Moments& part = parts_[order[first]];
        Note(order[first], std::max(OwnSqnr(part), Sqnr(power * part.count, part.noise)),
             ChanceAmong(peers, part.count));
      }
    }
  }

  const Division& division_;
  const std::vector<Moments>& parts_;
  WorstPart& worst_;
  Moments whole_;
};

}  // namespace

void FindWorstPart(const Division& division, WorstPart& worst) {
  PartJudge(division, worst).Judge();
}

}  // namespace assay::analysis
