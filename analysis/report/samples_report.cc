#include "analysis/report/samples_report.h"

#include "analysis/measure/elements.h"
#include "analysis/report/compare_report.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

using Sample = Diagnosis::Sample;

// The first frame at which a stream is no longer usable. It is drift if each step up to there is
// usable when it starts from the vendor's own state.
struct Onset {
  size_t frame;
  bool is_drift;
};

// A step's SQNR is NaN if the vendor's state was not saved.
bool WasReplayed(const Diagnosis& diagnosis) {
  return diagnosis.is_stream && std::ranges::none_of(diagnosis.samples, [](const Sample& frame) {
           return std::isnan(frame.step_sqnr);
         });
}

std::optional<Onset> OnsetOf(const Diagnosis& diagnosis) {
  const std::vector<Sample>& frames = diagnosis.samples;
  const auto first = std::ranges::find_if(
      frames, [&](const Sample& frame) { return frame.sqnr < diagnosis.sqnr; });
  if (!WasReplayed(diagnosis) || first == frames.end()) return std::nullopt;
  const auto step = std::ranges::find_if(
      frames, [&](const Sample& frame) { return frame.step_sqnr < diagnosis.sqnr; });
  return Onset{static_cast<size_t>((step > first ? first : step) - frames.begin()), step > first};
}

}  // namespace

std::string ErrorPlot(const std::vector<double>& sqnrs) {
  constexpr size_t kMostBars = 60;
  constexpr double kLeastSpan = 20;  // dB, so that a steady error looks steady.
  constexpr std::string_view kBars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::vector<double> bars(std::min(sqnrs.size(), kMostBars), INFINITY);
  double best = -INFINITY;
  double worst = INFINITY;
  for (size_t i = 0; i < sqnrs.size(); ++i) {
    double& bar = bars[i * bars.size() / sqnrs.size()];
    bar = std::min(bar, sqnrs[i]);
    if (!std::isfinite(sqnrs[i])) continue;
    worst = std::min(worst, sqnrs[i]);
    best = std::max(best, sqnrs[i]);
  }
  if (best < worst) best = worst = 0;
  const double span = std::max(best - worst, kLeastSpan);
  std::string text;
  for (const double bar : bars)
    text += kBars[std::lround(7 * std::clamp((best - bar) / span, 0.0, 1.0))];
  return fmt::format("{} ({} {:.0f} dB, {} {:.0f} dB)", text, kBars[0], best, kBars[7],
                     best - span);
}

std::string SamplesText(const Diagnosis& diagnosis) {
  const std::vector<Sample>& samples = diagnosis.samples;
  std::vector<double> scores;
  std::vector<double> steps;
  for (const Sample& sample : samples) {
    scores.push_back(sample.sqnr);
    steps.push_back(sample.step_sqnr);
  }
  if (scores.empty()) return "";
  std::string text = fmt::format(
      "{} of {} {} are usable. The median has {:.1f} dB and the worst {:.1f} dB. The diagnosis is "
      "of number {}, {}{}.\n",
      std::ranges::count_if(scores, [&](double score) { return score >= diagnosis.sqnr; }),
      scores.size(), diagnosis.is_stream ? "frames" : "samples", Quantile(scores, 0.5),
      std::ranges::min(scores), diagnosis.sample, Quoted(samples[diagnosis.sample].label),
      WasReplayed(diagnosis) ? ", replayed from the vendor's own state" : "");
  if (!diagnosis.is_stream) return text;
  text += fmt::format("{} is the error by frame.\n", ErrorPlot(scores));
  if (!WasReplayed(diagnosis))
    return text + "Save the vendor's state outputs too, to tell drift from a fault in one step.\n";
  text += fmt::format("{} is that of each step alone.\n", ErrorPlot(steps));
  const std::optional<Onset> onset = OnsetOf(diagnosis);
  if (!onset) return text;
  const auto& [label, sqnr, step_sqnr] = samples[onset->frame];
  return text +
         fmt::format(
             "{}: frame {} has {:.1f} dB, and {:.1f} dB when it is replayed from the vendor's own "
             "state.\n",
             onset->is_drift ? "The error is drift that builds up" : "The error arises in one step",
             onset->frame, sqnr, step_sqnr);
}

void AddSamples(const Diagnosis& diagnosis, formats::Json& json) {
  for (const auto& [label, sqnr, step_sqnr] : diagnosis.samples) {
    json["samples"].push_back({{"source", label}, {"sqnr", JsonNumber(sqnr)}});
    if (diagnosis.is_stream) json["samples"].back()["step_sqnr"] = JsonNumber(step_sqnr);
  }
  if (!diagnosis.samples.empty()) json["sample"] = diagnosis.sample;
  if (const std::optional<Onset> onset = OnsetOf(diagnosis))
    json["stream"] = {{"frame", onset->frame}, {"cause", onset->is_drift ? "drift" : "step"}};
}

}  // namespace assay::analysis
