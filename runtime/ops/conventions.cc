#include "runtime/ops/conventions.h"

#include <algorithm>

#include "base/text.h"

namespace assay::runtime {

const Convention* FindConvention(std::string_view name) {
  const auto* found = std::ranges::find(kConventions, name, &Convention::name);
  return found != kConventions.end() ? *found : nullptr;
}

bool AppliesTo(const Convention& convention, std::string_view op_type) {
  return convention.op_type == (op_type == "Upsample" ? "Resize" : op_type);
}

bool TakesOtherReading(const Call& call, const Convention& convention) {
  return call.Choice(convention.name, {convention.standard, convention.other}) == convention.other;
}

void WarnOfReadings(const Call& call, const std::function<bool(const Convention&)>& matters) {
  if (!call.environment().wants_warnings) return;
  std::vector<std::string> readings;
  for (const Convention* convention : kConventions) {
    if (!AppliesTo(*convention, call.node().op_type) || call.HasAttribute(convention->name))
      continue;
    if (convention->other_is_from.empty() || !matters(*convention)) continue;
    readings.push_back(fmt::format("{}={} is used, and --set {}.{}={} follows {}", convention->name,
                                   convention->standard, call.node().op_type, convention->name,
                                   convention->other, convention->other_is_from));
  }
  if (!readings.empty()) call.Warn("readings of ONNX differ here: " + Join(readings, "; "));
}

}  // namespace assay::runtime
