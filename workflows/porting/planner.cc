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

// A try is a run of every sample, so their number must not grow with the model. A small model gets
// as many as take about a second.
constexpr int kLeastPruningTries = 6;
constexpr int kMostPruningTries = 200;
constexpr double kElementsForPruning = 1e8;
// A task's share moves in jumps, and would let a step go by luck, so the SQNR must stay too.
constexpr double kMostLoss = 0.5;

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

Ladder Planner::Rank(const Aim& aim, const vendors::Sdk* sdk) const {
  const analysis::Harms harms =
      MeasureHarms(simulation_, {.weighs_parts = aim.WeighsParts(),
                                 .corrects_biases = sdk != nullptr && sdk->profile.adjusts_weights,
                                 .on_progress = [&](int64_t done, int64_t total) {
                                   ShowProgress(monitor_, done, total, "ranking the nodes");
                                 }});
  return {simulation_, harms, narrowest_, sdk != nullptr && sdk->tuning.has_int16};
}

Climbed Planner::ClimbBySimulation(Ladder& ladder, const analysis::Try& simulate,
                                   bool is_final) const {
  int count = 0;
  const auto attempt = [&](const Widths& widths) {
    ShowProgress(monitor_, 0, 0, fmt::format("simulating plan {}", ++count));
    const Standing standing = simulate(widths);
    return standing;
  };
  const Climbed climbed =
      Climb(ladder, attempt,
            is_final ? analysis::ClimbLimits{.tries = 12}
                     : analysis::ClimbLimits{.tries = 5, .margin = 1.5, .cost = 0.03});
  const double elements =
      ladder.elements() * static_cast<double>(simulation_.request().samples.size());
  const auto affordable = static_cast<int>(
      std::min<double>(kElementsForPruning / std::max(elements, 1.0), kMostPruningTries));
  return Prune(ladder, climbed, attempt, std::max(affordable, is_final ? kLeastPruningTries : 0),
               kMostLoss);
}

Planner::Confirmed Planner::ClimbOnSdk(Ladder ladder, const Aim& aim, Trials& trials) const {
  const auto simulate = [&](const Widths& widths) { return Simulate(widths, aim); };
  const Climbed simulated = ClimbBySimulation(ladder, simulate, /*is_final=*/false);
  Recipe recipe = recipe_;
  const auto try_on_sdk = [&](const Widths& widths) {
    recipe.plan = PlanOf(widths);
    return trials.Try(recipe, fmt::format("{} nodes wide", recipe.plan.size()));
  };
  const auto attempt = [&](const Widths& widths) { return try_on_sdk(widths).standing; };
  Climbed climbed =
      Climb(ladder, attempt, {.start = simulated.rung, .tries = 5, .margin = 1.5, .cost = 0.03});
  // If the SDK needs far more than the simulation, a few nodes do worse there than rounding would.
  // The ladder does not know which, so most steps on the way to them were in vain.
  if (ladder.CostAt(climbed.rung) > 2 * ladder.CostAt(simulated.rung) + 0.25)
    climbed = Prune(ladder, climbed, attempt, kLeastPruningTries, INFINITY);
  Confirmed confirmed{.widths = ladder.WidthsAt(climbed.rung)};
  confirmed.tried = try_on_sdk(confirmed.widths);
  confirmed.plan = recipe.plan;
  return confirmed;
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

double WideShare(const Recipe& recipe, const runtime::Executor& original, const TensorMap& inputs) {
  std::set<std::string> wide = LabelsOnHost(recipe);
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
