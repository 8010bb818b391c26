#include "workflows/plan.h"

#include <algorithm>

#include "analysis/report/compare_report.h"
#include "base/table.h"
#include "formats/outputs.h"
#include "workflows/model_file.h"
#include "workflows/porting/planner.h"

namespace assay::workflows {
namespace {

// --limit asks for more. A share of classes or boxes needs more samples than an SQNR does.
constexpr size_t kDefaultSamples = 16;
constexpr size_t kRanksShown = 10;

// Vendors' tools select nodes by name, so the settings need a model whose nodes have names.
fs::path WriteNamedModel(const runtime::Model& model, fs::path plan, formats::Outputs& outputs,
                         const Monitor& monitor) {
  if (plan.empty() || formats::IsStream(plan)) {
    Warnings{monitor}(
        "nodes of the plan have no names, so vendors' tools cannot select them; with -o FILE, a "
        "copy of the model with names is written beside it");
    return {};
  }
  return WriteCompanionModel(vendors::WithNamedNodes(model), model.files.size() > 1,
                             plan.replace_extension(".named.onnx"), outputs);
}

void NoteRanking(const analysis::Simulation& simulation, const analysis::Ladder& ladder,
                 PlanReport& report) {
  for (size_t place = 0; const runtime::Node* node : simulation.nodes())
    report.ranking.push_back({node->Label(), node->op_type, ladder.SqnrWithOnly(place++)});
  std::ranges::stable_sort(report.ranking, {}, &PlanReport::Harm::sqnr);
}

// Without an SDK, the aim is the task, or else an SQNR for which no channel gets any slack.
analysis::Widths PlanBySimulation(const Planner& planner, const Aim& aim, PlanReport& report) {
  const analysis::Simulation& simulation = planner.simulation();
  const auto simulate = [&](const analysis::Widths& widths) {
    if (aim.task().IsGiven()) return planner.Simulate(widths, aim);
    const double sqnr = simulation.Run(widths, 0).quality.Score(0);
    return analysis::Standing{sqnr - report.sqnr, std::min(sqnr, report.sqnr)};
  };
  analysis::Ladder ladder = planner.Rank(aim, nullptr);
  NoteRanking(simulation, ladder, report);
  const analysis::Climbed climbed =
      planner.ClimbBySimulation(ladder, simulate, {.tries = 12}, kLeastPruningTries);
  analysis::Widths widths = ladder.WidthsAt(climbed.rung);
  report.plan = planner.PlanOf(widths);
  if (aim.task().IsGiven()) {
    const std::vector<TensorMap> outputs =
        simulation.Outputs(widths).value_or(std::vector<TensorMap>(report.samples));
    report.score = aim.scorer().Of([&](size_t i) { return outputs[i]; });
  }
  return widths;
}

analysis::Widths PlanOnSdk(const Planner& planner, const Aim& aim, const Tried& unplanned,
                           Trials& trials, PlanReport& report) {
  const analysis::Ladder ladder = planner.Rank(aim, trials.backend().sdk());
  NoteRanking(planner.simulation(), ladder, report);
  if (unplanned.standing.Passes()) return planner.narrowest();
  const Planner::Confirmed confirmed = planner.ClimbOnSdk(ladder, unplanned.standing, aim, trials);
  report.plan = confirmed.plan.Without(confirmed.tried.ignored);
  return confirmed.ladder.WidthsAt(confirmed.rung);
}

// Vendors' tools get all the wide nodes in float, since few of them can mix 8 and 16 bits.
void WritePlan(const runtime::Model& model, const fs::path& path, formats::Outputs& outputs,
               const Monitor& monitor, PlanReport& report) {
  const std::vector<std::string>& names = report.plan.keep();
  vendors::Nodes kept;
  for (const runtime::Node& node : model.graph.nodes) {
    if (std::ranges::count(names, node.Label()) > 0) kept.push_back(&node);
  }
  report.tools = vendors::PlanExports(model.graph, kept);
  if (std::ranges::any_of(kept, &std::string::empty, &runtime::Node::name))
    report.named_model = WriteNamedModel(model, path, outputs, monitor);
  if (!path.empty()) outputs.Write(path, {formats::JsonText(ToJson(report))});
  outputs.Commit();
}

}  // namespace

PlanReport Perform(const commands::Plan& request, const Monitor& monitor) {
  commands::BackendOptions sdk = request.backend;
  WarnOfIdleFlags(monitor, request.task);
  WarnOfIdleFlags(monitor, sdk);
  if (!request.mode.empty()) sdk.mode = request.mode;
  if (sdk.IsGiven()) sdk = WithNarrowMode(sdk);
  ASSAY_REQUIRE(IsAmong(sdk.mode, "float16 bfloat16 int8 int16"),
                "expected --mode float16, bfloat16, int8 or int16, got {}", Quoted(sdk.mode));
  ASSAY_REQUIRE(request.weights.empty() || IsAmong(request.weights, "channel tensor"),
                "expected --weights channel or tensor, got {}", Quoted(request.weights));
  ASSAY_REQUIRE(!std::isnan(request.sqnr), "expected --sqnr to be a number of dB");
  formats::Outputs outputs;
  const BudgetScope budget(std::make_shared<MemoryBudget>(request.machine.max_memory));
  const runtime::Executor executor(
      Load(request.model), runtime::OptionsOf(request.machine, request.max_loop_iterations));
  PlanReport report{.mode = runtime::PrecisionNamed(sdk.mode), .sqnr = request.sqnr};
  WarnIfIdle(monitor, !request.weights.empty() && !IsInteger(report.mode), "--weights",
             "on a float mode");
  WarnIfIdle(monitor, !request.weights.empty() && sdk.IsGiven(), "--weights",
             "on an SDK; give it a --backend-option");
  const Samples all(executor, request.inputs, request.dataset, monitor);
  const size_t usual = request.task.IsGiven() ? kSteeringSamples : kDefaultSamples;
  const DividedSamples samples = ForSearch(all, request.dataset.limit ? all.size() : usual);
  report.samples = samples.judging.size();
  const Aim aim(executor, samples.judging, WithPythonOf(request.task, sdk), request.sqnr,
                Aim::Role::kJudges, monitor);
  outputs.reads().RequireUnread(request.output);

  Recipe recipe{.parts = {{executor.model()}}, .settings = sdk.settings};
  analysis::SimulationRequest simulated{
      .precision = report.mode, .weights_per_tensor = request.weights == "tensor", .fuses = true};
  std::optional<vendors::Backend> backend;
  std::optional<Trials> trials;
  Journal journal({}, "");
  Tried unplanned;
  if (sdk.IsGiven()) {
    ASSAY_REQUIRE(FollowsPlans(backend.emplace(sdk, monitor.cancelled)),
                  "{} cannot follow a plan in {}; `assay port` tries the cures that need none",
                  backend->name(), sdk.mode);
    trials.emplace(*backend, recipe, samples, aim, journal, executor.options(), monitor);
    unplanned = trials->Try(recipe, "no node wide");
    ASSAY_REQUIRE(unplanned.failure.empty(), "{}\n`assay port` rewrites the model and then plans.",
                  unplanned.failure);
    simulated = SimulationOf(*backend, recipe, unplanned);
  }
  const Planner planner(executor, recipe, samples.judging, simulated, monitor);
  const analysis::Widths widths = trials ? PlanOnSdk(planner, aim, unplanned, *trials, report)
                                         : PlanBySimulation(planner, aim, report);
  report.before = planner.simulation().Run(planner.narrowest(), 0);
  report.after = planner.simulation().Run(widths, 0);
  recipe.plan = report.plan;
  std::set<std::string> wide;
  if (trials) {
    const Conversion conversion = trials->Convert(recipe);
    report.score = aim.scorer().Of(conversion.outputs);
    wide = conversion.WideProducts();
    report.backend = backend.value().name();
    report.conversions = backend.value().runs();
  }
  ASSAY_REQUIRE(report.score || report.after.quality.Score(0) >= request.sqnr,
                "even with every node that reads the inputs in float32, {} has only {}; lower "
                "--sqnr, or choose a wider --mode",
                Quoted(report.after.output), report.after.quality.Text());
  report.wide_share = WideShare(recipe, wide, executor, samples.judging.Inputs(0));
  WritePlan(executor.model(), request.output, outputs, monitor, report);
  return report;
}

std::string ToText(const PlanReport& report) {
  std::string text =
      fmt::format("In {}, over {} sample{}, the worst output is {}, with {}.\n",
                  NameOf(report.mode), report.samples, report.samples == 1 ? "" : "s",
                  Quoted(report.before.output), report.before.quality.Text());
  Table table({"node", "operator", "dB with it alone narrowed", "keep"});
  for (size_t rank = 0; const auto& [node, op_type, sqnr] : report.ranking) {
    std::string kept = std::ranges::count(report.plan.keep(), node) > 0 ? "yes" : "";
    if (std::ranges::count(report.plan.int16(), node) > 0) kept = "in int16";
    if (rank++ < kRanksShown || !kept.empty())
      table.Add({node, op_type, fmt::format("{:.1f}", sqnr), kept});
  }
  text += '\n' + table.Text() + '\n';
  if (!report.named_model.empty())
    text += fmt::format(
        "Some of these nodes have no names, so give vendors' tools {}, in which they have.\n",
        PathText(report.named_model));
  if (report.plan.size() > 0) {
    text += fmt::format(
        "With {} of {} nodes kept wide, which do {:.1f}% of the multiply-adds, the worst output or "
        "channel goes from {:.1f} to {:.1f} dB{}.\n",
        report.plan.size(), report.ranking.size(), 100 * report.wide_share,
        report.before.quality.Score(0), report.after.quality.Score(0),
        report.score ? " in simulation" : fmt::format("; {:g} is needed", report.sqnr));
  } else if (!report.score) {
    text += fmt::format("Every output and channel reaches {:g} dB, so no node needs float32.\n",
                        report.sqnr);
  } else if (report.Passed()) {
    text += "No node needs more bits.\n";
  }
  if (!report.backend.empty())
    text += fmt::format("On {}, after {} conversions:\n", Printable(report.backend),
                        report.conversions);
  if (report.score)
    text += ScoreText(*report.score, report.sqnr) +
            "\nThese samples chose the plan, so only others can sign it off.\n";
  if (report.plan.size() > 0)
    text +=
        "-o FILE writes the plan for `assay verify --plan`, and in the form that each vendor's "
        "tool takes.\n";
  return text;
}

Json ToJson(const PlanReport& report) {
  Json json = report.plan.ToJson();
  json.update({{"passed", report.Passed()},
               {"wide_share", report.wide_share},
               {"sqnr_before", analysis::JsonNumber(report.before.quality.Score(0))},
               {"sqnr_after", analysis::JsonNumber(report.after.quality.Score(0))},
               {"mode", NameOf(report.mode)},
               {"needed_sqnr", analysis::JsonNumber(report.sqnr)},
               {"samples", report.samples},
               {"ranking", Json::array()},
               {"tools", report.tools}});
  if (!report.named_model.empty()) json["model"] = report.named_model;
  if (report.score) json.update(ScoreJson(*report.score));
  if (!report.backend.empty())
    json["backend"] = {{"name", report.backend}, {"runs", report.conversions}};
  for (const auto& [node, op_type, sqnr] : report.ranking)
    json["ranking"].push_back(
        {{"node", node}, {"operator", op_type}, {"sqnr", analysis::JsonNumber(sqnr)}});
  return json;
}

}  // namespace assay::workflows
