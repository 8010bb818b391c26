#include "runtime/passes/rewrites/limits.h"

#include "base/text.h"
#include "runtime/ops/family.h"

namespace assay::runtime::rewrites {

std::optional<DataType> SubstituteFor(DataType type) {
  if (type == kFloat32 || type == kInt32 || IsSmall(type)) return std::nullopt;
  return IsFloat(type) || type == kBool ? kFloat32 : kInt32;
}

DataType ParseRuledOutType(const std::string& text) {
  std::vector<std::string> names;
  for (const TypeInfo& info : AllTypes()) {
    if (!SubstituteFor(info.type)) continue;
    const std::string word = Lowercase(Trimmed(text));
    if (names.emplace_back(info.name) == (word == "double" ? "float64" : word)) return info.type;
  }
  Fail("float32 and int32 can stand in for {}, but not for {}", Join(names, ", "), Quoted(text));
}

Declined WhyForbidden(const Site& site, const Limits& limits, bool heeds_soft_bans) {
  const Node& node = site.node;
  const bool only_views = IsAmong(node.op_type, "Reshape Identity");
  if (site.Rank() > limits.max_rank && !only_views)
    return {fmt::format("it has rank {}, and the limit is {}", site.Rank(), limits.max_rank)};
  if (limits.only_onnx && !node.domain.empty())
    return {"the target takes only ONNX's own operators"};
  if (!limits.only.empty() && node.op_type != "Identity" && !limits.only.contains(node.op_type) &&
      !limits.only.contains(node.QualifiedType()))
    return {fmt::format("{} is not among the target's operators", node.op_type)};
  for (const Ban& ban : limits.bans) {
    const Match match = ban.is_soft && !heeds_soft_bans ? Match::kNo : ban.Matches(site);
    if (match == Match::kNo) continue;
    std::string reason = fmt::format("{} is ruled out by {}", ban.Text(), Printable(ban.origin));
    if (match == Match::kYes) return {reason};
    return {reason + ", and some inputs may make it one", Declined::kShapes};
  }
  for (const Known* tensor : site.Tensors()) {
    if (!tensor->is_constant && limits.without_types.contains(tensor->example.type()))
      return {fmt::format("{} is ruled out", NameOf(tensor->example.type()))};
  }
  // The body of every Loop has a counter and a condition of these types.
  for (const DataType type : {kInt64, kBool}) {
    if (node.op_type == "Loop" && limits.without_types.contains(type))
      return {fmt::format("{} is ruled out", NameOf(type))};
  }
  if (limits.static_shapes && !std::ranges::all_of(site.Tensors(), &Known::HasFixedShape))
    return {"its shapes depend on the inputs, and the limits allow only fixed ones",
            Declined::kShapes};
  return {};
}

}  // namespace assay::runtime::rewrites
