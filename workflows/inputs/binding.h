#pragma once

// Gives each of a model's inputs a value, from the files, images and tensors that the user named,
// or at random.

#include "assay/commands.h"
#include "formats/stored_tensor.h"
#include "runtime/ir/graph.h"

namespace assay::workflows {

// Each input in `required` must get a value. `sample` holds the tensors of one sample of a data
// set; those without a name go, in order, to the inputs that have no value yet. `monitor` is warned
// of flags that have no effect.
TensorMap BindInputs(const runtime::Graph& graph, const std::vector<std::string>& required,
                     const commands::InputOptions& options,
                     const std::vector<formats::StoredTensor>& sample = {},
                     const commands::Monitor& monitor = {});

}  // namespace assay::workflows
