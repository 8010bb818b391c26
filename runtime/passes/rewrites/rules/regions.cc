// Rules for RoiAlign, which is a mean of linear samples at positions that follow from the boxes.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// The samples along one axis. Both tensors are [regions, bins, samples]. Each sample of a bin has
// an equal weight, or 0 if it lies more than a pixel outside the image.
struct Samples {
  Term positions;  // Inside the image.
  Term weights;
};

// `axis` is 2 for the rows, and 3 for the columns.
Samples SamplesAlong(Formula& f, int axis) {
  const Call& call = f.call();
  Need(call.Choice("mode") == "avg", "it takes the largest sample");
  f.NeedFinite(f[0]);
  const DataType type = f[0].type();
  const auto length = static_cast<double>(f[0].length(axis));
  const int64_t bins = f.output().length(axis);
  const auto edge = [&](int64_t column) {
    return Reshape(Slice(f[1], 1, column, 1), {f[1].length(0), 1, 1});
  };
  const bool shifts = call.Choice("coordinate_transformation_mode") == "half_pixel";
  const Term size = (edge(5 - axis) - edge(3 - axis)) * call.Float("spatial_scale");
  const Term bin = (shifts ? size : Apply("Max", size, 1.0)) / static_cast<double>(bins);
  const Term start = edge(3 - axis) * call.Float("spatial_scale") - (shifts ? 0.5 : 0) +
                     bin * Arange(f, type, {bins, 1});
  const int64_t ratio = call.Int("sampling_ratio");
  const Term count = ratio > 0 ? f.Scalar(type, static_cast<double>(ratio)) : Apply("Ceil", bin);
  const Term share = 1.0 / Apply("Max", count, 1.0);
  // Without a ratio, the number of samples depends on the box. But they lie over half a pixel
  // apart, so at most 2 * length + 4 are near the image, and the others have no weight.
  Term index = Arange(f, type, {ratio > 0 ? ratio : 2 * f[0].length(axis) + 4});
  if (ratio <= 0)
    index = index +
            Apply("Relu", Apply("Floor", (-1.0 - start) / Apply("Max", bin * share, 0.5) - 0.5));
  const Term positions = start + (index + 0.5) * (bin * share);
  const Term is_outside =
      Cast(Apply("Less", positions, -1.0), type) + Cast(Apply("Greater", positions, length), type);
  return {Clip(positions, 0, length - 1), (1.0 - is_outside) * (Clip(count - index, 0, 1) * share)};
}

// One GridSample for all regions. The images are stacked into one tall image, and the regions'
// samples into one tall grid.
Term RoiAlignAsGridSample(Formula& f) {
  Need(f.call().Int("sampling_ratio") > 0, "its number of samples depends on the boxes");
  const Shape x = f[0].shape();
  const Shape y = f.output().shape();
  Need(x[0] == 1 || (!f.limits().has_short_floats && x[0] * x[2] <= 1024),
       "the coordinates of so tall an image are too coarse");
  const int64_t ratio = f.call().Int("sampling_ratio");
  const Shape grid = {y[0], y[2] * ratio, y[3] * ratio, 1};
  Terms coordinates;
  Term weights;
  for (const int axis : {3, 2}) {
    const Samples samples = SamplesAlong(f, axis);
    const Shape shape = WithLength(grid, 4 - axis, 1);
    Term positions = Reshape(samples.positions, shape);
    if (axis == 2 && x[0] > 1)
      positions = positions + Reshape(Cast(f[2], positions.type()), {y[0], 1, 1, 1}) *
                                  static_cast<double>(x[2]);
    const auto length = static_cast<double>(axis == 2 ? x[0] * x[2] : x[3]);
    coordinates.push_back(Expand((positions + 0.5) * (2 / length) - 1.0, grid));
    weights = Times(weights, Reshape(samples.weights, shape) * static_cast<double>(ratio));
  }
  const Shape rows = {y[0] * grid[1], grid[2]};
  const Term samples = f.Op("GridSample",
                            {Reshape(Swapped(f[0], 0, 1), {1, x[1], x[0] * x[2], x[3]}),
                             Reshape(Concat(coordinates, 3), {1, rows[0], rows[1], 2})},
                            {{"padding_mode", "border"}});
  const Shape window = {ratio, ratio};
  const Term means = Apply("AveragePool", samples * Reshape(weights, rows),
                           {{"kernel_shape", window}, {"strides", window}});
  return Swapped(Reshape(means, {y[1], y[0], y[2], y[3]}), 0, 1);
}

// The samples are separable, so each region is rows * image * columns, with two matrices of
// weights.
Term AsProducts(Formula& f) {
  const Shape x = f[0].shape();
  const Shape y = f.output().shape();
  Need(y[0] * x[1] * (x[0] > 1 ? x[2] : y[2]) * x[3] <= kMaxElements, "it has too many regions");
  const auto matrix = [&](int axis) {
    const Samples samples = SamplesAlong(f, axis);
    const Shape shape = Joined(samples.positions.shape(), {1});
    Need(ElementCount(shape) * x[axis] <= kMaxElements, "it has too many samples");
    const Term distances = Reshape(samples.positions, shape) - Arange(f, f[0].type(), {x[axis]});
    const Term taps = Hat(distances) * Reshape(samples.weights, shape);
    return Reshape(Reduce("ReduceSum", taps, {2}), {y[0], 1, y[axis], x[axis]});
  };
  const Term images = x[0] > 1 ? Apply("Gather", f[0], f[2]) : f[0];
  return Apply("MatMul", Apply("MatMul", matrix(2), images), Swapped(matrix(3), 2, 3));
}

}  // namespace

Rules RegionRules() {
  return {
      {"roi_align_as_grid_sample", "RoiAlign", RoiAlignAsGridSample, kEqualOverReals},
      {"roi_align_as_products", "RoiAlign", AsProducts, kEqualOverReals},
  };
}

}  // namespace assay::runtime::rewrites
