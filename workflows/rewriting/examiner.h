#pragma once

// Gives an attempt's device parts to an SDK, and never verifies the same part twice.

#include "workflows/rewriting/attempt.h"
#include "workflows/verify.h"

namespace assay::workflows {

class PartExaminer {
 public:
  PartExaminer(vendors::Backend& backend, const Subject& subject, const Monitor& monitor)
      : backend_(backend), subject_(subject), monitor_(monitor) {}

  using Failures = std::vector<std::pair<const runtime::Model*, Verification>>;

  // The parts that fail. `last` is the verification of the first of them, or else of the last part.
  // Without `locates`, the first refusal or fallback ends it, and no node is searched for.
  Failures Examine(const Attempt& attempt, bool locates, std::optional<Verification>& last);

  // Until this is called, only the first sample is run, since a simulator is slow.
  void TakeAllSamples();
  // How many were left out, since they have other shapes or settings than the first.
  size_t unlike_samples() const { return unlike_samples_; }

 private:
  void SaveSamples(const Attempt& attempt, const fs::path& folder);

  vendors::Backend& backend_;
  const Subject& subject_;
  const Monitor& monitor_;
  size_t samples_ = 1;
  size_t unlike_samples_ = 0;
  std::map<std::vector<size_t>, Verification> verdicts_;
};

}  // namespace assay::workflows
