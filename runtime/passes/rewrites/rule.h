#pragma once

// A rewrite rule is a function that computes one node's outputs with other operators, and a line in
// its family's table. Each file in rules/ is one family, and includes this header.

#include "base/text.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/terms.h"

namespace assay::runtime::rewrites {

using enum Fidelity;

// Of the rules that can replace a node, those with the earliest preference win. Fidelity and then
// cost decide among them.
enum class Preference { kFirst, kUsual, kLastResort };

struct Rule {
  // A function that gives one result, or all of them.
  class Body {
   public:
    // NOLINTBEGIN(google-explicit-constructor): table lines name the function alone.
    Body(Term (*one)(Formula&)) : one_(one) {}
    Body(Terms (*many)(Formula&)) : many_(many) {}
    // NOLINTEND(google-explicit-constructor)
    Terms operator()(Formula& f) const { return one_ != nullptr ? Terms{one_(f)} : many_(f); }

   private:
    Term (*one_)(Formula&) = nullptr;
    Terms (*many_)(Formula&) = nullptr;
  };

  std::string_view name;
  std::string_view op_types;  // Separated by spaces, without their domain. Empty for any.
  Body body;
  Fidelity fidelity;
  Preference preference = Preference::kUsual;
};

// A replacement with more pieces than this, or with a tensor of more elements, would only trade the
// converter's refusal for a model that is too slow or too large.
constexpr int64_t kMaxParts = 256;
constexpr int64_t kMaxElements = int64_t{1} << 26;

using Rules = std::vector<Rule>;

const Rules& AllRules();

}  // namespace assay::runtime::rewrites
