#include "runtime/ir/schema.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"
#include "base/types.h"

namespace assay::runtime {
namespace {

bool IsCapital(char letter) { return letter < 'a'; }
int Lower(char letter) { return IsCapital(letter) ? letter - 'A' + 'a' : letter; }

std::string_view ClassName(char letter) {
  switch (Lower(letter)) {
    case 'f':
      return "float";
    case 'i':
      return "integer";
    case 'n':
      return "numeric";
    case 'o':
      return "any but small";
    case 'q':
      return "integer or small";
    case 'r':
      return "float or small float";
    case 'b':
      return "bool";
    case 's':
      return "sequence";
    default:
      return "any";
  }
}

bool IsIn(DataType type, char letter) {
  const bool is_integer = !IsFloat(type) && type != DataType::kBool;
  switch (Lower(letter)) {
    case 'f':
      return IsFloat(type) && !IsSmall(type);
    case 'i':
      return is_integer && !IsSmall(type);
    case 'n':
      return type != DataType::kBool && !IsSmall(type);
    case 'o':
      return !IsSmall(type);
    case 'q':
      return is_integer || IsSmall(type);
    case 'r':
      return IsFloat(type);
    case 'b':
      return type == DataType::kBool;
    default:
      return true;
  }
}

}  // namespace

Definition::Definition(Tensor (*one)(const Call&))
    : function_([one](const Call& call) { return Tensors{one(call)}; }) {}
Definition::Definition(Tensors (*many)(const Call&)) : function_(many) {}
Definition::Definition(std::function<Tensors(const Call&)> function)
    : function_(std::move(function)) {}

const AttributeSpec* Operator::Find(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeSpec::name);
  return found != attributes.end() ? &*found : nullptr;
}

const AttributeSpec& Operator::Require(std::string_view attribute) const {
  if (const AttributeSpec* spec = Find(attribute)) return *spec;
  std::vector<std::string> names;
  for (const AttributeSpec& spec : attributes) names.emplace_back(spec.name);
  Fail("{} has no attribute or convention {}; it has {}", name, Quoted(attribute),
       names.empty() ? "none" : Join(names, ", "));
}

size_t Operator::DataInputs() const {
  const size_t bar = inputs.letters.find('|');
  if (bar == std::string_view::npos) return SIZE_MAX;
  return bar - std::ranges::count(inputs.letters.substr(0, bar), '?');
}

std::string_view Operator::Types() const {
  const size_t first = inputs.letters.find_first_not_of('|');
  return ClassName(first == std::string_view::npos ? 't' : inputs.letters[first]);
}

void Operator::CheckInputs(const Tensors& given) const {
  std::array<size_t, 'Z' - 'A' + 1> first_with{};  // One more than the index.
  size_t index = 0;
  for (size_t at = 0; at < inputs.letters.size(); ++at) {
    const char letter = inputs.letters[at];
    if (letter == '|') continue;
    const bool optional = inputs.letters.substr(at + 1).starts_with('?');
    at += optional ? 1 : 0;
    const bool repeats = inputs.letters.substr(at + 1).starts_with('*');
    at += repeats ? 1 : 0;
    for (const size_t end = repeats ? std::max(given.size(), index + 1) : index + 1; index < end;
         ++index) {
      if (index >= given.size() || !given[index]) {
        ASSAY_REQUIRE(optional, "input {} is required, but missing", index);
        continue;
      }
      ASSAY_REQUIRE(given[index].rank() <= kMaxRank, "input {} has rank {}, and the limit is {}",
                    index, given[index].rank(), kMaxRank);
      ASSAY_REQUIRE(
          letter == 'v' || (letter == 's' ? given[index].is_sequence() : given[index].is_array()),
          "expected input {} to be a {}, got {}", index, letter == 's' ? "sequence" : "tensor",
          ValueText(given[index]));
      if (letter == 's' || letter == 'v') continue;
      const DataType type = given[index].type();
      ASSAY_REQUIRE(IsIn(type, letter), "expected input {} to be {}, got {}{}", index,
                    ClassName(letter), NameOf(type),
                    IsSmall(type) ? "; put a Cast or DequantizeLinear before it" : "");
      if (IsCapital(letter) && first_with[letter - 'A'] == 0) first_with[letter - 'A'] = index + 1;
      const size_t first = IsCapital(letter) ? first_with[letter - 'A'] - 1 : index;
      ASSAY_REQUIRE(type == given[first].type(),
                    "expected inputs {} and {} to have one type, got {} and {}", first, index,
                    NameOf(given[first].type()), NameOf(type));
    }
  }
  ASSAY_REQUIRE(given.size() <= index, "expected at most {} inputs, got {}", index, given.size());
}

const Operator& RequireOperator(const std::string& qualified_type) {
  if (const Operator* op = FindOperator(qualified_type)) return *op;
  std::vector<std::string> names;
  for (const Operator* op : AllOperators()) names.emplace_back(op->name);
  Fail("there is no operator {}{}", Quoted(qualified_type), Suggestion(qualified_type, names));
}

bool Is(const Node& node, unsigned traits) {
  const Operator* op = SchemaOf(node);
  return op != nullptr && (op->traits & traits) == traits;
}

const AttributeSpec* SpecOf(const Node& node, std::string_view attribute) {
  const Operator* op = SchemaOf(node);
  return op != nullptr ? op->Find(attribute) : nullptr;
}

std::optional<Attribute> ValueOf(const Node& node, std::string_view attribute) {
  if (const auto own = node.attributes.find(attribute); own != node.attributes.end()) {
    const auto* word = std::get_if<std::string>(&own->second);
    if (word == nullptr || !word->empty()) return own->second;
  }
  const AttributeSpec* spec = SpecOf(node, attribute);
  return spec != nullptr ? spec->DefaultAt(node.opset) : std::nullopt;
}

std::string TextOf(const Node& node, std::string_view attribute) {
  return AttributeText(ValueOf(node, attribute).value_or(std::string()));
}

int64_t IntOf(const Node& node, std::string_view attribute, int64_t otherwise) {
  return std::get<int64_t>(ValueOf(node, attribute).value_or(otherwise));
}

bool IsOnnxs(const Node& node, std::string_view attribute) {
  const AttributeSpec* spec = SpecOf(node, attribute);
  return spec == nullptr || spec->origin == Origin::kOnnx;
}

Attributes ParseAttributes(const std::string& qualified_type, const std::string& text) {
  const Operator& op = RequireOperator(qualified_type);
  Attributes attributes;
  for (const std::string& item : Split(text, " ")) {
    const size_t equals = item.find('=');
    if (item.empty()) continue;
    ASSAY_REQUIRE(equals != std::string::npos, "expected an attribute as NAME=VALUE, got {}",
                  Quoted(item));
    const std::string name = item.substr(0, equals);
    attributes[name] = ParseAttribute(op.Require(name).kind, item.substr(equals + 1));
  }
  return attributes;
}

std::string_view NameOf(Rounding rounding) {
  constexpr std::string_view kNames[] = {"exact", "rounded once", "composed", "supplied",
                                         "inexact"};
  return kNames[static_cast<int>(rounding)];
}

std::vector<std::string> NamesOfTraits(unsigned traits) {
  std::vector<std::string> names;
  for (const char* name :
       {"elementwise",  "copies",           "quantizes",         "layout_sensitive",
        "multiplies",   "reads_shape_only", "approximated",      "resizes",
        "samples",      "in_any_domain",    "bundles",           "users_own",
        "rectifiable",  "stepped",          "reduces",           "reshapes",
        "indexes",      "on_sequences",     "optional_outputs",  "keeps_shape",
        "keeps_axes",   "rank_from_list",   "shape_from_data",   "monotonic",
        "within_input", "keeps_finite",     "any_integer_width", "modular"}) {
    if (traits % 2 != 0) names.emplace_back(name);
    traits /= 2;
  }
  return names;
}

}  // namespace assay::runtime
