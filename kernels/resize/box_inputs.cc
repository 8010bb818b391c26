#include "kernels/resize/box_inputs.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <cstring>
#include "base/shape.h"
#include "base/types.h"
#include "kernels/rounding/exactness.h"

namespace assay::kernels {

Stage::Stage(Shape extents, int lanes, int spare)
    : shape(std::move(extents)),
      rows(ElementCount(shape, 0, static_cast<int>(shape.size()) - 1)),
      stride(RoundUp(shape.back() + spare, lanes)),
      values(RoundUp(rows, lanes) * stride) {
  std::fill(values.data() + rows * stride, values.data() + RoundUp(rows, lanes) * stride, 0.0);
}

int64_t Stage::StrideOf(int axis) const {
  return ElementCount(shape, axis + 1, static_cast<int>(shape.size()) - 1) * stride;
}

BoxInputs::BoxInputs(const Tensor& x, const ResizeLayout& layout, Isa isa)
    : x_(x),
      layout_(layout),
      routines_(RoutinesFor<ResizeRoutines>(isa)),
      // Lanes are channels, so the widest vectors would be half empty on a colour image.
      pixel_routines_(RoutinesFor<ResizeRoutines>(
          isa == Isa::kAvx512 && layout.channels <= 4 ? Isa::kAvx2 : isa)),
      rows_(RoutinesFor<RowRoutines>(isa)),
      size_(static_cast<int64_t>(SizeOf(x.type()))),
      last_(layout.rank() - 1) {}

void BoxInputs::MoveTo(const std::vector<const Span*>& spans) {
  spans_ = spans.data();
  length_ = std::ssize(spans_[last_]->sources) * layout_.channels;
  const bool can_mix = layout_.unstaged_axis == last_ || length_ >= kShortestStoredRow;
  mixed_axis_ = can_mix ? layout_.unstaged_axis : -1;
  ListRows(-1, offsets_);
  has_extremes_ = false;
  largest_ = 0;
  smallest_ = INFINITY;
}

// Those of the inputs, but along `mixed_axis` of the outputs.
Shape BoxInputs::Extents(int mixed_axis) const {
  Shape shape(last_ + 1);
  for (int a = 0; a <= last_; ++a)
    shape[a] = a == mixed_axis ? spans_[a]->count : std::ssize(spans_[a]->sources);
  shape[last_] *= layout_.channels;
  return shape;
}

// Where each row of those extents starts in the tensor, with `mixed_axis` at zero.
void BoxInputs::ListRows(int mixed_axis, Shape& offsets) const {
  const Shape extents = Extents(mixed_axis);
  offsets.resize(ElementCount(extents, 0, last_));
  offsets[0] = spans_[last_]->sources[0] * layout_.channels;
  int64_t inner = 1;
  for (int a = last_ - 1; a >= 0; inner *= extents[a--]) {
    for (int64_t i = extents[a] - 1; i >= 0; --i) {
      const int64_t step = a == mixed_axis ? 0 : spans_[a]->sources[i] * layout_.input_strides[a];
      for (int64_t j = 0; j < inner; ++j) offsets[i * inner + j] = offsets[j] + step;
    }
  }
}

Stage BoxInputs::FirstStage(bool of_magnitudes) {
  const bool overruns = layout_.channels > 1 && layout_.channels < rows_.lanes;
  Stage stage(Extents(mixed_axis_), rows_.lanes, overruns ? rows_.lanes - 1 : 0);
  if (layout_.channels > 1) {
    for (int64_t row = 0; row < stage.rows; ++row)
      std::fill(&stage.values[row * stage.stride + stage.shape.back()],
                &stage.values[(row + 1) * stage.stride], 0.0);
    MixPixels(of_magnitudes, stage);
    return stage;
  }
  if (mixed_axis_ == last_) {
    const StoredRows rows{x_.bytes(), offsets_.data(), stage.rows};
    const AxisTaps& taps = layout_.taps[last_].value();
    const RowPicks picks{spans_[last_]->picks.data(), spans_[last_]->count, taps.most_taps,
                         taps.vector_reach};
    has_extremes_ |=
        routines_.along_stored_rows(x_.type(), rows, picks, of_magnitudes, stage.values.data(),
                                    stage.stride, largest_, smallest_);
    return stage;
  }
  if (mixed_axis_ < 0) {
    Widen(of_magnitudes, stage);
  } else {
    MixAcrossRows(of_magnitudes, stage);
  }
  for (int64_t row = 0; length_ < stage.stride && row < stage.rows; ++row)
    std::fill_n(&stage.values[row * stage.stride + length_], stage.stride - length_, 0.0);
  return stage;
}

void BoxInputs::Widen(bool of_magnitudes, Stage& stage) const {
  for (int64_t row = 0; row < stage.rows; ++row) {
    const std::byte* ahead = x_.bytes() + offsets_[std::min(row + 4, stage.rows - 1)] * size_;
    for (int64_t i = 0; i < std::min<int64_t>(length_ * size_, 1024); i += 64)
      __builtin_prefetch(ahead + i);
    double* to = &stage.values[row * stage.stride];
    rows_.widen(x_.type(), x_.bytes() + offsets_[row] * size_, 1, length_, to);
    for (int64_t i = 0; of_magnitudes && i < length_; ++i) to[i] = std::abs(to[i]);
  }
}

// A row that a vector's overrun would take past the tensor's end is read from a copy.
void BoxInputs::MixPixels(bool of_magnitudes, Stage& stage) {
  const AxisTaps& taps = layout_.taps[last_].value();
  const Span& span = *spans_[last_];
  const RowPixels pixels{
      {span.starts.data(), span.positions.data(),
       (of_magnitudes ? taps.magnitudes : taps.weights).data() + taps.starts[span.first]},
      span.count,
      layout_.channels,
      span.positions.size() <= span.sources.size() * 3 / 2};
  const auto mix = [&](const StoredRows& rows, int64_t first) {
    has_extremes_ |= pixel_routines_.along_stored_pixels(x_.type(), rows, pixels, of_magnitudes,
                                                         &stage.values[first * stage.stride],
                                                         stage.stride, largest_, smallest_);
  };
  int64_t safe = stage.rows;
  while (safe > 0 && layout_.channels < kMaxLanes &&
         offsets_[safe - 1] + length_ + kMaxLanes > x_.size())
    --safe;
  mix({x_.bytes(), offsets_.data(), safe}, 0);
  for (int64_t row = safe; row < stage.rows; ++row) {
    constexpr int64_t kStart = 0;
    const Scratch<std::byte> copy(length_ * size_);
    std::memcpy(copy.data(), x_.bytes() + offsets_[row] * size_, length_ * size_);
    std::memset(&copy[length_ * size_], 0, kMaxLanes * size_);
    mix({copy.data(), &kStart, 1}, row);
  }
}

void BoxInputs::MixAcrossRows(bool of_magnitudes, Stage& stage) const {
  const int axis = mixed_axis_;
  const AxisTaps& taps = layout_.taps[axis].value();
  const int64_t inner = ElementCount(stage.shape, axis + 1, last_);
  const int64_t stride = layout_.input_strides[axis];
  Shape offsets;
  ListRows(axis, offsets);
  for (int64_t row = 0; row < stage.rows; ++row) {
    const int64_t output = spans_[axis]->first + row / inner % stage.shape[axis];
    const int64_t start = taps.starts[output];
    const int64_t next = taps.starts[std::min(output + 1, layout_.outputs[axis] - 1)];
    const StoredMix mix{x_.bytes() + offsets[row] * size_,
                        stride,
                        taps.sources.data() + start,
                        (of_magnitudes ? taps.magnitudes : taps.weights).data() + start,
                        taps.starts[output + 1] - start,
                        (taps.sources[next] - taps.sources[start]) * stride};
    routines_.across_stored_rows(x_.type(), mix, of_magnitudes, length_,
                                 &stage.values[row * stage.stride]);
  }
}

// Whether the smallest value alone shows that the true quantum is not much larger than the quick
// one. `smallest_` is one place below that value, so it ends in a one for each of that value's last
// zeros.
bool BoxInputs::IsHopeless() const {
  if (!std::isfinite(smallest_)) return false;
  const int precision = InfoOf(x_.type()).precision;
  int exponent = 0;
  const int zeros = std::countr_one(
      static_cast<uint32_t>(std::ldexp(std::frexp(smallest_, &exponent), precision)));
  return smallest_ > 0 && zeros < precision / 2;
}

Spread BoxInputs::Measure(double wanted) {
  if (SizeOf(x_.type()) == 1 && IsReadInPlace(x_.type())) return {255, 1};
  // Rows that follow each other count as one.
  const auto each_run = [&](const auto& body) {
    for (size_t first = 0, last = 0; first < offsets_.size(); first = last) {
      while (++last < offsets_.size() && offsets_[last] == offsets_[last - 1] + length_) {
      }
      body(x_.bytes() + offsets_[first] * size_, static_cast<int64_t>(last - first) * length_);
    }
  };
  if (IsReadInPlace(x_.type())) {
    if (!has_extremes_) {
      each_run([&](const std::byte* run, int64_t count) {
        rows_.extremes(x_.type(), run, count, largest_, smallest_);
      });
    }
    const double binade = std::bit_cast<double>(std::bit_cast<uint64_t>(smallest_) >> 52 << 52);
    const Spread quick{largest_, std::ldexp(binade, 1 - InfoOf(x_.type()).precision)};
    if (quick.quantum > wanted * largest_ || wanted == 0 || IsHopeless()) return quick;
  }
  Spread spread{0, INFINITY};
  each_run(
      [&](const std::byte* run, int64_t count) { Include(x_.type(), run, count, rows_, spread); });
  return spread;
}

}  // namespace assay::kernels
