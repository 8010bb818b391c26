#pragma once

// Cuts a model down to the nodes between some of its tensors.

#include <set>

#include "runtime/ir/index.h"

namespace assay::runtime {

// The part of a model that computes `to`, going back no further than the tensors in `from`. Those
// that it reaches become inputs; new inputs and outputs have no declared type.
Model Cut(const Model& model, const std::set<std::string>& from,
          const std::vector<std::string>& to);
// The same, for a caller that cuts many small parts from one model. With the index of the model's
// graph, each cut takes time in proportion to the part, and not to the model.
Model Cut(const Model& model, const GraphIndex& index,
          const std::function<bool(const std::string&)>& is_from,
          const std::vector<std::string>& to);

}  // namespace assay::runtime
