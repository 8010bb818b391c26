#include "workflows/rewriting/subject.h"

#include <algorithm>

#include "analysis/compare/metrics.h"
#include "analysis/example_shapes.h"
#include "kernels/rounding/element.h"
#include "runtime/exec/random.h"
#include "runtime/ir/inference.h"
#include "runtime/ir/patch.h"
#include "runtime/passes/tidy.h"
#include "workflows/inputs/binding.h"

namespace assay::workflows {
namespace {

using runtime::Model;
using runtime::ValueInfo;

bool IsOpenBeyondBatch(const ValueInfo& input) {
  if (!input.dimensions) return true;
  return input.dimensions->size() > 1 &&
         !std::ranges::all_of(
             std::span(*input.dimensions).subspan(1),
             [](const runtime::Dimension& axis) { return axis.length.has_value(); });
}

bool IsRandomTensor(const Tensor& tensor, uint64_t seed, const std::string& name) {
  if (!tensor.is_array()) return false;
  const Tensor random = runtime::RandomTensor(TypeOf(tensor), seed, name);
  return std::equal(random.bytes(), random.bytes() + random.byte_size(), tensor.bytes());
}

// The inputs stay, though nothing reads them.
Model WithConstants(const Model& model, const TensorMap& values) {
  runtime::Patch patch(model, "fixed_");
  for (const auto& [name, value] : values)
    patch.Replace(name, patch.Add("Identity", {patch.Constant(value)}));
  return patch.Apply();
}

int64_t KnownShapes(const Model& model, const TensorMap& constants) {
  const Model trial = WithConstants(model, constants);
  return std::ranges::count_if(model.graph.nodes, [&](const runtime::Node& node) {
    return trial.values.contains(node.outputs.at(0));
  });
}

// Gives types to the tensors of branches that a run has not taken, unless they are for other
// shapes.
void InferUnreached(const runtime::Graph& graph, TensorMap& types) {
  for (const auto& [name, tensor] : graph.initializers) types[name] = tensor;
  for (const runtime::Node& node : graph.nodes) {
    for (const runtime::Graph* subgraph : node.Subgraphs()) {
      runtime::Graph branch = *subgraph;
      for (const std::string& name : subgraph->captures) {
        if (types.contains(name)) branch.initializers[name] = types.at(name);
      }
      runtime::Inference inference = InferShapes(branch, {}, /*wants_warnings=*/false);
      if (inference.errors.empty()) types.merge(inference.tensors);
    }
  }
}

std::string ValuesText(const Tensor& tensor) {
  std::vector<std::string> numbers;
  for (const double value : kernels::ReadDoubles(tensor))
    numbers.push_back(analysis::NumberText(value));
  return Join(numbers, ",");
}

}  // namespace

Subject::Subject(const commands::Rewrite& request, const Monitor& monitor)
    : original_(Load(request.model)),
      options_(runtime::OptionsOf(request.machine, request.max_loop_iterations)) {
  Model shaped = original_;
  const analysis::DeclaredInputs declared(original_.graph, request.inputs.shapes);
  for (ValueInfo& input : shaped.graph.inputs) input = declared[input.name];
  Frozen& plain = stages_[Freezing::kNothing].emplace(Frozen{runtime::Tidied(std::move(shaped))});
  Bind(request.inputs, monitor);
  RunOnce(monitor);
  const std::optional<Frozen>& fixed = stages_[Freezing::kShapes] = WithFixedShapes(plain);
  stages_[Freezing::kShapesAndSettings] = WithFixedSettings(fixed.value_or(plain));
}

const std::optional<Frozen>& Subject::With(Freezing freezing) const { return stages_.at(freezing); }

void Subject::Bind(const commands::InputOptions& given, const Monitor& monitor) {
  const runtime::Graph& graph = With(Freezing::kNothing)->model.graph;
  commands::InputOptions options = given;
  if (given.tensors.empty() && given.files.empty()) {
    options.random = given.random.value_or(0);
    const analysis::DeclaredInputs declared(graph, {});
    const auto examples = analysis::ExampleShapes(graph, declared);
    for (const ValueInfo& input : graph.inputs) {
      if (!input.IsPlain() || !input.IsDynamic() || !examples || !examples->contains(input.name))
        continue;
      options.shapes.push_back(input.name + '=' + ShapeText(examples->at(input.name).shape));
      if (IsOpenBeyondBatch(input)) guessed_.push_back(input.name);
    }
  }
  const runtime::Executor executor(With(Freezing::kNothing)->model, options_);
  inputs_ = BindInputs(original_.graph, executor.RequiredInputs({.wanted = executor.OutputNames()}),
                       options, {}, monitor);
  for (const auto& [name, tensor] : inputs_) {
    ASSAY_REQUIRE(!original_.graph.initializers.contains(name),
                  "the input {} has a default, which becomes a constant; give no value for it",
                  Quoted(name));
    if (options.random && IsRandomTensor(tensor, *options.random, name)) random_.insert(name);
  }
}

void Subject::RunOnce(const Monitor& monitor) {
  const auto note = [&](const std::string& name, const Tensor& tensor) {
    if (tensor.is_array()) examples_.emplace(name, runtime::Placeholder(TypeOf(tensor)));
  };
  for (const auto& [name, tensor] : inputs_) note(name, tensor);
  const auto note_all = [&](const runtime::NodeRun& run) {
    for (size_t i = 0; i < run.inputs.size(); ++i) note(run.node.inputs[i], run.inputs[i]);
    for (size_t i = 0; i < run.outputs.size(); ++i) note(run.node.outputs[i], run.outputs[i]);
  };
  const runtime::Executor executor(With(Freezing::kNothing)->model, options_);
  try {
    executor.Run({.inputs = inputs_,
                  .wanted = executor.OutputNames(),
                  .on_node = note_all,
                  .cancelled = monitor.cancelled});
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    Fail("{}{}", error.what(),
         random_.empty() ? ""
                         : "; the rewrite is checked on random inputs, so give real ones with -i");
  }
  InferUnreached(executor.model().graph, examples_);
}

std::optional<Frozen> Subject::WithFixedShapes(Frozen frozen) const {
  if (!guessed_.empty()) return std::nullopt;
  std::vector<std::string> fixed;
  for (ValueInfo& input : frozen.model.graph.inputs) {
    if (!input.IsPlain() || !input.IsDynamic() || !input.type) continue;
    // One that is not among the inputs is not read.
    const Shape shape =
        inputs_.contains(input.name) ? inputs_.at(input.name).shape() : input.ExampleShape(1);
    input = runtime::Declared(input.name, {*input.type, shape});
    fixed.push_back(fmt::format("{} is {}", Quoted(input.name), ShapeText(shape)));
  }
  if (fixed.empty()) return std::nullopt;
  return Frozen{runtime::Tidied(std::move(frozen.model)),
                {fmt::format("The shapes are now fixed: {}.", Join(fixed, ", "))}};
}

// A setting is a short list, such as Resize's scales, without whose values some shape is unknown.
std::optional<Frozen> Subject::WithFixedSettings(Frozen frozen) {
  TensorMap settings = inputs_;
  std::erase_if(settings, [](const auto& input) {
    const Tensor& value = input.second;
    return !value.is_array() || value.rank() > 1 || value.size() > 2 * int64_t{kMaxRank};
  });
  const int64_t most = KnownShapes(frozen.model, settings);
  for (const auto& [name, value] : TensorMap(settings)) {
    settings.erase(name);
    if (KnownShapes(frozen.model, settings) < most) settings[name] = value;
  }
  for (const auto& [name, value] : settings) {
    if (random_.contains(name)) random_settings_.push_back(name);
    frozen.notes.push_back(fmt::format(
        "The input {} decides shapes, so it is now the constant {}. Other values have no effect.",
        Quoted(name), ValuesText(value)));
  }
  if (settings.empty() || settings.size() == inputs_.size() || !random_settings_.empty())
    return std::nullopt;
  frozen.model = runtime::Tidied(WithConstants(frozen.model, settings));
  return frozen;
}

std::string Subject::Advice() const {
  if (!guessed_.empty())
    return fmt::format("Give the lengths of {} with --shape, or real inputs with -i.",
                       QuotedList(guessed_));
  if (random_settings_.empty()) return "";
  return fmt::format("The values of {} decide shapes. Give them with -i.",
                     QuotedList(random_settings_));
}

}  // namespace assay::workflows
