#include "kernels/resize/bilinear.h"

#include <algorithm>

#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

std::vector<TapPair> PairsOf(const AxisTaps& taps, int64_t stride) {
  std::vector<TapPair> pairs;
  for (size_t i = 0; i + 1 < taps.starts.size(); ++i) {
    const int64_t first = taps.starts[i];
    const int64_t last = taps.starts[i + 1] - 1;
    const double share = first == last ? 0.5 : 1;
    pairs.push_back({{taps.sources[first] * stride, taps.sources[last] * stride},
                     {taps.weights[first] * share, taps.weights[last] * share}});
  }
  return pairs;
}

// About one result in `denominator` is a tie.
bool HasManyTies(const Finishing& per_unit) {
  return per_unit.exact_below != 0 && per_unit.denominator <= 256;
}

}  // namespace

bool Bilinear::Suits(DataType type, const ResizeLayout& layout) {
  constexpr int64_t kMostElements = 1 << 16;
  const auto has_pairs = [&](int axis) {
    return layout.taps[axis] && layout.taps[axis].value().most_taps <= 2;
  };
  const int last = layout.rank() - 1;
  return (type == DataType::kFloat32 || type == DataType::kFloat16) && last <= 2 && has_pairs(1) &&
         has_pairs(last) && layout.input_strides[last - 1] <= INT32_MAX &&
         (layout.channels >= kMaxLanes || layout.output_strides[last - 1] <= kMostElements);
}

bool Bilinear::BeatsPasses(const ResizeLayout& layout) {
  constexpr int64_t kFewResults = 2048;  // These take less time than setting the passes up.
  if (layout.outputs[0] * layout.output_strides[0] <= kFewResults) return true;
  // The passes would read whole rows, to measure them.
  if (layout.taps.back().value().vector_reach > kPickWindow) return true;
  const double most_rows =
      (layout.channels >= kMaxLanes ? 1 : 0.6) * static_cast<double>(layout.inputs[1]);
  return layout.rank() == 3 && layout.taps[1].value().most_taps == 2 &&
         static_cast<double>(layout.outputs[1]) <= most_rows;
}

Bilinear::Bilinear(const ResizeLayout& layout, const Finishing& per_unit)
    : per_unit_(per_unit),
      has_ties_(HasManyTies(per_unit)),
      length_(layout.outputs.back() * layout.channels),
      rows_(layout.rank() == 3 ? PairsOf(layout.taps[1].value(), layout.input_strides[1])
                               : std::vector<TapPair>{{{0, 0}, {0.5, 0.5}}}),
      pixels_(PairsOf(layout.taps.back().value(), layout.channels)) {
  if (layout.channels < kMaxLanes) ListElements(layout.channels);
}

bool Bilinear::CanTake(int64_t first, int64_t last) const {
  return elements_.empty() ||
         (first % kMaxLanes == 0 && last - first >= std::min<int64_t>(kMaxLanes, length_) &&
          (last % kMaxLanes == 0 || last == length_));
}

// The last vector overlaps the one before, or repeats the last element if it is the only one.
void Bilinear::ListElements(int64_t channels) {
  for (int64_t next = 0; next < length_; next += kMaxLanes) {
    TapPairs& pairs = elements_.emplace_back();
    pairs.output = static_cast<int32_t>(std::max<int64_t>(0, std::min(next, length_ - kMaxLanes)));
    pairs.first = INT32_MAX;
    for (int lane = 0; lane < kMaxLanes; ++lane) {
      const int64_t element = std::min<int64_t>(pairs.output + lane, length_ - 1);
      const TapPair& pixel = pixels_[element / channels];
      for (int t = 0; t < 2; ++t) {
        pairs.weights[t][lane] = pixel.weights[t];
        pairs.places[t][lane] = static_cast<int32_t>(pixel.offsets[t] + element % channels);
        pairs.first = std::min(pairs.first, pairs.places[t][lane]);
      }
    }
    for (auto& places : pairs.places) {
      for (int32_t& place : places) pairs.count = std::max(pairs.count, (place -= pairs.first) + 1);
    }
    reach_ = std::max<int64_t>(reach_, pairs.count);
  }
}

void Bilinear::Round(const Tensor& x, const ResizeLayout& layout, const Part& part, Tensor& out,
                     Context& context) const {
  const auto refine = [&](int64_t distance) {
    const int64_t index = part.first_row * length_ + distance;
    RefineResized(x, layout, index, {x.type()}, MutableElementAt(out, index), context);
  };
  const BilinearRows rows{
      .x = ElementAt(x, part.first_row / height() * layout.input_strides[0]),
      .plane_size = layout.input_strides[0],
      .rows = rows_.data(),
      .height = height(),
      .first_row = part.first_row % height(),
      .count = part.last_row - part.first_row,
      .length = length_,
      .first = part.first,
      .last = part.last,
      .channels = layout.channels,
      .pixels = elements_.empty() ? pixels_.data() : nullptr,
      .elements = elements_.data(),
      .reach = reach_,
      .to = MutableElementAt(out, part.first_row * length_),
      .refine = [](const void* own,
                   int64_t index) { (*static_cast<decltype(&refine)>(own))(index); },
      .refiner = &refine};
  RoutinesFor<BilinearRoutines>(context.isa).round(x.type(), rows, per_unit_, has_ties_);
}

}  // namespace assay::kernels
