#include "workflows/suggestions.h"

#include "vendors/sdk.h"
#include "workflows/fields/groups.h"
#include "workflows/workflow.h"

namespace assay::workflows {
namespace {

using analysis::Finding;
using analysis::Verdict;
using vendors::ShellWord;

// An empty value gives nothing. One that starts with a dash would be taken for a flag.
std::string Flag(std::string_view name, const std::string& value) {
  if (value.empty()) return "";
  const bool is_joined = value.starts_with('-') && name.starts_with("--");
  return fmt::format(" {}{}{}", name, is_joined ? '=' : ' ', ShellWord(value));
}

std::string Changed(std::string_view name, double value, double standard) {
  return value != standard ? Flag(name, ShortestText(value)) : "";
}

// The flags that `declare` ties to a group of options, where they differ from their defaults.
template <class Options, class Declare>
std::string ChangedFlags(Options options, const Declare& declare) {
  const auto fields_of = [&](Options& group) {
    std::vector<Field> list;
    Fields fields(list);
    declare(fields, group);
    return list;
  };
  Options standard;
  const std::vector<Field> defaults = fields_of(standard);
  std::string flags;
  for (size_t i = 0; const Field& field : fields_of(options)) {
    const Field& unchanged = defaults[i++];
    if (!field.names.starts_with('-') || field.texts() == unchanged.texts()) continue;
    const std::string name = Split(field.names, ",")[0];
    for (const std::string& text : field.texts())
      flags += field.is_switch ? ' ' + name : Flag(name, text);
  }
  return flags;
}

// -o with a free name, since a pasted command must not replace the user's file.
std::string OutputFlag(const fs::path& model, std::string_view suffix) {
  const std::string stem = model.stem();
  std::string name = fmt::format("{}.{}", stem, suffix);
  std::error_code ignored;
  for (int number = 1; fs::exists(name, ignored); ++number)
    name = fmt::format("{}-{}.{}", stem, number, suffix);
  return Flag("-o", name);
}

}  // namespace

std::string FlagsOf(const commands::ModelOptions& options) {
  const fs::path path = NameOfFile(options);
  return ' ' + ShellWord(path.string().starts_with('-') ? "." / path : path) +
         ChangedFlags(options, [](Fields& fields, auto& model) { DeclareModel(fields, model); });
}

std::string FlagsOf(const commands::InputOptions& options) {
  return (options.tensors.empty() ? "" : " -i INPUTS.npz") + ChangedFlags(options, DeclareInputs);
}

std::string FlagsOf(const commands::DatasetOptions& options) {
  return ChangedFlags(options,
                      [](Fields& fields, auto& dataset) { DeclareDataset(fields, dataset, ""); });
}

std::string FlagsOf(const commands::TaskOptions& options) {
  return ChangedFlags(options, DeclareTask);
}

std::string FlagsOf(const commands::BackendOptions& options) {
  return ChangedFlags(options,
                      [](Fields& fields, auto& backend) { DeclareBackend(fields, backend); });
}

std::string FlagsOf(const Machine& machine, std::optional<int64_t> max_loop_iterations) {
  return ChangedFlags(std::pair{machine, max_loop_iterations}, [](Fields& fields, auto& both) {
    DeclareMachine(fields, both.first, both.second);
  });
}

std::string RewriteCommand(const commands::ModelOptions& model, const std::string& flags) {
  return "assay rewrite" + FlagsOf(model) + flags + OutputFlag(NameOfFile(model), "rewritten.onnx");
}

std::string NextCommand(const commands::Verify& request, const analysis::Diagnosis& diagnosis,
                        bool is_model_refused) {
  const std::string given = FlagsOf(request.inputs) + FlagsOf(request.dataset) +
                            FlagsOf(request.machine, request.max_loop_iterations);
  // No rewrite changes how an SDK rounds its integers.
  if (diagnosis.bits && diagnosis.bits->decides && diagnosis.verdict != Verdict::kRefused)
    return "";
  const auto at_fault = std::ranges::find_if(diagnosis.findings, [](const Finding& finding) {
    // A missing output, or an input that proves nothing, is no fault of an operator.
    const bool is_judged =
        finding.verdict != Verdict::kUnexplained || !std::isnan(finding.error_before);
    return finding.verdict >= Verdict::kConvention && !finding.op_type.empty() && is_judged;
  });
  if (is_model_refused || at_fault != diagnosis.findings.end()) {
    return RewriteCommand(
        request.model, given + (request.backend.IsGiven() ? FlagsOf(request.backend)
                                                          : Flag("--without", at_fault->op_type)));
  }
  if (diagnosis.verdict != Verdict::kDegraded || diagnosis.bits ||
      !IsAmong(request.backend.mode, "float16 bfloat16 int8 int16"))
    return "";
  // With an SDK and a data set, port tries cheaper cures before a plan, and signs the result off.
  if (request.backend.IsGiven() && request.backend.plan.empty() && !request.dataset.path.empty()) {
    return "assay port" + FlagsOf(request.model) + given + FlagsOf(request.backend) +
           (request.calibrate.empty() ? "" : Flag("--calibrate", request.calibrate.string())) +
           Changed("--sqnr", request.sqnr, commands::Port().sqnr) + FlagsOf(request.task) +
           OutputFlag(NameOfFile(request.model), "port");
  }
  return "assay plan" + FlagsOf(request.model) + given + Flag("--mode", request.backend.mode) +
         Changed("--sqnr", request.sqnr, commands::Plan().sqnr) + FlagsOf(request.task) +
         OutputFlag(NameOfFile(request.model), "plan.json");
}

}  // namespace assay::workflows
