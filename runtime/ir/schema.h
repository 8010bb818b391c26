#pragma once

// All that is known of an operator. Checks, defaults, settings, a diagnosis's guesses and the
// manual come from here.

#include <functional>
#include <string_view>

#include "runtime/ir/graph.h"

namespace assay::runtime {

class Call;

enum class Rounding {
  kExact,
  kOnce,
  kComposed,
  kSupplied,  // It is random, so the user gives its result.
  kInexact,   // A user's callback.
};

// Facts that passes and analyses ask about. Leaving one out is always safe: the operator then gets
// the cautious treatment.
enum Trait : unsigned {
  kPlain = 0,

  // What it computes.
  kElementwise = 1U << 0,  // An element depends only on those at its place in the inputs.
  kCopies = 1U << 1,       // Each element of the first output is one of an input's, or a filling.
  kQuantizes = 1U << 2,    // It reads or makes integers that stand for scaled reals.
  kLayoutSensitive = 1U << 3,  // It takes axis 1 for channels.
  kMultiplies = 1U << 4,       // Sums of products of the first two inputs, which tf32 narrows.
  kReadsShapeOnly = 1U << 5,
  kApproximated = 1U << 6,  // Vendors' polynomials have an absolute error, even in tiny results.
  kResizes = 1U << 7,
  kSamples = 1U << 8,      // At the coordinates in its second input.
  kInAnyDomain = 1U << 9,  // TensorRT finds a plugin by its name alone, so exporters pick any.
  kBundles = 1U << 10,     // It makes a sequence or an optional out of tensors, or out of nothing.
  kUsersOwn = 1U << 11,
  kRectifiable = 1U << 12,  // See Environment::rectifies.
  kStepped =
      1U << 13,  // Its result jumps where an input crosses a threshold, or overtakes another.
  kReduces = 1U << 14,      // It is one of ONNX's Reduce operators, with their axes and keepdims.
  kReshapes = 1U << 15,     // It gives the same elements, in the same order, another shape.
  kIndexes = 1U << 16,      // Its second input holds indices into the first.
  kOnSequences = 1U << 17,  // It reads or makes a sequence or an optional.
  kOptionalOutputs = 1U << 18,  // Any outputs after the first may be left out.

  // What decides the shape of its result.
  kKeepsShape = 1U << 19,    // The first output has the shape of the first input.
  kKeepsAxes = 1U << 20,     // Each length follows from that axis of the first input, and settings.
  kRankFromList = 1U << 21,  // The length of an input, such as a shape or axes, decides the rank.
  kShapeFromData = 1U << 22,  // The values of its data decide a length.

  // What is known of its values.
  kMonotonic = 1U << 23,        // A larger float never gives a smaller result.
  kWithinInput = 1U << 24,      // Results lie between the least and the greatest input element.
  kKeepsFinite = 1U << 25,      // Finite inputs of ordinary size give finite results.
  kAnyIntegerWidth = 1U << 26,  // Integers of any width give the same, unless they overflow.
  kModular = 1U << 27,  // An integer result's low bits depend only on its operands' low bits.

  kConvolves = kMultiplies | kLayoutSensitive,
};

// An operator's inputs.
struct Signature {
  // NOLINTNEXTLINE(google-explicit-constructor): most table lines give the letters alone.
  Signature(const char* types) : letters(types) {}
  Signature(std::string_view types, std::string_view onnx_names)
      : letters(types), names(onnx_names) {}

  // A letter per input: f float, i integer, n either, b bool, o any of these; q an integer or a
  // small type, r a float that may be small, t any tensor; s a sequence, v any value, an empty
  // optional too. Inputs with the same capital letter have the same type. '?' follows an optional
  // input, and '*' one that may repeat. Those after a '|' are not data, but configure the operator,
  // as scales and thresholds do.
  std::string_view letters;
  // ONNX's names for them, separated by spaces, by which --without can refer to an input. A name
  // after a slash is that of the attribute which held it in older opsets. It may be empty.
  std::string_view names;
};

// A function that returns one tensor, or one that returns all the outputs.
class Definition {
 public:
  // NOLINTBEGIN(google-explicit-constructor): table lines name the function alone.
  Definition(Tensor (*one)(const Call&));
  Definition(Tensors (*many)(const Call&));
  // NOLINTEND(google-explicit-constructor)
  explicit Definition(std::function<Tensors(const Call&)> function);
  Tensors operator()(const Call& call) const { return function_(call); }

 private:
  std::function<Tensors(const Call&)> function_;
};

struct Operator {
  std::string name;  // With its domain, unless that is ONNX's own.
  int first_opset;
  Rounding rounding;
  Signature inputs;
  Definition definition;
  unsigned traits = kPlain;
  AttributeSpecs attributes = {};  // A diagnosis prefers the earlier ones.
  std::string_view note = {};      // For the manual; required for a composed operator.

  // Null if there is none.
  const AttributeSpec* Find(std::string_view attribute) const;
  // Fails, with a list, if there is none.
  const AttributeSpec& Require(std::string_view attribute) const;
  // How many of the first inputs are data, at most.
  size_t DataInputs() const;
  // "float", "numeric" and so on, for the first input.
  std::string_view Types() const;
  void CheckInputs(const Tensors& given) const;
};

using Operators = std::vector<Operator>;

// Sorted by name. These two are defined in ops/, which is all that ir/ takes from there.
std::vector<const Operator*> AllOperators();
// Null if there is none.
const Operator* FindOperator(std::string_view qualified_type);

const Operator& RequireOperator(const std::string& qualified_type);
inline const Operator* SchemaOf(const Node& node) {
  return node.own_operator ? node.own_operator.get() : FindOperator(node.QualifiedType());
}
// Null if there is none.
const AttributeSpec* SpecOf(const Node& node, std::string_view attribute);
// Whether it has all of `traits`.
bool Is(const Node& node, unsigned traits);

// The node's own value, or else the default in its opset.
std::optional<Attribute> ValueOf(const Node& node, std::string_view attribute);
// That as text; empty if there is none.
std::string TextOf(const Node& node, std::string_view attribute);
// That of an integer attribute; `otherwise` if there is none.
int64_t IntOf(const Node& node, std::string_view attribute, int64_t otherwise = 0);
// False for a convention and the like, which no other runtime would understand.
bool IsOnnxs(const Node& node, std::string_view attribute);
// From NAME=VALUE, separated by spaces.
Attributes ParseAttributes(const std::string& qualified_type, const std::string& text);

std::string_view NameOf(Rounding rounding);
std::vector<std::string> NamesOfTraits(unsigned traits);

}  // namespace assay::runtime
