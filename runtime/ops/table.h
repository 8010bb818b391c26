#pragma once

#include <span>
#include <string_view>

#include "runtime/ops/call.h"

namespace assay::runtime {

enum class Rounding { kExact, kOnce, kComposed };

// A function that returns one tensor, or one that returns all the outputs.
class Definition {
 public:
  // NOLINTBEGIN(google-explicit-constructor): table lines name the function alone.
  constexpr Definition(Tensor (*one)(const Call&)) : one_(one) {}
  constexpr Definition(Tensors (*many)(const Call&)) : many_(many) {}
  // NOLINTEND(google-explicit-constructor)
  Tensors operator()(const Call& call) const {
    return one_ != nullptr ? Tensors{one_(call)} : many_(call);
  }

 private:
  Tensor (*one_)(const Call&) = nullptr;
  Tensors (*many_)(const Call&) = nullptr;
};

struct Operator {
  std::string_view name;  // With its domain, unless that is ONNX's own.
  int first_opset;
  Rounding rounding;
  // A letter per input: f float, i integer, n either, b bool, t any. Inputs with the same capital
  // letter have the same type. '?' follows an optional input, and '*' one that may repeat.
  std::string_view inputs;
  Definition definition;
  std::string_view attributes = {};  // Names, separated by spaces.
  std::string_view note = {};        // For the manual; required for a composed operator.
};

// Sorted by name.
const std::vector<const Operator*>& AllOperators();
// Null if there is none.
const Operator* FindOperator(std::string_view qualified_type);

std::string_view NameOf(Rounding rounding);
// "float", "numeric" and so on, for the first input.
std::string_view TypesOf(const Operator& op);
bool HasAttribute(const Operator& op, std::string_view name);

// Checks the inputs against the table, and runs the definition.
Tensors Invoke(const Operator& op, const Node& node, Tensors inputs, Environment& environment);

// The table is in parts, each at the end of its family's file.
using Operators = std::span<const Operator>;
Operators ActivationOperators();
Operators ArithmeticOperators();
Operators AttentionOperators();
Operators ConstantOperators();
Operators ControlOperators();
Operators ConvOperators();
Operators DetectionOperators();
Operators EinsumOperators();
Operators ElementaryOperators();
Operators GatherOperators();
Operators LogicOperators();
Operators MatrixOperators();
Operators MovementOperators();
Operators NormalizationOperators();
Operators OrderOperators();
Operators PoolOperators();
Operators QuantizeOperators();
Operators QuantizedOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators RegionOperators();
Operators ResizeOperators();
Operators SamplingOperators();
Operators ScatterOperators();
Operators ShapeOperators();
Operators SignalOperators();

}  // namespace assay::runtime
