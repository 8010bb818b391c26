#pragma once

// `assay rewrite`: changes a model so that it keeps within an SDK's limits, checks the result
// against the original, and reports each replacement with its cost. The work is done in rewriting/.

#include "workflows/rewriting/learning.h"

namespace assay::workflows {

struct Rewriting {
  struct Size {
    int64_t nodes = 0;
    int64_t operations = 0;
    int64_t weight_bytes = 0;
  };
  struct Step {
    std::string node;
    std::string op_type;
    std::vector<std::string> rules;  // None if only the spelling changes.
    runtime::rewrites::Fidelity fidelity;
    bool assumes_finite = false;
    std::optional<Gap> gap;
    std::set<std::string> made_of;
    Size before;
    Size after;
  };

  struct File {
    std::string name;
    bool is_on_host;
    int64_t nodes;
    double share;  // Of the multiply-adds, or of all operations in a model without any.
  };

  fs::path model;
  std::vector<File> parts;  // With --split.
  std::vector<runtime::rewrites::Obstacle> on_host;
  int opset_before = 0;
  int opset_after = 0;
  bool has_random_inputs = false;
  Size before;
  Size after;
  std::vector<Step> steps;
  std::vector<std::pair<std::string, Gap>> outputs;
  std::vector<runtime::rewrites::EndChange> ends;
  std::vector<std::string> checked;
  std::vector<runtime::rewrites::Obstacle> obstacles;
  std::vector<std::string> notes;
  std::optional<Verification> verification;
  int rounds = 0;
  std::vector<std::string> faults;
  int64_t conversions = 0;
  std::string next;  // A command that would help.

  bool Passed() const { return obstacles.empty(); }
};

Rewriting Perform(const commands::Rewrite& request, const Monitor& monitor);
std::string ToText(const Rewriting& report);
Json ToJson(const Rewriting& report);

}  // namespace assay::workflows
