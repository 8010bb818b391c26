#include "workflows/sdk/bug_report.h"

#include <fmt/ranges.h>

#include "analysis/report/diagnosis_report.h"
#include "kernels/rounding/element.h"
#include "workflows/sdk/leaks.h"

namespace assay::workflows {
namespace {

// Empty for a tensor that is too long to read.
std::string ValuesText(const Tensor& x) {
  return x.size() <= 16 ? fmt::format(" = [{:.6g}]", fmt::join(kernels::ReadDoubles(x), ", ")) : "";
}

}  // namespace

std::string BugReport(const Trial& trial, const Verification& verification, const fs::path& model,
                      const fs::path& golden) {
  const runtime::Graph& graph = trial.model.graph;
  std::string text = fmt::format("{} fails on {}.\n\nThe model has opset {}:\n",
                                 Printable(model.filename().string()), BackendText(verification),
                                 trial.model.opsets.contains("") ? trial.model.opsets.at("") : 1);
  for (const runtime::ValueInfo& input : graph.inputs)
    text += fmt::format(
        "  input {}: {}{}\n", Printable(input.name), input.TypeText(),
        trial.inputs.contains(input.name) ? ValuesText(trial.inputs.at(input.name)) : "");
  for (const auto& [name, x] : graph.initializers) {
    text +=
        fmt::format("  constant {}: {}{}\n", Printable(name), TypeText(TypeOf(x)), ValuesText(x));
  }
  for (const runtime::Node& node : graph.nodes) {
    std::vector<std::string> parts = node.inputs;
    for (const auto& [name, value] : node.attributes)
      parts.push_back(name + '=' + runtime::AttributeText(value));
    text += Printable(fmt::format("  {} = {}({})", Join(node.outputs, ", "), node.QualifiedType(),
                                  Join(parts, ", "))) +
            '\n';
  }
  const analysis::Diagnosis& diagnosis = verification.diagnosis;
  text += '\n' + Headline(diagnosis) + '\n';
  if (!diagnosis.findings[0].description.empty()) text += diagnosis.findings[0].description + '\n';
  for (const std::string& line : Split(verification.message, "\n"))
    text += line.empty() ? "" : "  | " + Printable(line) + '\n';
  for (const auto& [name, quality] : diagnosis.outputs) {
    text += fmt::format("{} has {}.\n", Quoted(name), quality.Text());
    for (const auto& [side, x] :
         {std::pair{"expected", diagnosis.goldens.at(name)}, {"got", diagnosis.results.at(name)}}) {
      if (!ValuesText(x).empty()) text += fmt::format("  {:8}{}\n", side, ValuesText(x));
    }
  }
  return text + fmt::format("\n{} holds the inputs, and the exact results rounded once.\n",
                            Printable(golden.filename().string()));
}

void Anonymize(Verification& verification, const commands::BackendOptions& backend) {
  if (backend.name.empty()) {
    verification.backend = "a program of the user's";
    verification.settings = Json::object();
  }
  for (const std::string& setting : backend.settings)
    verification.settings.erase(setting.substr(0, setting.find('=')));
  verification.version = Redacted(verification.version, backend);
  verification.message = Redacted(verification.message, backend);
  verification.remarks.clear();
  for (analysis::Finding& finding : verification.diagnosis.findings)
    finding.message = Redacted(finding.message, backend);
}

}  // namespace assay::workflows
