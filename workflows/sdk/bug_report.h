#pragma once

// The text for a vendor's bug tracker, which `assay reduce` writes beside its small model.

#include "workflows/sdk/trial.h"
#include "workflows/verify.h"

namespace assay::workflows {

// Lists the trial's inputs, constants and nodes, and how the SDK fails on it. `model` and `golden`
// are the files that go with the text.
std::string BugReport(const Trial& trial, const Verification& verification, const fs::path& model,
                      const fs::path& golden);

// Removes the user's own command and options from a verification. What stays is public: a named
// SDK, its version, and the defaults of its options.
void Anonymize(Verification& verification, const commands::BackendOptions& backend);

}  // namespace assay::workflows
