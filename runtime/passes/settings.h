#pragma once

// Applies --set, --conventions and --precision to a model. A setting changes an attribute of some
// nodes, or one of the conventions by which ONNX can be read. A diagnosis uses the same settings to
// try out what a vendor may have computed.

#include "runtime/ir/graph.h"

namespace assay::runtime {

struct Setting {
  // A node's label or an operator type. For a slip (see slips.h), it may also be an input.
  std::string target;
  std::string name;
  // An empty string removes the attribute.
  Attribute value;
  Origin origin = Origin::kOnnx;

  std::string Text() const { return target + '.' + name + '=' + AttributeText(value); }
};

// The nodes that a setting for `target` is for, subgraphs included.
std::vector<const Node*> TargetsOf(const std::string& target, const Graph& graph);

// From NODE.NAME=VALUE. Fails unless some node is the target, and takes the name and the value.
Setting ParseSetting(const std::string& text, const Graph& graph);

Model With(const Model& model, const Setting& setting);
Model With(const Model& model, Precision precision);

// The conventions first, then each setting in order, then the precision. `conventions` is "onnx"
// (the defaults, chosen on purpose), "onnxruntime", "reference", or empty for no change.
Model Edited(Model model, const std::string& conventions, const std::vector<std::string>& settings,
             Precision precision = Precision::kFloat32);

// Whether the node has a setting that ONNX has no attribute for.
bool LeavesOnnx(const Node& node);

}  // namespace assay::runtime
