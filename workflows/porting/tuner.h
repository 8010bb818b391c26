#pragma once

// Improves one recipe step by step: it rewrites, cures, tries the SDK's settings and plans. It is
// given no sample that will sign the result off.

#include "analysis/cures/cures.h"
#include "workflows/port.h"
#include "workflows/porting/planner.h"

namespace assay::workflows {

class Tuner {
 public:
  // Each step is noted in the report. All but the samples must outlive it.
  Tuner(const commands::Port& request, const runtime::Executor& executor, const Samples& samples,
        vendors::Backend& backend, Journal& journal, PortReport& report, const Monitor& monitor);

  // Goes on until the aim is met, or nothing is left to try.
  void Tune();
  // These two change the recipe, and return false if they cannot.
  bool Widen(double gain);                         // Until the error is that many dB smaller.
  bool Avoid(const std::set<std::string>& nodes);  // Those that the SDK computes wrongly.

  const Recipe& recipe() const { return best_; }
  const Tried& tried() const { return tried_; }

 private:
  std::vector<std::string> FirstSettings() const;
  void Start(Recipe recipe, const std::string& name, const std::string& description);
  void Note(const std::string& name, const std::string& description, const Tried& tried,
            bool is_kept);
  // Tries the recipe, and takes it if it is better.
  void Consider(const Recipe& recipe, const std::string& name, const std::string& description);

  Planner PlannerOf(const Recipe& recipe, const Tried& tried, const Samples& samples) const;
  struct Outlook {
    double sqnr;  // That a plan of the usual cost would reach.
    analysis::Ailments ailments;
  };
  Outlook OutlookOf(const Recipe& recipe, const Tried& tried) const;
  const Outlook& OwnOutlook();
  bool NeedsPlan() const { return !tried_.standing.Passes() && FollowsPlans(backend_); }

  bool IsSuspicious() const;
  std::vector<commands::Rewrite> WaysToRewrite() const;
  bool Rewrite();  // Returns whether it has started anew from another model.
  Json Rewritten(commands::Rewrite rewrite, const std::string& key);

  void Improve();
  void TryCures(bool for_plan);
  std::optional<analysis::Cured> CurePart(const analysis::Cure& cure, size_t part,
                                          const analysis::Ailments& ailments) const;
  void TrySettings();
  void Plan();
  void TakePlan(const Planner::Confirmed& confirmed, const std::string& name, bool is_better);

  const commands::Port& request_;
  const runtime::Executor& executor_;
  Samples all_;
  std::vector<size_t> withheld_;  // The numbers of those that steer, but calibrate no try.
  DividedSamples samples_;        // Those that steer.
  Aim aim_;
  vendors::Backend& backend_;
  Journal& journal_;
  PortReport& report_;
  const Monitor& monitor_;
  std::optional<Trials> trials_;
  Recipe best_;
  // All of these are of the best recipe.
  Tried tried_;
  std::optional<Outlook> outlook_;
  std::optional<Planner> planner_;
  std::optional<Planner::Confirmed> confirmed_;
  bool has_rewritten_ = false;
  std::set<std::string> faulty_;  // The nodes that stay in float whatever the plan.
};

}  // namespace assay::workflows
