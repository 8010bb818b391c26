#include "kernels/resize/bilinear.h"

#include <algorithm>
#include <bit>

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

// A sum over a denominator can be a tie only if it is a multiple of the denominator's odd part.
bool HasManyTies(const Finishing& per_unit) {
  const auto denominator = static_cast<uint64_t>(per_unit.denominator);
  return per_unit.exact_below != 0 && (denominator >> std::countr_zero(denominator)) < 64;
}

}  // namespace

bool Bilinear::Suits(DataType type, const ResizeLayout& layout) {
  constexpr int64_t kFewResults = 2048;  // These take less time than setting the passes up.
  constexpr int64_t kMostElements = 1 << 16;
  const auto has_pairs = [&](int axis) {
    return layout.taps[axis] && layout.taps[axis].value().most_taps <= 2;
  };
  if ((type != DataType::kFloat32 && type != DataType::kFloat16) || layout.rank() != 3 ||
      !has_pairs(1) || !has_pairs(2) || layout.input_strides[1] > INT32_MAX ||
      (layout.channels < kMaxLanes && layout.output_strides[1] > kMostElements))
    return false;
  return layout.outputs[1] <= layout.inputs[1] ||
         layout.outputs[0] * layout.output_strides[0] <= kFewResults;
}

Bilinear::Bilinear(const ResizeLayout& layout, const Finishing& per_unit)
    : per_unit_(per_unit),
      has_ties_(HasManyTies(per_unit)),
      rows_(PairsOf(layout.taps[1].value(), layout.input_strides[1])),
      pixels_(PairsOf(layout.taps[2].value(), layout.channels)) {
  if (layout.channels < kMaxLanes) ListElements(layout.channels);
}

// The last vector overlaps the one before, or repeats the last element if it is the only one.
void Bilinear::ListElements(int64_t channels) {
  const int64_t length = std::ssize(pixels_) * channels;
  for (int64_t next = 0; next < length; next += kMaxLanes) {
    TapPairs& pairs = elements_.emplace_back();
    pairs.output = static_cast<int32_t>(std::max<int64_t>(0, std::min(next, length - kMaxLanes)));
    pairs.first = INT32_MAX;
    for (int lane = 0; lane < kMaxLanes; ++lane) {
      const int64_t element = std::min<int64_t>(pairs.output + lane, length - 1);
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

void Bilinear::Run(const Tensor& x, const ResizeLayout& layout, Tensor& out,
                   Context& context) const {
  const int64_t height = std::ssize(rows_);
  const int64_t length = layout.output_strides[1];
  const auto compute = [&](int64_t first, int64_t last) {
    const auto refine = [&](int64_t distance) {
      const int64_t index = first * length + distance;
      RefineResized(x, layout, index, {x.type()}, MutableElementAt(out, index), context);
    };
    const BilinearRows rows{
        .x = ElementAt(x, first / height * layout.input_strides[0]),
        .plane_size = layout.input_strides[0],
        .rows = rows_.data(),
        .height = height,
        .first_row = first % height,
        .count = last - first,
        .length = length,
        .channels = layout.channels,
        .pixels = elements_.empty() ? pixels_.data() : nullptr,
        .elements = elements_.data(),
        .reach = reach_,
        .to = MutableElementAt(out, first * length),
        .refine = [](const void* own,
                     int64_t index) { (*static_cast<decltype(&refine)>(own))(index); },
        .refiner = &refine};
    RoutinesFor<BilinearRoutines>(context.isa).round(x.type(), rows, per_unit_, has_ties_);
  };
  ParallelFor(context, layout.outputs[0] * height, (1 << 14) / length, std::cref(compute));
}

}  // namespace assay::kernels
