#include "analysis/diagnose/envelope.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnose/noise.h"
#include "analysis/measure/elements.h"
#include "analysis/measure/moments.h"
#include "runtime/causes/search.h"

namespace assay::analysis {
namespace {

using runtime::Reals;
using runtime::RealsOf;

// The errors of a deep network have few degrees of freedom, so the error of a channel or an element
// may behave like a single draw from a normal distribution. Each replay has three times its
// deviation. The draw exceeds twice the largest of 8 replays once in 500,000 times, which is rare
// enough for an output with thousands of parts.
constexpr int kMaxReplays = 8;
constexpr double kPartMargin = 2;
// Channels with fewer elements are not tested as channels. The test of single elements covers them.
constexpr int64_t kSmallestChannel = 8;

// Labels are equal or not. An error is infinite where only one side is finite.
Reals ErrorsOf(const Tensor& exact, const Tensor& other) {
  Reals errors = RealsOf(other);
  const bool are_labels = HoldsLabels(exact.type());
  for (size_t i = 0; const double own : RealsOf(exact)) {
    double& error = errors[i++];
    const double distance = Distance(error, own);
    error = are_labels ? std::min(distance, 1.0) : std::copysign(distance, error - own);
  }
  return errors;
}

}  // namespace

Envelope::Envelope(Tensors exact, RowCounts counts, std::vector<double> floors)
    : exact_(std::move(exact)),
      counts_(std::move(counts)),
      floors_(std::move(floors)),
      limits_(exact_.size()) {
  floors_.resize(exact_.size());
}

Envelope::Sizes Envelope::SizesOf(size_t output, const Tensor& other, bool skips_infinite) const {
  const Shape& shape = other.shape();
  const Reals errors = ErrorsOf(exact_[output], other);
  const std::vector<int> axes = ChannelAxes(shape);
  const bool has_channels = !axes.empty() && other.size() >= kSmallestChannel * shape[axes[0]];
  const int64_t channels = has_channels ? shape[axes[0]] : 1;
  const int64_t run = has_channels ? RowMajorStrides(shape)[axes[0]] : other.size();
  Sizes sizes{.channels = std::vector<double>(channels)};
  std::vector<double> sums(channels);
  for (int64_t first = 0; first < other.size(); first += run) {
    const int64_t channel = first / run % channels;
    for (const double error : std::span(errors).subspan(first, run)) {
      if (skips_infinite && std::isinf(error)) continue;
      sizes.peak = std::max(sizes.peak, std::abs(error));
      sizes.channels[channel] += error * error;
      sums[channel] += std::isinf(error) ? 0 : error;
    }
  }
  const double count =
      std::max(1.0, static_cast<double>(other.size()) / static_cast<double>(channels));
  for (int64_t c = 0; c < channels; ++c) {
    sizes.rms += sizes.channels[c] / count / static_cast<double>(channels);
    sizes.channels[c] = std::sqrt(sizes.channels[c] / count);
    sizes.offsets += std::pow(sums[c] / count, 2) / static_cast<double>(channels);
  }
  sizes.rms = std::sqrt(sizes.rms);
  sizes.offsets = std::sqrt(sizes.offsets);
  return sizes;
}

void Envelope::Include(const Tensors& honest, double margin) {
  const Alignment aligned = AlignRows(exact_, honest, counts_);
  if (!runtime::SameShapes(exact_, aligned.tensors)) return;
  moves_.farthest = std::max(moves_.farthest, aligned.farthest);
  moves_.surplus = std::max(moves_.surplus, aligned.surplus);
  for (size_t k = 0; k < exact_.size(); ++k) {
    const Sizes own = SizesOf(k, aligned.tensors[k], /*skips_infinite=*/true);
    Sizes& limit = limits_[k];
    limit.rms = std::max(limit.rms, margin * own.rms);
    limit.peak = std::max(limit.peak, kPartMargin * margin * own.peak);
    limit.offsets = std::max(limit.offsets, kPartMargin * margin * own.offsets);
    limit.channels.resize(own.channels.size());
    // A few runs say little about one channel, so none counts as quieter than most.
    const double usual = own.channels.empty() ? 0 : Quantile(own.channels, 0.5);
    for (size_t c = 0; c < own.channels.size(); ++c)
      limit.channels[c] =
          std::max(limit.channels[c], kPartMargin * margin * std::max(own.channels[c], usual));
  }
}

StretchCheck Envelope::Judge(const Tensors& results) const {
  Alignment aligned = AlignRows(exact_, results, counts_);
  if (aligned.surplus > 2 * moves_.surplus || aligned.farthest > 4 * moves_.farthest)
    aligned.tensors = results;
  StretchCheck check;
  for (size_t k = 0; k < exact_.size() && check.Holds(); ++k) {
    const Tensor& theirs = aligned.tensors[k];
    check.output = k;
    if (theirs.shape() != exact_[k].shape()) {
      check.judgement.problem = fmt::format(
          "expected the shape {}, got {}", ShapeText(exact_[k].shape()), ShapeText(theirs.shape()));
      break;
    }
    const Sizes own = SizesOf(k, theirs, /*skips_infinite=*/false);
    const Sizes& limit = limits_[k];
    const double signal = HoldsLabels(theirs.type()) ? 1 : RootMeanSquare(RealsOf(exact_[k]));
    // Any float32 result may be off in its last bit.
    const double floor = floors_[k] + (IsFloat(theirs.type()) ? 0x1p-23 * signal : 0);
    if (signal > 0) {
      check.error = std::max(check.error, own.rms / signal);
      check.could_hide = std::max(check.could_hide, (limit.rms + floor) / signal);
    }
    bool holds = own.rms <= limit.rms + floor && own.peak <= limit.peak + 8 * floor &&
                 own.offsets <= std::max(limit.offsets, limit.rms / 4) + floor;
    for (size_t c = 0; c < own.channels.size(); ++c)
      holds &= own.channels[c] <= (limit.channels.empty() ? 0 : limit.channels[c]) + 2 * floor;
    if (holds) continue;
    const double limit_of_element = std::min(limit.peak, 3 * limit.rms) + floor;
    for (int64_t i = 0; const double error : ErrorsOf(exact_[k], theirs)) {
      if (std::abs(error) > limit_of_element) check.judgement.wrong.push_back(i);
      ++i;
    }
    if (check.Holds())
      check.judgement.problem =
          "no element stands out, but together they are further off than rounding puts them";
  }
  return check;
}

StretchCheck JudgeBySimulation(const Stretch& stretch, const runtime::Model& model,
                               const Fit& fit) {
  RowCounts counts;
  runtime::RunRequest hooks = WithKnownWeights(stretch, fit);
  hooks.on_node = [&](const runtime::NodeRun& run) { NoteRowCount(run, counts); };
  const Tensors exact = Replay(stretch, model, hooks);
  if (exact.empty())
    return {.judgement = {.problem = "the vendor's own tensors do not fit together"}};
  Tensors results;
  for (size_t k = 0; k < exact.size(); ++k) results.push_back(stretch.Unclipped(k, exact[k], fit));

  // More replays only widen the envelope, so the first that suffice settle it.
  Envelope envelope(exact, counts, stretch.resolutions);
  StretchCheck check = envelope.Judge(results);
  for (int number = 0; number < kMaxReplays && !check.Holds(); ++number) {
    envelope.Include(NoisyReplay(stretch, model, fit, number), 1);
    check = envelope.Judge(results);
  }
  return check;
}

}  // namespace assay::analysis
