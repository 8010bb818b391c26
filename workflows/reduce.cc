#include "workflows/reduce.h"

#include <fmt/ranges.h>

#include "formats/outputs.h"
#include "kernels/rounding/element.h"
#include "runtime/ir/export.h"
#include "workflows/golden/golden.h"
#include "workflows/sdk/scrubbing.h"

namespace assay::workflows {
namespace {

using analysis::Finding;
using analysis::Verdict;

constexpr int64_t kMostEffort = 300;
constexpr double kBudget = 5;

// An SDK's words, without those that differ from model to model.
std::string Gist(const std::string& message, const runtime::Graph& graph) {
  std::set<std::string> names;
  ForEachNode(graph, [&](const runtime::Node& node) {
    names.insert({node.name, node.domain});
    for (const auto* tensors : {&node.inputs, &node.outputs})
      names.insert(tensors->begin(), tensors->end());
  });
  std::vector<std::string> words = Split(message, " \n'\"`(),:[]");
  std::erase_if(words, [&](const std::string& word) {
    return names.contains(word) || word.size() < 3 ||
           word.find_first_of("0123456789/_") != std::string::npos;
  });
  return Join(words, " ");
}

// Whether one of the findings is `original`'s, or its like at a node of the same type.
bool IsAlike(const analysis::Diagnosis& diagnosis, const Finding& original,
             const runtime::Graph& graph) {
  const bool has_type =
      original.op_type.empty() ||
      std::ranges::count(graph.nodes, original.op_type, &runtime::Node::op_type) > 0;
  return has_type && std::ranges::any_of(diagnosis.findings, [&](const Finding& finding) {
           const auto is_same = [](const runtime::Setting& a, const runtime::Setting& b) {
             const bool is_word = KindOf(a.value) == runtime::Kind::kString;
             return a.name == b.name && (!is_word || runtime::AttributeText(a.value) ==
                                                         runtime::AttributeText(b.value));
           };
           // Without a cause, only its size tells one error from another.
           const bool has_faded =
               original.verdict == Verdict::kUnexplained && original.error_before > 0 &&
               !(finding.error_before > std::min(original.error_before, 1.0) / 10);
           return finding.verdict == original.verdict && !has_faded &&
                  finding.mechanism == original.mechanism &&
                  std::ranges::equal(finding.settings, original.settings, is_same) &&
                  (finding.verdict != Verdict::kRefused || finding.op_type.empty() ||
                   finding.op_type == original.op_type);
         });
}

// Empty for a tensor that is too long to read.
std::string ValuesText(const Tensor& x) {
  return x.size() <= 16 ? fmt::format(" = [{:.6g}]", fmt::join(kernels::ReadDoubles(x), ", ")) : "";
}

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

// Leaves what is public of the backend: a named SDK, its version, and the options' defaults.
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
  for (Finding& finding : verification.diagnosis.findings)
    finding.message = Redacted(finding.message, backend);
}

}  // namespace

Reduction Perform(const commands::Reduce& request, const Monitor& monitor) {
  ASSAY_REQUIRE(!request.output.empty(), "the small model needs a name; give one with -o FILE");
  const fs::path golden = fs::path(request.output).replace_extension(".golden");
  ASSAY_REQUIRE(golden != request.output,
                "{} would name both the model and its golden; choose another name with -o",
                PathText(golden));
  commands::Verify verify = request.verify;
  WarnOfIdleFlags(monitor, verify.backend);
  formats::Outputs outputs;
  const runtime::ExecutorOptions options =
      runtime::OptionsOf(verify.machine, verify.max_loop_iterations);
  const runtime::Executor whole(Load(verify.model), options);
  const Samples samples(whole, verify.inputs, verify.dataset, monitor);
  WarnIfIdle(monitor, !request.allow.empty() && !request.scrub, "--allow", "without --scrub");
  RequireAllowedNamesExist(whole.model(), request.allow);
  samples.Inputs(0);
  outputs.reads().RequireUnread(request.output);
  vendors::Backend backend(verify.backend, monitor.cancelled);
  Reduction report{
      .nodes_before = whole.model().graph.nodes.size(),
      .verification = VerifyOn(backend, whole, Undivided(samples), verify, true, monitor)};
  const analysis::Diagnosis first = report.verification.diagnosis;
  if (first.Passed()) return report;

  Finding original = *std::ranges::max_element(
      first.findings, {}, [&](const Finding& finding) { return finding.verdict == first.verdict; });
  verify.budget = std::min(verify.budget, kBudget);
  std::optional<std::string> gist;
  int64_t last_effort = backend.effort() + kMostEffort;
  const Fails fails = [&](const Trial& trial) {
    if (backend.effort() >= last_effort) return false;
    ShowProgress(monitor, kMostEffort + backend.effort() - last_effort, kMostEffort,
                 fmt::format("trying {} nodes", trial.model.graph.nodes.size()));
    Verification own = VerifyOn(backend, {trial.model, options}, trial.inputs, verify, false,
                                {.cancelled = monitor.cancelled});
    if (!IsAlike(own.diagnosis, original, trial.model.graph) ||
        (gist && Gist(own.message, trial.model.graph) != *gist))
      return false;
    report.verification = std::move(own);
    return true;
  };
  Trial trial = WithFewerNodes(TrialOf(whole.model(), samples.Inputs(first.sample), options),
                               original.node, fails);
  gist = Gist(report.verification.message, trial.model.graph);
  trial = WithShorterAxes(WithFewerAttributes(WithShorterAxes(trial, fails), fails), fails);
  last_effort = backend.effort() + kMostEffort;
  std::optional<LeakDetector> detector;
  if (request.scrub) {
    Scrubbing scrubbing = Scrubbed(trial, request.allow, [&](const Trial& scrubbed) {
      ASSAY_REQUIRE(backend.effort() < last_effort,
                    "nothing was written, since {} runs did not show what --scrub can replace; "
                    "name what the vendor may see with --allow",
                    kMostEffort);
      return fails(scrubbed);
    });
    trial = std::move(scrubbing.trial);
    detector = std::move(scrubbing.detector);
    report.unscrubbed = scrubbing.left;
    Anonymize(report.verification, verify.backend);
  }
  for (const std::string& kept : report.unscrubbed)
    Warnings{monitor}(
        fmt::format("the files hold {}, which the failure needs and --allow permits", kept));

  const std::string bytes = Export(trial.model).bytes;
  outputs.Write(request.output, {bytes});
  trial.model.files = {report.model = request.output};
  report.golden = golden;
  report.nodes = trial.model.graph.nodes.size();
  report.text = BugReport(trial, report.verification, request.output, golden);
  formats::FolderWriter& writer = outputs.Folder(golden, formats::ListGolden);
  const fs::path staged_report = writer.Stage("report.md");
  formats::WriteNewFile(staged_report, {report.text});
  const runtime::Executor executor(trial.model, options);
  const GoldenOptions writing{.model = DescribeModel(trial.model, bytes),
                              .settings = {{"format", "npy"}}};
  runtime::RunRequest run = RequestFor(executor, writing);
  run.inputs = trial.inputs;
  MakeGolden(executor, run, writing, &writer);
  if (detector) {
    const formats::ReadLog unnoted;
    detector->Check(bytes, request.output, /*is_model=*/true);
    for (const fs::path& file : formats::SortedEntries(staged_report.parent_path()))
      detector->Check(formats::ReadFile(file), golden / file.filename(), /*is_model=*/false);
  }
  outputs.Commit();
  return report;
}

std::string ToText(const Reduction& report) {
  if (!report.Passed())
    return "There is nothing to reduce, and nothing was written.\n" +
           Headline(report.verification) + '\n';
  return fmt::format("{}\nWrote {} of {} nodes to {}, and its goldens and this text to {}\n",
                     report.text, report.nodes, report.nodes_before, PathText(report.model),
                     PathText(report.golden));
}

Json ToJson(const Reduction& report) {
  Json json = ToJson(report.verification);
  json.update({{"passed", report.Passed()},
               {"model", report.Passed() ? Json(report.model) : Json()},
               {"golden", report.Passed() ? Json(report.golden) : Json()},
               {"nodes_before", report.nodes_before},
               {"nodes", report.nodes},
               {"text", report.text},
               {"unscrubbed", report.unscrubbed}});
  return json;
}

}  // namespace assay::workflows
