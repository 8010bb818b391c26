#pragma once

// Plans which nodes need more bits: it ranks them, finds a plan by simulation, and then has the SDK
// confirm it, widening more nodes or fewer as the SDK's results demand.

#include "workflows/porting/trials.h"

namespace assay::workflows {

class Planner {
 public:
  // Of `request`, the samples and the feed are set here. The arguments must outlive the planner.
  Planner(const runtime::Executor& original, const Recipe& recipe, const Samples& samples,
          analysis::SimulationRequest request, const Monitor& monitor);

  const analysis::Simulation& simulation() const { return simulation_; }
  // All but the host's nodes are narrow.
  const analysis::Widths& narrowest() const { return narrowest_; }
  analysis::Standing Simulate(const analysis::Widths& widths, const Aim& aim) const;

  // `sdk` may be null.
  analysis::Ladder Rank(const Aim& aim, const vendors::Sdk* sdk) const;
  // The lowest rung that passes in simulation. It may reorder the ladder.
  analysis::Climbed ClimbBySimulation(analysis::Ladder& ladder, const analysis::Try& simulate,
                                      bool is_final) const;

  struct Confirmed {
    vendors::Plan plan;
    analysis::Widths widths;
    Tried tried;
  };
  // The narrowest plan that was found to hold on the SDK, or else the one that came closest.
  Confirmed ClimbOnSdk(analysis::Ladder ladder, const Aim& aim, Trials& trials) const;

  vendors::Plan PlanOf(const analysis::Widths& widths) const;

 private:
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

// Of the multiply-adds in a run on these inputs, the share of the host's and of the plan's nodes.
double WideShare(const Recipe& recipe, const runtime::Executor& original, const TensorMap& inputs);

}  // namespace assay::workflows
