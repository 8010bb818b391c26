#pragma once

// Plans which nodes need more bits: it ranks them, finds a plan by simulation, and then has the SDK
// confirm it, widening more nodes or fewer as the SDK's results demand.

#include "workflows/porting/trials.h"

namespace assay::workflows {

// A try is a run of every sample, so their number must not grow with the model.
constexpr int kLeastPruningTries = 6;

class Planner {
 public:
  // Of `request`, the samples and the feed are set here. The arguments must outlive the planner.
  Planner(const runtime::Executor& original, const Recipe& recipe, const Samples& samples,
          analysis::SimulationRequest request, const Monitor& monitor);

  const analysis::Simulation& simulation() const { return simulation_; }
  // All but the host's nodes are narrow.
  const analysis::Widths& narrowest() const { return narrowest_; }
  analysis::Standing Simulate(const analysis::Widths& widths, const Aim& aim) const;

  analysis::Harms HarmsFor(const Aim& aim) const;
  // `sdk` may be null.
  analysis::Ladder LadderOf(const analysis::Harms& harms, const vendors::Sdk* sdk) const;
  analysis::Ladder Rank(const Aim& aim, const vendors::Sdk* sdk) const {
    return LadderOf(HarmsFor(aim), sdk);
  }
  // The lowest rung that passes in simulation. It may reorder the ladder.
  analysis::Climbed ClimbBySimulation(analysis::Ladder& ladder, const analysis::Try& simulate,
                                      const analysis::ClimbLimits& limits, int least_pruning) const;

  struct Confirmed {
    analysis::Ladder ladder;
    size_t rung;
    vendors::Plan plan;
    Tried tried;
  };
  // The narrowest plan that was found to hold on the SDK, or else the one that came closest.
  // `unplanned` is how the SDK stood without one.
  Confirmed ClimbOnSdk(analysis::Ladder ladder, const analysis::Standing& unplanned, const Aim& aim,
                       Trials& trials) const;
  // The same for a plan that is also `gain` dB better than an earlier one.
  Confirmed ClimbFurther(const Confirmed& earlier, double gain, Trials& trials) const;

  vendors::Plan PlanOf(const analysis::Widths& widths) const;

 private:
  std::pair<vendors::Plan, Tried> TryOnSdk(const analysis::Widths& widths, Trials& trials) const;
  Confirmed ConfirmedAt(const analysis::Ladder& ladder, const analysis::Climbed& climbed,
                        Trials& trials) const;

  const Recipe& recipe_;
  const Monitor& monitor_;
  runtime::Executor executor_;
  analysis::Simulation simulation_;
  analysis::Widths narrowest_;
};

// What is known of how the SDK computes, with the encodings that it has reported.
analysis::SimulationRequest SimulationOf(const vendors::Backend& backend, const Recipe& recipe,
                                         const Tried& tried);
bool FollowsPlans(const vendors::Backend& backend);
// Without a mode, int8 if the SDK has it, and else its first.
commands::BackendOptions WithNarrowMode(commands::BackendOptions options);

// Of the multiply-adds in a run on these inputs, the share of the host's nodes, of the plan's, and
// of those that the SDK's own model shows to be `wide`.
double WideShare(const Recipe& recipe, std::set<std::string> wide,
                 const runtime::Executor& original, const TensorMap& inputs);

}  // namespace assay::workflows
