#include "kernels/conv/bands.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/shape.h"
#include "base/types.h"
#include "kernels/memo.h"
#include "kernels/rounding/double_double.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exact_sum.h"
#include "kernels/rounding/exactness.h"

namespace assay::kernels {

bool SuitsBands(const ConvOperands& conv, DataType type) {
  constexpr int64_t kDeepest = 1 << 18;
  const auto is_compact = [](const WindowAxis& axis) {
    return axis.outputs > 0 && axis.stride <= 4 && axis.dilation <= 64 && axis.taps <= 1024;
  };
  return type != DataType::kFloat64 && conv.weights.size() > 0 && conv.x.size() > 0 &&
         conv.weights.size() / conv.weights.shape()[0] <= kDeepest && FitsFloat32(conv.x.type()) &&
         FitsFloat32(conv.weights.type()) && !conv.window.empty() &&
         std::ranges::all_of(conv.window, is_compact);
}

bool IsDenseSquare(const Window& window) {
  return window.size() == 2 && std::ranges::all_of(window, [&](const WindowAxis& axis) {
           return axis.stride == 1 && axis.dilation == 1 && axis.taps == window[0].taps;
         });
}

Bands::Bands(const ConvOperands& conv)
    : result(Joined({conv.x.shape()[0], conv.weights.shape()[0]}, OutputsOf(conv.window))),
      outer(conv.window),
      inputs(SubShape(conv.x.shape(), 2, conv.x.rank())) {
  if (outer.size() == 1) {
    outer.insert(outer.begin(), {1, 1, 1, 0, 1});
    inputs.insert(inputs.begin(), 1);
  }
  down = outer.end()[-2];
  across = outer.back();
  outer.resize(outer.size() - 2);
  planes = Joined({conv.weights.shape()[1]}, TapsOf(outer));
  plane_count = ElementCount(planes);
  grid = Joined(Joined({conv.x.shape()[0], conv.groups}, OutputsOf(outer)), {1, 1});
}

void Bands::Cut(int64_t band_rows, int64_t band_columns) {
  rows = band_rows;
  columns = band_columns;
  lines = (rows - 1) * down.stride + Reach() + 1;
  phase_pitch = RoundUp(columns + (across.taps - 1) * across.dilation / across.stride, kMaxLanes);
  grid.end()[-2] = CeilDiv(down.outputs, rows);
  grid.back() = CeilDiv(across.outputs, columns);
}

Shape Bands::TapOffsets() const {
  Shape offsets;
  for (int64_t plane = 0; plane < plane_count; ++plane) {
    for (int64_t line = 0; line <= Reach(); line += down.dilation) {
      for (int64_t tap = 0, column = 0; tap < across.taps; ++tap, column += across.dilation) {
        offsets.push_back((plane * lines + line) * Pitch() + column % across.stride * phase_pitch +
                          column / across.stride);
      }
    }
  }
  return offsets;
}

BandStage::BandStage(const Bands& bands, const Tensor& x, Isa isa)
    : b_(bands),
      x_(x),
      routines_(RoutinesFor<DepthwiseRoutines>(isa)),
      size_(static_cast<int64_t>(SizeOf(x.type()))),
      group_bytes_(b_.planes[0] * ElementCount(b_.inputs) * size_),
      staged_(b_.Staged() + kMaxLanes),
      plane_(b_.planes) {}

double BandStage::Load(const Shape& at) {
  if (!std::equal(at.begin() + 2, at.end(), place_.begin(), place_.end(), std::equal_to()))
    MoveTo(at);
  const std::byte* group = x_.bytes() + (at[0] * b_.grid[1] + at[1]) * group_bytes_;
  double squares = 0;
  for (const Piece& piece : pieces_) {
    squares += routines_.stage(x_.type(), group + piece.from, b_.inputs.back(), b_.across.stride,
                               piece.lines, piece.count, piece.to, b_.Pitch());
  }
  end_of_inputs_ =
      pieces_.empty()
          ? group
          : group + std::min(group_bytes_,
                             pieces_.back().from + pieces_.back().lines * b_.inputs.back() * size_);
  return squares;
}

// The first line of a plane within its group, or -1 if the plane is padding.
int64_t BandStage::FirstLine(const Shape& at, const Shape& plane) const {
  int64_t line = plane[0];
  for (size_t a = 0; a < b_.outer.size(); ++a) {
    const int64_t source = b_.outer[a].Source(at[2 + a], plane[1 + a]);
    if (source < 0 || source >= b_.inputs[a]) return -1;
    line = line * b_.inputs[a] + source;
  }
  return line * b_.inputs.end()[-2];
}

// Works out what the bands at one place of every group share, and stages their padding.
void BandStage::MoveTo(const Shape& at) {
  const int64_t first_row = at.end()[-2] * b_.rows;
  const int64_t first_column = at.back() * b_.columns;
  // Nothing else writes to the padding at the sides, which only a band at an edge reads.
  const int64_t last_tap = b_.across.Source(first_column + b_.columns - 1, b_.across.taps - 1);
  const bool is_at_edge = b_.across.Source(first_column, 0) < 0 || last_tap >= b_.inputs.back();
  if (place_.empty() || (place_.back() != at.back() && is_at_edge))
    std::fill_n(staged_.data(), b_.Staged() + kMaxLanes, 0.0);
  place_.assign(at.begin() + 2, at.end());
  rows_ = std::min(b_.rows, b_.down.outputs - first_row);
  columns_ = std::min(b_.columns, b_.across.outputs - first_column);
  int64_t slice = 0;
  for (size_t a = 0; a < b_.outer.size(); ++a) slice = slice * b_.outer[a].outputs + at[2 + a];
  first_output_ = (slice * b_.down.outputs + first_row) * b_.across.outputs + first_column;

  const int64_t height = b_.inputs.end()[-2];
  const int64_t width = b_.inputs.back();
  const int64_t stride = b_.across.stride;
  const int64_t top = b_.down.Source(first_row, 0);
  const int64_t pitch = b_.Pitch();
  pieces_.clear();
  for (int64_t phase = 0; phase < stride; ++phase) {
    const int64_t left = b_.across.Source(first_column, 0) + phase;
    const int64_t begin = std::max<int64_t>(CeilDiv(-left, stride), 0);
    const int64_t count = std::min(CeilDiv(width - left, stride), b_.phase_pitch) - begin;
    if (count <= 0) continue;
    double* to = staged_.data() + phase * b_.phase_pitch + begin;
    std::ranges::fill(plane_, 0);
    do {
      const int64_t first_line = FirstLine(at, plane_);
      const int64_t above = first_line < 0 ? b_.lines : std::clamp<int64_t>(-top, 0, b_.lines);
      const int64_t below = std::clamp(height - top, above, b_.lines);
      for (int64_t line = 0; line < above; ++line) std::fill_n(to + line * pitch, count, 0.0);
      for (int64_t line = below; line < b_.lines; ++line)
        std::fill_n(to + line * pitch, count, 0.0);
      const int64_t from = (first_line + top + above) * width + left + begin * stride;
      if (above < below)
        pieces_.push_back({from * size_, below - above, count, to + above * pitch});
      to += b_.lines * pitch;
    } while (NextPosition(plane_, b_.planes));
  }
}

Filters::Filters(const ConvOperands& conv, Context& context)
    : weights(conv.weights),
      depth(conv.weights.size() / conv.weights.shape()[0]),
      rectifies(conv.rectifies) {
  const int64_t count = weights.shape()[0];
  biases = Remembered(context, "biases", conv.bias ? conv.bias : weights, [&] {
    std::vector<double> values = conv.bias ? ReadDoubles(conv.bias) : std::vector<double>(count);
    for (double& value : values) value += 0.0;
    return Tensor::From({count}, values);
  });
  norms = Remembered(context, "norms", weights, [&] {
    Tensor roots(DataType::kFloat64, {count});
    const Scratch<double> row(depth);
    for (int64_t first = 0; double& root : roots.mutable_values<double>()) {
      RoutinesFor<RowRoutines>(context.isa)
          .widen(weights.type(), ElementAt(weights, first), 1, depth, row.data());
      root = std::sqrt(std::inner_product(row.data(), row.data() + depth, row.data(), 0.0));
      first += depth;
    }
    return roots;
  });
}

bool Filters::AreFinite() const {
  return std::ranges::all_of(norms.values<double>(), [](double x) { return std::isfinite(x); });
}

double Filters::Quantum(const Tensor& x, Isa isa) const {
  return std::min(QuantumOf(x, isa) * QuantumOf(weights, isa), QuantumOf(biases, isa));
}

Tensor ComputeBands(const BandPlan& plan, const Tensor& x, int64_t work, Context& context,
                    const std::function<void(const BandRun&, int64_t, int64_t)>& compute) {
  Tensor out(plan.type, plan.bands.result);
  LazyExactness exactness([&] { return plan.filters.Quantum(x, context.isa); }, x.size());
  const BandRun run{x, exactness, out, context};
  const int64_t count = ElementCount(plan.bands.grid);
  ParallelFor(context, count, (1 << 19) / (plan.bands.rows * plan.bands.columns * work),
              [&](int64_t first, int64_t last) { compute(run, first, last); });
  context.counters.depthwise_bands += count;
  return out;
}

void WindowRefiner::Refine(const double* window, void* to) {
  const int64_t taps = std::ssize(offsets_);
  if (taps > 256) context_.ThrowIfCancelled();
  const auto is_same = [&](int64_t offset) { return window[offset] == last_window_[offset]; };
  if (last_window_ != nullptr && std::ranges::all_of(offsets_, is_same)) {
    std::memmove(to, last_result_, SizeOf(target_.type));
    return;
  }
  last_window_ = window;
  last_result_ = to;
  DoubleDouble sum{bias_};
  for (int64_t t = 0; t < taps; ++t)
    sum += DoubleDouble{weights_[t * stride_] * window[offsets_[t]]};
  if (TryRound(sum, target_, to)) {
    ++context_.counters.second_tier;
    return;
  }
  ExactSum exact;
  exact.AddProduct(bias_, 1);
  for (int64_t t = 0; t < taps; ++t) exact.AddProduct(weights_[t * stride_], window[offsets_[t]]);
  RoundExactly([&] { return exact.Value(); }, target_, to, context_);
}

}  // namespace assay::kernels
