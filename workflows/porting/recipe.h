#pragma once

// One way to put a model on an SDK, and its conversion.

#include "analysis/diagnose/diagnose.h"
#include "workflows/porting/aim.h"
#include "workflows/rewriting/parts.h"
#include "workflows/sdk/conversion.h"

namespace assay::workflows {

struct Recipe {
  std::vector<Part> parts;            // In running order. As a rule there is one.
  std::vector<EndChange> ends;        // How their inputs and outputs differ from the user's model.
  std::vector<std::string> settings;  // As for --backend-option.
  vendors::Plan plan;

  // The parts as one model, with the outputs of `original`.
  runtime::Model Whole(const runtime::Graph& original) const;
  // The user's inputs as the parts take them, and the parts' outputs as the user's model has them.
  TensorMap InNewForms(TensorMap tensors) const;
  TensorMap InOldForms(TensorMap tensors) const;
};

// Visits each sample's inputs in their new forms, with the exact values of a stream's state and of
// what passes between the parts.
void ForEachSample(const Recipe& recipe, const Samples& samples,
                   const runtime::ExecutorOptions& options, const Monitor& monitor,
                   const std::function<void(const TensorMap&)>& visit);

// Those of the tensors that are inputs of the graph.
TensorMap InputsOf(const runtime::Graph& graph, TensorMap tensors);

struct Conversion {
  std::map<size_t, vendors::Outcome> outcomes;  // By the number of the part.
  std::string failure;                          // Why there are no outputs, if there are none.
  OutputsBySample outputs;                      // It needs the Converter and the recipe.

  // Those that the SDK's own models show to be wide.
  std::set<std::string> WideProducts() const;
};

// Converts recipes whose parts have the same inputs and outputs, and runs them from end to end.
class Converter {
 public:
  Converter(vendors::Backend& backend, const Recipe& recipe, const DividedSamples& samples,
            const runtime::ExecutorOptions& options, const Monitor& monitor);

  Conversion Run(const Recipe& recipe, bool keeps_files) const;
  // Judges each node of each part on the device as `verify` does, on one of the judging samples.
  std::vector<analysis::Diagnosis> JudgeNodes(const Recipe& recipe, const Conversion& conversion,
                                              size_t sample) const;
  // A sentence on the tensor that lies furthest beyond its range in that sample, if any is far.
  std::string ExcessIn(const Recipe& recipe, const Conversion& conversion, size_t sample) const;
  // It changes with the value of any sample.
  const std::string& hash() const { return hash_; }

 private:
  using Files = std::vector<fs::path>;

  // What each part read in one of the judging samples.
  TensorMap TensorsIn(const Recipe& recipe, const Conversion& conversion, size_t sample) const;

  vendors::Backend& backend_;
  Samples judging_;
  runtime::ExecutorOptions options_;
  const Monitor& monitor_;
  std::map<size_t, Files> calibration_;  // For each part on the device.
  Files first_inputs_;                   // Of the first such part.
  TensorMap example_;
  std::string hash_;
};

}  // namespace assay::workflows
