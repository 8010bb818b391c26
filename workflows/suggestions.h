#pragma once

// The command lines that reports suggest. Each is built from the request that led to it, so that
// it reads the same model and the same inputs in the same way.

#include "analysis/diagnose/diagnose.h"
#include "assay/commands.h"

namespace assay::workflows {

// Each flag with a space in front, and only those that differ from their defaults. Tensors that
// were given in memory appear as the file INPUTS.npz.
std::string FlagsOf(const commands::ModelOptions& options);
std::string FlagsOf(const commands::InputOptions& options);
std::string FlagsOf(const commands::DatasetOptions& options);
std::string FlagsOf(const commands::TaskOptions& options);
std::string FlagsOf(const commands::BackendOptions& options);
std::string FlagsOf(const Machine& machine, std::optional<int64_t> max_loop_iterations);

// `assay rewrite MODEL FLAGS -o FILE`, with a FILE that does not exist yet.
std::string RewriteCommand(const commands::ModelOptions& model, const std::string& flags);

// What to run after `diagnosis`, or nothing if no command would help. Without a backend in
// `request` it is about a vendor's dump. `is_model_refused`: for a reason that no node has.
std::string NextCommand(const commands::Verify& request, const analysis::Diagnosis& diagnosis,
                        bool is_model_refused = false);

}  // namespace assay::workflows
