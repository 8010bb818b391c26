#pragma once

// Tries recipes on an SDK, and reads how near each comes to the aim.

#include "workflows/porting/journal.h"
#include "workflows/porting/recipe.h"

namespace assay::workflows {

struct Tried {
  analysis::Standing standing;
  std::string failure;        // As in Conversion.
  bool is_unchecked = false;  // The SDK takes the model, but cannot run it here.
  analysis::Encodings encodings;
  std::set<std::string> ignored;  // The plan's nodes that the SDK's own model shows to be narrow.
};

std::set<std::string> IgnoredBy(const Conversion& conversion, const Recipe& recipe);

class Trials {
 public:
  // All but the recipe and the samples must outlive it.
  Trials(vendors::Backend& backend, const Recipe& recipe, const DividedSamples& samples,
         const Aim& aim, Journal& journal, const runtime::ExecutorOptions& options,
         const Monitor& monitor);

  const vendors::Backend& backend() const { return backend_; }
  // It changes with the recipe, and with the samples.
  std::string KeyOf(const Recipe& recipe) const;
  // `what` is for the progress line.
  Tried Try(const Recipe& recipe, const std::string& what);
  // For a caller that needs all the results. Fails if there are none.
  Conversion Convert(const Recipe& recipe) const;

 private:
  vendors::Backend& backend_;
  Converter converter_;
  const Aim& aim_;
  Journal& journal_;
  const Monitor& monitor_;
  int64_t count_ = 0;
};

}  // namespace assay::workflows
