#pragma once

// The values of a node's attributes, and what an operator's schema says of each: its kind, default,
// allowed values and opsets.

#include <climits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/shape.h"

namespace assay::runtime {

struct Graph;

// A list of integers that is not a shape: axes, pads, strides, indices or a permutation.
using IntList = std::vector<int64_t>;

// A serialised TypeProto. No result depends on one, so it is only kept to be written again.
struct OnnxType {
  std::string bytes;
  bool operator==(const OnnxType&) const = default;
};

using Attribute =
    std::variant<int64_t, float, std::string, IntList, std::vector<float>, std::vector<std::string>,
                 Tensor, std::shared_ptr<const Graph>, OnnxType>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// In the order of Attribute's alternatives.
enum class Kind { kInt, kFloat, kString, kInts, kFloats, kStrings, kTensor, kGraph, kType };

inline Kind KindOf(const Attribute& value) { return static_cast<Kind>(value.index()); }
// "an integer", "a list of floats" and so on.
std::string_view NameOf(Kind kind);

enum class Origin {
  kOnnx,        // Or whoever defines the operator.
  kBorrowed,    // From a related operator, to say what a vendor made of this one.
  kConvention,  // Chooses between two readings of ONNX.
  kFault,       // Switches on a fault that was seen often enough to have a name.
  kSlip,        // No attribute, but a disturbance of a tensor.
};

// Who takes a convention's other reading.
enum Source : unsigned {
  kByText = 1,
  kByReference = 2,
  kByOldReference = 4,
  kByOnnxRuntime = 8,
  kByPyTorch = 16,
  kByNcnn = 32,
  kByTfLite = 64,
  kByTensorRt = 128,
};

// "ONNX Runtime, PyTorch".
std::string SourcesText(unsigned sources);

// Lists of words are separated by spaces.
struct AttributeSpec {
  std::string_view name;
  Kind kind = Kind::kInt;
  std::optional<double> number;  // The default.
  std::string_view words;        // The allowed values; the first is the default, unless required.
  std::string_view rare_words;   // Allowed too, but never guessed.
  bool is_required = false;
  bool is_type = false;  // It holds one of ONNX's element type codes.
  Origin origin = Origin::kOnnx;
  unsigned sources = 0;

  int since = 1;
  int until = INT_MAX;  // The first opset without it.
  int changed_at = 0;   // Earlier opsets have the old default, or the old spellings.
  std::optional<double> old_number;
  std::optional<std::string_view> old_word;
  std::string_view old_spellings;

  // A diagnosis tries each other value, or fits a float, starting `probe` away from the node's.
  bool is_guessed = false;
  double probe = 0;
  std::string_view needed_mode;  // If set, only under this value of `mode`.

  AttributeSpec Since(int opset) const;
  AttributeSpec Until(int opset) const;
  AttributeSpec Before(int opset, double old_default) const;
  // An empty word stands for no default.
  AttributeSpec Before(int opset, std::string_view old_default) const;
  AttributeSpec SpelledBefore(int opset, std::string_view spellings) const;
  AttributeSpec Also(std::string_view others) const;
  AttributeSpec Required() const;
  AttributeSpec Guessed(std::string_view under_mode = {}) const;
  AttributeSpec Fitted(double first_step, std::string_view under_mode = {}) const;

  std::string_view WordsAt(int opset) const;
  std::optional<Attribute> DefaultAt(int opset) const;
  // Fails unless `value` has the kind, and is allowed.
  void Check(const Attribute& value) const;
};

using AttributeSpecs = std::vector<AttributeSpec>;

// The vocabulary of operator tables.
namespace spec {

AttributeSpec Int(std::string_view name, std::optional<double> standard = std::nullopt);
AttributeSpec Flag(std::string_view name, bool standard = false);
AttributeSpec Float(std::string_view name, std::optional<double> standard = std::nullopt);
AttributeSpec TypeCode(std::string_view name, std::optional<DataType> standard = std::nullopt);
AttributeSpec Choice(std::string_view name, std::string_view words);
AttributeSpec Ints(std::string_view name);
AttributeSpec Of(Kind kind, std::string_view name);
// `words` are assay's reading, and that of `sources`.
AttributeSpec Convention(std::string_view name, std::string_view words, unsigned sources);
// `words` are the right behaviour, and the faulty one.
AttributeSpec Fault(std::string_view name, std::string_view words);

}  // namespace spec

// `text` as users type it: lists are separated by commas.
Attribute ParseAttribute(Kind kind, const std::string& text);
// The inverse, for numbers, strings and lists.
std::string AttributeText(const Attribute& value);

}  // namespace assay::runtime
