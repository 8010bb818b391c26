#pragma once

// The search for a node's replacement. It tries each rule for the node, then replaces each new node
// that still breaks a limit in the same way, and keeps the best chain of rules that ends within the
// limits.

#include "runtime/passes/rewrites/limits.h"

namespace assay::runtime::rewrites {

struct Rule;

// A replacement whose nodes all keep the limits.
struct Lowered {
  Graph graph;  // With the new constants only.
  Fidelity fidelity = Fidelity::kSameBits;
  // The rule for the site itself comes first. It is empty if the node was only converted to another
  // opset.
  std::vector<std::string> rules;
  int64_t operations = 0;
  // A rule of last resort stands in for an operator that a later opset has.
  bool is_workaround = false;
  bool assumes_finite = false;
  std::set<std::string> boundary_casts;

  void Append(Lowered more);
};

class Lowering {
 public:
  Lowering(const Limits& limits, int opset) : limits_(limits), opset_(opset) {}

  // Nothing if the node can stay as it is. Throws Declined if it cannot, and no chain of rules
  // works. The rules named in `excluded` are not tried.
  std::optional<Lowered> Lower(const Site& site, const std::set<std::string>& excluded);

 private:
  struct Step {
    const Rule* rule;
    std::string op_type;
    int rank;
    bool operator==(const Step&) const = default;
  };

  template <class Body>
  Expansion Expand(const Site& site, const Body& body);
  Lowered LowerAll(Expansion expansion, const Site& outer, bool is_same_node);
  Lowered LowerLatest(const Site& site);
  Lowered InTargetOpset(const Site& site);
  bool MayTry(const Step& step) const;
  void NeedAllowed(const Site& site) const;

  const Limits& limits_;
  int opset_;
  bool heeds_soft_bans_ = true;
  // Runtimes can run the old node, so the new ones must have types that runtimes have kernels for.
  bool needs_kernels_ = true;
  std::set<std::string> excluded_;
  // The rules that are being applied, outermost first. Meeting one again would be a cycle.
  std::vector<Step> path_;
  int64_t formulas_ = 0;
};

}  // namespace assay::runtime::rewrites
