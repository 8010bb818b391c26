#pragma once

// `verify` on the folder that `rewrite --split` has written.

#include "workflows/rewriting/parts.h"
#include "workflows/score.h"
#include "workflows/verify.h"

namespace assay::workflows {

struct PartsVerification {
  struct Entry {
    fs::path file;
    std::optional<Verification> verification;  // Nothing for a part that runs on the host.
  };
  std::vector<Entry> parts;
  bool has_task = false;
  std::optional<Score> score;  // Of all the parts in a row, if they all ran.
  double sqnr = 0;             // That which was needed.

  bool Passed() const;
};

// Each device part gets the inputs that the exact parts before it give.
PartsVerification VerifyParts(const commands::Verify& request, const Monitor& monitor);
std::string ToText(const PartsVerification& report);
Json ToJson(const PartsVerification& report);

}  // namespace assay::workflows
