#include "runtime/causes/search.h"

#include <algorithm>
#include <cmath>

#include "base/attempt.h"
#include "runtime/allowance/reals.h"
#include "runtime/causes/table.h"

namespace assay::runtime {
namespace {

// PyTorch's antialiased bicubic resize is three attributes away from ONNX's cubic one.
constexpr int kMostRounds = 3;
// Two changes may fit where neither comes closer alone, so the second round goes on from as many
// guesses as this many elements allow. A count, and not a time, keeps the answer the same
// everywhere.
constexpr int64_t kElementsPerRound = int64_t{1} << 19;
// A cause removes much of the error. Otherwise any change would do for a result that barely fails.
constexpr double kMostLeft = 0.6;
// Causes whose errors lie within this factor cannot be told apart.
constexpr double kEqualFit = 1.1;

struct Candidate {
  Settings settings;
  int breadth = 0;
  double error = INFINITY;
};

std::string KeyOf(const Settings& settings) {
  std::set<std::string> texts;
  for (const Setting& setting : settings) texts.insert(setting.Text());
  std::string key;
  for (const std::string& text : texts) key += text + '\n';
  return key;
}

class Search {
 public:
  Search(const Case& failure, Budget& budget)
      : case_(failure), budget_(budget), original_(failure.ErrorOf(failure.Outputs({}))) {}

  Explanation Run() {
    std::vector<Candidate> starts = {{{}, 0, original_}};
    Candidate best = starts[0];
    for (int round = 0; round < kMostRounds && !starts.empty(); ++round) {
      candidates_.clear();
      // Broad guesses cost many runs, and could only imitate a plain one that is clearly right.
      for (const bool are_broad : {false, true}) {
        for (const Candidate& start : starts) {
          if (!are_broad || &start == starts.data()) Extend(start, are_broad);
        }
        Explanation found = Closest();
        if (!found.causes.empty() && (are_broad || 3 * found.error_after < original_)) return found;
      }
      if (!candidates_.empty() && candidates_[0].error < best.error) best = candidates_[0];
      starts = NextStarts(round, starts[0].error);
    }
    if (!(best.error < kMostLeft * original_)) return {{}, {}, original_, original_};
    return {{}, best.settings, original_, best.error};
  }

 private:
  bool IsLone() const { return case_.model.graph.nodes.size() == 1; }

  void Extend(const Candidate& start, bool are_broad) {
    const std::optional<Model> model = case_.Edited(start.settings);
    if (!model) return;
    const Tensors outputs = case_.run(*model);
    std::string found;  // The name of a setting that has removed nearly all of the error.
    for (const Guess& guess : GuessesFor(case_, *model)) {
      if ((guess.breadth >= kBroad) != are_broad) continue;
      // Among many nodes, it then only remains to try that setting on the others.
      if (!found.empty() && guess.name != found && model->graph.nodes.size() > 32) continue;
      if (std::chrono::steady_clock::now() > budget_.deadline) {
        ++budget_.skipped;
        continue;
      }
      const auto is_changed = [&](const Setting& setting) {
        return setting.target == guess.target && setting.name == guess.name;
      };
      if (std::ranges::any_of(start.settings, is_changed)) continue;
      ++budget_.tried;
      Candidate candidate{start.settings, start.breadth + guess.breadth};
      const Settings changes = guess.make(start.settings, outputs);
      candidate.settings.insert(candidate.settings.end(), changes.begin(), changes.end());
      if (changes.empty() || !tried_.insert(KeyOf(candidate.settings)).second) continue;
      candidate.error = case_.ErrorOf(case_.Outputs(candidate.settings));
      // A change that changes nothing would only crowd out the others.
      if (candidate.error == start.error || std::isinf(candidate.error)) continue;
      if (10 * candidate.error < start.error) found = guess.name;
      candidates_.push_back(std::move(candidate));
    }
  }

  // The closest candidates, if they fit.
  Explanation Closest() {
    constexpr size_t kMostJudged = 4;
    std::ranges::stable_sort(candidates_, {}, &Candidate::error);
    std::vector<Candidate> fitting;
    size_t misses = 0;
    for (const Candidate& candidate : candidates_) {
      // Below float32's own rounding, a smaller error means nothing.
      const bool is_worse =
          !fitting.empty() && candidate.error > kEqualFit * fitting[0].error + 0x1p-24;
      if (is_worse || misses == kMostJudged || !(candidate.error < kMostLeft * original_)) break;
      const std::optional<Model> model = case_.Edited(candidate.settings);
      if (model && case_.fits(*model)) {
        fitting.push_back(candidate);
      } else {
        ++misses;
      }
    }
    if (fitting.empty()) return {};
    std::ranges::stable_sort(fitting, {}, &Candidate::breadth);
    while (fitting.size() > 1 && fitting.back().breadth >= kBroad) fitting.pop_back();
    Explanation explanation{{}, {}, original_, fitting[0].error};
    for (const Candidate& candidate : fitting) explanation.causes.push_back(candidate.settings);
    return explanation;
  }

  // A lone node's guesses are few and cheap. Among several nodes, only progress is followed.
  std::vector<Candidate> NextStarts(int round, double error) const {
    int64_t elements = 1;
    for (const auto& [name, input] : case_.inputs) elements = std::max(elements, input.size());
    for (const Tensor& output : case_.actual) elements = std::max(elements, output.size());
    const auto most = static_cast<size_t>(
        IsLone() && round == 0 ? std::clamp<int64_t>(kElementsPerRound / elements, 2, 32) : 2);
    std::vector<Candidate> starts;
    for (const Candidate& candidate : candidates_) {
      const bool is_progress = candidate.error < 0.9 * error;
      const bool is_attribute = candidate.settings.back().origin != Origin::kSlip;
      if (starts.size() < most && (is_progress || (IsLone() && is_attribute)))
        starts.push_back(candidate);
    }
    return starts;
  }

  const Case& case_;
  Budget& budget_;
  double original_;
  std::set<std::string> tried_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::optional<Model> Case::Edited(const Settings& settings) const {
  Model edited = model;
  const bool applies = Succeeds([&] {
    for (const Setting& setting : settings) edited = With(edited, setting);
  });
  return applies ? std::optional(std::move(edited)) : std::nullopt;
}

Tensors Case::Outputs(const Settings& settings) const {
  const std::optional<Model> edited = Edited(settings);
  Tensors outputs;
  // A guess can ask for any size, as one that scales the input with a Resize's ratio does.
  if (edited) SucceedsIfAffordable([&] { outputs = run(*edited); });
  return outputs;
}

double Case::ErrorOf(const Tensors& outputs) const {
  if (!SameShapes(outputs, actual)) return INFINITY;
  double total = 0;
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Reals own = RealsOf(outputs[k]);
    const Reals theirs = RealsOf(actual[k]);
    double error = 0;
    double size = 0;
    double lost = 0;  // The elements that are finite on one side only.
    for (size_t i = 0; i < own.size(); ++i) {
      const double distance = std::abs(own[i] - theirs[i]);
      error += std::isfinite(distance) ? distance : 0;
      size += std::isfinite(theirs[i]) ? std::abs(theirs[i]) : 0;
      lost += std::isfinite(own[i]) != std::isfinite(theirs[i]) ? 1 : 0;
    }
    if (error + lost > 0)
      total += (size > 0 ? error / size : 1) + lost / static_cast<double>(own.size());
  }
  return total / static_cast<double>(outputs.size());
}

Explanation FindCauses(const Case& failure, Budget& budget) {
  // Many a guess gives zeros, so those are no evidence for one.
  const auto is_zero = [](const Tensor& x) {
    return x.size() > 1 && std::ranges::count(RealsOf(x), 0.0) == x.size();
  };
  if (std::ranges::all_of(failure.actual, is_zero)) return {{}, {}, 1, 1};
  return Search(failure, budget).Run();
}

bool SameShapes(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, {}, &Tensor::shape, &Tensor::shape);
}

}  // namespace assay::runtime
