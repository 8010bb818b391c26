#include "workflows/rewriting/subject.h"

#include <algorithm>

#include "analysis/compare/metrics.h"
#include "analysis/inspect/example_shapes.h"
#include "base/attempt.h"
#include "kernels/rounding/element.h"
#include "runtime/exec/random.h"
#include "runtime/passes/rewrites/rewrite.h"
#include "runtime/passes/tidy.h"
#include "workflows/rewriting/parts.h"

namespace assay::workflows {
namespace {

using runtime::Model;
using runtime::ValueInfo;
using runtime::rewrites::Knowledge;
using runtime::rewrites::KnowledgeOf;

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

int64_t FixedShapes(const Model& model, const TensorMap& examples,
                    const std::set<std::string>& settings) {
  const Knowledge known = KnowledgeOf(model, examples, settings);
  return std::ranges::count_if(model.graph.nodes, [&](const runtime::Node& node) {
    const auto output = known.find(runtime::rewrites::KeyOf(node));
    return output != known.end() && output->second.HasFixedShape();
  });
}

// Folding what is known of the model may show more.
StagePointer Completed(Stage stage, const TensorMap& examples) {
  stage.known = KnowledgeOf(stage.model, examples);
  while (std::optional<Model> settled = WithShapesFolded(stage.model, stage.known)) {
    stage.model = std::move(*settled);
    stage.known = KnowledgeOf(stage.model, examples);
  }
  return std::make_shared<const Stage>(std::move(stage));
}

std::string ValuesText(const Tensor& tensor) {
  std::vector<std::string> numbers;
  for (const double value : kernels::ReadDoubles(tensor))
    numbers.push_back(analysis::NumberText(value));
  return Join(numbers, ",");
}

}  // namespace

Subject::Subject(const commands::Rewrite& request, Model original, const Monitor& monitor)
    : monitor_(monitor),
      original_(std::move(original)),
      options_(runtime::OptionsOf(request.machine, request.max_loop_iterations)) {
  Model plain = original_;
  const analysis::DeclaredInputs declared(original_.graph, request.inputs.shapes);
  for (ValueInfo& input : plain.graph.inputs) input = declared[input.name];
  plain = runtime::Tidied(std::move(plain));
  Bind(request, plain);
  const TensorMap examples = Examples(plain);
  stages_.push_back(Completed({std::move(plain)}, examples));
  FixShapes(examples);
  FixSettings(examples);
}

void Subject::Bind(const commands::Rewrite& request, const Model& plain) {
  commands::InputOptions options = request.inputs;
  if (options.tensors.empty() && options.files.empty() && request.dataset.path.empty()) {
    options.random = options.random.value_or(0);
    const analysis::DeclaredInputs declared(plain.graph, {});
    const auto examples = analysis::ExampleShapes(plain.graph, declared);
    for (const ValueInfo& input : plain.graph.inputs) {
      if (!input.IsPlain() || !input.IsDynamic() || !examples || !examples->contains(input.name))
        continue;
      options.shapes.push_back(input.name + '=' + ShapeText(examples->at(input.name).shape));
      if (IsOpenBeyondBatch(input)) guessed_.push_back(input.name);
    }
  }
  const runtime::Executor executor(original_, options_);
  samples_ = std::make_unique<Samples>(original_.graph,
                                       executor.RequiredInputs({.wanted = executor.OutputNames()}),
                                       options, request.dataset, monitor_);
  inputs_ = samples_->Inputs(0);
  for (const auto& [name, tensor] : inputs_) {
    ASSAY_REQUIRE(!original_.graph.initializers.contains(name),
                  "the input {} has a default, which becomes a constant; give no value for it",
                  Quoted(name));
    if (options.random && IsRandomTensor(tensor, *options.random, name)) random_.insert(name);
  }
}

TensorMap Subject::Examples(const Model& model) const {
  TensorMap examples = inputs_;
  std::erase_if(examples, [](const auto& input) { return !input.second.is_array(); });
  const auto note = [&](const runtime::NodeRun& run) {
    for (const auto& [names, tensors] :
         {std::pair{&run.node.inputs, &run.inputs}, {&run.node.outputs, &run.outputs}}) {
      for (size_t i = 0; i < tensors->size(); ++i) {
        const Tensor& x = (*tensors)[i];
        if (x.is_array() && !(*names)[i].empty())
          examples.emplace((*names)[i], x.size() <= runtime::rewrites::kLongestList
                                            ? x.Clone()
                                            : runtime::Placeholder(TypeOf(x)));
      }
    }
  };
  const runtime::Executor executor(model, options_);
  const std::optional<std::string> error = ErrorOf([&] {
    executor.Run({.inputs = Taken(executor, inputs_),
                  .wanted = executor.OutputNames(),
                  .on_node = note,
                  .cancelled = monitor_.cancelled});
  });
  ASSAY_REQUIRE(!error, "{}{}", *error,
                random_.empty()
                    ? ""
                    : "; the rewrite is checked on random inputs, so give real ones with -i");
  return examples;
}

void Subject::FixShapes(const TensorMap& examples) {
  if (!guessed_.empty()) return;
  Model model = stages_.back()->model;
  std::vector<std::string> fixed;
  for (ValueInfo& input : model.graph.inputs) {
    if (!input.IsPlain() || !input.IsDynamic() || !input.type) continue;
    // One that is not among the inputs is not read.
    const Shape shape =
        inputs_.contains(input.name) ? inputs_.at(input.name).shape() : input.ExampleShape(1);
    input = runtime::Declared(input.name, {*input.type, shape});
    fixed.push_back(fmt::format("{} is {}", Quoted(input.name), ShapeText(shape)));
  }
  if (fixed.empty()) return;
  stages_.push_back(
      Completed({.model = runtime::Tidied(std::move(model)),
                 .freezing = Freezing::kShapes,
                 .notes = {fmt::format("The shapes are now fixed: {}.", Join(fixed, ", "))}},
                examples));
}

// A setting becomes a constant and is no input any more, so that no other value can be ignored.
void Subject::FixSettings(const TensorMap& examples) {
  Model model = stages_.back()->model;
  for (const ValueInfo& input : model.graph.inputs) {
    const auto value = examples.find(input.name);
    if (value != examples.end() && value->second.rank() <= 1 &&
        value->second.size() <= runtime::rewrites::kLongestList)
      settings_.insert(input.name);
  }
  const int64_t most = settings_.empty() ? 0 : FixedShapes(model, examples, settings_);
  for (const std::string& name : std::set(settings_)) {
    settings_.erase(name);
    if (FixedShapes(model, examples, settings_) < most) settings_.insert(name);
  }
  std::vector<std::string> notes = stages_.back()->notes;
  for (const std::string& name : settings_) {
    if (random_.contains(name)) random_settings_.push_back(name);
    model.graph.initializers[name] = inputs_.at(name);
    notes.push_back(fmt::format(
        "The input {} decides shapes, so it is now the constant {}, and no longer an input.",
        Quoted(name), ValuesText(inputs_.at(name))));
  }
  if (settings_.empty() || settings_.size() == inputs_.size() || !random_settings_.empty()) return;
  stages_.push_back(Completed({.model = runtime::Tidied(std::move(model)),
                               .freezing = Freezing::kShapesAndSettings,
                               .notes = std::move(notes)},
                              examples));
}

StagePointer Subject::Restructured(StagePointer stage,
                                   const runtime::rewrites::Limits& limits) const {
  // Each round removes a level of subgraphs, a sequence, a selection or integers' sums.
  while (true) {
    runtime::rewrites::Restructured next;
    for (const auto pass :
         {runtime::rewrites::WithoutControlFlow, runtime::rewrites::WithoutSelections,
          runtime::rewrites::WithScalesFirst}) {
      auto declined = std::move(next.declined);
      next = pass(stage->model, stage->known, limits);
      next.declined.merge(declined);
      if (!next.steps.empty()) break;
    }
    if (next.steps.empty() && next.declined.empty()) return stage;
    Stage changed = *stage;
    if (next.steps.empty()) {
      changed.declined = std::move(next.declined);
      return std::make_shared<const Stage>(std::move(changed));
    }
    changed.model = std::move(next.model);
    std::ranges::move(next.steps, std::back_inserter(changed.steps));
    const TensorMap examples = Examples(changed.model);
    stage = Completed(std::move(changed), examples);
  }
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
