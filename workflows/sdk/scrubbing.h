#pragma once

// Turns a failing case into one that can be sent to a vendor. The model is built anew from what is
// known to be harmless: operators, attributes that are not weights, types, shapes, and the short
// constants that set shapes. Everything else gets a made-up stand-in, as long as the SDK still
// fails.

#include "workflows/sdk/leaks.h"
#include "workflows/sdk/shrinking.h"

namespace assay::workflows {

struct Scrubbing {
  Trial trial;
  std::vector<std::string> left;  // What the failure needs, and the user has allowed. In words.
  LeakDetector detector;
};

// Fails, and names it, if the failure needs something private that is not among `allowed`.
Scrubbing Scrubbed(const Trial& trial, const std::vector<std::string>& allowed, const Fails& fails);

// Fails unless each names a tensor, node, axis or domain of the model.
void RequireAllowedNamesExist(const runtime::Model& model, const std::vector<std::string>& allowed);

}  // namespace assay::workflows
