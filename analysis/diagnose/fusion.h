#pragma once

// Finds tensors that were dumped under a misleading name. An SDK that fuses a Conv with the nodes
// after it dumps the result under the name of the first node, but with the value of the last.

#include <set>

#include "runtime/exec/executor.h"

namespace assay::analysis {

// For each of the `dumped` tensors that holds a later tensor's values, that tensor.
std::map<std::string, std::string> FindFusions(
    const runtime::Executor& executor, const TensorMap& inputs, const std::set<std::string>& dumped,
    const std::function<Tensor(const std::string&)>& load, const std::function<bool()>& cancelled);

}  // namespace assay::analysis
