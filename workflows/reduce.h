#pragma once

// `assay reduce`: shrinks a model on which an SDK fails to the smallest that fails in the same way,
// and writes that with its golden and a bug report.

#include "workflows/verify.h"

namespace assay::workflows {

struct Reduction {
  fs::path model;  // Empty if the SDK does not fail, and nothing was written.
  fs::path golden;
  size_t nodes_before = 0;
  size_t nodes = 0;
  Verification verification;  // Of the small model.
  std::string text;           // For the vendor.
  std::vector<std::string> unscrubbed;

  bool Passed() const { return !model.empty(); }
};

Reduction Perform(const commands::Reduce& request, const Monitor& monitor);
std::string ToText(const Reduction& report);
Json ToJson(const Reduction& report);

}  // namespace assay::workflows
