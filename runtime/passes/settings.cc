#include "runtime/passes/settings.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "runtime/ir/patch.h"
#include "runtime/ir/schema.h"
#include "runtime/passes/slips.h"

namespace assay::runtime {
namespace {

// The schema's description of an attribute. If assay does not know the operator, the kind is taken
// from the node's present value, or guessed from the text.
AttributeSpec SpecFor(const Node& node, const std::string& name, const std::string& text) {
  const Operator* op = SchemaOf(node);
  const auto own = node.attributes.find(name);
  if (op != nullptr && (!text.empty() || own == node.attributes.end())) return op->Require(name);
  if (own != node.attributes.end()) return {name, KindOf(own->second)};
  if (ParseInteger(text)) return {name, Kind::kInt};
  return {name, ParseDouble(text) ? Kind::kFloat : Kind::kString};
}

void Set(const Setting& setting, Node& node) {
  const std::string text = AttributeText(setting.value);
  if (KindOf(setting.value) == Kind::kString && text.empty()) {
    node.attributes.erase(setting.name);
    return;
  }
  SpecFor(node, setting.name, text).Check(setting.value);
  node.attributes[setting.name] = setting.value;
  node.chosen.insert(setting.name);
  // Explicit pads and auto_pad exclude each other.
  if (setting.name == "pads") node.attributes.erase("auto_pad");
  if (setting.name == "auto_pad" && text != "NOTSET") node.attributes.erase("pads");
}

Model WithConventions(const Model& model, const std::string& name) {
  const std::map<std::string, unsigned> sources = {
      {"onnx", 0}, {"onnxruntime", kByOnnxRuntime}, {"reference", kByReference}};
  ASSAY_REQUIRE(sources.contains(name),
                "expected the conventions onnx, onnxruntime or reference, got {}", Quoted(name));
  Patch patch(model);
  ForEachNode(model.graph, [&](const Node& node) {
    const Operator* op = SchemaOf(node);
    if (op == nullptr) return;
    for (const AttributeSpec& spec : op->attributes) {
      if (spec.origin != Origin::kConvention) continue;
      // A convention has two words: assay's default, and the reading of the runtimes in `sources`.
      const bool is_other = (spec.sources & sources.at(name)) != 0;
      Set({"", std::string(spec.name), Split(spec.words, " ")[is_other ? 1 : 0]}, patch.Edit(node));
    }
  });
  return patch.Apply();
}

}  // namespace

std::vector<const Node*> TargetsOf(const std::string& target, const Graph& graph) {
  std::vector<const Node*> by_type;
  std::vector<const Node*> by_label;
  ForEachNode(graph, [&](const Node& node) {
    if (node.op_type == target) by_type.push_back(&node);
    if (node.Label() == target) by_label.push_back(&node);
  });
  return by_type.empty() ? by_label : by_type;
}

Setting ParseSetting(const std::string& text, const Graph& graph) {
  const size_t equals = text.rfind('=');
  const size_t dot = text.rfind('.', equals);
  ASSAY_REQUIRE(equals != std::string::npos && dot != std::string::npos && dot > 0,
                "expected NODE.NAME=VALUE, such as Resize.mode=nearest");
  const std::string target = text.substr(0, dot);
  const std::string name = text.substr(dot + 1, equals - dot - 1);
  const std::string value = text.substr(equals + 1);
  const std::vector<const Node*> nodes = TargetsOf(target, graph);
  // Recurrent operators have a `layout` of their own, which is a number.
  if (const AttributeSpec* slip = FindSlip(name);
      slip != nullptr && (name != "layout" || !ParseInteger(value))) {
    const Attribute parsed = ParseAttribute(slip->kind, value);
    slip->Check(parsed);
    return {target, name, parsed, Origin::kSlip};
  }
  if (nodes.empty()) {
    std::vector<std::string> names;
    ForEachNode(graph, [&](const Node& node) {
      names.insert(names.end(), {node.Label(), node.op_type});
    });
    Fail("the model has no node or operator {}{}", Quoted(target), Suggestion(target, names));
  }
  const auto holder = std::ranges::find_if(
      nodes, [&](const Node* node) { return node->attributes.contains(name); });
  const AttributeSpec spec = SpecFor(holder != nodes.end() ? **holder : *nodes[0], name, value);
  return {target, name, ParseAttribute(value.empty() ? Kind::kString : spec.kind, value),
          spec.origin};
}

Model With(const Model& model, const Setting& setting) {
  if (setting.origin == Origin::kSlip) return WithSlip(model, setting);
  Patch patch(model);
  for (const Node* node : TargetsOf(setting.target, model.graph)) Set(setting, patch.Edit(*node));
  return patch.Apply();
}

Model With(const Model& model, Precision precision) {
  if (precision == Precision::kFloat32) return model;
  Patch patch(model);
  ForEachNode(model.graph, [&](const Node& node) {
    Node& edited = patch.Edit(node);
    edited.precision = precision;
    const bool narrows = node.QualifiedType() == "Cast" && TextOf(node, "to") == "1";
    if (narrows && precision == Precision::kFloat64)
      edited.attributes["to"] = static_cast<int64_t>(DataType::kFloat64);
  });
  return patch.Apply();
}

Model Edited(Model model, const std::string& conventions, const std::vector<std::string>& settings,
             Precision precision) {
  if (!conventions.empty()) model = WithConventions(model, conventions);
  for (const std::string& text : settings) {
    model = WithErrorContext("the setting " + Quoted(text),
                             [&] { return With(model, ParseSetting(text, model.graph)); });
  }
  return precision == Precision::kFloat32 ? std::move(model) : With(model, precision);
}

bool LeavesOnnx(const Node& node) {
  return std::ranges::any_of(node.attributes,
                             [&](const auto& entry) { return !IsOnnxs(node, entry.first); });
}

}  // namespace assay::runtime
