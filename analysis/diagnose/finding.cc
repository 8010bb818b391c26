#include "analysis/diagnose/finding.h"

#include <algorithm>

#include "base/text.h"

namespace assay::analysis {
namespace {

using runtime::Node;

std::string SettingsText(const Settings& settings) {
  std::vector<std::string> parts;
  for (const runtime::Setting& setting : settings) {
    const std::string text = runtime::AttributeText(setting.value);
    parts.push_back(fmt::format("{}={:.60}{}", setting.name, text, text.size() > 60 ? "..." : ""));
  }
  return Join(parts, " and ");
}

// The slip that a setting of that name stands for, and the advice that goes with it.
std::pair<Slip, const char*> SlipOf(const std::string& name, bool is_input) {
  const bool reorders = name == "channel_order" || name == "last_axis_order";
  if (name == "layout" && is_input)
    return {Slip::kInputLayout, "Transpose the input to the layout that the SDK expects."};
  if (name == "layout")
    return {Slip::kOutputStride, "Transpose the result, or give --vendor-layout if that is meant."};
  if (name == "shift") return {Slip::kNone, ""};
  if (reorders)
    return {is_input ? Slip::kInputChannels : Slip::kOutputOrder,
            "Swap RGB and BGR once, not twice or never."};
  return {
      is_input ? Slip::kInputScale : Slip::kNone,
      "Scale and normalize the input exactly once: in the harness, or in the SDK's own settings."};
}

}  // namespace

Finding FindingAt(Verdict verdict, const runtime::Graph& graph, const std::string& tensor,
                  std::string description) {
  for (const Node& node : graph.nodes) {
    if (std::ranges::count(node.outputs, tensor) > 0)
      return {verdict, node.Label(), node.op_type, tensor, std::move(description)};
  }
  return {verdict, tensor, "", tensor, std::move(description)};
}

Finding FindingOf(const Settings& settings, const runtime::Graph& graph) {
  const runtime::Setting& first = settings[0];
  const std::vector<const Node*> targets = runtime::TargetsOf(first.target, graph);
  const Node target = targets.empty() ? Node() : *targets[0];
  const bool by_type = first.target == target.op_type;
  const bool are_readings = std::ranges::all_of(settings, [](const runtime::Setting& setting) {
    return setting.origin == runtime::Origin::kConvention;
  });
  Finding finding{are_readings ? Verdict::kConvention : Verdict::kDeviation,
                  by_type && targets.size() == 1 ? target.Label() : first.target,
                  target.op_type,
                  "",
                  "",
                  settings};
  const std::string subject = by_type ? "Every " + target.op_type + " node" : target.Description();
  if (first.origin == runtime::Origin::kSlip) {
    const auto [slip, advice] = SlipOf(first.name, targets.empty());
    const bool is_end = targets.empty() || std::ranges::count(graph.outputs, target.outputs[0],
                                                              &runtime::ValueInfo::name) > 0;
    if (slip == Slip::kNone || !is_end) {
      finding.description =
          fmt::format("{} was computed with {}.", subject, SettingsText(settings));
      return finding;
    }
    finding.verdict = Verdict::kHarness;
    finding.slip = slip;
    finding.description = fmt::format(
        "{} was handled with {}. {}",
        targets.empty() ? "The input " + Quoted(first.target) : "The output of " + subject,
        SettingsText(settings), advice);
    return finding;
  }
  std::vector<std::string> own;
  for (const runtime::Setting& setting : settings)
    own.push_back(runtime::AttributeText(ValueOf(target, setting.name).value_or("the default")));
  const runtime::AttributeSpec* spec = SpecOf(target, first.name);
  const bool is_known_reading = spec != nullptr && spec->sources != 0 &&
                                spec->words.ends_with(' ' + runtime::AttributeText(first.value));
  std::string contrast;
  if (is_known_reading) {
    contrast = ", the reading of " + runtime::SourcesText(spec->sources);
  } else if (!by_type) {
    contrast = " where the model has " + Printable(Join(own, " and "));
  }
  finding.description =
      fmt::format("{} was computed with {}{}.", subject, SettingsText(settings), contrast);
  return finding;
}

}  // namespace assay::analysis
