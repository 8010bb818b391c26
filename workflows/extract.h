#pragma once

// `assay extract`: writes a part of a model as a model of its own and, given inputs, its golden.

#include "workflows/workflow.h"

namespace assay::workflows {

struct ExtractReport : Success {
  fs::path model;
  size_t nodes;
  std::optional<fs::path> golden;
};

ExtractReport Perform(const commands::Extract& request, const Monitor& monitor);
std::string ToText(const ExtractReport& report);
Json ToJson(const ExtractReport& report);

}  // namespace assay::workflows
