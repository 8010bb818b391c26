#pragma once

// More inputs than the given one, on which a rewrite is checked too.

#include "workflows/rewriting/subject.h"

namespace assay::workflows {

struct FurtherInput {
  std::string description;
  // Takes the outputs for the input before it, which a stream carries over. Gives nothing if the
  // new model would not accept it.
  std::function<TensorMap(const TensorMap& earlier)> make;
};

// Whether a sample has the shapes and the settings of the first, for which an SDK converts a model.
bool IsLikeFirst(const Subject& subject, const TensorMap& inputs);

// `graph` has the inputs that may still vary. It and the subject must outlive the result.
std::vector<FurtherInput> FurtherInputs(const Subject& subject, const runtime::Graph& graph);

}  // namespace assay::workflows
