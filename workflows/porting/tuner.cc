#include "workflows/porting/tuner.h"

#include <algorithm>
#include <cmath>

#include "runtime/ir/patch.h"
#include "runtime/passes/tidy.h"
#include "vendors/targets.h"
#include "workflows/rewrite.h"

namespace assay::workflows {
namespace {

// In dB. A smaller gain on a few dozen samples may be chance.
constexpr double kLeastGain = 0.25;
// One class that flips by chance does not outweigh a larger difference than this.
constexpr double kWorthOfPassing = 2;
// Recipes that need a plan are compared by what one of this cost would reach.
constexpr double kUsualCost = 0.2;
constexpr size_t kSamplesForOutlook = 8;
// Clipping spoils rare, large values. They weigh little in the SQNR of a few samples, but are often
// just what a task depends on, and decide the worst of other samples. A plan can buy this many dB
// back. Without one, the wider ranges only win a tie.
constexpr double kDoubtOfClipping = 1.5;
// An SDK with four times the simulation's noise may compute some node wrongly.
constexpr double kSuspiciousLoss = 6;

// 1 if the ranges that have changed are mostly narrower than before, and -1 if mostly wider.
int ChangeOfClipping(const analysis::Encodings& now, const analysis::Encodings& before) {
  const auto width = [](const runtime::Range& range) { return range.high - range.low; };
  size_t narrower = 0;
  size_t wider = 0;
  for (const auto& [name, ranges] : now) {
    if (!before.contains(name)) continue;
    narrower += width(ranges.at(0)) < width(before.at(name).at(0)) ? 1 : 0;
    wider += width(ranges.at(0)) > width(before.at(name).at(0)) ? 1 : 0;
  }
  return (narrower > 3 * wider ? 1 : 0) - (wider > 3 * narrower ? 1 : 0);
}

bool AreRivals(const std::string& setting, const std::string& other) {
  return Split(setting, "=").at(0) == Split(other, "=").at(0);
}

// Of a list of settings, those whose options the user has left open.
std::vector<std::string> OpenAmong(std::string_view list, const std::vector<std::string>& given) {
  std::vector<std::string> settings = Split(list, " ");
  std::erase_if(settings, [&](const std::string& setting) {
    return setting.empty() ||
           std::ranges::any_of(given, std::bind_front(AreRivals, std::cref(setting)));
  });
  return settings;
}

// Converters fix the inputs' shapes, and the cures need them too.
runtime::Model WithFixedShapes(const runtime::Model& model, const TensorMap& inputs) {
  runtime::Patch patch(model);
  for (const auto& [name, tensor] : InputsOf(model.graph, inputs)) {
    if (model.graph.initializers.contains(name)) return model;  // Tidying would freeze it.
    if (tensor.is_array()) patch.Redeclare(runtime::Declared(name, TypeOf(tensor)));
  }
  return vendors::WithNamedNodes(runtime::Tidied(patch.Apply()));
}

std::string SummaryOf(const Rewriting& done) {
  std::set<std::string> types;
  for (const Rewriting::Step& step : done.steps) types.insert(step.op_type);
  std::string text = fmt::format("Rewrote {} nodes for the SDK", done.steps.size());
  if (!types.empty()) text += fmt::format(" ({})", Join({types.begin(), types.end()}, ", "));
  if (done.parts.size() > 1) text += fmt::format(", in {} parts", done.parts.size());
  return text + '.';
}

}  // namespace

Tuner::Tuner(const commands::Port& request, const runtime::Executor& executor,
             const Samples& samples, vendors::Backend& backend, Journal& journal,
             PortReport& report, const Monitor& monitor)
    : request_(request),
      executor_(executor),
      all_(samples),
      withheld_(WithheldAmong(samples, kSteeringSamples)),
      samples_(ForSearch(samples, kSteeringSamples)),
      aim_(executor, samples_.judging, request.task, request.sqnr, Aim::Role::kOnlySteers, monitor),
      backend_(backend),
      journal_(journal),
      report_(report),
      monitor_(monitor) {}

void Tuner::Tune() {
  Start({.parts = {{executor_.model()}}, .settings = FirstSettings()}, "as_given",
        "The model as it is.");
  // In floats a fault shows plainly at its node, so the look inside is always worth its runs.
  if (!IsInteger(backend_.mode()) || !tried_.failure.empty() || IsSuspicious()) Rewrite();
  if (tried_.failure.empty()) Improve();
}

std::vector<std::string> Tuner::FirstSettings() const {
  std::vector<std::string> settings = request_.backend.settings;
  if (backend_.sdk() != nullptr && IsInteger(backend_.mode()))
    std::ranges::copy(OpenAmong(backend_.sdk()->tuning.first_choices, settings),
                      std::back_inserter(settings));
  return settings;
}

void Tuner::Improve() {
  TryCures(/*for_plan=*/false);
  TryCures(/*for_plan=*/true);
  TrySettings();
  if (NeedsPlan()) Plan();
}

void Tuner::Start(Recipe recipe, const std::string& name, const std::string& description) {
  confirmed_.reset();
  planner_.reset();
  outlook_.reset();
  best_ = std::move(recipe);
  trials_.emplace(backend_, best_, samples_, aim_, journal_, executor_.options(), monitor_);
  Note(name, description, tried_ = trials_.value().Try(best_, name), true);
}

void Tuner::Note(const std::string& name, const std::string& description, const Tried& tried,
                 bool is_kept) {
  report_.steps.push_back({name, description, std::nullopt, is_kept});
  if (tried.failure.empty()) {
    report_.steps.back().sqnr = tried.standing.sqnr;
  } else {
    report_.steps.back().description += ' ' + Join(Split(tried.failure, "\n"), " ");
  }
}

void Tuner::Consider(const Recipe& recipe, const std::string& name,
                     const std::string& description) {
  const Tried tried = trials_.value().Try(recipe, name);
  double gain = tried.standing.sqnr - tried_.standing.sqnr;
  const int clipping =
      recipe.settings != best_.settings ? ChangeOfClipping(tried.encodings, tried_.encodings) : 0;
  const bool is_plainly_better = clipping < 0 && gain > 0;
  std::optional<Outlook> outlook;
  if (tried.standing.Passes() != tried_.standing.Passes()) {
    gain += tried.standing.Passes() ? kWorthOfPassing : -kWorthOfPassing;
  } else if (NeedsPlan() && !tried.encodings.empty() && !is_plainly_better) {
    // The largest errors hide the others now, but a plan will take just those away.
    gain = outlook.emplace(OutlookOf(recipe, tried)).sqnr - OwnOutlook().sqnr;
  }
  gain -= clipping * (outlook ? kDoubtOfClipping : 2 * kLeastGain);
  const bool is_kept = tried.failure.empty() && gain >= kLeastGain;
  Note(name, description, tried, is_kept);
  if (!is_kept) return;
  best_ = recipe;
  tried_ = tried;
  outlook_ = outlook;
}

Planner Tuner::PlannerOf(const Recipe& recipe, const Tried& tried, const Samples& samples) const {
  return {executor_, recipe, samples, SimulationOf(backend_, recipe, tried), monitor_};
}

Tuner::Outlook Tuner::OutlookOf(const Recipe& recipe, const Tried& tried) const {
  // Only the withheld samples show what a recipe clips.
  const bool has_own = withheld_.size() >= kSamplesForOutlook && all_.feed().empty();
  const Samples pool = has_own ? all_.Subset(withheld_) : samples_.judging;
  const Planner planner = PlannerOf(recipe, tried, ForSearch(pool, kSamplesForOutlook).judging);
  const analysis::Harms harms = planner.HarmsFor(aim_);
  Outlook outlook{planner.LadderOf(harms, backend_.sdk()).SqnrFor(kUsualCost)};
  const double noise = std::pow(10, -outlook.sqnr / 10);
  const analysis::Simulation& simulation = planner.simulation();
  for (const auto& [tensor, harm] : harms.of_tensors)
    outlook.ailments.tensors[tensor] = harm / noise;
  for (size_t place = 0; place < simulation.nodes().size(); ++place)
    outlook.ailments.weights[simulation.nodes()[place]->Label()] =
        harms.of_constants[place] / noise;
  return outlook;
}

const Tuner::Outlook& Tuner::OwnOutlook() {
  return outlook_ ? *outlook_ : outlook_.emplace(OutlookOf(best_, tried_));
}

bool Tuner::IsSuspicious() const {
  if (tried_.standing.Passes()) return false;
  const Planner planner = PlannerOf(best_, tried_, samples_.judging);
  return planner.Simulate(planner.narrowest(), aim_).sqnr > tried_.standing.sqnr + kSuspiciousLoss;
}

// `rewrite --backend` writes only what passes `verify`, which integers may not before they have a
// plan. So the SDK's known limits go first, which cost no conversion, and then its float mode.
std::vector<commands::Rewrite> Tuner::WaysToRewrite() const {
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

bool Tuner::Rewrite() {
  has_rewritten_ = true;
  bool has_changed = false;
  const std::string model = trials_.value().KeyOf(best_);
  for (const commands::Rewrite& way : WaysToRewrite()) {
    const std::string key = model + way.backend.mode + way.target;
    const Json result = Rewritten(way, key);
    if (result.at("is_new")) {
      const fs::path folder = journal_.PlaceFor(key);
      const formats::ReadLog unnoted;
      Start({ReadParts({.path = folder}), ReadDifferences(folder).changed, FirstSettings()},
            "rewrite", result.at("text"));
      has_changed = true;
    } else if (result.at("is_at_fault") && !IsInteger(backend_.mode())) {
      // Only in integers may a plan still get around the node.
      tried_.failure = result.at("text");
      break;
    }
    // The known limits say nothing of wrong results, so the SDK itself is asked too.
    if ((tried_.failure.empty() || tried_.is_unchecked) && result.at("passed") &&
        way.target.empty())
      break;
  }
  return has_changed;
}

Json Tuner::Rewritten(commands::Rewrite rewrite, const std::string& key) {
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
        !done.Passed() && (!done.verification ||
                           done.verification->diagnosis.verdict >= analysis::Verdict::kConvention);
    return {{"passed", done.Passed()},
            {"is_new", is_new},
            {"is_at_fault", is_at_fault},
            {"text", done.Passed() ? SummaryOf(done) : ToText(done)}};
  });
}

void Tuner::TryCures(bool for_plan) {
  for (const analysis::Cure& cure : analysis::AllCures()) {
    if (!IsAmong(NameOf(backend_.mode()), cure.modes) || cure.needs_plan != for_plan) continue;
    if (cure.needs_plan && (!NeedsPlan() || !SimulationOf(backend_, best_, tried_).rounds_results))
      return;
    const analysis::Ailments ailments =
        cure.needs_plan ? OwnOutlook().ailments : analysis::Ailments();
    ShowProgress(monitor_, 0, 0, std::string(cure.name));
    Recipe cured = best_;
    std::vector<std::string> descriptions;
    for (size_t i = 0; i < cured.parts.size(); ++i) {
      if (cured.parts[i].is_on_host) continue;
      if (std::optional<analysis::Cured> result = CurePart(cure, i, ailments)) {
        cured.parts[i].model = std::move(result->model);
        descriptions.push_back(result->description);
      }
    }
    if (!descriptions.empty()) Consider(cured, std::string(cure.name), Join(descriptions, " "));
  }
}

std::optional<analysis::Cured> Tuner::CurePart(const analysis::Cure& cure, size_t part,
                                               const analysis::Ailments& ailments) const {
  const runtime::Model& model = best_.parts[part].model;
  const auto for_each = [&](const Samples& samples, const analysis::Patient::VisitSample& visit) {
    size_t i = 0;
    ForEachSample(best_, samples, executor_.options(), monitor_, [&](const TensorMap& tensors) {
      visit(InputsOf(model.graph, tensors), std::ranges::count(withheld_, i++) > 0);
    });
  };
  std::vector<TensorMap> checked;
  for_each(all_.Subset({0, all_.size() - 1}),
           [&](const TensorMap& inputs, bool) { checked.push_back(inputs); });
  const runtime::Executor executor(WithFixedShapes(model, checked[0]), executor_.options());
  return ApplyChecked(cure,
                      {.executor = executor,
                       .for_each_sample = std::bind_front(for_each, std::cref(all_)),
                       .checked = checked,
                       .cancelled = monitor_.cancelled,
                       .prefix = best_.parts.size() > 1 ? fmt::format("part{}_", part + 1) : "",
                       .ailments = ailments});
}

void Tuner::TrySettings() {
  if (backend_.sdk() == nullptr || !IsInteger(backend_.mode())) return;
  for (const std::string& setting :
       OpenAmong(backend_.sdk()->tuning.alternatives, request_.backend.settings)) {
    Recipe recipe = best_;
    std::erase_if(recipe.settings, std::bind_front(AreRivals, setting));
    recipe.settings.push_back(setting);
    Consider(recipe, setting, fmt::format("The SDK's setting {}.", setting));
  }
}

void Tuner::Plan() {
  const Planner& planner = planner_.emplace(executor_, best_, samples_.judging,
                                            SimulationOf(backend_, best_, tried_), monitor_);
  analysis::Ladder ladder = planner.Rank(aim_, backend_.sdk());
  confirmed_ = {ladder, /*rung=*/0, {}, tried_};
  if (tried_.standing.Passes()) return;
  const Planner::Confirmed confirmed =
      planner.ClimbOnSdk(ladder, tried_.standing, aim_, trials_.value());
  TakePlan(confirmed, "plan", confirmed.tried.standing.margin > tried_.standing.margin);
}

void Tuner::TakePlan(const Planner::Confirmed& confirmed, const std::string& name, bool is_better) {
  const vendors::Plan& plan = confirmed.plan;
  Note(name,
       fmt::format(
           "Kept {} of {} nodes wide{}.", plan.size(), planner_.value().simulation().nodes().size(),
           plan.int16().empty() ? "" : fmt::format(", {} of them in int16", plan.int16().size())),
       confirmed.tried, is_better);
  if (!is_better) return;
  best_.plan = plan.WithInFloat(faulty_);
  tried_ = confirmed.tried;
  confirmed_ = confirmed;
}

bool Tuner::Widen(double gain) {
  if (!FollowsPlans(backend_)) return false;
  if (!planner_) Plan();
  // A search that has missed the aim has been to the top of the ladder.
  if (!tried_.standing.Passes() || confirmed_.value().rung == confirmed_.value().ladder.top())
    return false;
  const Planner::Confirmed wider =
      planner_.value().ClimbFurther(confirmed_.value(), gain, trials_.value());
  const bool is_better = wider.tried.standing.sqnr >= tried_.standing.sqnr + kLeastGain;
  TakePlan(wider, "wider_plan", is_better);
  return is_better;
}

bool Tuner::Avoid(const std::set<std::string>& nodes) {
  // A converter's fault is the same in any type, so other operators are the better way around it.
  if (!has_rewritten_ && Rewrite()) {
    if (tried_.failure.empty()) Improve();
    return true;
  }
  if (!FollowsPlans(backend_) || std::ranges::includes(faulty_, nodes)) return false;
  Recipe recipe = best_;
  recipe.plan = best_.plan.WithInFloat(nodes);
  const Tried tried = trials_.value().Try(recipe, "around_faults");
  const bool is_kept = tried.failure.empty();
  Note("around_faults",
       fmt::format("Kept {} in float, which the SDK computed wrongly.",
                   QuotedList({nodes.begin(), nodes.end()})),
       tried, is_kept);
  if (!is_kept) return false;
  faulty_.insert(nodes.begin(), nodes.end());
  best_.plan = recipe.plan;
  return true;
}

}  // namespace assay::workflows
