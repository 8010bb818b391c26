#include "workflows/reduce.h"

#include "formats/outputs.h"
#include "runtime/ir/export.h"
#include "workflows/golden/golden.h"
#include "workflows/sdk/bug_report.h"
#include "workflows/sdk/scrubbing.h"

namespace assay::workflows {
namespace {

using analysis::Finding;
using analysis::Verdict;

// How many runs of the SDK shrinking may take, and how many more scrubbing may.
constexpr int64_t kMaxEffort = 300;
// The seconds that the diagnosis of one trial may spend on its search for causes.
constexpr double kBudgetOfTrial = 5;

// An SDK's message without the names, numbers and paths, which differ from one trial to the next.
std::string WordsOfMessage(const std::string& message, const runtime::Graph& graph) {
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

// Whether the diagnosis shows the same failure as `original`, at a node of the same type.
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

// Shrinks a model step by step, and keeps each step after which the SDK fails in the same way.
class Reducer {
 public:
  // `verification` is that of the whole model. It is replaced by that of each trial that is kept.
  Reducer(vendors::Backend& backend, commands::Verify request,
          const runtime::ExecutorOptions& options, Verification& verification,
          const Monitor& monitor)
      : backend_(backend),
        request_(std::move(request)),
        options_(options),
        verification_(verification),
        monitor_(monitor) {
    const analysis::Diagnosis& diagnosis = verification.diagnosis;
    const auto found = std::ranges::find(diagnosis.findings, diagnosis.verdict, &Finding::verdict);
    original_ = found != diagnosis.findings.end() ? *found : diagnosis.findings.at(0);
    request_.budget = std::min(request_.budget, kBudgetOfTrial);
  }

  Trial Shrink(Trial trial) {
    last_effort_ = backend_.effort() + kMaxEffort;
    const Fails fails = [&](const Trial& smaller) { return FailsAlike(smaller); };
    trial = WithFewerNodes(trial, original_.node, fails);
    // The whole model's message may have been about other nodes too, so it counts only from here.
    message_words_ = WordsOfMessage(verification_.message, trial.model.graph);
    return WithShorterAxes(WithFewerAttributes(WithShorterAxes(trial, fails), fails), fails);
  }

  Scrubbing Scrub(const Trial& trial, const std::vector<std::string>& allowed) {
    last_effort_ = backend_.effort() + kMaxEffort;
    return Scrubbed(trial, allowed, [&](const Trial& scrubbed) {
      ASSAY_REQUIRE(backend_.effort() < last_effort_,
                    "nothing was written, since {} runs did not show what --scrub can replace; "
                    "name what the vendor may see with --allow",
                    kMaxEffort);
      return FailsAlike(scrubbed);
    });
  }

 private:
  bool FailsAlike(const Trial& trial) {
    if (backend_.effort() >= last_effort_) return false;
    const runtime::Graph& graph = trial.model.graph;
    ShowProgress(monitor_, kMaxEffort + backend_.effort() - last_effort_, kMaxEffort,
                 fmt::format("trying {} nodes", graph.nodes.size()));
    Verification result = VerifyOn(backend_, {trial.model, options_}, trial.inputs, request_,
                                   /*locates=*/false, {.cancelled = monitor_.cancelled});
    if (!IsAlike(result.diagnosis, original_, graph)) return false;
    if (message_words_ && WordsOfMessage(result.message, graph) != *message_words_) return false;
    verification_ = std::move(result);
    return true;
  }

  vendors::Backend& backend_;
  commands::Verify request_;
  const runtime::ExecutorOptions& options_;
  Verification& verification_;
  const Monitor& monitor_;
  Finding original_;
  std::optional<std::string> message_words_;
  int64_t last_effort_ = 0;
};

// Stages the model, its golden and the bug report under the names in `report`. With a detector, it
// then searches those files for private data.
void StageCase(Trial trial, const Reduction& report, const runtime::ExecutorOptions& options,
               const std::optional<LeakDetector>& detector, formats::Outputs& outputs) {
  const std::string bytes = Export(trial.model).bytes;
  outputs.Write(report.model, {bytes});
  trial.model.files = {report.model};
  formats::FolderWriter& writer = outputs.Folder(report.golden, formats::ListGolden);
  const fs::path staged_text = writer.Stage("report.md");
  formats::WriteNewFile(staged_text, {report.text});
  const runtime::Executor executor(trial.model, options);
  const GoldenOptions golden{.model = DescribeModel(trial.model, bytes),
                             .settings = {{"format", "npy"}}};
  runtime::RunRequest run = RequestFor(executor, golden);
  run.inputs = trial.inputs;
  MakeGolden(executor, run, golden, &writer);
  if (!detector) return;
  const formats::ReadLog unrecorded_reads;
  detector->Check(bytes, report.model, /*is_model=*/true);
  for (const fs::path& file : formats::SortedEntries(staged_text.parent_path()))
    detector->Check(formats::ReadFile(file), report.golden / file.filename(), /*is_model=*/false);
}
}  // namespace

Reduction Perform(const commands::Reduce& request, const Monitor& monitor) {
  ASSAY_REQUIRE(!request.output.empty(), "the small model needs a name; give one with -o FILE");
  const fs::path golden = fs::path(request.output).replace_extension(".golden");
  ASSAY_REQUIRE(golden != request.output,
                "{} would name both the model and its golden; choose another name with -o",
                PathText(golden));
  const commands::Verify& verify = request.verify;
  WarnOfIdleFlags(monitor, verify.backend);
  formats::Outputs outputs;
  const runtime::ExecutorOptions options =
      runtime::OptionsOf(verify.machine, verify.max_loop_iterations);
  const runtime::Executor whole(Load(verify.model), options);
  const Samples samples(whole, verify.inputs, verify.dataset, monitor);
  WarnIfIdle(monitor, !request.allow.empty() && !request.scrub, "--allow", "without --scrub");
  RequireAllowedNamesExist(whole.model(), request.allow);
  samples.Inputs(0);  // Reading a sample now finds bad input before the SDK is started.
  outputs.reads().RequireUnread(request.output);
  vendors::Backend backend(verify.backend, monitor.cancelled);
  Reduction report{
      .nodes_before = whole.model().graph.nodes.size(),
      .verification = VerifyOn(backend, whole, Undivided(samples), verify, true, monitor)};
  if (report.verification.diagnosis.Passed()) return report;

  const TensorMap inputs = samples.Inputs(report.verification.diagnosis.sample);
  Reducer reducer(backend, verify, options, report.verification, monitor);
  Trial trial = reducer.Shrink(TrialOf(whole.model(), inputs, options));
  std::optional<LeakDetector> detector;
  if (request.scrub) {
    Scrubbing scrubbing = reducer.Scrub(trial, request.allow);
    trial = std::move(scrubbing.trial);
    detector = std::move(scrubbing.detector);
    report.unscrubbed = scrubbing.left;
    Anonymize(report.verification, verify.backend);
  }
  for (const std::string& kept : report.unscrubbed)
    Warnings{monitor}(
        fmt::format("the files hold {}, which the failure needs and --allow permits", kept));

  report.model = request.output;
  report.golden = golden;
  report.nodes = trial.model.graph.nodes.size();
  report.text = BugReport(trial, report.verification, report.model, golden);
  StageCase(std::move(trial), report, options, detector, outputs);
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
