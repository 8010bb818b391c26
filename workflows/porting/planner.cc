#include "workflows/porting/planner.h"

#include <algorithm>
#include <cmath>

#include "runtime/passes/rewrites/cost.h"

namespace assay::workflows {
namespace {

using analysis::Climbed;
using analysis::Ladder;
using analysis::Standing;
using analysis::Widths;
using runtime::Precision;

// A small model gets as many simulations as take about a second.
constexpr int kMostPruningTries = 200;
constexpr double kElementsForPruning = 1e8;
// A task's share moves in jumps, and would let a step go by luck, so the SQNR must stay too.
constexpr double kMostLoss = 0.5;

// In dB. An SDK's results scatter by about this much from one plan to the next.
constexpr double kScatter = 0.5;
// A ruined result says little about how far away the aim is.
constexpr double kMostGuessedGain = 20;

analysis::ClimbLimits RoughlyFrom(size_t rung, double reserve_cost = INFINITY) {
  return {
      .start = rung, .tries = 5, .margin = kScatter, .saving = 0.03, .reserve_cost = reserve_cost};
}

std::set<std::string> LabelsOnHost(const Recipe& recipe) {
  std::set<std::string> labels;
  for (const Part& part : recipe.parts) {
    for (const runtime::Node& node : part.model.graph.nodes) {
      if (part.is_on_host) labels.insert(node.Label());
    }
  }
  return labels;
}

analysis::SimulationRequest WithSamples(analysis::SimulationRequest request,
                                        const runtime::Executor& executor, const Recipe& recipe,
                                        const Samples& samples, const Monitor& monitor) {
  request.feed = samples.feed();
  request.cancelled = monitor.cancelled;
  for (size_t i = 0; i < samples.size(); ++i)
    request.samples.push_back(
        InputsOf(executor.model().graph, recipe.InNewForms(samples.Inputs(i))));
  ShowProgress(monitor, 0, 0, "calibrating the simulation");
  return request;
}

}  // namespace

Planner::Planner(const runtime::Executor& original, const Recipe& recipe, const Samples& samples,
                 analysis::SimulationRequest request, const Monitor& monitor)
    : recipe_(recipe),
      monitor_(monitor),
      executor_(recipe.Whole(original.model().graph), original.options()),
      simulation_(executor_, WithSamples(std::move(request), executor_, recipe, samples, monitor)) {
  const std::set<std::string> on_host = LabelsOnHost(recipe);
  for (const runtime::Node* node : simulation_.nodes())
    narrowest_.push_back(on_host.contains(node->Label()) ? Precision::kFloat32
                                                         : simulation_.request().precision);
}

Standing Planner::Simulate(const Widths& widths, const Aim& aim) const {
  const std::optional<std::vector<TensorMap>> outputs = simulation_.Outputs(widths);
  if (!outputs) return {};
  return aim.Read([&](size_t i) { return recipe_.InOldForms(outputs->at(i)); });
}

analysis::Harms Planner::HarmsFor(const Aim& aim) const {
  analysis::DecisionFinder find_decisions;
  if (aim.TellsDecisions()) {
    find_decisions = [&, find = aim.scorer().DecisionFinder()](const TensorMap& outputs) {
      return find(recipe_.InOldForms(outputs));
    };
  }
  return MeasureHarms(simulation_, {.weighs_parts = aim.WeighsParts(),
                                    .find_decisions = find_decisions,
                                    .chance_of_clipping = aim.ChanceOfClipping(),
                                    .on_progress = [&](int64_t done, int64_t total) {
                                      ShowProgress(monitor_, done, total, "ranking the nodes");
                                    }});
}

Ladder Planner::LadderOf(const analysis::Harms& harms, const vendors::Sdk* sdk) const {
  return {simulation_, harms, narrowest_, sdk != nullptr && sdk->tuning.has_int16};
}

Climbed Planner::ClimbBySimulation(Ladder& ladder, const analysis::Try& simulate,
                                   const analysis::ClimbLimits& limits, int least_pruning) const {
  int count = 0;
  const auto attempt = [&](const Widths& widths) {
    ShowProgress(monitor_, 0, 0, fmt::format("simulating plan {}", ++count));
    return simulate(widths);
  };
  const Climbed climbed = Climb(ladder, attempt, limits);
  const double elements =
      ladder.elements() * static_cast<double>(simulation_.request().samples.size());
  const auto affordable = static_cast<int>(
      std::min<double>(kElementsForPruning / std::max(elements, 1.0), kMostPruningTries));
  return Prune(ladder, climbed, attempt, std::max(affordable, least_pruning), kMostLoss);
}

// Few models mix 8 and 16 bits, so an SDK that fails on that may still take the nodes in float.
std::pair<vendors::Plan, Tried> Planner::TryOnSdk(const Widths& widths, Trials& trials) const {
  Recipe recipe = recipe_;
  recipe.plan = PlanOf(widths);
  const std::string what = fmt::format("{} nodes wide", recipe.plan.size());
  const Tried tried = trials.Try(recipe, what);
  if (tried.failure.empty() || recipe.plan.int16().empty()) return {recipe.plan, tried};
  recipe.plan = vendors::Plan(recipe.plan.keep());
  return {recipe.plan, trials.Try(recipe, what + ", in float")};
}

// The climb has tried that rung, so this takes no conversion.
Planner::Confirmed Planner::ConfirmedAt(const Ladder& ladder, const Climbed& climbed,
                                        Trials& trials) const {
  auto [plan, tried] = TryOnSdk(ladder.WidthsAt(climbed.rung), trials);
  tried.standing = climbed.standing;
  return {ladder, climbed.rung, plan, tried};
}

Planner::Confirmed Planner::ClimbOnSdk(Ladder ladder, const Standing& unplanned, const Aim& aim,
                                       Trials& trials) const {
  const auto simulate = [&](const Widths& widths) { return Simulate(widths, aim); };
  size_t guess = ladder.RungWith(ladder.SqnrAt(0) - std::max(unplanned.margin, -kMostGuessedGain));
  const double reserve_cost = aim.WorthOfReserve();
  if (!simulation_.request().corrects_biases)
    guess =
        ClimbBySimulation(ladder, simulate, RoughlyFrom(guess, reserve_cost), /*least_pruning=*/0)
            .rung;
  const auto attempt = [&](const Widths& widths) {
    return TryOnSdk(widths, trials).second.standing;
  };
  Climbed climbed = Climb(ladder, attempt, RoughlyFrom(guess, reserve_cost));
  // If the SDK needs far more than the simulation, a few nodes do worse there than rounding would.
  // The ladder does not know which, so most steps on the way to them were in vain.
  if (ladder.CostAt(climbed.rung) > 2 * ladder.CostAt(guess) + 0.25)
    climbed = Prune(ladder, climbed, attempt, kLeastPruningTries, INFINITY);
  return ConfirmedAt(ladder, climbed, trials);
}

Planner::Confirmed Planner::ClimbFurther(const Confirmed& earlier, double gain,
                                         Trials& trials) const {
  Ladder ladder = earlier.ladder;
  const auto attempt = [&](const Widths& widths) {
    const Standing standing = TryOnSdk(widths, trials).second.standing;
    // A task's share moves in jumps, so only the SQNR shows such a gain.
    return Standing{standing.sqnr - earlier.tried.standing.sqnr - gain, standing.sqnr};
  };
  const size_t start = ladder.RungWith(ladder.SqnrAt(earlier.rung) + gain + kScatter);
  const Climbed climbed = Climb(ladder, attempt, RoughlyFrom(start));
  return ConfirmedAt(ladder, climbed, trials);
}

vendors::Plan Planner::PlanOf(const Widths& widths) const {
  vendors::Plan::Names keep;
  vendors::Plan::Names int16;
  for (size_t place = 0; place < widths.size(); ++place) {
    if (widths[place] == narrowest_[place]) continue;
    keep.push_back(simulation_.nodes()[place]->Label());
    if (widths[place] == Precision::kInt16) int16.push_back(keep.back());
  }
  return vendors::Plan(keep, int16);
}

analysis::SimulationRequest SimulationOf(const vendors::Backend& backend, const Recipe& recipe,
                                         const Tried& tried) {
  return {.precision = backend.mode(),
          .weights_per_tensor = std::ranges::count(recipe.settings, "weights=tensor") > 0,
          .fuses = true,
          .rounds_results = backend.sdk() == nullptr || !IsInteger(backend.mode()) ||
                            backend.sdk()->tuning.rounds_results,
          .corrects_biases = backend.sdk() != nullptr && backend.sdk()->tuning.corrects_biases,
          .encodings = tried.encodings};
}

bool FollowsPlans(const vendors::Backend& backend) {
  return backend.mode() != Precision::kFloat32 &&
         (backend.sdk() == nullptr ||
          IsAmong(NameOf(backend.mode()), backend.sdk()->tuning.plan_modes));
}

commands::BackendOptions WithNarrowMode(commands::BackendOptions options) {
  if (!options.mode.empty()) return options;
  const std::string_view modes =
      options.name.empty() ? "int8" : vendors::BackendNamed(options.name).driver.modes;
  options.mode = IsAmong("int8", modes) ? "int8" : Split(modes, " ")[0];
  return options;
}

double WideShare(const Recipe& recipe, std::set<std::string> wide,
                 const runtime::Executor& original, const TensorMap& inputs) {
  wide.merge(LabelsOnHost(recipe));
  for (const std::string& name : recipe.plan.keep()) wide.insert(name);
  const runtime::Executor executor(recipe.Whole(original.model().graph), original.options());
  double all = 0;
  double kept = 0;
  TensorMap values;
  const auto note = [&](const runtime::NodeRun& run) {
    for (const auto& [names, tensors] :
         {std::pair{&run.node.inputs, &run.inputs}, {&run.node.outputs, &run.outputs}}) {
      for (size_t i = 0; i < std::min(names->size(), tensors->size()); ++i) {
        if ((*tensors)[i].is_array())
          values[(*names)[i]] = runtime::Placeholder(TypeOf((*tensors)[i]));
      }
    }
  };
  executor.Run({.inputs = InputsOf(executor.model().graph, recipe.InNewForms(inputs)),
                .wanted = executor.OutputNames(),
                .on_node = note});
  for (const runtime::Node* node : NodesOf(executor, /*read_data=*/true)) {
    const auto work = static_cast<double>(runtime::rewrites::MultiplyAddsOf(*node, values));
    all += work;
    kept += wide.contains(node->Label()) ? work : 0;
  }
  return all > 0 ? kept / all : 0;
}

}  // namespace assay::workflows
