#include "workflows/port.h"

#include <algorithm>

#include "analysis/cures/cures.h"
#include "formats/sha256.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "runtime/ir/patch.h"
#include "runtime/passes/tidy.h"
#include "vendors/targets.h"
#include "workflows/porting/delivery.h"
#include "workflows/porting/planner.h"
#include "workflows/rewrite.h"
#include "workflows/suggestions.h"

namespace assay::workflows {
namespace {

using runtime::Precision;

// In dB. A smaller gain on a few dozen samples may be chance.
constexpr double kLeastGain = 0.25;
constexpr double kWorthOfPassing = 2;
// A better range seldom gains more than half a bit.
constexpr double kMostGainOfSetting = 3;
// Recipes that need a plan are compared by what one of this cost would reach.
constexpr double kUsualCost = 0.2;
constexpr size_t kSamplesForOutlook = 6;
// An SDK with four times the simulation's noise may compute some node wrongly.
constexpr double kSuspiciousLoss = 6;

// Converters fix the inputs' shapes, and the cures need them too.
runtime::Model WithFixedShapes(const runtime::Model& model, const TensorMap& inputs) {
  runtime::Patch patch(model);
  for (const auto& [name, tensor] : InputsOf(model.graph, inputs)) {
    if (model.graph.initializers.contains(name)) return model;  // Tidying would freeze it.
    if (tensor.is_array()) patch.Redeclare(runtime::Declared(name, TypeOf(tensor)));
  }
  return vendors::WithNamedNodes(runtime::Tidied(patch.Apply()));
}

// Improves one recipe step by step. It is given no sample that will sign the result off.
class Search {
 public:
  Search(const commands::Port& request, const runtime::Executor& executor, const Samples& samples,
         vendors::Backend& backend, Journal& journal, PortReport& report, const Monitor& monitor)
      : request_(request),
        executor_(executor),
        samples_(ForSearch(samples, kSteeringSamples)),
        aim_(executor, samples_.judging, request.task, request.sqnr, monitor),
        backend_(backend),
        journal_(journal),
        report_(report),
        monitor_(monitor) {}

  Recipe Run() {
    Start({.parts = {{executor_.model()}}, .settings = request_.backend.settings}, "as_given",
          "The model as it is.");
    // In floats a fault shows plainly at its node, so the look inside is always worth its runs.
    if (!IsInteger(backend_.mode()) || !tried_.failure.empty() || IsSuspicious()) Rewrite();
    if (!tried_.failure.empty()) return best_;
    TryCures();
    TrySettings();
    if (!tried_.standing.Passes() && FollowsPlans(backend_)) Plan();
    return best_;
  }

  const Tried& tried() const { return tried_; }

 private:
  void Start(Recipe recipe, const std::string& name, const std::string& description) {
    best_ = std::move(recipe);
    trials_.emplace(backend_, best_, samples_, aim_, journal_, executor_.options(), monitor_);
    Note(name, description, tried_ = trials_.value().Try(best_, name), true);
  }

  void Note(const std::string& name, const std::string& description, const Tried& tried,
            bool is_kept) {
    report_.steps.push_back({name, description, std::nullopt, is_kept});
    if (tried.failure.empty()) report_.steps.back().sqnr = tried.standing.sqnr;
  }

  void Consider(const Recipe& recipe, const std::string& name, const std::string& description,
                bool must_pass = false) {
    const Tried tried = trials_.value().Try(recipe, name);
    double gain = tried.standing.sqnr - tried_.standing.sqnr;
    std::optional<double> outlook;
    if (tried.standing.Passes() != tried_.standing.Passes()) {
      // One class that flips by chance does not outweigh a clear difference.
      gain += tried.standing.Passes() ? kWorthOfPassing : -kWorthOfPassing;
    } else if (!tried.standing.Passes() && !tried.encodings.empty() && FollowsPlans(backend_)) {
      // The largest errors hide the others now, but a plan will take just those away.
      if (!outlook_) outlook_ = Outlook(best_, tried_);
      gain = outlook.emplace(Outlook(recipe, tried)) - *outlook_;
    }
    const bool is_kept =
        tried.failure.empty() && gain >= kLeastGain && (!must_pass || tried.standing.Passes());
    Note(name, description, tried, is_kept);
    if (!is_kept) return;
    best_ = recipe;
    tried_ = tried;
    outlook_ = outlook;
  }

  Planner PlannerOf(const Recipe& recipe, const Tried& tried, const Samples& samples) const {
    return {executor_, recipe, samples, SimulationOf(backend_, recipe, tried), monitor_};
  }

  double Outlook(const Recipe& recipe, const Tried& tried) const {
    const Samples few = ForSearch(samples_.judging, kSamplesForOutlook).judging;
    return PlannerOf(recipe, tried, few).Rank(aim_, backend_.sdk()).SqnrFor(kUsualCost);
  }

  bool IsSuspicious() const {
    if (tried_.standing.Passes()) return false;
    const Planner planner = PlannerOf(best_, tried_, samples_.judging);
    return planner.Simulate(planner.narrowest(), aim_).sqnr >
           tried_.standing.sqnr + kSuspiciousLoss;
  }

  // `rewrite --backend` writes only what passes `verify`, which integers may not before they have a
  // plan. So the SDK's known limits go first, which cost no conversion, and then its float mode.
  std::vector<commands::Rewrite> WaysToRewrite() const {
    const commands::Rewrite plain{.model = request_.model,
                                  .inputs = {.tensors = samples_.calibrating.Inputs(0)},
                                  .machine = request_.machine,
                                  .max_loop_iterations = request_.max_loop_iterations,
                                  .split = true};
    const vendors::Sdk* sdk = backend_.sdk();
    std::vector<commands::Rewrite> ways;
    const bool is_refused = !tried_.failure.empty() && !tried_.is_unchecked;
    if (is_refused && IsInteger(backend_.mode()) &&
        std::ranges::count(vendors::BuiltInTargets(), backend_.name(), &vendors::Target::name) > 0)
      ways.emplace_back(plain).target = backend_.name();
    const std::string first = sdk != nullptr ? Split(sdk->driver.modes, " ")[0] : "float32";
    if (IsInteger(backend_.mode()) && first != request_.backend.mode) {
      commands::BackendOptions& in_floats = ways.emplace_back(plain).backend = request_.backend;
      in_floats.mode = first;
      std::erase_if(in_floats.settings, [&](const std::string& setting) {
        return sdk != nullptr && IsAmong(Split(setting, "=").at(0), sdk->tuning.quantizer_options);
      });
    }
    ways.emplace_back(plain).backend = request_.backend;
    return ways;
  }

  void Rewrite() {
    const std::string model = trials_.value().KeyOf(best_);
    for (const commands::Rewrite& way : WaysToRewrite()) {
      const std::string key = model + way.backend.mode + way.target;
      const Json result = Rewritten(way, key);
      if (result.at("is_new")) {
        const fs::path folder = journal_.PlaceFor(key);
        const formats::ReadLog unnoted;
        Start({ReadParts({.path = folder}), ReadDifferences(folder).changed, best_.settings},
              "rewrite", result.at("text"));
      } else if (result.at("is_at_fault") && !IsInteger(backend_.mode())) {
        // Only in integers may a plan still get around the node.
        tried_.failure = result.at("text");
        return;
      }
      if ((tried_.failure.empty() || tried_.is_unchecked) && result.at("passed")) return;
    }
  }

  Json Rewritten(commands::Rewrite rewrite, const std::string& key) {
    return journal_.Remembered(key, [&]() -> Json {
      rewrite.output = journal_.PlaceFor(key);
      const Rewriting done =
          Perform(rewrite, {.on_progress = monitor_.on_progress, .cancelled = monitor_.cancelled});
      report_.conversions += done.conversions;
      // Only the SDK itself may send nodes to the host. If it sends all, its refusal is the report.
      const bool fits = rewrite.target.empty()
                            ? !std::ranges::all_of(done.parts, &Rewriting::File::is_on_host)
                            : std::ranges::none_of(done.parts, &Rewriting::File::is_on_host);
      const bool is_new = done.Passed() && fits &&
                          (!done.steps.empty() || done.parts.size() > 1 || !done.ends.empty() ||
                           (!tried_.failure.empty() && !tried_.is_unchecked));
      const bool is_at_fault =
          !done.Passed() && (!done.verification || done.verification->diagnosis.verdict >=
                                                       analysis::Verdict::kConvention);
      return {{"passed", done.Passed()},
              {"is_new", is_new},
              {"is_at_fault", is_at_fault},
              {"text", done.Passed() ? SummaryOf(done) : ToText(done)}};
    });
  }

  static std::string SummaryOf(const Rewriting& done) {
    std::set<std::string> types;
    for (const Rewriting::Step& step : done.steps) types.insert(step.op_type);
    std::string text = fmt::format("Rewrote {} nodes for the SDK", done.steps.size());
    if (!types.empty()) text += fmt::format(" ({})", Join({types.begin(), types.end()}, ", "));
    if (done.parts.size() > 1) text += fmt::format(", in {} parts", done.parts.size());
    return text + '.';
  }

  void TryCures() {
    std::vector<TensorMap> samples;
    for (const analysis::Cure& cure : analysis::AllCures()) {
      if (!IsAmong(NameOf(backend_.mode()), cure.modes)) continue;
      if (samples.empty())
        ForEachSample(best_, samples_.calibrating, executor_.options(), monitor_,
                      [&](const TensorMap& tensors) { samples.push_back(tensors); });
      ShowProgress(monitor_, 0, 0, std::string(cure.name));
      Recipe cured = best_;
      std::vector<std::string> descriptions;
      for (size_t i = 0; i < cured.parts.size(); ++i) {
        runtime::Model& model = cured.parts[i].model;
        if (cured.parts[i].is_on_host) continue;
        const runtime::Executor part(WithFixedShapes(model, samples[0]), executor_.options());
        std::vector<TensorMap> inputs;
        for (const TensorMap& tensors : samples) inputs.push_back(InputsOf(model.graph, tensors));
        const std::string prefix = cured.parts.size() > 1 ? fmt::format("part{}_", i + 1) : "";
        if (auto result = ApplyChecked(cure, {part, inputs, monitor_.cancelled, prefix})) {
          model = std::move(result->model);
          descriptions.push_back(result->description);
        }
      }
      if (!descriptions.empty()) Consider(cured, std::string(cure.name), Join(descriptions, " "));
    }
  }

  void TrySettings() {
    if (backend_.sdk() == nullptr || !IsInteger(backend_.mode())) return;
    std::set<std::string> defaults;  // A driver may have chosen one of them for this model already.
    for (const auto& [name, value] : backend_.settings().items()) {
      if (value.is_string()) defaults.insert(name + '=' + value.get<std::string>());
    }
    bool is_slow = false;
    for (const std::string& setting : Split(backend_.sdk()->tuning.alternatives, " ")) {
      is_slow = is_slow || setting == "|";
      // Each try of a plan would pay for a slow setting again, so it has to do without a plan.
      if (is_slow && (setting == "|" || tried_.standing.margin < -kMostGainOfSetting)) continue;
      const auto is_rival = [&](const std::string& other) {
        return other.starts_with(setting.substr(0, setting.find('=') + 1));
      };
      if (setting.empty() || defaults.contains(setting) ||
          std::ranges::any_of(request_.backend.settings, is_rival))
        continue;
      Recipe recipe = best_;
      std::erase_if(recipe.settings, is_rival);
      recipe.settings.push_back(setting);
      Consider(recipe, setting, fmt::format("The SDK's setting {}.", setting), is_slow);
    }
  }

  void Plan() {
    const Planner planner = PlannerOf(best_, tried_, samples_.judging);
    const Planner::Confirmed confirmed =
        planner.ClimbOnSdk(planner.Rank(aim_, backend_.sdk()), aim_, trials_.value());
    const vendors::Plan& plan = confirmed.plan;
    const bool is_kept = confirmed.tried.standing.margin > tried_.standing.margin;
    Note("plan",
         fmt::format(
             "Kept {} of {} nodes wide{}.", plan.size(), planner.simulation().nodes().size(),
             plan.int16().empty() ? "" : fmt::format(", {} of them in int16", plan.int16().size())),
         confirmed.tried, is_kept);
    if (is_kept) best_.plan = plan;
  }

  const commands::Port& request_;
  const runtime::Executor& executor_;
  DividedSamples samples_;
  Aim aim_;
  vendors::Backend& backend_;
  Journal& journal_;
  PortReport& report_;
  const Monitor& monitor_;
  std::optional<Trials> trials_;
  Recipe best_;
  Tried tried_;  // Of that recipe, as is the outlook.
  std::optional<double> outlook_;
};

// All that a try depends on, beside the recipe and the samples.
std::string ContextOf(const commands::Port& request, const vendors::Backend& backend) {
  const commands::TaskOptions& task = request.task;
  // A function cannot be told from another, so its runs never resume.
  const std::string metric =
      task.metric_function
          ? std::to_string(fs::file_time_type::clock::now().time_since_epoch().count())
          : "";
  return fmt::format("{} {} {} {} {}", FlagsOf(request.backend), backend.version(), FlagsOf(task),
                     request.sqnr, task.metric.empty() ? metric : formats::HashOfFile(task.metric));
}

std::vector<std::string> LabelsOf(const Samples& samples) {
  std::vector<std::string> labels;
  for (size_t i = 0; i < samples.size(); ++i) labels.push_back(samples.Label(i));
  return labels;
}

}  // namespace

PortReport Perform(const commands::Port& given, const Monitor& monitor) {
  ASSAY_REQUIRE(!given.output.empty(), "the results need a folder; give one with -o DIR");
  ASSAY_REQUIRE(!std::isnan(given.sqnr), "expected --sqnr to be a number of dB");
  commands::Port request = given;
  request.backend = WithNarrowMode(given.backend);
  request.task = WithPythonOf(given.task, given.backend);
  WarnOfIdleFlags(monitor, given.task);
  WarnOfIdleFlags(monitor, given.backend);
  formats::Outputs outputs;
  const BudgetScope budget(std::make_shared<MemoryBudget>(request.machine.max_memory));
  const runtime::Executor executor(
      Load(request.model), runtime::OptionsOf(request.machine, request.max_loop_iterations));
  ASSAY_REQUIRE(!IsQuantized(executor.model()),
                "the model is already quantized; port the float model, or check and keep this one "
                "with `assay verify -o`");
  const Samples all(executor, request.inputs, request.dataset, monitor);
  const DividedSamples samples = Divide(all, request.calibrate, monitor);
  vendors::Backend backend(request.backend, monitor.cancelled);
  Delivery delivery(request.output, outputs);
  Journal journal(request.output, ContextOf(request, backend));
  PortReport report{.folder = request.output,
                    .sqnr = request.sqnr,
                    .calibrating = LabelsOf(samples.calibrating),
                    .judging = LabelsOf(samples.judging)};

  Search search(request, executor, samples.calibrating, backend, journal, report, monitor);
  Recipe recipe = search.Run();
  report.failure = search.tried().failure;
  // Floats need no calibration, so the samples are used up only if they have chosen something. A
  // rewrite holds for all inputs.
  const auto is_tuning = [](const PortReport::Step& step) {
    return step.is_kept && !IsAmong(step.name, "as_given rewrite");
  };
  report.is_held_out = samples.is_held_out || (!IsInteger(backend.mode()) &&
                                               std::ranges::none_of(report.steps, is_tuning));

  // The files that are kept come from the very conversion that is judged.
  if (report.failure.empty() || search.tried().is_unchecked) {
    const Converter converter(backend, recipe, samples, executor.options(), monitor);
    ShowProgress(monitor, 0, 0, "the final conversion");
    const Conversion conversion = converter.Run(recipe, /*keeps_files=*/true);
    report.failure = conversion.failure;
    report.plan = recipe.plan = recipe.plan.Without(IgnoredBy(conversion, recipe));
    report.wide_share = WideShare(recipe, executor, samples.judging.Inputs(0));
    delivery.AddConversion(recipe, conversion, IsInteger(backend.mode()), report);
    if (conversion.outputs) {
      const Scorer scorer(executor, samples.judging, request.task, request.sqnr, monitor);
      report.score = scorer.Of(conversion.outputs);
      delivery.AddGoldens(request, samples.judging, scorer, conversion, monitor);
    }
  }
  report.backend = {{"name", backend.name()},
                    {"version", backend.version()},
                    {"mode", NameOf(backend.mode())},
                    {"options", backend.settings()},
                    {"simulator", backend.is_simulator()}};
  report.conversions += backend.runs();
  report.resumed = journal.resumed();
  delivery.Prepare(report);
  outputs.Commit();
  journal.Clear();
  return report;
}

}  // namespace assay::workflows
