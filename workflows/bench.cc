#include "workflows/bench.h"

#include "formats/outputs.h"
#include "workflows/inputs/binding.h"

namespace assay::workflows {

Json TimingJson(const analysis::Timing& timing) {
  return {{"best_seconds", timing.best},
          {"median_seconds", timing.median},
          {"spread", timing.spread},
          {"runs", timing.runs}};
}

ModelTimes Perform(const commands::Bench& request, const Monitor& monitor) {
  formats::Outputs outputs;
  const runtime::Executor executor(Load(request.model), runtime::OptionsOf(request.machine));
  commands::InputOptions inputs = request.inputs;
  // Inputs that no file gives are random. If the user did not ask for that, they should not be
  // warned that --random has no effect.
  const bool has_data = !inputs.files.empty() || !inputs.tensors.empty();
  const Monitor input_monitor = inputs.random || !has_data ? monitor : Monitor();
  inputs.random = inputs.random.value_or(0);
  runtime::RunRequest run{.wanted = executor.OutputNames(), .cancelled = monitor.cancelled};
  run.inputs =
      BindInputs(executor.model().graph, executor.RequiredInputs(run), inputs, {}, input_monitor);
  outputs.reads().RequireUnread(request.csv);
  outputs.reads().RequireUnread(request.html);
  ModelTimes report{};
  // The whole run is timed first and by itself, because watching each node keeps the executor from
  // fusing nodes and from reusing its plans.
  const auto once = [&] { executor.Run(run); };
  report.timing = analysis::Time(once, request.seconds / 2);
  int64_t watched = 0;
  run.on_node = [&](const runtime::NodeRun& node) { report.profile.Add(node); };
  do {
    once();
  } while (2 * ++watched < report.timing.runs);
  report.profile.Average(watched);
  WarnOfIdleFlags(monitor, request.backend);
  const auto backend = request.backend.IsGiven()
                           ? std::make_unique<vendors::Backend>(request.backend, monitor.cancelled)
                           : nullptr;
  if (request.variants || backend || !request.html.empty())
    report.choices = TimeVariants(executor, run.inputs, backend.get(), request.seconds, monitor);
  report.note = TimesNote(backend.get());
  if (!request.csv.empty())
    outputs.Write(
        request.csv,
        {(request.variants || backend ? TableOf(report.choices) : report.profile.ByNode()).Csv()});
  if (!request.html.empty())
    outputs.Write(request.html,
                  {TradeoffPage(report.choices, NameOfFile(request.model), report.note)});
  outputs.Commit();
  return report;
}

std::string ToText(const ModelTimes& report) {
  if (!report.choices.empty())
    return TableOf(report.choices).Text() +
           "\nSQNR is that of the worst output, against the model's golden.\n" + report.note + '\n';
  constexpr size_t kSlowest = 15;
  return fmt::format(
      "A run takes {:.3f} ms (median of {}, spread {:.0f}%). Nodes take a little longer when they "
      "are timed one by one.\n\nBy operator:\n{}\nThe slowest nodes (--csv and --json list "
      "all):\n{}\n{}\n",
      1e3 * report.timing.median, report.timing.runs, 100 * report.timing.spread,
      report.profile.ByOperator().Text(), report.profile.SlowestNodes(kSlowest).Text(),
      report.note);
}

Json ToJson(const ModelTimes& report) {
  Json json = TimingJson(report.timing);
  json["nodes"] = report.profile.ToJson();
  json["note"] = report.note;
  for (const Choice& choice : report.choices) json["variants"].push_back(ToJson(choice));
  return json;
}

}  // namespace assay::workflows
