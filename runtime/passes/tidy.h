#pragma once

// Simplifications that keep every bit: constants are folded, and nodes that do nothing are removed.
// Rewriting starts and ends with these, as converters do.

#include "runtime/ir/graph.h"

namespace assay::runtime {

// Finds a tensor by its name. It gives null if there is none.
using Lookup = std::function<const Tensor*(const std::string&)>;

// The node's results, if all its inputs are constants and the results are not much larger than they
// are. `values` gives the shapes of the results, where those are known.
std::optional<Tensors> Folded(const Node& node, const Lookup& constants, const Lookup& values);

// Removes the nodes and initializers that no output needs.
void DropUnused(Graph& graph);

// Folds constants and the arithmetic on fixed shapes, takes the branch of an If whose condition is
// known, joins Reshapes, gives a Range its length if that is constant, and drops what no output
// needs. Inputs with a default become constants.
Model Tidied(Model model);

}  // namespace assay::runtime
