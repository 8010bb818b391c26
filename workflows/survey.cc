#include "workflows/survey.h"

#include "base/text.h"
#include "runtime/ops/family.h"
#include "workflows/score.h"

namespace assay::workflows {
namespace {

using analysis::Diagnosis;

constexpr size_t kDiagnosedSamples = 3;

struct ScoredSample {
  double score;
  size_t index;
  TensorMap inputs;
};

// The goldens stand in for what the vendor did not save.
TensorMap VendorsState(const Diagnosis& measured) {
  TensorMap state = measured.goldens;
  for (auto& [name, golden] : state) {
    const auto own = measured.results.find(name);
    if (own == measured.results.end() || own->second.shape() != golden.shape()) continue;
    kernels::Context context;
    golden = Cast(own->second, golden.type(), context);
  }
  return state;
}

struct Reset {
  analysis::Finding finding;
  TensorMap inputs;
};

// A harness that does not feed the state back, or a part of it, gets a frame right only from the
// first state.
std::optional<Reset> FindReset(const runtime::Executor& executor, const Samples& samples,
                               const ScoredSample& frame, analysis::DiagnosisRequest request) {
  // A tenth of the error, so that a state that hardly matters is not blamed.
  constexpr double kLead = 20;
  if (samples.feed().empty() || frame.index == 0) return std::nullopt;
  request.only_measures = true;
  const TensorMap first = samples.Inputs(frame.index);
  std::vector<std::map<std::string, std::string>> choices = {
      {samples.feed().begin(), samples.feed().end()}};
  for (const auto& feed : samples.feed()) {
    if (samples.feed().size() > 1) choices.push_back({feed});
  }
  std::optional<Reset> best;
  double needed = std::max(request.sqnr, frame.score + kLead);
  for (const auto& unfed : choices) {
    request.inputs = frame.inputs;
    std::vector<std::string> names;
    for (const auto& [output, input] : unfed)
      request.inputs[names.emplace_back(input)] = first.at(input);
    const double fresh = Diagnose(executor, request).WorstScore();
    if (!(fresh > needed)) continue;
    needed = fresh;
    best = {
        {.verdict = analysis::Verdict::kHarness,
         .node = names[0],
         .tensor = unfed.begin()->first,
         .description = fmt::format(
             "The state was not fed back: frame {} has {:.1f} dB from the frame before, and "
             "{:.1f} dB with {} as at the start. Give each frame the outputs of the one before.",
             frame.index, frame.score, fresh, QuotedList(names)),
         .slip = analysis::Slip::kInputData},
        request.inputs};
  }
  return best;
}

// Each step is honest and usable by itself, so what ruins the stream has built up.
void NoteDrift(const Samples& samples, Diagnosis& diagnosis) {
  const auto& frames = diagnosis.samples;
  const auto first =
      std::ranges::find_if(frames, [&](const auto& frame) { return frame.sqnr < diagnosis.sqnr; });
  if (!diagnosis.Passed() || first == frames.end() || samples.feed().empty()) return;
  diagnosis.Add(
      {.verdict = analysis::Verdict::kDegraded,
       .node = samples.feed().begin()->second,
       .tensor = samples.feed().begin()->first,
       .description = fmt::format("Each step is honest, but the error builds up in the state until "
                                  "frame {} ({}) is not usable. "
                                  "Keep the state in more bits; `assay plan --feed` says where.",
                                  first - frames.begin(), Printable(first->label)),
       .mechanism = analysis::Mechanism::kDrift});
}

// One sample may not show that a small part has a scale of its own.
void NoteRuinedParts(const runtime::Graph& graph,
                     const std::map<std::string, analysis::PartPool>& pools, Diagnosis& diagnosis) {
  for (auto& [name, quality] : diagnosis.outputs) {
    if (!diagnosis.Passed() || !pools.contains(name) || diagnosis.left_to_task.contains(name))
      continue;
    const std::optional<analysis::WorstPart> part = pools.at(name).Ruin(diagnosis.sqnr);
    if (!part) continue;
    std::tie(quality.worst_part, quality.chance, quality.part) =
        std::tie(part->sqnr, part->chance, part->name);
    analysis::Finding finding = analysis::FindingAt(
        analysis::Verdict::kDegraded, graph, name,
        fmt::format("The output {} has {}. Give that part a scale of its own, or more bits.",
                    Quoted(name), quality.Text()));
    finding.mechanism = analysis::Mechanism::kSharedScale;
    diagnosis.Add(finding);
  }
}

// Honest results that miss the task are as degraded as those that miss the SQNR.
void NoteFailedTask(const runtime::Graph& graph, Diagnosis& diagnosis) {
  const std::optional<analysis::TaskResult>& task = diagnosis.task;
  if (!task || task->Passed() || !diagnosis.Passed()) return;
  const std::string& output = task->outputs.empty() ? graph.outputs.at(0).name : task->outputs[0];
  if (std::isnan(task->agreement) || diagnosis.verdict == analysis::Verdict::kIdentical) {
    diagnosis.headline = "these inputs prove nothing about the task.";
    diagnosis.Add(analysis::FindingAt(analysis::Verdict::kUnexplained, graph, output,
                                      "Try inputs on which the model finds something."));
    return;
  }
  analysis::Finding finding = analysis::FindingAt(
      analysis::Verdict::kDegraded, graph, output,
      fmt::format("The outputs reach their SQNR, but not what {} needs.", task->Flag()));
  finding.mechanism = analysis::Mechanism::kNoise;
  diagnosis.Add(finding);
}

// What one pass over all samples has measured.
struct SampleMeasures {
  std::vector<Diagnosis::Sample> rows;
  std::vector<ScoredSample> worst;  // The worst first.
  std::map<std::string, analysis::PartPool> pools;
  bool has_varied_golden = false;
};

// Keeps the `count` worst samples. A frame of a stream is ranked by its own step: its error when
// it is replayed from the vendor's state, without what it has inherited. `judge` may be null.
SampleMeasures MeasureSamples(const runtime::Executor& executor, const Samples& samples,
                              const std::function<formats::Sample(size_t)>& vendor,
                              analysis::DiagnosisRequest request, size_t count,
                              analysis::TaskJudge* judge, const Monitor& monitor) {
  const bool is_stream = !samples.feed().empty();
  SampleMeasures measures;
  auto& [rows, worst, pools, has_varied_golden] = measures;
  Diagnosis measured;
  request.only_measures = true;
  for (size_t i = 0; i < samples.size(); ++i) {
    const std::string label = samples.Label(i);
    ShowProgress(monitor, static_cast<int64_t>(i), static_cast<int64_t>(samples.size()),
                 "comparing " + label);
    const TensorMap state = is_stream ? VendorsState(measured) : TensorMap();
    request.inputs = samples.Inputs(i, measured.goldens);
    request.vendor = vendor(i);
    measured =
        WithErrorContext(fmt::format("sample {}", i), [&] { return Diagnose(executor, request); });
    if (judge != nullptr)
      AddToTask(executor, samples, i, measured.goldens, measured.results, *judge);
    for (const auto& [name, quality] : measured.outputs) pools[name].Add(quality);
    has_varied_golden |= !measured.is_blank;
    double step = measured.WorstScore();
    const bool has_state = std::ranges::all_of(
        samples.feed(), [&](const auto& feed) { return measured.results.contains(feed.first); });
    if (is_stream && i > 0) {
      request.inputs = samples.Inputs(i, state);
      step = Diagnose(executor, request).WorstScore();
    }
    rows.push_back({label, measured.WorstScore(), has_state ? step : NAN});
    worst.insert(std::ranges::upper_bound(worst, step, {}, &ScoredSample::score),
                 {step, i, request.inputs});
    if (worst.size() > count) worst.pop_back();
  }
  return measures;
}

}  // namespace

Diagnosis SurveySamples(const runtime::Executor& executor, const Samples& samples,
                        const std::function<formats::Sample(size_t)>& vendor,
                        analysis::DiagnosisRequest request, const commands::TaskOptions& task,
                        const Monitor& monitor, const Examine& examine) {
  std::optional<analysis::TaskJudge> judge;
  if (task.IsGiven()) judge = JudgeOf(task, samples, monitor);
  SampleMeasures measures;
  if (judge || samples.is_dataset())
    measures = MeasureSamples(executor, samples, vendor, request, examine ? 1 : kDiagnosedSamples,
                              judge ? &*judge : nullptr, monitor);
  std::vector<ScoredSample>& worst = measures.worst;
  if (worst.empty()) worst.push_back({0, 0, samples.Inputs(0)});

  request.only_measures = false;
  request.may_be_blank |= measures.has_varied_golden;
  std::optional<analysis::TaskResult> result;
  if (judge) result = judge->Result(samples.is_bgr());
  if (result && result->Passed()) request.left_to_task = LeftTo(*result, samples);
  Diagnosis diagnosis;
  for (const ScoredSample& candidate : worst) {
    const auto& [score, index, inputs] = candidate;
    ShowProgress(monitor, static_cast<int64_t>(index), static_cast<int64_t>(samples.size()),
                 "diagnosing " + samples.Label(index));
    request.inputs = inputs;
    request.vendor = vendor(index);
    const std::optional<Reset> reset = FindReset(executor, samples, candidate, request);
    if (reset) request.inputs = reset->inputs;
    Diagnosis own = examine ? examine(request) : Diagnose(executor, request);
    if (reset) own.Add(reset->finding);
    own.sample = index;
    if (&candidate == worst.data() || own.verdict > diagnosis.verdict) diagnosis = std::move(own);
    if (diagnosis.verdict > analysis::Verdict::kDegraded) break;
  }
  if (samples.is_dataset()) diagnosis.samples = measures.rows;
  diagnosis.is_stream = !samples.feed().empty();
  diagnosis.task = result;
  if (!result || !result->Passed()) NoteDrift(samples, diagnosis);
  NoteRuinedParts(executor.model().graph, measures.pools, diagnosis);
  NoteFailedTask(executor.model().graph, diagnosis);
  return diagnosis;
}

}  // namespace assay::workflows
