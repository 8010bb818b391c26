#pragma once

// `assay check`: runs folders in the layout of ONNX's test data, and compares the results with the
// expected outputs in them.

#include "workflows/workflow.h"

namespace assay::workflows {

struct CheckReport {
  struct Case {
    fs::path folder;
    std::string problem;  // Empty if it passed.
  };

  std::vector<Case> cases;
  int64_t failed = 0;

  bool Passed() const { return failed == 0; }
};

CheckReport Perform(const commands::Check& request, const Monitor& monitor);
std::string ToText(const CheckReport& report);
Json ToJson(const CheckReport& report);

}  // namespace assay::workflows
