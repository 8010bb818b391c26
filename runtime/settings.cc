#include "runtime/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "runtime/ops/conventions.h"
#include "runtime/ops/table.h"
#include "runtime/slips.h"

namespace assay::runtime {
namespace {

bool IsAmong(const std::string& name, std::string_view names) {
  return std::ranges::count(Split(names, " "), name) > 0;
}

// A value of the attribute's type.
Attribute ExampleOf(const Node& node, const std::string& name) {
  if (const auto found = node.attributes.find(name); found != node.attributes.end())
    return found->second;
  if (node.op_type.empty() && SlipExample(name)) return *SlipExample(name);
  if (IsAmong(name,
              "alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma lambd max min "
              "momentum "
              "scale softcap spatial_scale value")) {
    return 0.0F;
  }
  if (IsAmong(name,
              "axes dilations kernel_shape output_padding output_shape pads perm split strides"))
    return Shape();
  if (IsAmong(name,
              "approximate auto_pad coordinate_transformation_mode direction "
              "keep_aspect_ratio_policy mode "
              "nearest_mode padding_mode reduction") ||
      FindConvention(name) != nullptr) {
    return std::string();
  }
  return int64_t{0};
}

template <class T>
T Number(const std::string& text) {
  if constexpr (std::is_integral_v<T>) {
    const std::optional<int64_t> number = ParseInteger(Trimmed(text));
    ASSAY_REQUIRE(number.has_value(), "expected an integer, got {}", Quoted(text));
    return *number;
  } else {
    const std::optional<double> number = ParseDouble(Trimmed(text));
    ASSAY_REQUIRE(number.has_value(), "expected a number, got {}", Quoted(text));
    return static_cast<T>(*number);
  }
}

template <class T>
std::vector<T> Numbers(std::string text) {
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  std::vector<T> numbers;
  for (const std::string& part : Split(text, ",")) numbers.push_back(Number<T>(part));
  return numbers;
}

void Set(const Setting& setting, Node& node) {
  const Operator* op = FindOperator(node.QualifiedType());
  if (op != nullptr && !HasAttribute(*op, setting.name)) {
    std::vector<std::string> names = Split(op->attributes, " ");
    for (const Convention* convention : kConventions) {
      if (AppliesTo(*convention, node.op_type)) names.emplace_back(convention->name);
    }
    std::erase(names, "");
    Fail("{} has no attribute or convention {}; it has {}", node.op_type, Quoted(setting.name),
         names.empty() ? "none" : Join(names, ", "));
  }
  node.attributes[setting.name] = ParseAttribute(node, setting.name, setting.value);
  // Explicit pads and auto_pad exclude each other.
  if (setting.name == "pads") node.attributes.erase("auto_pad");
  if (setting.name == "auto_pad" && setting.value != "NOTSET") node.attributes.erase("pads");
}

}  // namespace

Setting ParseSetting(const std::string& text) {
  const size_t equals = text.rfind('=');
  const size_t dot = text.rfind('.', equals);
  ASSAY_REQUIRE(equals != std::string::npos && dot != std::string::npos && dot > 0 &&
                    equals + 1 < text.size(),
                "expected a setting NODE.NAME=VALUE, such as Resize.mode=nearest, got {}",
                Quoted(text));
  return {text.substr(0, dot), text.substr(dot + 1, equals - dot - 1), text.substr(equals + 1)};
}

void Apply(const Setting& setting, Graph& graph) {
  std::vector<std::string> labels;
  std::vector<std::string> types;
  ForEachNode(graph, [&](const Node& node) {
    labels.push_back(node.Label());
    types.push_back(node.op_type);
  });
  WithErrorContext("the setting " + Quoted(setting.Text()), [&] {
    // Recurrent operators have a `layout` of their own, which is a number.
    if (SlipExample(setting.name) && (setting.name != "layout" || !ParseInteger(setting.value)))
      return ApplySlip(setting, graph);
    const bool by_type = std::ranges::count(types, setting.target) > 0;
    labels.insert(labels.end(), types.begin(), types.end());
    ASSAY_REQUIRE(std::ranges::count(labels, setting.target) > 0,
                  "the model has no node or operator {}{}", Quoted(setting.target),
                  Suggestion(setting.target, labels));
    EditNodes(graph, [&](Node& node) {
      if ((by_type ? node.op_type : node.Label()) == setting.target) Set(setting, node);
    });
  });
}

void ApplyConventions(const std::string& name, Graph& graph) {
  if (name.empty()) return;
  ASSAY_REQUIRE(name == "onnx" || name == "onnxruntime" || name == "reference",
                "expected the conventions onnx, onnxruntime or reference, got {}", Quoted(name));
  const std::string_view source = name == "onnxruntime" ? "ONNX Runtime" : "Python reference";
  EditNodes(graph, [&](Node& node) {
    for (const Convention* convention : kConventions) {
      if (!AppliesTo(*convention, node.op_type)) continue;
      const bool other =
          name != "onnx" && convention->other_is_from.find(source) != std::string_view::npos;
      node.attributes[std::string(convention->name)] =
          std::string(other ? convention->other : convention->standard);
    }
  });
}

Model Edited(Model model, const std::string& conventions,
             const std::vector<std::string>& settings) {
  ApplyConventions(conventions, model.graph);
  for (const std::string& setting : settings) Apply(ParseSetting(setting), model.graph);
  return model;
}

Attribute ParseAttribute(const Node& node, const std::string& name, const std::string& text) {
  const Attribute example = ExampleOf(node, name);
  if (std::holds_alternative<int64_t>(example)) return Number<int64_t>(text);
  if (std::holds_alternative<float>(example)) return Number<float>(text);
  if (std::holds_alternative<Shape>(example)) return Numbers<int64_t>(text);
  if (std::holds_alternative<std::vector<float>>(example)) return Numbers<float>(text);
  if (std::holds_alternative<std::vector<std::string>>(example)) return Split(text, ",");
  ASSAY_REQUIRE(std::holds_alternative<std::string>(example), "a tensor or a graph cannot be set");
  return text;
}

Attributes ParseAttributes(const std::string& op_type, const std::string& text) {
  Node node{.op_type = op_type};
  for (const std::string& item : Split(text, " ")) {
    const size_t equals = item.find('=');
    if (item.empty()) continue;
    ASSAY_REQUIRE(equals != std::string::npos, "expected an attribute as NAME=VALUE, got {}",
                  Quoted(item));
    const std::string name = item.substr(0, equals);
    node.attributes[name] = ParseAttribute(node, name, item.substr(equals + 1));
  }
  return node.attributes;
}

std::string AttributeText(const Attribute& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
          return fmt::format("{}", held);
        } else if constexpr (requires { held.begin(); }) {
          return fmt::format("{}", fmt::join(held, ","));
        } else {
          return "...";
        }
      },
      value);
}

}  // namespace assay::runtime
