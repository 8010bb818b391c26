#pragma once

// Which of the model's nodes are behind the layers that an SDK has left to a CPU.

#include "workflows/sdk/trial.h"

namespace assay::workflows {

// By the node's label. A layer that cannot be placed keeps the SDK's name, and has no node.
using Fallbacks = std::map<std::string, const runtime::Node*>;

// With a backend, it converts parts of the model where a layer's name fits several nodes, or none.
Fallbacks PlaceFallbacks(const std::vector<std::string>& layers, const runtime::Executor& executor,
                         const TensorMap& inputs, vendors::Backend* backend);

}  // namespace assay::workflows
