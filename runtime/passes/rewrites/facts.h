#pragma once

// The properties of a node that a ban's condition can name: an attribute, an input (here called an
// operand), `rank`, `type`, `shape`, Resize's `resized_axes`, or Erf's `in_gelu`.

#include "runtime/passes/rewrites/site.h"

namespace assay::runtime::rewrites {

struct Fact {
  // The value of a string attribute. For an operand, those of "given", "absent", "constant" and
  // "computed" that apply.
  std::vector<std::string> words;
  std::vector<double> numbers;
  bool is_open = false;  // Its numbers depend on the model's inputs.
};

// Defaults are filled in, and axes count from the front.
Fact FactOf(const Site& site, const std::string& name);

// The place of the operand that ONNX calls `name`, in any letter case, or that of "input1".
std::optional<size_t> OperandNamed(std::string_view op_type, const std::string& name);
std::vector<std::string> OperandsOf(std::string_view op_type);

// The tensor whose rank gives a negative axis its meaning. Null if it is not known.
const Known* TensorThatAxesCount(const Site& site);
// The spelling of the latest opset: "linear" for "bilinear".
std::string LatestSpelling(const std::string& word);

}  // namespace assay::runtime::rewrites
