#pragma once

// Makes up lengths for a model's dynamic axes, so that shapes can be inferred without the user's
// inputs.

#include "analysis/declared_inputs.h"

namespace assay::analysis {

// Shapes for the inputs of known rank, such that shape inference finds no error. Axes with the same
// name get the same length. Nothing if a short search finds none.
std::optional<std::map<std::string, TensorType>> ExampleShapes(const runtime::Graph& graph,
                                                               const DeclaredInputs& inputs);

// `tensors`, and those that can be inferred once dynamic axes have made-up lengths. Only the types
// and ranks of those can be relied on.
TensorMap WithExampleShapes(const runtime::Graph& graph, const DeclaredInputs& inputs,
                            TensorMap tensors);

}  // namespace assay::analysis
