#pragma once

// Groups of fields that several commands take.

#include "workflows/fields/field.h"

namespace assay::workflows {

void DeclareModel(Fields& command, commands::ModelOptions& model,
                  const std::string& help = "An ONNX model, or ONNX's text syntax in *.onnxtxt");
void DeclareInputs(Fields& command, commands::InputOptions& inputs);
void DeclareMachine(Fields& command, Machine& machine, std::optional<int64_t>& max_loop_iterations);
void DeclareDataset(Fields& command, commands::DatasetOptions& dataset, const std::string& help);
void DeclareTask(Fields& command, commands::TaskOptions& task);
// A backend's flags but for --mode and --plan.
void DeclareSdk(Fields& command, commands::BackendOptions& backend);
// `mode_name` differs where --mode is an operator's.
void DeclareBackend(Fields& command, commands::BackendOptions& backend,
                    const std::string& mode_name = "--mode");
// `layout_names` differ where --layout is the model's.
void DeclareVendor(Fields& command, VendorOptions& vendor, const std::string& layout_names);

}  // namespace assay::workflows
