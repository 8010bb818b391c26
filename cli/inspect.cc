#include "analysis/hazards.h"
#include "base/table.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/shared_flags.h"
#include "formats/json.h"

namespace assay::cli {
namespace {

using formats::Json;

struct Arguments {
  ModelFlags model;
  InputFlags inputs;
  bool lists_nodes = false;
  bool json = false;

  void Declare(Flags& flags) {
    model.Declare(flags);
    flags.Add("--shape", "NAME=1x3x8x8", inputs.options.shapes,
              "The lengths of an input's dynamic axes");
    flags.Switch("--nodes", lists_nodes,
                 "List each node with its shapes; ? stands where data decide");
    DeclareJson(flags, json);
  }
};

Json Describe(const std::string& name, const runtime::Inference& inference,
              const runtime::ValueInfo& declared = {}) {
  const auto found = inference.tensors.find(name);
  Json json = {{"name", name}, {"dtype", nullptr}, {"shape", nullptr}};
  if (found != inference.tensors.end()) {
    json.update({{"dtype", NameOf(found->second.type())}, {"shape", found->second.shape()}});
    return json;
  }
  if (declared.type) json["dtype"] = NameOf(*declared.type);
  for (const runtime::Dimension& dimension :
       declared.dimensions.value_or(std::vector<runtime::Dimension>())) {
    json["shape"].push_back(dimension.length
                                ? Json(*dimension.length)
                                : Json(dimension.symbol.empty() ? "?" : dimension.symbol));
  }
  return json;
}

Json Inspection(const runtime::Model& model, const std::vector<std::string>& shapes) {
  const runtime::DeclaredInputs inputs(model.graph, shapes);
  const runtime::Inference inference = InferShapes(model.graph, inputs.KnownTypes());
  Json json = {{"opsets", Json::object()}, {"inputs", Json::array()},
               {"outputs", Json::array()}, {"operators", Json::object()},
               {"hazards", Json::array()}, {"nodes", Json::array()}};
  for (const auto& [domain, version] : model.opsets)
    json["opsets"][domain.empty() ? "ai.onnx" : domain] = version;
  for (const std::string& name : inputs.names())
    json["inputs"].push_back(Describe(name, inference, inputs[name]));
  for (const runtime::ValueInfo& output : model.graph.outputs)
    json["outputs"].push_back(Describe(output.name, inference, output));
  std::map<std::string, int64_t> counts;
  ForEachNode(model.graph, [&](const runtime::Node& node) {
    ++counts[node.QualifiedType()];
    Json outputs = Json::array();
    for (const std::string& name : node.outputs) {
      if (!name.empty()) outputs.push_back(Describe(name, inference));
    }
    json["nodes"].push_back({{"name", node.Label()},
                             {"operator", node.QualifiedType()},
                             {"inputs", node.inputs},
                             {"outputs", outputs}});
  });
  json["operators"] = counts;
  for (const analysis::Hazard& hazard : analysis::FindHazards(model, inputs, inference)) {
    json["hazards"].push_back({{"kind", hazard.kind},
                               {"nodes", hazard.nodes},
                               {"message", hazard.message},
                               {"advice", hazard.advice}});
  }
  return json;
}

Table::Row RowOf(const std::string& first, const Json& tensor) {
  std::vector<std::string> lengths;
  for (const Json& length : tensor["shape"])
    lengths.push_back(length.is_number() ? length.dump()
                      : length == "?"    ? "?"
                                         : '<' + length.get<std::string>() + '>');
  return {first, tensor["name"], tensor["dtype"].is_null() ? "?" : tensor["dtype"],
          tensor["shape"].is_null() ? "?"
          : lengths.empty()         ? "scalar"
                                    : Join(lengths, "x")};
}

std::string Counts(const Json& counts) {
  std::vector<std::string> parts;
  for (const auto& item : counts.items())
    parts.push_back(Printable(item.key()) + ' ' + item.value().dump());
  return Join(parts, ", ");
}

std::string ToText(const Json& json, bool lists_nodes) {
  Table ends({"role", "tensor", "type", "shape"});
  for (const std::string role : {"input", "output"}) {
    for (const Json& tensor : json[role + 's']) ends.Add(RowOf(role, tensor));
  }
  std::string text = fmt::format("Opsets: {}\nOperators: {}\n\n{}\n", Counts(json["opsets"]),
                                 Counts(json["operators"]), ends.Text());
  Table nodes({"operator", "tensor", "type", "shape", "node"});
  for (const Json& node : json["nodes"]) {
    for (const Json& tensor : node["outputs"]) {
      Table::Row row = RowOf(node["operator"], tensor);
      row.push_back(node["name"]);
      nodes.Add(row);
    }
  }
  if (lists_nodes) text += nodes.Text() + '\n';
  text += json["hazards"].empty() ? "No hazards found.\n" : "Hazards:\n";
  for (const Json& hazard : json["hazards"]) {
    text += fmt::format("- {}\n  At: {}\n  {}\n", hazard["message"].get<std::string>(),
                        QuotedList(hazard["nodes"]), hazard["advice"].get<std::string>());
  }
  return text;
}

int Inspect(const Arguments& arguments) {
  const Json json = Inspection(arguments.model.Load(), arguments.inputs.options.shapes);
  Print(arguments.json
            ? formats::JsonText(json)
            : ToText(json, arguments.lists_nodes || !arguments.inputs.options.shapes.empty()));
  return 0;
}

}  // namespace

Action DeclareInspect(Flags& flags) { return ActionOn(flags, Inspect); }

}  // namespace assay::cli
