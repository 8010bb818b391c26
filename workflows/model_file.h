#pragma once

// Writes a model as one of a command's output files, with its external data if it has any.

#include "formats/outputs.h"
#include "runtime/ir/graph.h"

namespace assay::workflows {

// With `has_external_data`, its large weights go to a file beside it, which is normally FILE.data.
void WriteModel(const runtime::Model& model, bool has_external_data,
                const std::filesystem::path& path, formats::Outputs& outputs);

// The same for a file whose name assay chose, by Outputs::WriteCompanion. Returns its path.
std::filesystem::path WriteCompanionModel(const runtime::Model& model, bool has_external_data,
                                          const std::filesystem::path& path,
                                          formats::Outputs& outputs);

}  // namespace assay::workflows
