#pragma once

// What a converter accepts, and the test of one node against that. The limits come from flags, from
// a target file, or from an SDK's refusals. Rules never ask which SDK is meant.

#include "runtime/passes/rewrites/ban.h"

namespace assay::runtime::rewrites {

constexpr int kOldestOpset = 7;

struct Limits {
  std::vector<Ban> bans;
  std::set<std::string> only;        // If there are any, all other operators are ruled out.
  std::set<DataType> without_types;  // No input or computed tensor has them. Constants may.
  // Those of `without_types` that the model's inputs and outputs may keep, with a Cast beside them.
  std::set<DataType> only_at_ends;
  int max_rank = kMaxRank;
  bool spares_ends = false;  // Inputs and outputs may have more axes, next to a Reshape.
  int min_opset = kOldestOpset;
  int max_opset = kLatestOpset;
  bool only_onnx = false;
  bool static_shapes = false;  // No shape depends on an input's lengths or values.
  bool drops_unused_inputs = false;
  bool has_short_floats = false;  // It computes in 16 bits or fewer.
};

// The type that stands in for one that is ruled out. Nothing if there is none.
std::optional<DataType> SubstituteFor(DataType type);
// From "int64". Fails on a type without a substitute.
DataType ParseRuledOutType(const std::string& text);

// The limit that the node breaks. The reason is empty if it breaks none. A Reshape may have any
// rank here, since those between rewritten nodes cancel.
Declined WhyForbidden(const Site& site, const Limits& limits, bool heeds_soft_bans);

}  // namespace assay::runtime::rewrites
