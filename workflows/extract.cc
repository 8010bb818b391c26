#include "workflows/extract.h"

#include <algorithm>

#include "analysis/declared_inputs.h"
#include "formats/outputs.h"
#include "runtime/ir/export.h"
#include "runtime/ir/inference.h"
#include "runtime/ir/patch.h"
#include "runtime/passes/cut.h"
#include "runtime/passes/settings.h"
#include "workflows/golden/golden.h"
#include "workflows/inputs/binding.h"

namespace assay::workflows {
namespace {

using runtime::Model;
using runtime::ValueInfo;

Model PartOf(const Model& whole, const commands::Extract& request) {
  const runtime::Graph& graph = whole.graph;
  std::set<std::string> from(request.from.begin(), request.from.end());
  std::vector<std::string> to = request.to;
  std::vector<std::string> names;
  std::vector<std::string> labels;
  std::set<std::string> data;
  for (const ValueInfo& input : graph.inputs) names.push_back(input.name);
  for (const auto& entry : graph.initializers) names.push_back(entry.first);
  for (const runtime::Node& node : graph.nodes) {
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
    labels.push_back(node.Label());
    if (node.op_type != "Constant") data.insert(node.outputs.begin(), node.outputs.end());
    if (node.Label() != request.node) continue;
    std::ranges::copy_if(node.outputs, std::back_inserter(to),
                         [](const std::string& name) { return !name.empty(); });
    std::ranges::copy_if(
        node.Reads(), std::inserter(from, from.end()),
        [&](const std::string& name) { return !name.empty() && data.contains(name); });
  }
  ASSAY_REQUIRE(request.node.empty() || std::ranges::count(labels, request.node) > 0,
                "the main graph has no node {}{}", Quoted(request.node),
                Suggestion(request.node, labels));
  for (const std::vector<std::string>* listed : {&request.from, &request.to}) {
    for (const std::string& name : *listed) {
      ASSAY_REQUIRE(std::ranges::count(names, name) > 0, "the main graph has no tensor {}{}",
                    Quoted(name), Suggestion(name, names));
    }
  }
  if (to.empty()) std::ranges::transform(graph.outputs, std::back_inserter(to), &ValueInfo::name);
  Model part = Cut(whole, from, to);
  for (const std::string& name : request.from) {
    ASSAY_REQUIRE(part.graph.HasInput(name) && std::ranges::count(to, name) == 0,
                  "{} does not lead to {}", Quoted(name), QuotedList(to));
  }
  return part;
}

// The part and all nodes that lead to it. The part's inputs and outputs are the outputs of this
// model. If one of the part's inputs lies behind an unsupported node, it is an input here too.
Model WithAncestors(const Model& whole, const Model& part) {
  std::vector<std::string> ends;
  for (const std::vector<ValueInfo>* values : {&part.graph.inputs, &part.graph.outputs})
    std::ranges::transform(*values, std::back_inserter(ends), &ValueInfo::name);
  const runtime::Executor executor(whole, {.threads = 1});
  std::set<std::string> unreachable;
  for (const ValueInfo& input : part.graph.inputs) {
    if (!CanCompute(executor, input.name)) unreachable.insert(input.name);
  }
  return Cut(whole, unreachable, ends);
}

// The inputs that flags may refer to: the whole model's, and those that only `ancestors` has.
runtime::Graph AllInputs(const Model& whole, const Model& ancestors,
                         const commands::Extract& request, Warnings& warnings) {
  runtime::Graph graph{.inputs = whole.graph.inputs, .initializers = whole.graph.initializers};
  for (const ValueInfo& input : ancestors.graph.inputs) {
    if (graph.HasInput(input.name)) continue;
    const auto hint = whole.graph.hints.find(input.name);
    graph.inputs.push_back(hint != whole.graph.hints.end() ? hint->second : input);
  }
  if (graph.inputs.size() == whole.graph.inputs.size()) return graph;
  const analysis::DeclaredInputs given(graph, request.inputs.shapes);
  const TensorMap inferred = InferShapes(whole.graph, given.KnownTypes()).tensors;
  for (ValueInfo& input : std::span(graph.inputs).subspan(whole.graph.inputs.size())) {
    input = inferred.contains(input.name)
                ? runtime::Declared(input.name, TypeOf(inferred.at(input.name)))
                : given[input.name];
    if (input.type || !input.dimensions) continue;
    input.type = DataType::kFloat32;
    warnings(fmt::format("the model does not give the type of {}, so it is taken as float32",
                         Quoted(input.name)));
  }
  return graph;
}

TensorMap ComputeEnds(const Model& ancestors, const runtime::Graph& inputs,
                      const commands::Extract& request, const Monitor& monitor) {
  const runtime::Executor executor(
      ancestors, runtime::OptionsOf(request.machine, request.max_loop_iterations));
  runtime::RunRequest run{.wanted = executor.OutputNames(), .cancelled = monitor.cancelled};
  run.inputs = BindInputs(inputs, executor.RequiredInputs(run), request.inputs, {}, monitor);
  std::erase_if(run.inputs, [&](const auto& input) {
    return std::ranges::count(executor.program().names(), input.first) == 0;
  });
  return executor.Run(run);
}

TensorMap InferEnds(const Model& ancestors, const runtime::Graph& inputs,
                    const commands::Extract& request) {
  const runtime::Inference inference = InferShapes(
      ancestors.graph, analysis::DeclaredInputs(inputs, request.inputs.shapes).KnownTypes());
  // An error in a subgraph may lie in a branch that never runs.
  for (const auto& [failed, message] : inference.errors) {
    for (const runtime::Node& node : ancestors.graph.nodes)
      ASSAY_REQUIRE(&node != failed, "{}: {}", node.Description(), message);
  }
  return inference.tensors;
}

// Gives the part's inputs and outputs the types and shapes of `ends`, or else those of `known`. For
// a single node, a small input such as a shape or Resize's scales becomes a constant, since
// converters want those as constants.
Model WithDeclaredEnds(const Model& part, const TensorMap& ends, const runtime::Graph& known,
                       const commands::Extract& request) {
  runtime::Patch patch(part);
  const auto declare = [&](ValueInfo value) {
    if (ends.contains(value.name))
      value = runtime::Declared(value.name, TypeOf(ends.at(value.name)));
    ASSAY_REQUIRE(value.type.has_value(),
                  "the shape of {} depends on the inputs, or on a node that assay cannot run; "
                  "give inputs with -i or --random, or shapes with --shape",
                  Quoted(value.name));
    patch.Redeclare(value);
  };
  for (const ValueInfo& input : part.graph.inputs) {
    const auto value = ends.find(input.name);
    const bool is_setting = !request.node.empty() && value != ends.end() &&
                            !runtime::IsPlaceholder(value->second) && value->second.rank() <= 1 &&
                            value->second.size() <= 2 * int64_t{kMaxRank} &&
                            input.name != part.graph.nodes.back().inputs.at(0);
    if (is_setting) {
      patch.Freeze(input.name, value->second);
    } else {
      const auto declared = std::ranges::find(known.inputs, input.name, &ValueInfo::name);
      declare(declared != known.inputs.end() ? *declared : input);
    }
  }
  std::ranges::for_each(part.graph.outputs, declare);
  return patch.Apply();
}

void WriteGolden(const Model& part, const std::string& model_bytes, const TensorMap& ends,
                 const commands::Extract& request, const Monitor& monitor,
                 formats::FolderWriter& writer) {
  const GoldenOptions options{.format = request.format,
                              .model = DescribeModel(part, model_bytes),
                              .settings = {{"set", request.model.set},
                                           {"conventions", request.model.conventions},
                                           {"format", request.format}}};
  const runtime::Executor executor(
      part, runtime::OptionsOf(request.machine, request.max_loop_iterations));
  runtime::RunRequest run = RequestFor(executor, options);
  run.cancelled = monitor.cancelled;
  for (const ValueInfo& input : part.graph.inputs) run.inputs[input.name] = ends.at(input.name);
  MakeGolden(executor, run, options, &writer);
}

}  // namespace

ExtractReport Perform(const commands::Extract& request, const Monitor& monitor) {
  ASSAY_REQUIRE(!request.output.empty(), "the new model needs a name; give one with -o FILE");
  formats::Outputs outputs;
  const Model whole = Load(request.model);
  const commands::InputOptions& inputs = request.inputs;
  const bool has_inputs = !inputs.tensors.empty() || !inputs.files.empty() || inputs.random;
  WarnIfIdle(monitor, !has_inputs && request.format != commands::Extract().format, "--format",
             "without inputs");
  Model part = PartOf(whole, request);
  Warnings warnings(monitor);
  const Model ancestors = WithAncestors(whole, part);
  const runtime::Graph known = AllInputs(whole, ancestors, request, warnings);

  const TensorMap ends = has_inputs ? ComputeEnds(ancestors, known, request, monitor)
                                    : InferEnds(ancestors, known, request);
  part = WithDeclaredEnds(part, ends, known, request);
  ForEachNode(part.graph, [&](const runtime::Node& node) {
    if (LeavesOnnx(node)) {
      warnings(
          "ONNX has no attribute for a convention, so assay follows it in the new model, but other "
          "runtimes do not");
    }
  });
  const std::string bytes = ModelBytes(part);
  outputs.Write(request.output, {bytes});
  part.files = {request.output};
  ExtractReport report{.model = request.output, .nodes = part.graph.nodes.size()};
  if (has_inputs) {
    report.golden = fs::path(request.output).replace_extension(".golden");
    ASSAY_REQUIRE(report.golden != request.output,
                  "{} would name both the model and its golden; choose another name with -o",
                  PathText(request.output));
    WriteGolden(part, bytes, ends, request, monitor,
                outputs.Folder(*report.golden, formats::ListGolden));
  }
  outputs.Commit();
  return report;
}

std::string ToText(const ExtractReport& report) {
  const std::string text =
      fmt::format("Wrote {} nodes to {}\n", report.nodes, PathText(report.model));
  return report.golden
             ? fmt::format("{}Wrote its inputs and goldens to {}\n", text, PathText(*report.golden))
             : text;
}

Json ToJson(const ExtractReport& report) {
  return {{"model", report.model.string()},
          {"nodes", report.nodes},
          {"golden", report.golden ? Json(report.golden->string()) : Json()}};
}

}  // namespace assay::workflows
