#pragma once

// `assay backends`: lists the SDKs that assay can run, and which of them are installed.

#include "vendors/sdk.h"
#include "workflows/workflow.h"

namespace assay::workflows {

struct BackendList : Success {
  struct Row {
    const vendors::Sdk* backend;
    std::optional<std::string> version;  // Nothing unless it is installed.
  };

  std::vector<Row> rows;
};

BackendList Perform(const commands::Backends& request, const Monitor& monitor);
std::string ToText(const BackendList& report);
Json ToJson(const BackendList& report);

}  // namespace assay::workflows
