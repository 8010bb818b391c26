// Depthwise Conv of planes whose rows are too short to fill vectors well. Channels take the lanes
// instead, so every tap is an aligned load, whatever the strides, dilations and number of axes.

#include <algorithm>
#include <cmath>

#include "base/shape.h"
#include "kernels/conv/bands.h"
#include "kernels/conv/plans.h"
#include "kernels/conv/small_planes_routines.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

// Beyond these, the stage leaves the L1 cache and rows fill vectors well, so PlanDepthwise is as
// quick. It is sooner so for a dense square of taps, whose rows share their loads.
constexpr int64_t kWidestPlane = 40;
constexpr int64_t kMostPixels = 1400;  // With the padding.
constexpr int64_t kMostPixelsOfSquare = 256;

// first + the sum of position[a] * steps[a], for each position in `shape`.
Shape ListPlaces(const Shape& shape, const Shape& steps, int64_t first = 0) {
  Shape places;
  Shape at(shape.size(), 0);
  do places.push_back(first + Dot(at, steps));
  while (NextPosition(at, shape));
  return places;
}

struct SmallPlanes {
  Tensor operator()(const Tensor& given, Context& context) const;

  Filters filters;
  Tensor weights;  // [group][tap][lane]
  Shape places;
  Shape corners;
  Shape offsets;
  int64_t staged;
  TensorType result;
};

// Computes groups of channels on one thread.
class PlaneWorker {
 public:
  PlaneWorker(const SmallPlanes& plan, const BandRun& run) : plan_(plan), run_(run) {
    std::fill_n(stage_.data(), plan.staged, 0.0);
  }

  // Of the channels from `first` on.
  void Compute(int64_t image, int64_t first) {
    const int64_t all = plan_.result.shape[1];
    group_.channels = static_cast<int>(std::min<int64_t>(routines_.lanes, all - first));
    group_.weights = &plan_.weights.values<double>()[first * group_.taps];
    const int64_t plane = image * all + first;
    std::byte* to = MutableElementAt(run_.out, plane * group_.outputs);
    double radii[kMaxLanes];
    double biases[kMaxLanes] = {};
    routines_.stage(group_, &run_.x.values<float>()[plane * group_.inputs], radii);

    // By Cauchy-Schwarz, the norms of the weights and of the plane bound each sum's magnitudes.
    const double* norms = &plan_.filters.norms.values<double>()[first];
    std::copy_n(&plan_.filters.biases.values<double>()[first], group_.channels, biases);
    double total = 0;
    for (int i = 0; i < group_.channels; ++i)
      total += radii[i] = (norms[i] * radii[i] + std::abs(biases[i])) * relative_error_;
    const int most = group_.channels * group_.outputs / 64 + 2;
    const int open = HasQuickTest(target_.type) && std::isfinite(total)
                         ? routines_.settle(group_, biases, radii, target_.type,
                                            plan_.filters.rectifies, to, most, unsettled_.data())
                         : most + 1;
    if (open > most) return SettleCarefully(biases, to);
    for (const int i : std::span(unsettled_.data(), open)) {
      const int lane = i / group_.outputs;
      RefinerOf(lane, biases[lane]).Refine(WindowAt(lane, i % group_.outputs), to + i * size_);
      if (plan_.filters.rectifies) sum_routines_.rectify(target_.type, to + i * size_, 1);
    }
  }

 private:
  WindowRefiner RefinerOf(int lane, double bias) const {
    return {group_.weights + lane, routines_.lanes, plan_.offsets, bias, target_, run_.context};
  }
  const double* WindowAt(int lane, int output) const {
    return &stage_[plan_.corners[output] + lane];
  }

  void SettleCarefully(const double* biases, std::byte* to) {
    const int lanes = routines_.lanes;
    const int count = group_.outputs;
    const int64_t pitch = RoundUp(count, kMaxLanes);
    if (work_.data() == nullptr) {
      work_ = Scratch<double>(2 * (lanes + 1) * pitch);
      std::fill_n(work_.data(), 2 * lanes * pitch, 0.0);
    }
    double* sums = work_.data();
    double* magnitudes = sums + lanes * pitch;
    double* spill = magnitudes + lanes * pitch;
    routines_.slide(group_, sums, magnitudes, pitch);
    for (int lane = 0; lane < group_.channels; ++lane, to += count * size_) {
      const double* weights = group_.weights + lane;
      RowOfSums estimates{.sums = sums + lane * pitch,
                          .column_norms = magnitudes + lane * pitch,
                          .alpha = 1,
                          .addend = biases[lane],
                          .relative_error = relative_error_};
      for (int64_t t = 0; t < group_.taps; ++t)
        estimates.row_norm = std::max(estimates.row_norm, std::abs(weights[t * lanes]));
      const int open = run_.exactness.SettleRow(count, [&](double exact_below) {
        estimates.exact_below = exact_below;
        return sum_routines_.settle(estimates, count, target_, to, unsettled_.data(), spill);
      });
      WindowRefiner refiner = RefinerOf(lane, biases[lane]);
      for (const int i : std::span(unsettled_.data(), open))
        refiner.Refine(WindowAt(lane, i), to + i * size_);
      if (plan_.filters.rectifies) sum_routines_.rectify(target_.type, to, count);
    }
  }

  const SmallPlanes& plan_;
  const BandRun& run_;
  const PlaneRoutines& routines_ = RoutinesFor<PlaneRoutines>(run_.context.isa);
  const GemmRoutines& sum_routines_ = RoutinesFor<GemmRoutines>(run_.context.isa);
  Target target_{plan_.result.type, ToInteger::kNearestEven};  // An integer sum is whole anyway.
  int64_t size_ = static_cast<int64_t>(SizeOf(target_.type));
  double relative_error_ = RelativeErrorOfWindow(std::ssize(plan_.offsets));
  Scratch<double> stage_{plan_.staged};
  Scratch<double> work_;
  Scratch<int> unsettled_{std::ssize(plan_.corners) + 2 * kMaxLanes * kMaxLanes};
  PlaneGroup group_{.inputs = static_cast<int>(plan_.places.size()),
                    .outputs = static_cast<int>(plan_.corners.size()),
                    .taps = static_cast<int>(plan_.offsets.size()),
                    .places = plan_.places.data(),
                    .corners = plan_.corners.data(),
                    .offsets = plan_.offsets.data(),
                    .stage = stage_.data()};
};

Tensor SmallPlanes::operator()(const Tensor& given, Context& context) const {
  const Tensor x = Cast(given, DataType::kFloat32, context);
  Tensor out(result.type, result.shape);
  LazyExactness exactness([&] { return filters.Quantum(x, context.isa); }, x.size());
  const BandRun run{x, exactness, out, context};
  const int64_t groups = weights.shape()[0];
  const int64_t lanes = weights.shape()[2];
  const int64_t work = lanes * std::ssize(corners) * (filters.depth + 16);
  ParallelFor(context, result.shape[0] * groups, (1 << 19) / work,
              [&](int64_t first, int64_t last) {
                PlaneWorker worker(*this, run);
                for (; first < last; ++first)
                  worker.Compute(first / groups, first % groups * lanes);
              });
  return out;
}

Tensor WeightsByLane(const Tensor& weights, int64_t taps, int64_t lanes) {
  const std::vector<double> values = ReadDoubles(weights);
  const int64_t channels = weights.shape()[0];
  Tensor packed(DataType::kFloat64, {CeilDiv(channels, lanes), taps, lanes});
  double* to = packed.mutable_values<double>().data();
  for (int64_t first = 0; first < channels; first += lanes) {
    for (int64_t t = 0; t < taps; ++t) {
      for (int64_t i = first; i < first + lanes; ++i)
        *to++ = values[std::min(i, channels - 1) * taps + t];
    }
  }
  return packed;
}

}  // namespace

Plan PlanSmallPlanes(const ConvOperands& conv, DataType type, Context& context) {
  const int64_t channels = conv.x.shape()[1];
  const Shape inputs = SubShape(conv.x.shape(), 2, conv.x.rank());
  const Shape outputs = OutputsOf(conv.window);
  const Shape taps = TapsOf(conv.window);
  if (conv.groups != channels || conv.weights.shape()[0] != channels || !SuitsBands(conv, type) ||
      outputs.back() > kWidestPlane || 4 * channels < 3 * RoundUp(channels, kMaxLanes) ||
      std::min(ElementCount(inputs), ElementCount(outputs)) < kMaxLanes)
    return {};
  const int64_t most = IsDenseSquare(conv.window) ? kMostPixelsOfSquare : kMostPixels;
  Shape padded;
  for (int64_t a = 0, pixels = 1; const WindowAxis& axis : conv.window) {
    const int64_t reach = std::max(inputs[a++], axis.Source(axis.outputs - 1, axis.taps - 1) + 1);
    padded.push_back(axis.pad_before + reach);
    if (axis.pad_before < 0 || padded.back() > most / pixels) return {};
    pixels *= padded.back();
  }
  Filters filters(conv, context);
  if (!filters.AreFinite()) return {};

  const int lanes = RoutinesFor<PlaneRoutines>(context.isa).lanes;
  const Shape steps = SubShape(RowMajorStrides(Joined(padded, {lanes})), 0, conv.x.rank() - 2);
  Shape window_steps;
  Shape tap_steps;
  int64_t first_input = 0;
  for (size_t a = 0; a < steps.size(); ++a) {
    window_steps.push_back(steps[a] * conv.window[a].stride);
    tap_steps.push_back(steps[a] * conv.window[a].dilation);
    first_input += steps[a] * conv.window[a].pad_before;
  }
  Tensor weights = Remembered(context, "lanes", conv.weights,
                              [&] { return WeightsByLane(conv.weights, filters.depth, lanes); });
  return SmallPlanes{.filters = std::move(filters),
                     .weights = std::move(weights),
                     .places = ListPlaces(inputs, steps, first_input),
                     .corners = ListPlaces(outputs, window_steps),
                     .offsets = ListPlaces(taps, tap_steps),
                     .staged = ElementCount(padded) * lanes,
                     .result = {type, Joined({conv.x.shape()[0], channels}, outputs)}};
}

}  // namespace assay::kernels
