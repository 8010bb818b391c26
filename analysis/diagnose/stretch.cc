#include "analysis/diagnose/stretch.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/attempt.h"
#include "runtime/passes/cut.h"

namespace assay::analysis {
namespace {

// For each node, one node of its stretch. Constants and shapes are cheap, and belong to all who
// need them.
std::vector<size_t> Leaders(const runtime::Executor& executor,
                            const std::set<std::string>& vendor) {
  const runtime::Graph& graph = executor.model().graph;
  std::vector<size_t> leaders(graph.nodes.size());
  std::iota(leaders.begin(), leaders.end(), size_t{0});
  const auto leader = [&](size_t i) {
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };
  const runtime::Program& program = executor.program();
  std::map<std::string, size_t> makers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].Reads()) {
      if (const auto maker = makers.find(name); maker != makers.end())
        leaders[leader(maker->second)] = leader(i);
    }
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !vendor.contains(name) && program.StepsOf(graph)[i].reads_data)
        makers[name] = i;
    }
  }
  for (size_t i = 0; i < leaders.size(); ++i) leaders[i] = leader(i);
  return leaders;
}

}  // namespace

double Stretch::StepOf(const std::string& name, const Tensor& x,
                       runtime::Precision precision) const {
  runtime::Range range = ranges.contains(name) ? ranges.at(name) : runtime::Range();
  range.Include(x);
  return std::max(range.Step(precision), steps.contains(name) ? steps.at(name) : 0);
}

std::vector<std::vector<std::string>> SplitIntoStretches(const runtime::Executor& executor,
                                                         const std::set<std::string>& dumped) {
  const std::vector<size_t> leaders = Leaders(executor, dumped);
  std::map<size_t, std::vector<std::string>> targets;
  for (size_t i = 0; i < leaders.size(); ++i) {
    for (const std::string& name : executor.model().graph.nodes[i].outputs) {
      if (dumped.contains(name)) targets[leaders[i]].push_back(name);
    }
  }
  std::vector<std::vector<std::string>> stretches(targets.size());
  std::ranges::transform(targets, stretches.begin(),
                         [](const auto& entry) { return entry.second; });
  return stretches;
}

Stretch MakeStretch(const runtime::Model& model, const std::vector<std::string>& outputs,
                    const TensorMap& inputs, std::set<std::string> dumped,
                    const std::function<Tensor(const std::string&)>& load) {
  for (const std::string& name : outputs) dumped.erase(name);
  for (const auto& entry : inputs) dumped.insert(entry.first);
  Stretch stretch{Cut(model, dumped, outputs)};
  for (const std::string& name : outputs) stretch.vendor.push_back(load(name));
  for (const runtime::ValueInfo& input : stretch.model.graph.inputs) {
    const bool is_fed = inputs.contains(input.name);
    if (is_fed && inputs.at(input.name).is_array()) stretch.model_inputs.insert(input.name);
    if (input.is_optional && !is_fed) continue;
    stretch.inputs[input.name] = is_fed ? inputs.at(input.name) : load(input.name);
    stretch.data.insert(input.name);
  }
  const runtime::Program program(stretch.model.graph);
  for (const runtime::Step& step : program.StepsOf(stretch.model.graph)) {
    if (step.reads_data) stretch.data.insert(step.node->outputs.begin(), step.node->outputs.end());
  }
  return stretch;
}

runtime::Model WithSettings(const Stretch& stretch, const Settings& settings) {
  runtime::Model model = stretch.model;
  for (const runtime::Setting& setting : settings) model = With(model, setting);
  return model;
}

Tensors Replay(const Stretch& stretch, runtime::Model model,
               const runtime::ExecutorOptions& options, runtime::RunRequest hooks) {
  const runtime::Executor executor(std::move(model), options);
  hooks.inputs = stretch.inputs;
  hooks.observed = executor.OutputNames();
  Tensors outputs(hooks.observed.size());
  hooks.on_node = [&, observer = hooks.on_node](const runtime::NodeRun& run) {
    if (observer) observer(run);
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      const size_t at =
          std::ranges::find(hooks.observed, run.node.outputs[i]) - hooks.observed.begin();
      if (at < outputs.size()) outputs[at] = std::exchange(run.outputs[i], stretch.vendor[at]);
    }
  };
  if (!Succeeds([&] { executor.Run(hooks); })) return {};
  return outputs;
}

bool SameShapes(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, {}, &Tensor::shape, &Tensor::shape);
}

}  // namespace assay::analysis
