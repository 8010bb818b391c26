#include "analysis/report/diagnosis_report.h"

#include <cmath>

#include <algorithm>

#include "analysis/measure/elements.h"
#include "analysis/report/compare_report.h"
#include "analysis/report/samples_report.h"
#include "runtime/ir/schema.h"
#include "vendors/sdk.h"

namespace assay::analysis {
namespace {

using formats::Json;

constexpr size_t kMostFindingsShown = 12;

// A few tensors that cut the suspect part into even pieces.
std::vector<std::string> TensorsToDump(const Finding& finding) {
  constexpr size_t kPieces = 4;
  const std::vector<std::string>& all = finding.suspects;
  if (finding.is_confirmed || finding.verdict < Verdict::kConvention) return {};
  if (all.size() <= kPieces) return all;
  std::vector<std::string> names;
  for (size_t k = 1; k < kPieces; ++k) names.push_back(all[k * all.size() / kPieces]);
  return names;
}

std::string UsabilityText(const Diagnosis& diagnosis) {
  const auto* worst = diagnosis.WorstOutput();
  if (worst == nullptr || diagnosis.verdict == Verdict::kIdentical) return "";
  return fmt::format(
      "The worst output, {}, has {}. An output needs {:g} dB, and each channel {:g} dB "
      "(--sqnr).\n",
      Quoted(worst->first), worst->second.Text(), diagnosis.sqnr, diagnosis.sqnr - kPartSlack);
}

std::string CoverageText(const Diagnosis& diagnosis) {
  if (diagnosis.bits && diagnosis.bits->decides) return "";
  const Coverage& checked = diagnosis.checked;
  const int64_t unchecked = checked.Unchecked();
  std::string text;
  if (!diagnosis.fit.basis.empty() && diagnosis.verdict != Verdict::kIdentical)
    text = fmt::format("Assumed {}, since {} (--mode).\n", diagnosis.fit.arithmetic.Text(),
                       diagnosis.fit.basis);
  text += fmt::format("Of {} nodes, {} were checked alone, on the vendor's own inputs",
                      checked.nodes, checked.alone.size());
  if (unchecked > 0) text += fmt::format(", and {} not at all", unchecked);
  if (!checked.in_stretches.empty()) {
    text += fmt::format(". {} were checked in longer stretches, which is weaker evidence",
                        checked.in_stretches.size());
  } else if (checked.has_unknown_weights) {
    text += ". The SDK has not told how it quantizes some products";
  } else if (checked.could_hide > 0) {
    text += ". The model as it is gives other outputs, so the SDK fuses some of them";
  }
  if (checked.could_hide == 0) return text + ".\n";
  if (checked.could_hide > 0.99)
    return text + ": an error as large as the result could hide there.\n";
  return text + fmt::format(": an error of about {:.2g}% of the result could hide there.\n",
                            100 * checked.could_hide);
}

std::string FlagsOf(const Finding& finding) {
  std::vector<std::string> flags;
  for (const runtime::Setting& setting : finding.settings)
    flags.push_back("--set " + vendors::ShellWord(setting.Text()));
  return Join(flags, " ");
}

Json ToJson(const runtime::Attribute& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  // Through text, a float keeps its short form.
  const Json list = formats::ParseJson('[' + runtime::AttributeText(value) + ']');
  if (std::holds_alternative<float>(value)) return list[0].get<double>();
  return list.size() == 1 && !std::holds_alternative<Shape>(value) ? list[0] : list;
}

Json ToJson(const Finding& finding) {
  Json json = {{"node", finding.node},
               {"cause", Json::object()},
               {"fault", finding.fault},
               {"verdict", NameOf(finding.verdict)},
               {"operator", finding.op_type},
               {"tensor", finding.tensor},
               {"description", finding.description},
               {"set", Json::array()},
               {"error_before", JsonNumber(finding.error_before)},
               {"error_after", JsonNumber(finding.error_after)}};
  for (const runtime::Setting& setting : finding.settings) {
    json["cause"][setting.name] = ToJson(setting.value);
    json["set"].push_back(setting.Text());
  }
  if (!finding.settings.empty()) json["confirmed"] = finding.is_confirmed;
  if (finding.slip != Slip::kNone) json["slip"] = NameOf(finding.slip);
  if (finding.mechanism != Mechanism::kNone) json["mechanism"] = NameOf(finding.mechanism);
  if (!finding.message.empty()) json["message"] = finding.message;
  if (!TensorsToDump(finding).empty()) json["dump_next"] = TensorsToDump(finding);
  return json;
}

}  // namespace

std::string Headline(const Diagnosis& diagnosis) {
  constexpr std::string_view kSentences[] = {
      "the vendor's results are the goldens.",
      "the vendor followed the model, and differs only by rounding ({}).",
      "the vendor followed the model, but rounding ({}) has ruined the result.",
      "the model ran rightly, but on other data, or its results were misread.",
      "the vendor reads ONNX in another known way. What remains is rounding ({}).",
      "the vendor did not compute what the model says. What remains is rounding ({}).",
      "rounding ({}) does not account for the results, and no known cause does.",
      "the SDK does not run this model.",
      "the SDK gave no results."};
  if (!diagnosis.headline.empty())
    return fmt::format("{}: {}", NameOf(diagnosis.verdict), diagnosis.headline);
  return fmt::format("{}: {}", NameOf(diagnosis.verdict),
                     fmt::format(fmt::runtime(kSentences[static_cast<int>(diagnosis.verdict)]),
                                 diagnosis.fit.arithmetic.Text()));
}

std::string NextStep(const Diagnosis& diagnosis) {
  const auto first = std::ranges::find(diagnosis.findings, diagnosis.verdict, &Finding::verdict);
  if (first == diagnosis.findings.end()) return "";
  if (first->verdict == Verdict::kHarness)
    return "Fix the harness as the finding says, and run again.";
  if (const std::vector<std::string> names = TensorsToDump(*first); !names.empty())
    return fmt::format("Dump {} as well, and diagnose again.", QuotedList(names));
  if (diagnosis.bits && diagnosis.bits->decides)
    return "`assay run --arithmetic NAME --all` writes the tensors that were expected.";
  if (!diagnosis.next_command.empty()) return diagnosis.next_command;
  if (first->verdict == Verdict::kDegraded)
    return "`assay plan` gives the nodes that need more bits.";
  if (first->op_type.empty() ||
      (first->verdict == Verdict::kUnexplained && std::isnan(first->error_before)))
    return "";
  return fmt::format(
      "`assay rewrite --without {}` replaces that operator, and `assay reduce` makes a small case "
      "for the vendor.",
      vendors::ShellWord(first->op_type));
}

std::vector<std::string> Paragraphs(const Diagnosis& diagnosis) {
  std::vector<std::string> paragraphs;
  std::string message;
  for (int fault = 0; const Finding& finding : diagnosis.findings) {
    if (std::exchange(fault, finding.fault) == finding.fault) {
      paragraphs.back() += "\n   Fits as well: " + FlagsOf(finding);
      continue;
    }
    if (paragraphs.size() == kMostFindingsShown) {
      paragraphs.push_back(
          fmt::format("{} more; --json lists all.", diagnosis.findings.back().fault - fault + 1));
      break;
    }
    const bool is_guess = !finding.settings.empty() && !finding.is_confirmed;
    paragraphs.push_back(fmt::format("{}. {}{}", fault, is_guess ? "The likeliest cause: " : "",
                                     finding.description));
    if (!finding.message.empty() && std::exchange(message, finding.message) != finding.message) {
      for (const std::string& line : Split(finding.message, "\n"))
        paragraphs.back() += "\n   | " + Printable(line);
    }
    if (finding.settings.empty()) continue;
    if (!std::isnan(finding.error_before))
      paragraphs.back() +=
          fmt::format("\n   With that change the relative error falls from {:.2g} to {:.2g}.",
                      finding.error_before, finding.error_after);
    paragraphs.back() += "\n   To reproduce: " + FlagsOf(finding);
  }
  if (diagnosis.bits && !diagnosis.bits->text.empty()) paragraphs.push_back(diagnosis.bits->text);
  // The headline is the one verdict, so the task's own first word stays out.
  if (const std::string task = diagnosis.task ? ToText(*diagnosis.task) : ""; !task.empty())
    paragraphs.push_back("The task:" + task.substr(task.find(' ')));
  if (diagnosis.comparison.tensors.empty()) return paragraphs;
  std::map<std::string, std::vector<std::string>> inferences;
  for (const TensorReport& tensor : diagnosis.comparison.tensors) {
    for (const std::string& note : tensor.reading.value().notes)
      inferences[note].push_back(tensor.golden.stored.name);
  }
  std::string method = SamplesText(diagnosis) + UsabilityText(diagnosis);
  for (const auto& [note, names] : inferences)
    method += fmt::format("Inferred, {}: {}\n", note, QuotedList(names));
  if (!diagnosis.comparison.left_over.empty())
    method += fmt::format("Not used: {}\n", QuotedList(diagnosis.comparison.left_over));
  method += CoverageText(diagnosis);
  method += fmt::format("Tensors compared: {}.", diagnosis.comparison.tensors.size());
  if (diagnosis.guesses_tried + diagnosis.guesses_skipped > 0)
    method += fmt::format(" Causes tried: {}, within a budget of {} s.", diagnosis.guesses_tried,
                          diagnosis.budget_seconds);
  if (diagnosis.guesses_skipped > 0)
    method += fmt::format("\nThere was no time for {} more; raise --budget, or dump more tensors.",
                          diagnosis.guesses_skipped);
  paragraphs.push_back(method);
  return paragraphs;
}

std::string ToText(const Diagnosis& diagnosis) {
  const std::string next = NextStep(diagnosis);
  return Headline(diagnosis) + "\n\n" + Join(Paragraphs(diagnosis), "\n\n") +
         (next.empty() ? "" : "\n\nNext: " + next) + '\n';
}

Json ToJson(const Diagnosis& diagnosis) {
  Json json = {{"verdict", NameOf(diagnosis.verdict)},
               {"precision", NameOf(diagnosis.fit.arithmetic)},
               {"findings", Json::array()},
               {"summary", Headline(diagnosis)},
               {"arithmetic", diagnosis.fit.arithmetic.Text()},
               {"usable", !diagnosis.outputs.empty() && diagnosis.IsUsable()},
               {"needed_sqnr", JsonNumber(diagnosis.sqnr)},
               {"outputs", Json::array()},
               {"tensors_compared", diagnosis.comparison.tensors.size()},
               {"checked",
                {{"alone", diagnosis.checked.alone.size()},
                 {"in_stretches", diagnosis.checked.in_stretches.size()},
                 {"nodes", diagnosis.checked.nodes}}},
               {"could_hide", JsonNumber(diagnosis.checked.could_hide)},
               {"stretches", diagnosis.stretches},
               {"guesses_tried", diagnosis.guesses_tried},
               {"guesses_skipped", diagnosis.guesses_skipped},
               {"budget_seconds", diagnosis.budget_seconds}};
  for (const Finding& finding : diagnosis.findings) json["findings"].push_back(ToJson(finding));
  for (const auto& [name, quality] : diagnosis.outputs) {
    json["outputs"].push_back({{"name", name},
                               {"sqnr", JsonNumber(quality.whole)},
                               {"worst_part", quality.part},
                               {"worst_part_sqnr", JsonNumber(quality.worst_part)},
                               {"not_finite", quality.not_finite}});
  }
  if (const std::optional<BitMatch>& bits = diagnosis.bits) {
    json["bits"] = {{"matches", bits->arithmetics},
                    {"first_difference", bits->node.empty() ? Json() : Json(bits->node)},
                    {"text", bits->text}};
    if (!bits->arithmetics.empty()) json["arithmetic"] = bits->arithmetics[0];
  }
  if (!diagnosis.next_command.empty()) json["next"] = diagnosis.next_command;
  AddSamples(diagnosis, json);
  if (diagnosis.task) json["task"] = ToJson(*diagnosis.task);
  return json;
}

}  // namespace assay::analysis
