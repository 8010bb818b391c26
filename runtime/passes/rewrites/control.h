#pragma once

// Replacements for control flow and for sequences, which flatten.cc applies.

#include "runtime/passes/rewrites/inliner.h"

namespace assay::runtime::rewrites {

// Each of these writes, to `out`, plain nodes that compute the outputs of an If, Loop or Scan. It
// returns the names of their results, or throws Declined.
Names BothBranches(const Node& node, const Knowledge& known, Inliner& out);
Names UnrolledLoop(const Node& node, const Knowledge& known, Inliner& out);
Names UnrolledScan(const Node& node, const Knowledge& known, Inliner& out);

// Follows which tensors each sequence or optional holds, so that the nodes that read one can read
// those tensors instead. It must see the nodes in the graph's order.
class Sequences {
 public:
  // The tensors that take the place of the node's outputs. For a node that makes a sequence it only
  // notes the items, and gives nothing: that node stays until nothing reads it.
  std::optional<Names> Replace(const Node& node, const Knowledge& known, Inliner& out);

 private:
  const Names& ItemsOf(const std::string& sequence) const;
  std::optional<Names> ReplaceOptional(const Node& node, const Knowledge& known, Inliner& out);
  Names Mapped(const Node& node, const Knowledge& known, Inliner& out) const;

  std::map<std::string, Names> items_;
  std::set<std::string> empty_optionals_;
};

}  // namespace assay::runtime::rewrites
