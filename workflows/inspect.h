#pragma once

// `assay inspect`: describes a model, lists its hazards, and suggests the rewrite that removes
// them.

#include "analysis/inspect/hazards.h"
#include "workflows/workflow.h"

namespace assay::workflows {

// Its tensors have the types and shapes that inference found, or else those that the model
// declares.
struct Inspection : Success {
  struct Node {
    std::string name;
    std::string op_type;
    std::vector<std::string> inputs;
    std::vector<runtime::ValueInfo> outputs;
  };
  using Counts = std::vector<std::pair<std::string, int64_t>>;

  Counts opsets;
  Counts operators;
  std::vector<runtime::ValueInfo> inputs;
  std::vector<runtime::ValueInfo> outputs;
  std::vector<Node> nodes;
  std::vector<analysis::Hazard> hazards;
  std::map<std::string, std::set<std::string>> quirks;  // By SDK, what it alone does not take.
  std::optional<vendors::Target> target;
  std::string rewrite_command;  // Empty if it would remove no hazard.
  bool lists_nodes = false;     // In the text.
};

Inspection Perform(const commands::Inspect& request, const Monitor& monitor);
std::string ToText(const Inspection& report);
Json ToJson(const Inspection& report);

}  // namespace assay::workflows
