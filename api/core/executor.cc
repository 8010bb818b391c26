#include "api/core/internals.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "runtime/arithmetic/integer/predictions.h"
#include "runtime/ir/export.h"
#include "runtime/ir/load.h"
#include "runtime/ir/support.h"
#include "runtime/passes/settings.h"

namespace assay {
namespace {

TensorInfo InfoOf(const runtime::ValueInfo& value) {
  TensorInfo info{value.name, value.type, std::nullopt, value.is_sequence, value.is_optional};
  if (!value.dimensions) return info;
  info.shape.emplace();
  for (const runtime::Dimension& dimension : *value.dimensions)
    info.shape->push_back(dimension.length.value_or(-1));
  return info;
}

void CollectConstants(const runtime::Graph& graph,
                      std::unordered_set<const std::byte*>& constants) {
  for (const auto& entry : graph.initializers) constants.insert(entry.second.bytes());
  for (const runtime::Node& node : graph.nodes) {
    for (const auto& entry : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&entry.second))
        constants.insert(tensor->bytes());
    }
    for (const runtime::Graph* subgraph : node.Subgraphs()) CollectConstants(*subgraph, constants);
  }
}

TensorMap ByName(const std::vector<std::string>& names, const runtime::Tensors& tensors) {
  TensorMap named;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty()) named[names[i]] = tensors[i];
  }
  return named;
}

}  // namespace

void Reserve(const Tensor& input, std::unordered_set<const std::byte*>& taken) {
  taken.insert(input.bytes());
  if (!input.is_sequence()) return;
  for (const Tensor& item : input.items()) taken.insert(item.bytes());
}

void Detach(Tensor& result, std::unordered_set<const std::byte*>& taken) {
  if (result.is_sequence() || (result.is_array() && !taken.insert(result.bytes()).second))
    result = result.Clone();
}

Model Model::Load(const std::filesystem::path& path) {
  return Guarded([&] { return Internals::Wrap(runtime::LoadModel(path)); });
}

Model Model::FromBytes(std::string_view bytes) {
  return Guarded([&] { return Internals::Wrap(runtime::ModelFromBytes(bytes)); });
}

Model Model::FromText(const std::string& text) {
  return Guarded([&] { return Internals::Wrap(runtime::ModelFromText(text)); });
}

std::vector<TensorInfo> Model::inputs() const {
  const runtime::Graph& graph = Internals::Of(*this).graph;
  std::vector<TensorInfo> infos;
  for (const runtime::ValueInfo& input : graph.inputs) {
    if (!graph.initializers.contains(input.name)) infos.push_back(InfoOf(input));
  }
  return infos;
}

std::vector<TensorInfo> Model::outputs() const {
  std::vector<TensorInfo> infos;
  for (const runtime::ValueInfo& output : Internals::Of(*this).graph.outputs)
    infos.push_back(InfoOf(output));
  return infos;
}

std::vector<std::string> Model::tensor_names() const {
  std::vector<std::string> names;
  ForEachNode(Internals::Of(*this).graph, [&](const runtime::Node& node) {
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  });
  std::erase(names, "");
  return names;
}

std::string Model::ToBytes() const { return ModelBytes(Internals::Of(*this)); }

Executor::Executor(const std::filesystem::path& model, const ExecutorOptions& options)
    : Executor(Model::Load(model), options) {}

Executor::Executor(const Model& model, const ExecutorOptions& options) {
  Guarded([&] {
    runtime::ExecutorOptions own = runtime::OptionsOf(options.machine, options.max_loop_iterations);
    own.arithmetic.integer = runtime::IntegerArithmeticOf(options.arithmetic, options.precision);
    const std::shared_ptr<State> state(
        new State{{runtime::Edited(Internals::Of(model), options.conventions, options.set,
                                   runtime::PrecisionNamed(options.precision)),
                   own}});
    // Fails now if no run could give the outputs.
    state->executor.RequiredInputs({.wanted = state->executor.OutputNames()});
    CollectConstants(state->executor.model().graph, state->constants);
    state->warnings = WarningsAbout(state->executor.model());
    state_ = state;
  });
}

TensorMap Executor::Run(const TensorMap& inputs, const RunOptions& options) const {
  const runtime::Executor& executor = Internals::Of(*this);
  runtime::RunRequest request{
      .inputs = inputs,
      .wanted = options.outputs.empty() ? executor.OutputNames() : options.outputs,
      .on_warning = options.on_warning,
      .cancelled = options.cancelled};
  std::unordered_set<const std::byte*> taken;
  for (const auto& [name, tensor] : inputs) {
    ASSAY_REQUIRE(static_cast<bool>(tensor), "the input {} is an absent tensor", Quoted(name));
    Reserve(tensor, taken);
  }
  if (options.on_warning) {
    for (const std::string& warning : state_->warnings) options.on_warning(warning);
  }
  if (options.on_node) {
    request.on_node = [&](const runtime::NodeRun& run) {
      options.on_node({run.node.Label(), run.node.op_type, ByName(run.node.inputs, run.inputs),
                       ByName(run.node.outputs, run.outputs), run.seconds});
    };
  }
  runtime::Predictions predictions;
  request.on_unpredicted = std::ref(predictions);
  TensorMap results = Guarded([&] { return executor.Run(request); });
  if (options.on_unpredicted) {
    for (const auto& [name, doubt] : predictions.Spread(executor.running_model().graph, inputs)) {
      if (results.contains(name))
        options.on_unpredicted(name, doubt.node->Description() + ": " + doubt.reason);
    }
  } else if (options.on_warning && !predictions.doubts().empty()) {
    for (const std::string& warning :
         predictions.Warnings(executor.options().arithmetic.integer->name))
      options.on_warning(warning);
  }
  for (auto& [name, result] : results) {
    if (state_->constants.contains(result.bytes())) taken.insert(result.bytes());
    Detach(result, taken);
  }
  return results;
}

}  // namespace assay
