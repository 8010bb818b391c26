#include "workflows/sdk/trial.h"

#include "runtime/ir/index.h"
#include "runtime/ir/verify.h"
#include "runtime/passes/cut.h"

namespace assay::workflows {
namespace {

using runtime::Node;
using runtime::ValueInfo;

// Declares the value's type and shape, but keeps the axes that were dynamic.
ValueInfo Redeclared(const ValueInfo& old, const Tensor& value) {
  ASSAY_REQUIRE(value.is_array(), "a backend takes and gives only tensors, and {} is {}",
                Quoted(old.name), ValueText(value));
  ValueInfo info = runtime::Declared(old.name, TypeOf(value));
  for (int axis = 0;
       old.dimensions && std::ssize(*old.dimensions) == value.rank() && axis < value.rank();
       ++axis) {
    if (!(*old.dimensions)[axis].length) info.dimensions.value()[axis] = (*old.dimensions)[axis];
  }
  return info;
}

}  // namespace

TensorMap WithUnreadInputs(const runtime::Graph& graph, TensorMap inputs) {
  for (const ValueInfo& input : graph.inputs) {
    if (inputs.contains(input.name) || !input.type || !input.dimensions ||
        graph.initializers.contains(input.name))
      continue;
    Tensor& zeros = inputs[input.name] = Tensor(*input.type, input.ExampleShape(1));
    std::fill_n(zeros.mutable_bytes(), zeros.byte_size(), std::byte{0});
  }
  return inputs;
}

Trial TrialOf(runtime::Model model, const TensorMap& inputs,
              const runtime::ExecutorOptions& options) {
  Trial trial;
  for (ValueInfo& input : model.graph.inputs) {
    if (inputs.contains(input.name))
      input = Redeclared(input, trial.inputs[input.name] = inputs.at(input.name));
  }
  trial.inputs = WithUnreadInputs(model.graph, trial.inputs);
  Verify(model);
  const runtime::Executor executor(model, options);
  const auto note = [&](const runtime::NodeRun& run) {
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      if (!run.outputs[i].is_array()) continue;
      trial.shapes[run.node.outputs[i]] = run.outputs[i].shape();
      trial.types[run.node.outputs[i]] = run.outputs[i].type();
    }
  };
  const TensorMap results =
      executor.Run({.inputs = trial.inputs, .wanted = executor.OutputNames(), .on_node = note});
  const bool is_dynamic = std::ranges::any_of(model.graph.inputs, &ValueInfo::IsDynamic);
  for (ValueInfo& output : model.graph.outputs) {
    const Tensor& value = results.at(output.name);
    if (is_dynamic && !output.dimensions) output.dimensions.emplace(value.rank());
    output = Redeclared(output, value);
    trial.shapes[output.name] = value.shape();
  }
  trial.model = std::move(model);
  return trial;
}

Trial WithOutputs(Trial trial, const std::vector<std::string>& names) {
  runtime::Graph& graph = trial.model.graph;
  const bool is_dynamic = std::ranges::any_of(graph.inputs, &ValueInfo::IsDynamic);
  for (const std::string& name : names) {
    const Shape& shape = trial.shapes.at(name);
    ValueInfo& output =
        graph.outputs.emplace_back(runtime::Declared(name, {trial.types.at(name), shape}));
    if (is_dynamic) output.dimensions.emplace(shape.size());
  }
  return trial;
}

Trial PartOf(const runtime::Executor& executor, const TensorMap& inputs,
             const std::set<const Node*>& nodes) {
  const runtime::Model& whole = executor.model();
  const runtime::GraphIndex index(whole.graph);
  std::set<std::string> from;
  std::vector<std::string> to;
  std::set<std::string> data;
  for (const runtime::Step& step : executor.program().StepsOf(whole.graph)) {
    const Node& node = *step.node;
    if (step.reads_data) data.insert(node.outputs.begin(), node.outputs.end());
    if (!nodes.contains(&node)) from.insert(node.outputs.begin(), node.outputs.end());
    if (!nodes.contains(&node) || !step.reads_data) continue;
    const bool is_read = std::ranges::any_of(nodes, [&](const Node* reader) {
      const std::vector<std::string> reads = reader->Reads();
      return std::ranges::find_first_of(reads, node.outputs) != reads.end();
    });
    std::ranges::copy_if(node.outputs, std::back_inserter(to), [&](const std::string& name) {
      return !name.empty() && (index.IsOutput(name) || !is_read);
    });
  }
  for (const auto& [name, tensor] : inputs) from.insert(name);
  runtime::Model part = Cut(whole, from, to);
  part.files.clear();
  part.graph.hints.clear();
  for (ValueInfo& output : part.graph.outputs) output = {output.name};
  runtime::RunRequest run{.inputs = inputs};
  for (const ValueInfo& input : part.graph.inputs) run.wanted.push_back(input.name);
  const TensorMap values = executor.Run(run);
  std::erase_if(part.graph.inputs, [&](const ValueInfo& input) {
    if (inputs.contains(input.name) || data.contains(input.name)) return false;
    part.graph.initializers[input.name] = values.at(input.name);
    return true;
  });
  return TrialOf(std::move(part), values, executor.options());
}

vendors::Outcome RunOn(vendors::Backend& backend, const Trial& trial, const TrialOptions& options) {
  const std::filesystem::path inputs = backend.Save(trial.inputs);
  vendors::Outcome outcome = backend.Run({.model = trial.model,
                                          .samples = {inputs},
                                          .calibration = options.calibration,
                                          .shapes = trial.shapes,
                                          .seconds = options.seconds,
                                          .wants_encodings = options.wants_encodings,
                                          .clips_nothing = options.clips_nothing});
  std::filesystem::remove(inputs);
  return outcome;
}

std::vector<const Node*> NodesOf(const runtime::Executor& executor, bool read_data) {
  std::vector<const Node*> nodes;
  for (const runtime::Step& step : executor.program().StepsOf(executor.model().graph)) {
    if (step.reads_data == read_data && step.node->op_type != "Constant")
      nodes.push_back(step.node);
  }
  return nodes;
}

}  // namespace assay::workflows
