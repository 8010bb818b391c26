#pragma once

// The result of `assay bench` for the variants of a model or an operator: each one's time, beside
// its distance from the first variant.

#include <optional>
#include <string>
#include <vector>

#include "formats/json.h"

namespace assay::analysis {

struct Choice {
  std::string label;
  std::optional<double> seconds;
  double sqnr;          // Of the worst output.
  std::string problem;  // Why there is no time, or what is amiss with it.
};

// For each choice, whether no other is both faster and at least as close.
std::vector<bool> ParetoFront(const std::vector<Choice>& choices);

formats::Json ToJson(const Choice& choice);

// `note` says whose times they are.
std::string TradeoffPage(const std::vector<Choice>& choices, const std::string& title,
                         const std::string& note);

}  // namespace assay::analysis
