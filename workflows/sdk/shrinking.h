#pragma once

// Makes a failing trial smaller, for a bug report. Each function tries changes, and keeps those
// after which `fails` still holds.

#include "workflows/sdk/trial.h"

namespace assay::workflows {

using Fails = std::function<bool(const Trial&)>;

// `suspect` is the label of the node that is tried alone first.
Trial WithFewerNodes(const Trial& trial, const std::string& suspect, const Fails& fails);
Trial WithShorterAxes(Trial trial, const Fails& fails);
Trial WithFewerAttributes(Trial trial, const Fails& fails);

}  // namespace assay::workflows
