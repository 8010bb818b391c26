// The hazards of a model's inputs. For dynamic ones, the advice is a profile for trtexec.

#include <algorithm>

#include "analysis/inspect/example_shapes.h"
#include "analysis/inspect/hazards.h"
#include "base/text.h"
#include "runtime/ir/index.h"
#include "vendors/tensorrt/shape_inputs.h"

namespace assay::analysis {
namespace {

using Names = std::vector<std::string>;
using Examples = std::map<std::string, TensorType>;

// Made-up shapes for the inputs, as far as the model confirms them. Where data decide a shape,
// inference stops without an error, and so says nothing of the lengths that it was given. Then only
// a batch of 1 is a fair guess.
Examples ConfirmedExamples(const runtime::Graph& graph, const DeclaredInputs& inputs) {
  Examples examples = ExampleShapes(graph, inputs).value_or(Examples());
  const TensorMap inferred = InferShapes(graph, examples, /*wants_warnings=*/false).tensors;
  const auto is_inferred = [&](const runtime::ValueInfo& output) {
    return inferred.contains(output.name);
  };
  if (std::ranges::all_of(graph.outputs, is_inferred)) return examples;
  std::erase_if(examples, [&](const auto& example) {
    return example.second.shape != inputs[example.first].ExampleShape(/*length=*/-1);
  });
  return examples;
}

Remedy RemedyForDynamicAxes(const Names& names, const Examples& examples) {
  Remedy remedy;
  for (const std::string& name : names) {
    if (!examples.contains(name)) return {.needs_inputs = true};
    remedy.example_shapes[name] = examples.at(name).shape;
  }
  return remedy;
}

// trtexec's flags for these inputs. What the user has to fill in stands in angle brackets.
std::string ProfileAdvice(const Names& names, const DeclaredInputs& inputs,
                          const Examples& examples, const std::set<std::string>& shape_tensors) {
  const auto numbers = [&](const std::string& name) -> std::string {
    if (shape_tensors.contains(name)) return "<values>";
    if (examples.contains(name)) return ShapeText(examples.at(name).shape);
    return inputs[name].dimensions ? inputs[name].DimensionsText() : "<shape>";
  };
  Names items;
  bool has_dynamic_axes = false;
  bool has_all_examples = true;
  for (const std::string& name : names) {
    items.push_back(fmt::format("'{}':{}", name, numbers(name)));
    has_dynamic_axes |= inputs[name].IsDynamic();
    has_all_examples &= examples.contains(name);
  }
  std::string advice = fmt::format("For trtexec: --minShapes={0} --optShapes={0} --maxShapes={0}",
                                   vendors::ShellWord(Join(items, ",")));
  if (has_dynamic_axes)
    advice += has_all_examples ? " (example lengths; give yours with --shape)"
                               : " (give the lengths with --shape)";
  if (!shape_tensors.empty()) advice += "; `assay run --format trtexec` fills in the values";
  return advice;
}

}  // namespace

std::vector<Hazard> FindInputHazards(const runtime::Graph& graph, const DeclaredInputs& inputs) {
  std::vector<Hazard> hazards;
  const auto add = [&](const std::string& kind, const std::string& input,
                       const std::string& message, const std::string& advice,
                       const Remedy& remedy = {}) {
    AddHazard({kind, /*subject=*/"", {input}, message, advice, remedy}, hazards);
  };
  const runtime::GraphIndex index(graph);
  const std::set<std::string> shape_tensors = vendors::ShapeTensorInputs(graph);
  Names profiled;
  for (const runtime::ValueInfo& input : graph.inputs) {
    if (graph.initializers.contains(input.name)) {
      add("initializer_as_input", input.name,
          "Initializers are also listed as inputs, so converters may not take them as constants.",
          "`assay extract MODEL -o FILE` writes the model without those inputs.");
      continue;
    }
    if (index.ReadersOf(input.name).empty() && !index.IsOutput(input.name)) {
      add("unused_input", input.name,
          "No node reads this input. Converters drop it, and then refuse a value or a shape for "
          "it.",
          "Leave it out of the vendor's flags, or remove it with `assay extract MODEL -o FILE`.");
    } else if (input.IsDynamic() || shape_tensors.contains(input.name)) {
      profiled.push_back(input.name);
    }
    if (input.name.find_first_of(":, ") != std::string::npos) {
      add("awkward_name", input.name,
          "The name holds a character at which vendors' flags and input lists are split.",
          "`assay run --format trtexec` prints flags with the right quotes.");
    }
  }
  if (profiled.empty()) return hazards;

  const Examples examples = ConfirmedExamples(graph, inputs);
  const std::string advice = ProfileAdvice(profiled, inputs, examples, shape_tensors);
  for (const std::string& name : profiled) {
    if (shape_tensors.contains(name)) {
      add("shape_from_input", name,
          "The input's values decide a shape. TensorRT needs them in its profile, or takes each "
          "as 1; most NPU compilers need a constant.",
          advice, {.needs_inputs = true});
    } else {
      add("dynamic_axes", name,
          "The input has dynamic axes. TensorRT needs a profile, or takes each as 1; most NPU "
          "compilers need fixed lengths.",
          advice, RemedyForDynamicAxes(profiled, examples));
    }
  }
  return hazards;
}

}  // namespace assay::analysis
