#include "workflows/variants.h"

#include "analysis/report/compare_report.h"
#include "base/attempt.h"
#include "base/table.h"
#include "runtime/passes/rewrites/opsets.h"
#include "runtime/passes/settings.h"
#include "workflows/sdk/trial.h"

namespace assay::workflows {
namespace {

double WorstSqnr(const TensorMap& reference, const TensorMap& results) {
  double worst = INFINITY;
  for (const auto& [name, x] : reference) {
    const Comparison comparison = Compare(x, results.at(name));
    const bool is_spoilt =
        !comparison.problem.empty() || comparison.nan_mismatches + comparison.inf_mismatches > 0;
    worst = std::min(worst, is_spoilt ? -INFINITY : comparison.sqnr);
  }
  return worst;
}

bool IsStandard(const runtime::Node& node) {
  return runtime::rewrites::WhyNotInOpset(node, {}).empty();
}

std::vector<runtime::Setting> OtherSettings(const runtime::Graph& graph) {
  std::map<std::string, runtime::Setting> settings;
  ForEachNode(graph, [&](const runtime::Node& node) {
    if (!Is(node, runtime::kResizes) && !Is(node, runtime::kSamples)) return;
    for (const runtime::AttributeSpec& spec : SchemaOf(node)->attributes) {
      if (!spec.is_guessed || spec.origin != runtime::Origin::kOnnx || node.opset < spec.since ||
          spec.kind == runtime::Kind::kFloat || spec.name == "keep_aspect_ratio_policy" ||
          !(spec.needed_mode.empty() || spec.needed_mode == TextOf(node, "mode")))
        continue;
      // It changes only cubic results, and runtimes refuse it in the other modes.
      if (spec.name == "exclude_outside" && TextOf(node, "mode") != "cubic") continue;
      for (const std::string& word : Split(spec.WordsAt(node.opset), " ")) {
        const runtime::Setting setting{node.op_type, std::string(spec.name),
                                       ParseAttribute(spec.kind, word)};
        runtime::Node changed = node;
        changed.attributes[setting.name] = setting.value;
        if (word != TextOf(node, spec.name) && (IsStandard(changed) || !IsStandard(node)))
          settings.emplace(setting.Text(), setting);
      }
    }
  });
  std::vector<runtime::Setting> list(settings.size());
  std::ranges::transform(settings, list.begin(), [](const auto& entry) { return entry.second; });
  return list;
}

}  // namespace

void TimeOnBackend(vendors::Backend& backend, const runtime::Model& model, const TensorMap& inputs,
                   const TensorMap& reference, double seconds, Choice& choice) {
  const vendors::Outcome outcome =
      RunOn(backend, TrialOf(model, inputs, {}), {.seconds = std::max(seconds, 1e-9)});
  if (outcome.kind != vendors::Outcome::Kind::kRan) {
    const char* failure = outcome.kind == vendors::Outcome::Kind::kRefused ? "refused" : "crashed";
    choice = {choice.label, std::nullopt, choice.sqnr,
              outcome.HasFailed() ? failure : "converted, but not run"};
    return;
  }
  TensorMap results;
  for (const formats::StoredTensor& stored : outcome.Result(0).tensors)
    results[stored.name] = stored.Load();
  choice = {choice.label, outcome.seconds.value_or(outcome.whole_seconds),
            WorstSqnr(reference, results)};
  if (!outcome.fallbacks.empty() && !backend.allows_fallback()) {
    choice.problem = "falls back to a CPU";
  } else if (!outcome.seconds) {
    choice.problem = "the whole program's time";
  }
}

std::vector<Choice> TimeVariants(const runtime::Executor& executor, const TensorMap& inputs,
                                 vendors::Backend* backend, double seconds,
                                 const Monitor& monitor) {
  const runtime::RunRequest run{
      .inputs = inputs, .wanted = executor.OutputNames(), .cancelled = monitor.cancelled};
  const TensorMap reference = executor.Run(run);
  const std::vector<runtime::Setting> settings = OtherSettings(executor.model().graph);
  std::vector<Choice> choices;
  for (size_t i = 0; i <= settings.size(); ++i) {
    Choice choice{i == 0 ? "as it is" : settings[i - 1].Text()};
    ShowProgress(monitor, static_cast<int64_t>(i), std::ssize(settings) + 1, choice.label);
    const runtime::Executor variant(
        i == 0 ? executor.model() : With(executor.model(), settings[i - 1]), executor.options());
    if (!Succeeds([&] { choice.sqnr = WorstSqnr(reference, variant.Run(run)); }))
      continue;  // This rank or opset has no such variant.
    if (backend != nullptr) {
      TimeOnBackend(*backend, variant.model(), inputs, reference, seconds, choice);
    } else {
      choice.seconds = analysis::Time([&] { variant.Run(run); }, seconds).median;
    }
    choices.push_back(choice);
  }
  return choices;
}

std::string TimesNote(const vendors::Backend* backend) {
  if (backend == nullptr)
    return "The times are those of assay's exact kernels, and do not carry over to other runtimes; "
           "--backend NAME times one.";
  return fmt::format("The times and results are those of {} in {}.{}",
                     Printable(backend->version().empty() ? backend->name() : backend->version()),
                     NameOf(backend->mode()),
                     backend->is_simulator()
                         ? " It is a simulator, so they say nothing of a device's speed."
                         : "");
}

Table TableOf(const std::vector<Choice>& choices) {
  Table table({"variant", "ms", "SQNR", "remark"});
  const std::vector<bool> is_on_front = ParetoFront(choices);
  for (size_t i = 0; const auto& [label, seconds, sqnr, problem] : choices)
    table.Add({label, seconds ? fmt::format("{:.3f}", 1e3 * *seconds) : "",
               fmt::format("{:.1f}", sqnr),
               is_on_front[i++] ? "the fastest that is so close" : problem});
  return table;
}

}  // namespace assay::workflows
