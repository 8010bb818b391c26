#pragma once

// A static analysis that finds what holds of each tensor for every input that the model accepts:
// which lengths are fixed, which elements of a shape are constant, and the range of its values.
//
// One run of the model supplies an example of each tensor, and the analysis proves which parts of
// that example no other input can change. Rules see only those parts, so a rewritten model cannot
// come to depend on the example.

#include <cmath>

#include "runtime/ir/call.h"

namespace assay::runtime::rewrites {

// The analysis follows the elements of tensors up to this size, which covers any shape, list of
// pads or list of axes.
constexpr int64_t kLongestList = 2 * int64_t{kMaxRank};

// The range of a tensor's values. It rests on two assumptions: that inputs and the results of
// layers with weights are finite, and that sums and products of such values do not overflow. They
// are dropped for a tensor that the model tests for NaN or infinity, or whose example breaks them.
struct Bounds {
  static constexpr double kLarge = 1e100;  // Stands for a finite value of unknown size.
  // An integer input is taken to lie within this, as token ids, masks, counters and indices do.
  static constexpr double kLargestInteger = 0x1p24;

  double low = -INFINITY;
  double high = INFINITY;
  bool may_be_nan = true;

  bool IsFinite() const { return !may_be_nan && std::isfinite(low) && std::isfinite(high); }
  bool FitsIn(DataType integer_type) const;
};

struct Known {
  Tensor example;  // A placeholder, except for constants and short lists.
  bool is_constant = false;
  // For each axis, whether its length is the same for every input. Nothing if even the rank may
  // change.
  std::optional<std::vector<bool>> fixed_axes;
  // For each element of a short list, whether it is the same for every input. Empty if none is.
  std::vector<bool> fixed_elements;
  Bounds bounds;  // Not for a constant, whose elements BoundsOf reads on demand.
  // It is used only to compute indices, by sums and products. An index that fits int32 comes out
  // right even if such a step overflows, so the tensor may be narrowed whatever its range.
  bool may_wrap = false;
  // It is x / sqrt(2), by which SDKs that lack Erf recognise the formula of Gelu.
  bool is_over_root_two = false;

  static Known Constant(const Tensor& value);
  bool HasFixedShape() const;
  bool HasFixedValue() const;
};

// A tensor that is not in it has no known type, or is a sequence.
using Knowledge = std::map<std::string, Known>;

// `examples` are the tensors of one run. Large ones may be placeholders, except for the inputs. The
// inputs in `settings` are taken to have their example's value always.
Knowledge KnowledgeOf(const Model& model, const TensorMap& examples,
                      const std::set<std::string>& settings = {});

// Adds what follows for the outputs of a node without subgraphs. If an output has an example, that
// must be in `known` already.
void Deduce(const Node& node, Knowledge& known);

// Sets Known::may_wrap for the tensors of the graph. Its outputs keep the value that they have.
void MarkIndexArithmetic(const Graph& graph, Knowledge& known);

Bounds BoundsOf(const Known& tensor);

}  // namespace assay::runtime::rewrites
