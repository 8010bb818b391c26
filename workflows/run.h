#pragma once

// `assay run`: computes the golden of one sample, or of each sample of a data set.

#include "analysis/profile.h"
#include "workflows/golden/golden.h"
#include "workflows/workflow.h"

namespace assay::workflows {

struct RunReport : Success {
  struct Dataset {
    int64_t samples;
    int64_t already_there;
  };

  fs::path folder;  // Empty if nothing was written.
  bool has_every_tensor = false;
  Golden golden;  // A data set leaves out the tensors.
  std::optional<Dataset> dataset;
  std::optional<analysis::Profile> profile;
  std::vector<std::string> warnings;
};

RunReport Perform(const commands::Run& request, const Monitor& monitor);
std::string ToText(const RunReport& report);
Json ToJson(const RunReport& report);

}  // namespace assay::workflows
