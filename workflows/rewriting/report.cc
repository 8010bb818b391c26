// A rewrite's report, as text and as JSON.

#include <algorithm>

#include "base/table.h"
#include "runtime/ir/schema.h"
#include "workflows/rewrite.h"

namespace assay::workflows {
namespace {

using runtime::rewrites::Fidelity;
using Size = Rewriting::Size;

std::string DistanceText(const std::optional<Gap>& gap) {
  if (!gap) return "not run";
  return gap->distance == 0 ? "0" : fmt::format("{:.1e}", gap->distance);
}

std::string ChangeText(int64_t before, int64_t after) {
  return before == after ? std::to_string(before) : fmt::format("{} -> {}", before, after);
}

std::string NotesText(const Rewriting& report) {
  std::string text;
  for (const std::string& note : report.notes) text += note + '\n';
  return text;
}

std::string ObstaclesText(const std::vector<runtime::rewrites::Obstacle>& obstacles,
                          bool tells_rules) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const auto& [node, op_type, why, tensor] : obstacles)
    groups[{op_type, tells_rules ? why.reason : why.reason.substr(0, why.reason.find('\n'))}]
        .push_back(node);
  std::string text;
  for (const auto& [cause, nodes] : groups) {
    std::vector<std::string> lines = Split(cause.second, "\n");
    std::ranges::transform(lines, lines.begin(), Printable);
    if (tells_rules && lines.size() == 1 && runtime::FindOperator(cause.first) != nullptr)
      lines.emplace_back("no rule replaces it");
    text += fmt::format("{}{} {}: {}\n", tells_rules ? "\n" : "  ", Printable(cause.first),
                        QuotedList(nodes), Join(lines, "\n  "));
  }
  return text;
}

std::string PartsText(const Rewriting& report) {
  if (report.parts.empty()) return "";
  Table table({"Part", "Runs on", "Nodes", "Share of the work"});
  for (const Rewriting::File& part : report.parts)
    table.Add({part.name, part.is_on_host ? "host" : "device", std::to_string(part.nodes),
               fmt::format("{:.1f}%", 100 * part.share)});
  return '\n' + table.Text() +
         (report.on_host.empty() ? ""
                                 : "Left to the host:\n" + ObstaclesText(report.on_host, false));
}

std::string_view FidelityName(Fidelity fidelity) {
  constexpr std::string_view kNames[] = {"same_bits", "equal_over_reals", "approximate"};
  return kNames[static_cast<int>(fidelity)];
}

std::string StepsText(const Rewriting& report) {
  Table table({"Node", "Operator", "Distance", "Nodes", "Operations", "Weight bytes", "Rules"});
  bool is_empty = true;
  for (const Rewriting::Step& step : report.steps) {
    if (step.rules.empty()) continue;
    is_empty = false;
    if (step.made_of.empty()) {
      table.Add({Printable(step.node), Printable(step.op_type), "", "", "", "", step.rules[0]});
      continue;
    }
    table.Add({Printable(step.node), Printable(step.op_type), DistanceText(step.gap),
               ChangeText(step.before.nodes, step.after.nodes),
               ChangeText(step.before.operations, step.after.operations),
               ChangeText(step.before.weight_bytes, step.after.weight_bytes),
               Join(step.rules, ", ")});
  }
  return is_empty ? "" : '\n' + table.Text();
}

std::string SuccessText(const Rewriting& report) {
  Table outputs({"Output", "Distance"});
  for (const auto& [name, gap] : report.outputs) outputs.Add({Printable(name), DistanceText(gap)});
  std::string text = fmt::format(
      "Wrote {}\nOpset {}, nodes {}, operations {}, weight bytes {}\n{}{}\n{}\n"
      "A distance is the largest difference over the largest value, on {} inputs.\n",
      PathText(report.model), ChangeText(report.opset_before, report.opset_after),
      ChangeText(report.before.nodes, report.after.nodes),
      ChangeText(report.before.operations, report.after.operations),
      ChangeText(report.before.weight_bytes, report.after.weight_bytes), StepsText(report),
      PartsText(report), outputs.Text(), report.has_random_inputs ? "random" : "the given");
  if (!report.checked.empty())
    text += fmt::format("It also holds on {}.\n", Join(report.checked, ", "));
  for (const auto& [name, before, after] : report.ends) {
    if (before.type != after.type)
      text += fmt::format("{} is now {}, not {}.\n", Quoted(name), NameOf(after.type),
                          NameOf(before.type));
    if (before.shape != after.shape)
      text += fmt::format("{} is now {}, with the elements of {} in the same order.\n",
                          Quoted(name), ShapeText(after.shape), ShapeText(before.shape));
  }
  return text;
}

Json SizeJson(const Size& size) {
  return {
      {"nodes", size.nodes}, {"operations", size.operations}, {"weight_bytes", size.weight_bytes}};
}

}  // namespace

std::string ToText(const Rewriting& report) {
  std::string text = report.Passed()
                         ? SuccessText(report) + NotesText(report)
                         : "The limits cannot be met, so no model was written.\n" +
                               NotesText(report) + ObstaclesText(report.obstacles, true);
  if (report.verification) {
    text += fmt::format("The verdict in round {} was {}, on {}.\n", report.rounds,
                        report.verification->IsAcceptedUnchecked()
                            ? "converted, so no numbers were checked"
                            : NameOf(report.verification->diagnosis.verdict),
                        BackendText(*report.verification));
  }
  return report.next.empty() ? text : text + "\nNext: " + report.next + '\n';
}

Json ToJson(const Rewriting& report) {
  Json json = {{"passed", report.Passed()},
               {"model", report.Passed() ? Json(report.model.string()) : Json()},
               {"obstacles", Json::array()},
               {"notes", report.notes},
               {"verify", report.verification ? ToJson(*report.verification) : Json()},
               {"rounds", report.rounds},
               {"faults", report.faults},
               {"conversions", report.conversions}};
  if (!report.next.empty()) json["next"] = report.next;
  for (const auto& [node, op_type, why, tensor] : report.obstacles)
    json["obstacles"].push_back({{"node", node}, {"op_type", op_type}, {"reason", why.reason}});
  if (!report.Passed()) return json;
  json.update({{"opset", report.opset_after},
               {"before", SizeJson(report.before)},
               {"after", SizeJson(report.after)},
               {"nodes", Json::array()},
               {"outputs", Json::array()},
               {"checked_on", report.checked},
               {"reshaped", Json::array()},
               {"retyped", Json::array()}});
  for (const Rewriting::Step& step : report.steps) {
    json["nodes"].push_back({{"node", step.node},
                             {"op_type", step.op_type},
                             {"rules", step.rules},
                             {"fidelity", FidelityName(step.fidelity)},
                             {"assumes_finite", step.assumes_finite},
                             {"distance", step.gap ? Json(step.gap->distance) : Json()},
                             {"made_of", step.made_of},
                             {"before", SizeJson(step.before)},
                             {"after", SizeJson(step.after)}});
  }
  for (const auto& [name, gap] : report.outputs)
    json["outputs"].push_back({{"name", name}, {"distance", gap.distance}});
  for (const auto& [name, before, after] : report.ends) {
    if (before.shape != after.shape)
      json["reshaped"].push_back(
          {{"name", name}, {"before", before.shape}, {"after", after.shape}});
    if (before.type != after.type)
      json["retyped"].push_back(
          {{"name", name}, {"before", NameOf(before.type)}, {"after", NameOf(after.type)}});
  }
  for (const Rewriting::File& part : report.parts) {
    json["parts"].push_back({{"file", part.name},
                             {"runs_on", part.is_on_host ? "host" : "device"},
                             {"nodes", part.nodes},
                             {"share", part.share}});
  }
  for (const auto& [node, op_type, why, tensor] : report.on_host)
    json["on_host"].push_back({{"node", node}, {"op_type", op_type}, {"reason", why.reason}});
  return json;
}

}  // namespace assay::workflows
