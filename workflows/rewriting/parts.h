#pragma once

// A model in parts, as `rewrite --split` writes it: ONNX files, and parts.json to list them.

#include "formats/outputs.h"
#include "runtime/passes/rewrites/ends.h"
#include "runtime/passes/rewrites/partition.h"
#include "workflows/workflow.h"

namespace assay::workflows {

using runtime::rewrites::EndChange;
using runtime::rewrites::Part;

// Those of `tensors` that the model has.
TensorMap Taken(const runtime::Executor& executor, TensorMap tensors);
TensorMap Results(const runtime::Executor& executor, TensorMap inputs,
                  const std::vector<std::string>& wanted, const Monitor& monitor);

// Returns `tensors`, the outputs of every part, and those of `wanted` that a part computes.
TensorMap RunParts(const std::vector<Part>& parts, TensorMap tensors,
                   const std::vector<std::string>& wanted, const runtime::ExecutorOptions& options,
                   const Monitor& monitor);

// Adds a sample to a data set of each device part's inputs. `tensors` are what RunParts returns.
void SaveInputsOfParts(const std::vector<Part>& parts, const TensorMap& tensors,
                       const fs::path& folder, size_t sample);
// Where in the temporary `folder` that data set is.
fs::path DatasetOfPart(const fs::path& folder, size_t part);

// "1-device.onnx".
std::string FileOfPart(const std::vector<Part>& parts, size_t index);

// How the parts' inputs and outputs differ from the old model's.
struct Differences {
  std::vector<EndChange> changed;
  std::vector<std::string> dropped_inputs;
};

Json ToJson(const std::vector<EndChange>& changes);

void WriteParts(const std::vector<Part>& parts, const Differences& differences,
                bool has_external_data, const fs::path& folder, formats::Outputs& outputs);

bool HoldsParts(const fs::path& path);
std::vector<Part> ReadParts(const commands::ModelOptions& folder);
Differences ReadDifferences(const fs::path& folder);

}  // namespace assay::workflows
