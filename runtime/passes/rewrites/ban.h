#pragma once

// A ban rules out an operator, either altogether or in the forms that meet some conditions, as in
// --without Resize:mode=cubic. This file has the syntax of bans, and matches nodes against them.

#include "runtime/passes/rewrites/site.h"

namespace assay::runtime::rewrites {

struct Condition {
  std::string fact;      // See facts.h.
  std::string relation;  // =, !=, <, <=, > or >=.
  std::vector<std::string> values;

  bool operator==(const Condition&) const = default;
};

enum class Match { kNo, kMaybe, kYes };  // kMaybe: it depends on the model's inputs.

struct Ban {
  std::string op_type;
  std::vector<Condition> when;  // All must hold.
  // Where the ban comes from, for messages: a flag, a target or an SDK.
  std::string origin;
  // The SDK runs such a node, but badly. It is replaced if a rule can do that, and otherwise stays.
  bool is_soft = false;

  // "Resize with mode=cubic".
  std::string Text() const;
  // "Resize:mode=cubic", as ParseBan reads it.
  std::string Flag() const;
  Match Matches(const Site& site) const;
};

// From "Resize" or "Resize:mode=linear|cubic:rank>4". The operator may be in any letter case, and
// without a domain it stands for those of all domains. Fails on a condition that no node can meet.
Ban ParseBan(const std::string& text, const std::string& origin);

// Rules out the nodes with this one's operator, attributes, types and shapes.
Ban ExactBan(const Site& site);

}  // namespace assay::runtime::rewrites
