#include "analysis/measure/quality.h"

#include <cmath>

#include <algorithm>

#include <set>

#include "analysis/measure/elements.h"
#include "base/text.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// After a step function, such as a threshold or TopK, a tiny error can make an element jump. This
// share of the elements is left out of the measure. The judgement of each node decides whether
// those jumps were honest.
constexpr double kJumpedShare = 0.05;
// A longer axis counts positions, such as the samples of a sound.
constexpr int64_t kMaxChannels = 1 << 16;

// The error above which an element counts as one that has jumped.
double TrimmingLimit(const Elements& golden, const Elements& other) {
  std::vector<double> errors;
  for (int64_t i = 0; i < golden.size(); i += SamplingStep(golden.size(), 1 << 16))
    errors.push_back(Distance(golden[i], other[i]));
  return Quantile(errors, std::min(1.0, 1 - kJumpedShare + 1 / static_cast<double>(errors.size())));
}

std::vector<Moments> MomentsAlong(const Tensor& golden, const Tensor& other, int64_t length,
                                  int64_t stride, double limit) {
  constexpr int64_t kBlock = 512;
  const bool are_labels = HoldsLabels(golden.type());
  const Elements own(golden);
  const Elements theirs(other);
  AxisMoments sums(length, stride, limit);
  double x[kBlock];
  double y[kBlock];
  for (int64_t first = 0; first < own.size(); first += kBlock) {
    const auto count = static_cast<size_t>(std::min(kBlock, own.size() - first));
    for (size_t i = 0; i < count; ++i) {
      x[i] = own[first + static_cast<int64_t>(i)];
      y[i] = theirs[first + static_cast<int64_t>(i)];
      if (!are_labels || !std::isfinite(y[i])) continue;
      // Each label has a signal of 1, and loses it if it differs.
      y[i] = 1 - std::min(std::abs(x[i] - y[i]), 1.0);
      x[i] = 1;
    }
    sums.Add(first, {x, count}, {y, count});
  }
  return sums.moments();
}

std::vector<Moments> InPieces(const std::vector<Moments>& slices, const Shape& ends) {
  std::vector<Moments> pieces(ends.size());
  for (int64_t i = 0; i < std::ssize(slices); ++i)
    pieces[std::ranges::upper_bound(ends, i) - ends.begin()] += slices[i];
  return pieces;
}

// If scores and other numbers lie in different slices of one axis, as in a detector's output, that
// axis holds the channels. The slices of any other axis mix the two units, and stand for candidates
// or positions, so they are not judged.
void DropPositions(std::vector<Division>& divisions) {
  const auto separates_scores = [](const Division& division) {
    const int64_t scores = std::ranges::count_if(division.parts, &Moments::HoldsScores);
    return !division.has_pieces && scores > 0 && scores < std::ssize(division.parts);
  };
  if (std::ranges::none_of(divisions, separates_scores)) return;
  std::erase_if(divisions, [&](const Division& division) {
    return !division.has_pieces && !separates_scores(division);
  });
}

}  // namespace

std::string Quality::Text() const {
  if (not_finite > 0)
    return fmt::format("{} values that are NaN or infinite on one side only", not_finite);
  const std::string text = fmt::format("an SQNR of {:.1f} dB", whole);
  return Score(kPartSlack) < whole
             ? fmt::format("{}, but its {} has {:.1f} dB", text, part, worst_part)
             : text;
}

bool IsStep(const Node& node) {
  return Is(node, runtime::kStepped) ||
         (Is(node, runtime::kSamples) &&
          (TextOf(node, "mode") == "nearest" || TextOf(node, "interpolation_mode") == "1"));
}

Gauge::Gauge(const runtime::Executor& executor, const std::string& tensor) {
  const runtime::Model& model = executor.model();
  const std::vector<runtime::Step>& steps = executor.program().StepsOf(model.graph);
  std::set<std::string> ancestors = {tensor};
  std::string source = tensor;  // The earliest tensor with the same values, in any order.
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const Node& node = *step->node;
    const auto is_ancestor = [&](const std::string& name) { return ancestors.contains(name); };
    if (!step->reads_data || std::ranges::none_of(node.outputs, is_ancestor)) continue;
    for (const std::string& name : node.Reads()) ancestors.insert(name);
    follows_step_ |= IsStep(node);
    follows_probabilities_ |= IsAmong(node.op_type, "Sigmoid Softmax");
    if (node.outputs[0] != source) continue;
    holds_probabilities_ = IsAmong(node.op_type, "Sigmoid Softmax");
    holds_scores_ = node.op_type == "Sigmoid";
    if (node.op_type != "Concat") {
      if (Is(node, runtime::kCopies) || Is(node, runtime::kQuantizes)) source = node.inputs[0];
    } else if (source == tensor && model.values.contains(tensor)) {
      joined_axis_ = static_cast<int>(
          FloorMod(ParseInteger(TextOf(node, "axis")).value_or(1), model.values.at(tensor).rank()));
      for (int64_t end = 0; const std::string& name : node.inputs)
        piece_ends_.push_back(end += model.values.at(name).shape()[joined_axis_]);
    }
  }
}

std::vector<Division> Gauge::DivisionsOf(const Tensor& golden) const {
  const Shape& shape = golden.shape();
  std::vector<Division> divisions;
  for (const int axis : ChannelAxes(shape)) {
    // Integers hide the unit by which scores and small parts are judged.
    const bool can_judge =
        IsFloat(golden.type()) || (!HoldsLabels(golden.type()) && !holds_probabilities_ &&
                                   golden.size() >= kSmallPart * shape[axis]);
    if (can_judge && shape[axis] <= kMaxChannels) divisions.push_back({axis, false});
  }
  if (!piece_ends_.empty() && joined_axis_ < golden.rank() &&
      shape[joined_axis_] == piece_ends_.back())
    divisions.push_back({joined_axis_, true});
  for (Division& division : divisions) division.excuses_faint_scores = follows_probabilities_;
  return divisions;
}

Quality Gauge::Measure(const Tensor& golden, const Tensor& other) const {
  const Shape& shape = golden.shape();
  if (shape != other.shape()) return {-INFINITY, -INFINITY};
  if (golden.size() == 0) return {};
  const double limit = follows_step_ ? TrimmingLimit(Elements(golden), Elements(other)) : INFINITY;
  std::optional<Moments> whole;
  std::vector<Division> divisions = DivisionsOf(golden);
  for (Division& division : divisions) {
    const auto parts_within = [&](double most) {
      const std::vector<Moments> slices = MomentsAlong(golden, other, shape[division.axis],
                                                       RowMajorStrides(shape)[division.axis], most);
      return division.has_pieces ? InPieces(slices, piece_ends_) : slices;
    };
    std::vector<Moments>& parts = division.parts = parts_within(limit);
    if (!whole) whole = Sum(parts);
    if (follows_step_) {
      // If most of a part's elements were left out, those were no isolated jumps, so all count.
      for (size_t k = 0; const Moments& all : parts_within(INFINITY)) {
        if (all.count > 1 && 2 * parts[k].count < all.count) parts[k] = all;
        ++k;
      }
    }
  }
  if (!whole) whole = MomentsAlong(golden, other, 1, golden.size(), limit)[0];
  if (whole->not_finite > 0)
    return {-INFINITY, -INFINITY, "", static_cast<int64_t>(whole->not_finite)};
  if (holds_scores_ && whole->not_faint == 0) whole->signal = whole->count;
  Quality quality{whole->Sqnr()};
  WorstPart worst;
  DropPositions(divisions);
  for (Division& division : divisions) {
    FindWorstPart(division, worst);
    if (!division.has_pieces && golden.size() < kSmallPart * std::ssize(division.parts))
      quality.small_parts.push_back(std::move(division));
  }
  quality.worst_part = worst.sqnr;
  quality.chance = worst.chance;
  quality.part = worst.name;
  return quality;
}

void PartPool::Add(const Quality& sample) {
  for (const Division& division : sample.small_parts) {
    const auto pool = std::ranges::find(divisions_, division.axis, &Division::axis);
    if (pool == divisions_.end()) {
      divisions_.emplace_back(division).is_pooled = true;
    } else if (pool->parts.size() != division.parts.size()) {
      pool->parts.clear();  // An axis whose length varies has no channels.
    } else {
      for (size_t k = 0; k < pool->parts.size(); ++k) pool->parts[k] += division.parts[k];
    }
  }
}

std::optional<WorstPart> PartPool::Ruin(double sqnr) const {
  WorstPart worst;
  for (const Division& division : divisions_) FindWorstPart(division, worst);
  if (worst.Score() + kPartSlack >= sqnr) return std::nullopt;
  worst.name += worst.name.ends_with(',') ? " over all samples," : ", over all samples,";
  return worst;
}

}  // namespace assay::analysis
