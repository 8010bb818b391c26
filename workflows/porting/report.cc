// A port's report, as text and as JSON.

#include <algorithm>

#include "analysis/report/compare_report.h"
#include "base/table.h"
#include "workflows/port.h"
#include "workflows/porting/aim.h"

namespace assay::workflows {
namespace {

std::string Headline(const PortReport& report) {
  const std::string file = PathText(report.folder / report.Artifact());
  if (report.Passed())
    return fmt::format("ported: {} passed on {} sample{} that neither calibrated nor tuned it.",
                       file, report.judging.size(), report.judging.size() == 1 ? "" : "s");
  if (!report.score) return "not ported: " + report.failure;
  if (report.Artifact().empty())
    return "not ported: the backend named no file to ship; it must leave one in ASSAY_FILES.";
  if (!report.nodes.faults.empty())
    return fmt::format("not ported: in {} the SDK does not compute what the model says.", file);
  if (!report.score->passed)
    return fmt::format("not ported: {} is the best that was reached, and it misses the aim.", file);
  return fmt::format(
      "not signed off: {} meets the aim, but only on the input that calibrated or tuned it. Give "
      "--dataset, or --calibrate with other samples.",
      file);
}

std::string MissText(const PortReport& report) {
  const std::string& label = report.judging.at(report.score.value().worst_sample);
  const std::string text =
      "The lowest SQNR is that of " + (label.empty() ? "the input" : Quoted(label));
  if (report.excess.empty()) return text + '.';
  return fmt::format("{}. There {}, so give more samples like it to calibrate on.", text,
                     report.excess);
}

std::string SignOffText(const PortReport& report) {
  const PortReport::Nodes& nodes = report.nodes;
  std::string text = Join(nodes.faults, "\n\n");
  if (nodes.faults.empty())
    text = fmt::format(
        "On the worst sample no node showed a fault: of {}, {} were judged alone and {} together "
        "with others.",
        nodes.count, nodes.alone, nodes.in_stretches);
  if (nodes.faults.empty() && nodes.could_hide >= 1) {
    text += " Only the aim vouches for the nodes that the SDK fuses, or whose weights it adjusts.";
  } else if (nodes.faults.empty() && nodes.could_hide >= 0.01) {
    text += fmt::format(
        " An error of about {:.0f}% could hide where the SDK fuses nodes or adjusts weights.",
        100 * nodes.could_hide);
  }
  if (report.sign_offs > 1)
    text +=
        fmt::format("\nThese samples have judged {} conversions, of which the earlier ones failed.",
                    report.sign_offs);
  return text;
}

std::string StepsText(const PortReport& report) {
  Table table({"tried", "dB", "kept", "what it is"});
  for (const PortReport::Step& step : report.steps) {
    std::string sqnr = step.sqnr ? fmt::format("{:.1f}", *step.sqnr) : "fails";
    if (step.sqnr && std::abs(*step.sqnr) > 1000) sqnr = *step.sqnr > 0 ? "inf" : "-inf";
    table.Add({step.name, sqnr, step.is_kept ? "yes" : "no", step.description});
  }
  return table.Text() + fmt::format(
                            "Each SQNR is a mean over samples that tuned the port. It took "
                            "{} conversions{}.",
                            report.conversions,
                            report.resumed > 0 ? ", after those of a run that was stopped" : "");
}

std::string CostText(const PortReport& report) {
  const std::string mode = report.backend.at("mode");
  std::vector<std::string> options;
  for (const auto& [name, value] : report.backend.at("options").items())
    options.push_back(name + '=' + (value.is_string() ? value.get<std::string>() : value.dump()));
  const std::string version = report.backend.at("version");
  std::string text = Printable(fmt::format(
      "On {}{} in {}{}.", version.empty() ? report.backend.at("name").get<std::string>() : version,
      report.backend.at("simulator") ? " (a simulator)" : "", mode,
      options.empty() ? "" : ", with " + Join(options, ", ")));
  if (!report.score) return text;
  text += report.wide_share < 1 ? fmt::format(" {:.1f}% of the multiply-adds were kept out of {}.",
                                              100 * report.wide_share, mode)
                                : fmt::format(" No multiply-add is left in {}.", mode);
  if (!report.fallbacks.empty())
    text += fmt::format(" The SDK leaves {} to a CPU.", QuotedList(report.fallbacks));
  return text;
}

std::string PartsText(const PortReport& report) {
  Table table({"run in this order", "on"});
  for (const PortReport::Part& part : report.parts)
    table.Add({part.is_on_host ? part.file : part.artifact, part.is_on_host ? "host" : "device"});
  return table.Text() + "The parts connect by the names of their tensors.";
}

}  // namespace

std::string PortReport::Artifact() const {
  const auto lacks_file = [](const Part& part) {
    return !part.is_on_host && part.artifact.empty();
  };
  const auto first = std::ranges::find(parts, false, &Part::is_on_host);
  return first == parts.end() || std::ranges::any_of(parts, lacks_file) ? "" : first->artifact;
}

std::string ToText(const PortReport& report) {
  std::vector<std::string> paragraphs = {Headline(report)};
  if (report.score) {
    paragraphs.push_back(ScoreText(*report.score, report.sqnr));
    if (!report.score->passed) paragraphs.push_back(MissText(report));
    paragraphs.push_back(SignOffText(report));
  }
  paragraphs.push_back(CostText(report));
  paragraphs.push_back(StepsText(report));
  if (report.parts.size() > 1) paragraphs.push_back(PartsText(report));
  if (!report.changed_ends.empty())
    paragraphs.emplace_back(
        "Some inputs or outputs have another type or shape than in your model; "
        "port.json lists them under `changed`.");
  if (report.score)
    paragraphs.push_back(fmt::format(
        "For a test on the board, {} has inputs and goldens, and {} what the SDK gave here.",
        PathText(report.folder / "goldens"), PathText(report.folder / "results")));
  return Join(paragraphs, "\n\n") + '\n';
}

Json ToJson(const PortReport& report) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json json = {{"passed", report.Passed()},
               {"artifact", or_null(report.Artifact())},
               {"agreement", nullptr},
               {"sqnr", nullptr},
               {"wide_share", report.wide_share},
               {"held_out", report.is_held_out},
               {"needed_sqnr", analysis::JsonNumber(report.sqnr)},
               {"backend", report.backend},
               {"checked",
                {{"alone", report.nodes.alone},
                 {"in_stretches", report.nodes.in_stretches},
                 {"nodes", report.nodes.count}}},
               {"findings", report.nodes.findings},
               {"sign_offs", report.sign_offs},
               {"conversions", report.conversions},
               {"resumed", report.resumed},
               {"plan", report.plan.ToJson()},
               {"fallbacks", report.fallbacks},
               {"steps", Json::array()},
               {"parts", Json::array()},
               {"samples", {{"calibrating", report.calibrating}, {"judging", report.judging}}}};
  if (report.score) json.update(ScoreJson(*report.score));
  if (!report.failure.empty()) json["message"] = report.failure;
  if (report.score && !report.score->passed) json["message"] = MissText(report);
  if (!report.changed_ends.empty()) json["changed"] = report.changed_ends;
  for (const PortReport::Step& step : report.steps)
    json["steps"].push_back({{"name", step.name},
                             {"description", step.description},
                             {"sqnr", step.sqnr ? Json(*step.sqnr) : Json()},
                             {"kept", step.is_kept}});
  for (const PortReport::Part& part : report.parts)
    json["parts"].push_back({{"file", part.file},
                             {"runs_on", part.is_on_host ? "host" : "device"},
                             {"artifact", or_null(part.artifact)},
                             {"load_with", part.load_with}});
  return json;
}

}  // namespace assay::workflows
