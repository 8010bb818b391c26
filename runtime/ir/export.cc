#include "runtime/ir/export.h"

#include "base/fail.h"
#include "runtime/ir/proto_values.h"
#include "runtime/ir/schema.h"

namespace assay::runtime {
namespace {

using onnx::AttributeProto;

struct AttributeWriter {
  AttributeProto& proto;

  AttributeProto::AttributeType operator()(int64_t value) const {
    proto.set_i(value);
    return AttributeProto::INT;
  }
  AttributeProto::AttributeType operator()(float value) const {
    proto.set_f(value);
    return AttributeProto::FLOAT;
  }
  AttributeProto::AttributeType operator()(const std::string& value) const {
    proto.set_s(value);
    return AttributeProto::STRING;
  }
  AttributeProto::AttributeType operator()(const Shape& values) const {
    proto.mutable_ints()->Add(values.begin(), values.end());
    return AttributeProto::INTS;
  }
  AttributeProto::AttributeType operator()(const std::vector<float>& values) const {
    proto.mutable_floats()->Add(values.begin(), values.end());
    return AttributeProto::FLOATS;
  }
  AttributeProto::AttributeType operator()(const std::vector<std::string>& values) const {
    proto.mutable_strings()->Add(values.begin(), values.end());
    return AttributeProto::STRINGS;
  }
  AttributeProto::AttributeType operator()(const Tensor& value) const {
    formats::TensorToProto("", value, *proto.mutable_t());
    return AttributeProto::TENSOR;
  }
  AttributeProto::AttributeType operator()(const std::shared_ptr<const Graph>& /*value*/) const {
    return AttributeProto::GRAPH;
  }
  AttributeProto::AttributeType operator()(const OnnxType& value) const {
    ASSAY_REQUIRE(proto.mutable_tp()->ParseFromString(value.bytes), "a type is nested too deeply");
    return AttributeProto::TYPE_PROTO;
  }
};

void Write(const ValueInfo& value, onnx::ValueInfoProto& proto) {
  proto.set_name(value.name);
  if (!value.type && value.IsPlain()) return;
  onnx::TypeProto* inner = proto.mutable_type();
  if (value.is_optional) inner = inner->mutable_optional_type()->mutable_elem_type();
  if (value.is_sequence) inner = inner->mutable_sequence_type()->mutable_elem_type();
  if (!value.type) return;
  onnx::TypeProto::Tensor& type = *inner->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(*value.type));
  if (!value.dimensions) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Dimension& dimension : *value.dimensions) {
    onnx::TensorShapeProto::Dimension& written = *shape.add_dim();
    if (dimension.length) written.set_dim_value(*dimension.length);
    if (!dimension.length && !dimension.symbol.empty()) written.set_dim_param(dimension.symbol);
  }
}

// The oldest that goes with the opset, since vendors' parsers refuse newer ones.
int IrVersionFor(int opset) {
  int version = 4;
  for (const int first_opset : {10, 11, 12, 15, 19, 21, 23, 24, 25, 28})
    version += opset >= first_opset ? 1 : 0;
  return version;
}

template <class Proto>
void WriteImports(const Opsets& opsets, Proto& proto) {
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& entry = *proto.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  }
}

// The model's own, unless all the nodes of a domain agree on another.
Opsets OpsetsFor(const Model& model) {
  std::map<std::string, std::set<int>> used;
  ForEachNode(model.graph, [&](const Node& node) { used[node.domain].insert(node.opset); });
  Opsets opsets = model.opsets;
  for (const auto& [domain, versions] : used) {
    if (versions.size() == 1 || !opsets.contains(domain)) opsets[domain] = *versions.rbegin();
    if (versions != std::set{opsets[domain]}) opsets[kOwnOpsetDomain] = 1;
  }
  return opsets;
}

class Exporter {
 public:
  Exporter(onnx::ModelProto& model, std::string external_file)
      : model_(model), external_file_(std::move(external_file)) {}

  const Tensors& external() const { return external_; }

  void WriteGraph(const Graph& graph, const Opsets& opsets, onnx::GraphProto& proto) {
    if (proto.name().empty()) proto.set_name("graph");
    for (const ValueInfo& input : graph.inputs) Write(input, *proto.add_input());
    for (const ValueInfo& output : graph.outputs) Write(output, *proto.add_output());
    for (const auto& [name, tensor] : graph.initializers)
      WriteInitializer(name, tensor, *proto.add_initializer());
    for (const Node& node : graph.nodes) {
      if (node.opset == opsets.at(node.domain)) {
        WriteNode(node, opsets, *proto.add_node());
      } else {
        WriteAsFunction(node, opsets, *proto.add_node());
      }
      if (SchemaOf(node) != nullptr) continue;
      for (const std::string& name : node.outputs) {
        if (graph.hints.contains(name)) Write(graph.hints.at(name), *proto.add_value_info());
      }
    }
  }

 private:
  void WriteInitializer(const std::string& name, const Tensor& tensor, onnx::TensorProto& proto) {
    // Shape inference reads only tensors that are inside the model.
    constexpr size_t kLargestInside = 1024;
    if (external_file_.empty() || tensor.byte_size() <= kLargestInside)
      return formats::TensorToProto(name, tensor, proto);
    proto.set_name(name);
    proto.set_data_type(static_cast<int>(tensor.type()));
    proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    const size_t length = external_.emplace_back(formats::Packed(tensor)).byte_size();
    for (const auto& [key, value] : {std::pair{"location", external_file_},
                                     {"offset", std::to_string(external_bytes_)},
                                     {"length", std::to_string(length)}}) {
      onnx::StringStringEntryProto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    external_bytes_ += length;
  }

  void WriteNode(const Node& node, const Opsets& opsets, onnx::NodeProto& proto) {
    ASSAY_REQUIRE(node.problem.empty(), "cannot write {}: {}", node.Description(), node.problem);
    proto.set_name(node.name);
    proto.set_op_type(node.op_type);
    proto.set_domain(node.domain);
    proto.mutable_input()->Add(node.inputs.begin(), node.inputs.end());
    proto.mutable_output()->Add(node.outputs.begin(), node.outputs.end());
    std::string settings;
    for (const auto& [name, value] : node.attributes) {
      const AttributeSpec* spec = SpecOf(node, name);
      const bool is_early =
          spec != nullptr && node.opset < spec->since && node.chosen.contains(name);
      if (is_early || !IsOnnxs(node, name))
        settings += fmt::format(" {}={}", name, AttributeText(value));
      if (!IsOnnxs(node, name)) continue;
      AttributeProto& attribute = *proto.add_attribute();
      attribute.set_name(name);
      attribute.set_type(std::visit(AttributeWriter{attribute}, value));
      if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value))
        WriteGraph(**graph, opsets, *attribute.mutable_g());
    }
    if (!settings.empty()) proto.set_doc_string(std::string(kSettingsPrefix) + settings);
  }

  void WriteAsFunction(const Node& node, Opsets opsets, onnx::NodeProto& call) {
    opsets[node.domain] = node.opset;
    onnx::FunctionProto& function = *model_.add_functions();
    function.set_name(fmt::format("{}_{}", node.op_type, model_.functions_size()));
    function.set_domain(kOwnOpsetDomain);
    WriteImports(opsets, function);
    const std::vector<std::string> reads = node.Reads();
    for (const std::string& name : std::set(reads.begin(), reads.end())) function.add_input(name);
    for (const std::string& name : node.outputs) {
      if (!name.empty()) function.add_output(name);
    }
    WriteNode(node, opsets, *function.add_node());
    call.set_name(node.name);
    call.set_op_type(function.name());
    call.set_domain(kOwnOpsetDomain);
    *call.mutable_input() = function.input();
    *call.mutable_output() = function.output();
  }

  onnx::ModelProto& model_;
  std::string external_file_;
  Tensors external_;
  size_t external_bytes_ = 0;
};

void WriteShapes(const Model& model, onnx::GraphProto& proto) {
  std::set<std::string> listed;
  for (const ValueInfo& output : model.graph.outputs) listed.insert(output.name);
  for (const Node& node : model.graph.nodes) {
    // An optional that holds a tensor has that tensor's value, but not its type.
    if (Is(node, kBundles) || node.op_type == "Identity") continue;
    for (const std::string& name : node.outputs) {
      if (SchemaOf(node) != nullptr && model.values.contains(name) && !listed.contains(name))
        Write(Declared(name, TypeOf(model.values.at(name))), *proto.add_value_info());
    }
  }
}

ExportedModel Serialized(const Model& model, const std::string& external_file, bool has_shapes) {
  constexpr int kFirstWithFunctions = 8;
  onnx::ModelProto proto;
  ASSAY_REQUIRE(proto.ParseFromString(model.description), "the model's description is damaged");
  const Opsets opsets = OpsetsFor(model);
  if (proto.producer_name().empty()) proto.set_producer_name("assay");
  WriteImports(opsets, proto);
  Exporter exporter(proto, external_file);
  exporter.WriteGraph(model.graph, opsets, *proto.mutable_graph());
  if (has_shapes) WriteShapes(model, *proto.mutable_graph());
  proto.set_ir_version(std::max(IrVersionFor(opsets.contains("") ? opsets.at("") : 1),
                                proto.functions_size() > 0 ? kFirstWithFunctions : 0));
  ASSAY_REQUIRE(proto.ByteSizeLong() < INT32_MAX,
                "the model has {} bytes, and one file holds less than 2 GiB", proto.ByteSizeLong());
  return {proto.SerializeAsString(), exporter.external()};
}

}  // namespace

std::string ModelBytes(const Model& model) {
  return Serialized(model, "", /*has_shapes=*/false).bytes;
}

ExportedModel Export(const Model& model, const std::string& external_file) {
  return Serialized(model, external_file, /*has_shapes=*/true);
}

}  // namespace assay::runtime
