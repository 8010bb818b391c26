#include "workflows/inspect.h"

#include "base/table.h"
#include "vendors/sdk.h"
#include "workflows/suggestions.h"

namespace assay::workflows {
namespace {

using runtime::ValueInfo;

Table::Row RowOf(const std::string& first, const ValueInfo& tensor) {
  return {first, tensor.name, std::string(tensor.type ? NameOf(*tensor.type) : "?"),
          tensor.dimensions ? tensor.DimensionsText() : "?"};
}

std::string CountsText(const Inspection::Counts& counts) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts)
    parts.push_back(fmt::format("{} {}", Printable(name), count));
  return Join(parts, ", ");
}

Json CountsJson(const Inspection::Counts& counts) {
  return Json::object_t(counts.begin(), counts.end());
}

Json TensorsJson(const std::vector<ValueInfo>& tensors) {
  Json list = Json::array();
  for (const ValueInfo& tensor : tensors) {
    Json shape = tensor.dimensions ? Json::array() : Json();
    for (const auto& [length, symbol] :
         tensor.dimensions.value_or(std::vector<runtime::Dimension>()))
      shape.push_back(length ? Json(*length) : Json(symbol.empty() ? "?" : symbol));
    list.push_back({{"name", tensor.name},
                    {"dtype", tensor.type ? Json(NameOf(tensor.type.value())) : Json()},
                    {"shape", shape}});
  }
  return list;
}

std::string SuggestedRewrite(const commands::Inspect& request,
                             const std::vector<analysis::Hazard>& hazards) {
  std::set<std::string> flags;
  std::vector<std::string> example_shapes;
  bool needs_inputs = false;
  for (const analysis::Hazard& hazard : hazards) {
    const analysis::Remedy& remedy = hazard.remedy;
    needs_inputs |= remedy.needs_inputs;
    for (const auto& [name, shape] : remedy.example_shapes)
      example_shapes.push_back(name + '=' + ShapeText(shape));
    // A target's limits take the place of the general advice.
    if (!request.target.empty()) {
      flags.insert("--target " + vendors::ShellWord(request.target));
      continue;
    }
    if (!remedy.without.empty()) flags.insert("--without " + vendors::ShellWord(remedy.without));
    if (remedy.max_rank) flags.insert(fmt::format("--max-rank {}", remedy.max_rank.value()));
  }
  if (flags.empty() && example_shapes.empty() && !needs_inputs) return "";
  if (needs_inputs) flags.insert("-i INPUTS.npz");
  // The user's own shapes or inputs are better than made-up lengths.
  const bool uses_examples = request.shapes.empty() && !needs_inputs;
  for (const std::string& shape : uses_examples ? example_shapes : request.shapes)
    flags.insert("--shape " + vendors::ShellWord(shape));
  return RewriteCommand(request.model, ' ' + Join({flags.begin(), flags.end()}, " "));
}

}  // namespace

Inspection Perform(const commands::Inspect& request, const Monitor& /*monitor*/) {
  const runtime::Model model = Load(request.model);
  const analysis::DeclaredInputs inputs(model.graph, request.shapes);
  const runtime::Inference inference = InferShapes(model.graph, inputs.KnownTypes());
  const auto inferred = [&](const ValueInfo& declared) {
    const auto found = inference.tensors.find(declared.name);
    return found != inference.tensors.end()
               ? runtime::Declared(declared.name, TypeOf(found->second))
               : declared;
  };
  Inspection report{.hazards = FindHazards(model, inputs, inference),
                    .lists_nodes = request.nodes || !request.shapes.empty()};
  if (request.target.empty()) {
    report.quirks = AddOperatorHazards(model, inputs, report.hazards);
  } else {
    const vendors::Target target = vendors::TargetNamed(request.target);
    AddTargetHazards(model, inputs, target, report.hazards);
    report.target = target;
  }
  for (const auto& [domain, version] : model.opsets)
    report.opsets.emplace_back(domain.empty() ? "ai.onnx" : domain, version);
  for (const std::string& name : inputs.names()) report.inputs.push_back(inferred(inputs[name]));
  for (const ValueInfo& output : model.graph.outputs) report.outputs.push_back(inferred(output));
  std::map<std::string, int64_t> counts;
  ForEachNode(model.graph, [&](const runtime::Node& node) {
    ++counts[node.QualifiedType()];
    report.nodes.push_back({node.Label(), node.QualifiedType(), node.inputs});
    for (const std::string& name : node.outputs) {
      if (!name.empty()) report.nodes.back().outputs.push_back(inferred({name}));
    }
  });
  report.rewrite_command = SuggestedRewrite(request, report.hazards);
  report.operators.assign(counts.begin(), counts.end());
  return report;
}

std::string ToText(const Inspection& report) {
  Table ends({"role", "tensor", "type", "shape"});
  for (const ValueInfo& input : report.inputs) ends.Add(RowOf("input", input));
  for (const ValueInfo& output : report.outputs) ends.Add(RowOf("output", output));
  std::string text = fmt::format("Opsets: {}\nOperators: {}\n\n{}\n", CountsText(report.opsets),
                                 CountsText(report.operators), ends.Text());
  if (report.lists_nodes) {
    Table nodes({"operator", "tensor", "type", "shape", "node"});
    for (const Inspection::Node& node : report.nodes) {
      for (const ValueInfo& tensor : node.outputs) {
        Table::Row row = RowOf(node.op_type, tensor);
        row.push_back(node.name);
        nodes.Add(row);
      }
    }
    text += nodes.Text() + '\n';
  }
  if (!report.hazards.empty()) text += "Hazards:\n";
  if (report.hazards.empty() && report.quirks.empty())
    text += "No hazards found. Only `assay verify` shows that an SDK takes the model.\n";
  for (const analysis::Hazard& hazard : report.hazards)
    text += fmt::format("- {}\n{}  {}\n", hazard.message,
                        hazard.nodes.empty() ? "" : "  At: " + QuotedList(hazard.nodes) + '\n',
                        hazard.advice);
  for (const auto& [sdk, nodes] : report.quirks)
    text += fmt::format("{0} alone does not take {1}; see --target {0}.\n", sdk,
                        Join({nodes.begin(), nodes.end()}, "; "));
  if (report.target) text += report.target->Provenance() + '\n';
  if (!report.rewrite_command.empty())
    text += "If the SDK refuses it: " + report.rewrite_command + '\n';
  return text;
}

Json ToJson(const Inspection& report) {
  Json json = {{"opsets", CountsJson(report.opsets)},
               {"inputs", TensorsJson(report.inputs)},
               {"outputs", TensorsJson(report.outputs)},
               {"operators", CountsJson(report.operators)},
               {"hazards", Json::array()},
               {"nodes", Json::array()}};
  if (!report.quirks.empty()) json["quirks"] = report.quirks;
  if (report.target) {
    const std::string& measured_on = report.target->measured_on;
    json["target"] = {{"name", report.target->name},
                      {"measured", !measured_on.empty()},
                      {"note", report.target->Provenance()}};
  }
  if (!report.rewrite_command.empty()) json["next"] = report.rewrite_command;
  for (const analysis::Hazard& hazard : report.hazards) {
    json["hazards"].push_back({{"kind", hazard.kind},
                               {"nodes", hazard.nodes},
                               {"message", hazard.message},
                               {"advice", hazard.advice}});
  }
  for (const Inspection::Node& node : report.nodes) {
    json["nodes"].push_back({{"name", node.name},
                             {"operator", node.op_type},
                             {"inputs", node.inputs},
                             {"outputs", TensorsJson(node.outputs)}});
  }
  return json;
}

}  // namespace assay::workflows
