#pragma once

// A model's ends are its inputs and outputs. If the limits rule out the rank or type of one, it has
// to change, and the user has to feed or read it in the new form.

#include "runtime/passes/rewrites/limits.h"

namespace assay::runtime::rewrites {

// An input or output that gets another type or shape. Its elements keep their values and their
// order.
struct EndChange {
  std::string tensor;
  TensorType before;
  TensorType after;
};

std::vector<EndChange> EndChanges(const Graph& graph, const Knowledge& known, const Limits& limits);

// Gives the ends their new forms, in a model whose nodes already compute in the new types. An end
// with a new shape gets a Reshape.
Model WithEnds(const Model& model, const std::vector<EndChange>& changes);

// The same for a model whose nodes still have the old types, so that an end may get a Cast too.
Model WithEndsAdapted(const Model& model, const std::vector<EndChange>& changes);

// Undoes the change of type for the ends that had one of `types`, by a Cast. Updates `changes`.
Model WithEndsCastBack(const Model& model, const std::set<DataType>& types,
                       std::vector<EndChange>& changes);

// A value of the old form in the new, and back.
Tensor InNewForm(const Tensor& value, const EndChange& change);
Tensor InOldForm(const Tensor& value, const EndChange& change);

}  // namespace assay::runtime::rewrites
