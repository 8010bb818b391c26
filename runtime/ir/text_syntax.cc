#include "runtime/ir/text_syntax.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "runtime/ir/proto_values.h"
#include "runtime/ir/text_scanner.h"

namespace assay::runtime {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;
using Names = google::protobuf::RepeatedPtrField<std::string>;

// Each list is in the order of ONNX's codes.
constexpr std::string_view kElementTypes[] = {
    "undefined",      "float",      "uint8",          "int8",       "uint16",    "int16",
    "int32",          "int64",      "string",         "bool",       "float16",   "double",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
    "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
constexpr std::string_view kAttributeTypes[] = {
    "undefined",      "float",      "int",        "string",  "tensor", "graph",
    "floats",         "ints",       "strings",    "tensors", "graphs", "sparse_tensor",
    "sparse_tensors", "type_proto", "type_protos"};

// Negative if it is not listed.
int CodeOf(std::string_view word, std::span<const std::string_view> words) {
  const auto found = std::ranges::find(words, word);
  return found != words.end() ? static_cast<int>(found - words.begin()) : -1;
}

class Parser : Scanner {
 public:
  using Scanner::Scanner;

  onnx::ModelProto Model() {
    onnx::ModelProto model;
    List("<", ">", [&] {
      if (Key("ir_version")) return model.set_ir_version(Number<int64_t>());
      if (Key("model_version")) return model.set_model_version(Number<int64_t>());
      if (Key("metadata_props")) return Pairs(*model.mutable_metadata_props());
      if (Key("producer_name")) return model.set_producer_name(String());
      if (Key("producer_version")) return model.set_producer_version(String());
      SharedKey(model);
    });
    Graph(*model.mutable_graph(), 0);
    while (!token().empty()) Function(*model.add_functions());
    return model;
  }

 private:
  bool Key(std::string_view key) {
    if (!Accept(key)) return false;
    Expect(":");
    return true;
  }

  template <class Item>
  void RequiredList(std::string_view open, std::string_view close, const Item& item) {
    if (!List(open, close, item)) Reject(Quoted(open));
  }

  // What the headers of a model and of a function have in common.
  template <class Proto>
  void SharedKey(Proto& proto) {
    if (Key("domain")) return proto.set_domain(String());
    if (Key("doc_string")) return proto.set_doc_string(String());
    if (!Key("opset_import")) Reject("a key such as opset_import");
    RequiredList("[", "]", [&] {
      onnx::OperatorSetIdProto& opset = *proto.add_opset_import();
      opset.set_domain(String());
      Expect(":");
      opset.set_version(Number<int64_t>());
    });
  }

  void Pairs(google::protobuf::RepeatedPtrField<onnx::StringStringEntryProto>& pairs) {
    RequiredList("[", "]", [&] {
      onnx::StringStringEntryProto& pair = *pairs.Add();
      pair.set_key(String());
      Expect(":");
      pair.set_value(String());
    });
  }

  std::string_view Following() const {
    Scanner ahead = *this;
    ahead.Take();
    return ahead.token();
  }

  static void CheckDepth(int depth) {
    ASSAY_REQUIRE(depth <= kDeepestNesting, "the text is nested more than {} deep",
                  kDeepestNesting);
  }

  bool AtType() const {
    return CodeOf(token(), kElementTypes) >= 0 ||
           (IsAmong(token(), "seq optional map sparse_tensor opaque") && Following() == "(");
  }

  // `float` is a scalar, and `float[]` has any rank.
  template <class Proto>
  void TensorType(Proto& type) {
    if (CodeOf(token(), kElementTypes) < 0) Reject("an element type");
    type.set_elem_type(CodeOf(Take(), kElementTypes));
    const bool has_brackets = List("[", "]", [&] {
      onnx::TensorShapeProto::Dimension& dimension = *type.mutable_shape()->add_dim();
      if (Accept("?")) return;
      if (AtName()) {
        dimension.set_dim_param(Name());
      } else {
        dimension.set_dim_value(Number<int64_t>());
      }
    });
    if (!has_brackets) type.mutable_shape();
  }

  void Type(onnx::TypeProto& type, int depth = 0) {
    CheckDepth(depth);
    if (Following() != "(" || CodeOf(token(), kElementTypes) >= 0)
      return TensorType(*type.mutable_tensor_type());
    if (!AtType()) Reject("a type");
    const std::string_view word = Take();
    Expect("(");
    if (word == "seq" || word == "optional") {
      onnx::TypeProto& inner = word == "seq" ? *type.mutable_sequence_type()->mutable_elem_type()
                                             : *type.mutable_optional_type()->mutable_elem_type();
      if (token() != ")") Type(inner, depth + 1);
      return Expect(")");
    }
    // assay has no such values, so any type that it refuses will do.
    type.mutable_map_type();
    for (int open = 1; open > 0; Take()) {
      if (token().empty()) Expect(")");
      open += token() == "(" ? 1 : token() == ")" ? -1 : 0;
    }
  }

  void Element(TensorProto& tensor) {
    switch (tensor.data_type()) {
      case TensorProto::FLOAT:
      case TensorProto::COMPLEX64:
        return tensor.add_float_data(Number<float>());
      case TensorProto::DOUBLE:
      case TensorProto::COMPLEX128:
        return tensor.add_double_data(Number<double>());
      case TensorProto::INT64:
        return tensor.add_int64_data(Number<int64_t>());
      case TensorProto::UINT32:
      case TensorProto::UINT64:
        return tensor.add_uint64_data(Number<uint64_t>());
      case TensorProto::STRING:
        return tensor.add_string_data(String());
      default:  // Narrow floats are written as their bits.
        return tensor.add_int32_data(Number<int32_t>());
    }
  }

  void Elements(const onnx::TypeProto& type, TensorProto& tensor) {
    const auto& dimensions = type.tensor_type().shape().dim();
    if (!type.tensor_type().has_shape() ||
        !std::all_of(dimensions.begin(), dimensions.end(),
                     [](const auto& dimension) { return dimension.has_dim_value(); }))
      Reject("a tensor type with fixed lengths before it");
    tensor.set_data_type(type.tensor_type().elem_type());
    for (const auto& dimension : dimensions) tensor.add_dims(dimension.dim_value());
    if (token() == ".") Reject("the elements, which the printer left out");
    if (token() != "[") return RequiredList("{", "}", [&] { Element(tensor); });
    tensor.set_data_location(TensorProto::EXTERNAL);
    Pairs(*tensor.mutable_external_data());
  }

  // A type's word is a name if nothing follows it.
  onnx::ValueInfoProto ValueInfo() {
    onnx::ValueInfoProto info;
    if (AtType() && !IsAmong(Following(), ", ) >")) Type(*info.mutable_type());
    info.set_name(Name());
    return info;
  }

  // False unless the value is followed by its elements.
  bool Initializer(const onnx::ValueInfoProto& info, onnx::GraphProto& graph) {
    if (!Accept("=")) return false;
    TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(info.name());
    Elements(info.type(), tensor);
    return true;
  }

  // Sets the field and the type of a single value.
  void Value(AttributeProto& value, AttributeProto::AttributeType declared, int depth) {
    if (declared == AttributeProto::GRAPH || (AtName() && !AtType() && Following() == "(")) {
      value.set_type(AttributeProto::GRAPH);
      Graph(*value.mutable_g(), depth + 1);
    } else if (AtType()) {
      onnx::TypeProto type;
      Type(type);
      value.set_type(IsAmong(token(), ", > ]") ? AttributeProto::TYPE_PROTO
                                               : AttributeProto::TENSOR);
      if (value.type() == AttributeProto::TYPE_PROTO) return value.mutable_tp()->Swap(&type);
      if (AtName()) Name();
      Accept("=");
      Elements(type, *value.mutable_t());
    } else if (AtString()) {
      value.set_type(AttributeProto::STRING);
      value.set_s(String());
    } else if (AtInteger() && declared != AttributeProto::FLOAT) {
      value.set_type(AttributeProto::INT);
      value.set_i(Number<int64_t>());
    } else {
      if (!AtNumber()) Reject("an attribute's value");
      value.set_type(AttributeProto::FLOAT);
      value.set_f(Number<float>());
    }
  }

  // Only lists of numbers and strings keep their entries: no operator has another.
  void Entry(AttributeProto& list, int depth) {
    const auto plural = [](AttributeProto::AttributeType type) {
      return CodeOf(std::string(kAttributeTypes[type]) + 's', kAttributeTypes);
    };
    const Scanner before = *this;
    AttributeProto entry;
    Value(entry,
          list.type() == AttributeProto::FLOATS ? AttributeProto::FLOAT : AttributeProto::UNDEFINED,
          depth);
    if (list.type() == AttributeProto::UNDEFINED)
      list.set_type(static_cast<AttributeProto::AttributeType>(plural(entry.type())));
    if (list.type() != plural(entry.type()))
      before.Reject(fmt::format("an entry for {}", kAttributeTypes[list.type()]));
    if (entry.has_i()) list.add_ints(entry.i());
    if (entry.has_f()) list.add_floats(entry.f());
    if (entry.has_s()) list.add_strings(entry.s());
  }

  void Attribute(AttributeProto& attribute, int depth) {
    attribute.set_name(Name());
    if (Accept(":")) {
      if (CodeOf(token(), kAttributeTypes) <= 0) Reject("an attribute's type");
      attribute.set_type(
          static_cast<AttributeProto::AttributeType>(CodeOf(Take(), kAttributeTypes)));
    }
    Expect("=");
    if (Accept("@")) return attribute.set_ref_attr_name(Name());
    const Scanner before = *this;
    const AttributeProto::AttributeType declared = attribute.type();
    if (List("[", "]", [&] { Entry(attribute, depth); })) {
      if (!kAttributeTypes[attribute.type()].ends_with('s'))
        before.Reject("a list's type before it, as in `axes: ints = []`");
      return;
    }
    Value(attribute, declared, depth);
    if (declared != AttributeProto::UNDEFINED && declared != attribute.type())
      before.Reject(fmt::format("a value of the type {}", kAttributeTypes[declared]));
  }

  // A name may be left out before a comma.
  void NameList(Names& names) {
    do {
      if (AtName() || token() == ",") *names.Add() = AtName() ? Name() : "";
    } while (Accept(","));
  }

  void Node(onnx::NodeProto& node, int depth) {
    List("[", "]", [&] { node.set_name(Name()); });
    NameList(*node.mutable_output());
    Expect("=");
    std::vector<std::string> domain;
    for (node.set_op_type(Name()); Accept("."); node.set_op_type(Name()))
      domain.push_back(node.op_type());
    node.set_domain(Join(domain, "."));
    if (Accept(":")) AddWireField(node, kNodeOverloadField, Name());
    const auto attribute = [&] { Attribute(*node.add_attribute(), depth); };
    const bool has_attributes = List("<", ">", attribute);
    Expect("(");
    NameList(*node.mutable_input());
    Expect(")");
    if (!has_attributes) List("<", ">", attribute);
  }

  template <class Proto>
  void Nodes(Proto& proto, int depth) {
    for (Expect("{"); !Accept("}");) Node(*proto.add_node(), depth);
  }

  void Arrow() {
    Expect("=");
    Expect(">");
  }

  void Graph(onnx::GraphProto& graph, int depth) {
    CheckDepth(depth);
    graph.set_name(Name());
    List("(", ")", [&] { Initializer(*graph.add_input() = ValueInfo(), graph); });
    Arrow();
    RequiredList("(", ")", [&] { *graph.add_output() = ValueInfo(); });
    List("<", ">", [&] {
      const onnx::ValueInfoProto info = ValueInfo();
      if (!Initializer(info, graph)) *graph.add_value_info() = info;
    });
    Nodes(graph, depth);
  }

  void Function(onnx::FunctionProto& function) {
    List("<", ">", [&] {
      if (Key("overload")) {
        AddWireField(function, kFunctionOverloadField, String());
      } else {
        SharedKey(function);
      }
    });
    function.set_name(Name());
    List("<", ">", [&] {
      if (!IsAmong(Following(), ": =")) return function.add_attribute(Name());
      AttributeProto standard;
      Attribute(standard, 0);
      AddWireField(function, kFunctionDefaultsField, standard.SerializeAsString());
    });
    RequiredList("(", ")", [&] { function.add_input(ValueInfo().name()); });
    Arrow();
    RequiredList("(", ")", [&] { function.add_output(ValueInfo().name()); });
    List("<", ">", [&] { ValueInfo(); });
    Nodes(function, 0);
  }
};

}  // namespace

onnx::ModelProto ParseModelText(std::string_view text) { return Parser(text).Model(); }

}  // namespace assay::runtime
