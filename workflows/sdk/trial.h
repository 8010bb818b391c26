#pragma once

// A trial is a model with inputs, made for an SDK to try: the user's model, a part of it, or the
// model with more outputs. SDKs need every type declared, so assay runs it first to find them.

#include "runtime/exec/executor.h"
#include "vendors/backends/backend.h"

namespace assay::workflows {

// A model with inputs for it, and with the type of each input and output declared.
struct Trial {
  runtime::Model model;
  TensorMap inputs;
  // The shape and type of each tensor that the model computes from these inputs.
  std::map<std::string, Shape> shapes;
  std::map<std::string, DataType> types;
};

// An SDK expects a value even for an input that no node reads. It gets zeros.
TensorMap WithUnreadInputs(const runtime::Graph& graph, TensorMap inputs);

// Runs the model to find the types. Dynamic axes stay dynamic.
Trial TrialOf(runtime::Model model, const TensorMap& inputs,
              const runtime::ExecutorOptions& options);

// With more of its tensors as outputs.
Trial WithOutputs(Trial trial, const std::vector<std::string>& names);

// A model of just these nodes. Any other tensor that they read becomes an input, or a constant if
// it does not depend on the inputs. A node that computes a constant is left out unless the others
// need it.
Trial PartOf(const runtime::Executor& executor, const TensorMap& inputs,
             const std::set<const runtime::Node*>& nodes);

struct TrialOptions {
  std::vector<std::filesystem::path> calibration;  // Files from Backend::Save.
  double seconds = 0;
  bool wants_encodings = false;
  bool clips_nothing = false;
};

vendors::Outcome RunOn(vendors::Backend& backend, const Trial& trial,
                       const TrialOptions& options = {});

// The main graph's nodes that depend on the inputs' values, or else all the others.
std::vector<const runtime::Node*> NodesOf(const runtime::Executor& executor, bool read_data);

}  // namespace assay::workflows
