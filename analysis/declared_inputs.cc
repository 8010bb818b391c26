#include "analysis/declared_inputs.h"

#include "base/fail.h"
#include "base/text.h"
#include "runtime/exec/executor.h"
#include "runtime/ir/support.h"

namespace assay::analysis {

Shape ParseShape(const std::string& text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const std::string& part : Split(text, "xX,")) {
    const std::optional<int64_t> length = ParseInteger(Trimmed(part));
    ASSAY_REQUIRE(length.value_or(-1) >= 0, "expected a shape such as 1x3x8x8, got {}",
                  Quoted(text));
    shape.push_back(length.value());
  }
  ElementCount(shape);
  return shape;
}

DeclaredInputs::DeclaredInputs(const runtime::Graph& graph,
                               const std::vector<std::string>& shapes) {
  for (const runtime::ValueInfo& input : graph.inputs) {
    inputs_[input.name] = input;
    if (!graph.initializers.contains(input.name)) names_.push_back(input.name);
  }
  // The result of a random node may be given too, as may that of a Dropout, in case it trains.
  for (const runtime::Node& node : graph.nodes) {
    if (!IsRandom(node) && node.QualifiedType() != "Dropout") continue;
    for (const std::string& name : node.outputs) {
      if (!name.empty()) inputs_[name] = {name};
    }
  }
  for (const std::string& text : shapes) {
    const auto [name, value] = NameAndValue(text, "--shape");
    runtime::ValueInfo& input = inputs_[(*this)[name].name];
    const Shape shape = ParseShape(value);
    WithErrorContext("--shape", [&] {
      CheckInput(input, {input.type.value_or(DataType::kFloat32), shape});
    });
    input.dimensions = runtime::Declared(name, {{}, shape}).dimensions;
  }
}

const runtime::ValueInfo& DeclaredInputs::operator[](const std::string& name) const {
  ASSAY_REQUIRE(Has(name), "the model has no input {}; its inputs are {}{}", Quoted(name),
                QuotedList(names_), Suggestion(name, names_));
  return inputs_.at(inputs_.contains(name) ? name : ItemOf(name).value().first);
}

std::optional<std::pair<std::string, size_t>> DeclaredInputs::ItemOf(
    const std::string& name) const {
  const auto item = inputs_.contains(name) ? std::nullopt : ItemNamed(name);
  const auto found = item ? inputs_.find(item->first) : inputs_.end();
  return found != inputs_.end() && found->second.is_sequence ? item : std::nullopt;
}

std::optional<TensorType> DeclaredInputs::KnownType(const std::string& name) const {
  const runtime::ValueInfo& input = (*this)[name];
  if (!input.type || input.IsDynamic()) return std::nullopt;
  return TensorType{*input.type, input.ExampleShape(0)};
}

std::map<std::string, TensorType> DeclaredInputs::KnownTypes() const {
  std::map<std::string, TensorType> types;
  for (const std::string& name : names_) {
    if (const std::optional<TensorType> type = KnownType(name)) types[name] = *type;
  }
  return types;
}

TensorType DeclaredInputs::RequiredType(const std::string& name) const {
  if (const std::optional<TensorType> type = KnownType(name)) return *type;
  Fail("the input {} ({}) has dynamic axes; give their lengths, as in --shape {}={}", Quoted(name),
       (*this)[name].TypeText(), Printable(name), ShapeText((*this)[name].ExampleShape(64)));
}

std::pair<std::string, std::string> DeclaredInputs::SplitAtName(const std::string& text) const {
  for (size_t at = text.rfind('='); at != std::string::npos && at > 0;
       at = text.rfind('=', at - 1)) {
    if (Has(text.substr(0, at))) return {text.substr(0, at), text.substr(at + 1)};
  }
  return {"", text};
}

std::pair<std::string, std::string> DeclaredInputs::NameAndValue(const std::string& text,
                                                                 std::string_view flag) const {
  if (auto split = SplitAtName(text); !split.first.empty()) return split;
  const size_t equals = text.rfind('=');
  if (equals != std::string::npos) WithErrorContext(flag, [&] { (*this)[text.substr(0, equals)]; });
  ASSAY_REQUIRE(names_.size() == 1, "expected {} NAME={}, with one of the inputs {}", flag,
                Printable(text), QuotedList(names_));
  return {names_[0], text};
}

}  // namespace assay::analysis
