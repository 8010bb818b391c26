#include "runtime/ops/table.h"

#include <algorithm>

#include "base/text.h"
#include "base/types.h"
#include "runtime/ops/conventions.h"

namespace assay::runtime {
namespace {

constexpr Operators (*kFamilies[])() = {
    ActivationOperators, ArithmeticOperators,    AttentionOperators, ConstantOperators,
    ControlOperators,    ConvOperators,          DetectionOperators, EinsumOperators,
    ElementaryOperators, GatherOperators,        LogicOperators,     MatrixOperators,
    MovementOperators,   NormalizationOperators, OrderOperators,     PoolOperators,
    QuantizeOperators,   QuantizedOperators,     RecurrentOperators, ReductionOperators,
    RegionOperators,     ResizeOperators,        SamplingOperators,  ScatterOperators,
    ShapeOperators,      SignalOperators};

bool IsCapital(char letter) { return letter < 'a'; }

std::string_view ClassName(char letter) {
  switch (IsCapital(letter) ? letter - 'A' + 'a' : letter) {
    case 'f':
      return "float";
    case 'i':
      return "integer";
    case 'n':
      return "numeric";
    case 'b':
      return "bool";
    default:
      return "any";
  }
}

bool IsIn(DataType type, std::string_view class_name) {
  if (type == DataType::kBool) return class_name == "bool" || class_name == "any";
  return class_name != "bool" && class_name != (IsFloat(type) ? "integer" : "float");
}

void CheckInputs(std::string_view signature, const Tensors& inputs) {
  std::map<char, size_t> first_with;
  size_t index = 0;
  for (size_t at = 0; at < signature.size(); ++at) {
    const char letter = signature[at];
    const bool optional = signature.substr(at + 1).starts_with('?');
    at += optional ? 1 : 0;
    const bool repeats = signature.substr(at + 1).starts_with('*');
    at += repeats ? 1 : 0;
    for (const size_t end = repeats ? std::max(inputs.size(), index + 1) : index + 1; index < end;
         ++index) {
      if (index >= inputs.size() || !inputs[index]) {
        ASSAY_REQUIRE(optional, "input {} is required, but missing", index);
        continue;
      }
      ASSAY_REQUIRE(inputs[index].rank() <= kMaxRank, "input {} has rank {}, and the limit is {}",
                    index, inputs[index].rank(), kMaxRank);
      const DataType type = inputs[index].type();
      ASSAY_REQUIRE(IsIn(type, ClassName(letter)), "expected input {} to be {}, got {}", index,
                    ClassName(letter), NameOf(type));
      const size_t first =
          IsCapital(letter) ? first_with.emplace(letter, index).first->second : index;
      ASSAY_REQUIRE(type == inputs[first].type(),
                    "expected inputs {} and {} to have one type, got {} and {}", first, index,
                    NameOf(inputs[first].type()), NameOf(type));
    }
  }
  ASSAY_REQUIRE(inputs.size() <= index, "expected at most {} inputs, got {}", index, inputs.size());
}

}  // namespace

const std::vector<const Operator*>& AllOperators() {
  static const std::vector<const Operator*> kAll = [] {
    std::vector<const Operator*> all;
    for (const auto family : kFamilies) {
      for (const Operator& op : family()) all.push_back(&op);
    }
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return kAll;
}

const Operator* FindOperator(std::string_view qualified_type) {
  const auto found = std::ranges::lower_bound(AllOperators(), qualified_type, {}, &Operator::name);
  return found != AllOperators().end() && (*found)->name == qualified_type ? *found : nullptr;
}

std::string_view NameOf(Rounding rounding) {
  constexpr std::string_view kNames[] = {"exact", "rounded once", "composed"};
  return kNames[static_cast<int>(rounding)];
}

std::string_view TypesOf(const Operator& op) {
  return ClassName(op.inputs.empty() ? 't' : op.inputs[0]);
}

bool HasAttribute(const Operator& op, std::string_view name) {
  if (const Convention* convention = FindConvention(name)) return AppliesTo(*convention, op.name);
  return IsAmong(name, op.attributes);
}

Tensors Invoke(const Operator& op, const Node& node, Tensors inputs, Environment& environment) {
  CheckInputs(op.inputs, inputs);
  Tensors outputs = op.definition(Call(node, std::move(inputs), environment));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    ASSAY_REQUIRE(node.outputs[i].empty() || (i < outputs.size() && outputs[i]),
                  "it has no output {}", i);
  }
  outputs.resize(node.outputs.size());
  for (const Tensor& output : outputs) {
    ASSAY_REQUIRE(output.rank() <= kMaxRank, "its result would have rank {}, and the limit is {}",
                  output.rank(), kMaxRank);
  }
  return outputs;
}

}  // namespace assay::runtime
