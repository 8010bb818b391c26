// Rules for GridSample. Some turn a 1-D or 3-D GridSample into 2-D ones, which more SDKs have. The
// others do without it, by Gather or by arithmetic alone.

#include "runtime/ops/formulas.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/sample_axis.h"

namespace assay::runtime::rewrites {
namespace {

using Mode = kernels::SamplingRules::Mode;

kernels::SamplingRules RulesOf(Formula& f) {
  Need(f.node().domain.empty());
  const kernels::SamplingRules rules = ReadSamplingRules(f.call());
  Need(!rules.clamps_point, "it follows the convention cubic_border=clamp_point");
  Need(IsFloat(f[0].type()) || (rules.mode == Mode::kNearest && f[0].type() != kBool),
       "integers would round otherwise");
  // A tap that does not count gets the weight zero.
  if (rules.mode != Mode::kNearest || rules.padding == kernels::SamplingRules::Padding::kZeros)
    f.NeedFinite(f[0]);
  return rules;
}

// The grid's values for `count` spatial axes that end with axis `last`, in the shape [batch, 1,
// points, count]. As in the grid itself, the innermost axis comes first.
Term Coordinates(Formula& f, int last, int count = 1) {
  const int64_t axes = f[0].rank() - 2;
  const Term grid = Reshape(f[1], {f[1].length(0), 1, f[1].size() / f[1].length(0) / axes, axes});
  return Slice(grid, 3, axes - 1 - last, count);
}

SampleAxis SampleAxisOf(Formula& f, int axis) {
  return {Coordinates(f, axis), f[0].length(2 + axis), RulesOf(f)};
}

// From [batch, 1, points, 1] to a factor for [batch, channels, 1, points].
Term AsRow(const Term& weight, DataType type) {
  return weight ? Cast(Reshape(weight, {weight.length(0), 1, 1, weight.length(2)}), type) : weight;
}

// A line is an image of one row, whose middle is at 0.
Term AsImage(Formula& f) {
  Need(f[0].rank() == 3 && f.node().domain.empty());
  const Term x = Reshape(f[0], {f[0].length(0), f[0].length(1), 1, f[0].length(2)});
  return f.SameOp({x, PadAxis(Coordinates(f, 0), 3, 0, 1)})[0];
}

// Each slice of a volume becomes a channel of one image. All slices are sampled, and a weighted sum
// along the depth keeps the samples of the nearest ones.
Term OfAllSlices(Formula& f) {
  constexpr int64_t kMaxSlices = 16;  // The work grows with their number.
  Need(f[0].rank() == 5);
  const Shape x = f[0].shape();
  Need(x[2] <= kMaxSlices, "it has too many slices");
  f.NeedFinite(f[0]);
  const Term samples =
      f.SameOp({Reshape(f[0], {x[0], x[1] * x[2], x[3], x[4]}), Coordinates(f, 2, 2)})[0];
  Term weights;
  for (const auto& [index, weight] : SampleAxisOf(f, 0).Taps()) {
    const Term slices = Arange(f, index.type(), {x[2], 1});
    const Term is_this_slice = Hat(AsRow(index, index.type()) - slices);
    weights = Plus(weights, Times(is_this_slice, AsRow(weight, index.type())));
  }
  return Reduce(
      "ReduceSum",
      Reshape(samples, {x[0], x[1], x[2], samples.length(3)}) * Cast(weights, f[0].type()), {2});
}

// The slices are stacked into one tall image, with rows of padding between them.
Term OfTallImage(Formula& f) {
  Need(f[0].rank() == 5);
  const kernels::SamplingRules rules = RulesOf(f);
  const Shape x = f[0].shape();
  const SampleAxis rows = SampleAxisOf(f, 1);
  const int64_t guard = 2 * rows.Reach();
  const int64_t height = x[3] + 2 * guard;
  // Four roundings of 2^-24 move a coordinate by up to rows * 2^-22, and a result by that times the
  // step between two pixels: 2^-12 of it for 1,024 rows, which is half of what the check allows.
  constexpr int64_t kMaxRows = 1024;
  Need(rules.mode != Mode::kNearest && !f.limits().has_short_floats && f[1].type() != kFloat16 &&
       f[1].type() != kBfloat16);
  Need(x[2] * height <= kMaxRows, "the coordinates of so tall an image are too coarse");
  Term image = Reshape(f[0], {x[0], x[1] * x[2], x[3], x[4]});
  if (rules.padding == kernels::SamplingRules::Padding::kZeros) {
    image = PadAxis(image, 2, guard, guard);
  } else {
    IntList indices = Iota(-guard, x[3] + guard);
    for (int64_t& place : indices) place = rows.Padded(place);
    image = Take(image, 2, indices);
  }
  image = Reshape(image, {x[0], x[1], x[2] * height, x[4]});
  const double centre = static_cast<double>(x[2] * height - 1) / 2;
  const Term row = rows.Place() + (static_cast<double>(guard) - centre);
  const Term column = Coordinates(f, 2);
  Term sum;
  for (const auto& [index, weight] : SampleAxisOf(f, 0).Taps()) {
    const Term tall =
        (row + index * static_cast<double>(height)) / (centre + (rules.align_corners ? 0 : 0.5));
    sum = Plus(sum, f.SameOp({image, Concat({column, tall}, 3)})[0] * AsRow(weight, f[0].type()));
  }
  return sum;
}

// For an SDK that has only the nearest mode. A nearest sample at the centre of a pixel reads that
// pixel, so each tap of the filter is one such GridSample, and no integer tensor is needed.
Term OfNearestSamples(Formula& f) {
  Need(f[0].rank() == 4 && RulesOf(f).mode != Mode::kNearest);
  const auto middle = [&](const Term& index, int axis) {
    return (index + 0.5) * (2 / static_cast<double>(f[0].length(axis))) - 1.0;
  };
  const std::vector<SampleAxis::Tap> columns = SampleAxisOf(f, 1).Taps();
  Term sum;
  for (const auto& [row, row_weight] : SampleAxisOf(f, 0).Taps()) {
    Term line;
    for (const auto& [column, weight] : columns) {
      const Term grid = Concat({middle(column, 3), middle(row, 2)}, 3);
      line = Plus(line, f.Op("GridSample", {f[0], grid}, {{"mode", "nearest"}}) *
                            AsRow(weight, f[0].type()));
    }
    sum = Plus(sum, line * AsRow(row_weight, f[0].type()));
  }
  return sum;
}

// Multiplies by a weight for every pixel, which is 0 unless the pixel is near the point. That is
// much work, but needs neither Floor nor Gather.
Term AsDenseProducts(Formula& f) {
  const kernels::SamplingRules rules = RulesOf(f);
  Need(rules.mode == Mode::kLinear);
  const Shape x = f[0].shape();
  const int64_t points = f.output().size() / x[0] / x[1];
  Need(f[0].size() / x.back() <= kMaxElements / points, "it has too many pixels and points");
  Term y;
  for (int axis = f[0].rank() - 3; axis >= 0; --axis) {
    const int64_t length = x[2 + axis];
    Term place = SampleAxisOf(f, axis).Place();
    if (rules.padding != kernels::SamplingRules::Padding::kZeros)
      place = Clip(place, 0, static_cast<double>(length - 1));
    const Term pixels = Arange(f, place.type(), {length, 1});
    const Term weights = Cast(Hat(AsRow(place, place.type()) - pixels), f[0].type());
    const int64_t lines = ElementCount(x, 1, 2 + axis);
    y = y ? Reduce("ReduceSum", Reshape(y, {x[0], lines, length, points}) * weights, {2})
          : Apply("MatMul", Reshape(f[0], {x[0], 1, lines, length}), weights);
  }
  return y;
}

// The weighted sum of the taps along the spatial axes from `axis` on, as [batch, points, channels].
// `first` is the index in `pixels` that the earlier axes have added up.
Term Blend(const Term& pixels, const std::vector<std::vector<SampleAxis::Tap>>& taps, size_t axis,
           const Term& first) {
  if (axis == taps.size()) return Apply("Gather", pixels, first);
  Term sum;
  for (const auto& [offset, weight] : taps[axis])
    sum = Plus(sum, Times(Blend(pixels, taps, axis + 1, Plus(first, offset)), weight));
  return sum;
}

// One Gather for each tap, on the pixels of all images as the rows of one matrix.
Term SamplesAsGathers(Formula& f) {
  const Shape x = f[0].shape();
  const int64_t area = ElementCount(x, 2, f[0].rank());
  const int64_t points = f.output().size() / x[0] / x[1];
  Need(x[0] * area <= INT32_MAX, "it has too many pixels");
  std::vector<std::vector<SampleAxis::Tap>> taps;
  for (int axis = 0; axis + 2 < f[0].rank(); ++axis) {
    for (auto& [index, weight] : taps.emplace_back(SampleAxisOf(f, axis).Taps())) {
      index = Cast(Reshape(index, {x[0], points}), kInt32) *
              static_cast<double>(ElementCount(x, axis + 3, f[0].rank()));
      if (weight) weight = Cast(Reshape(weight, {x[0], points, 1}), f[0].type());
    }
  }
  const Term pixels =
      Reshape(Transpose(Reshape(f[0], {x[0], x[1], area}), {0, 2, 1}), {x[0] * area, x[1]});
  const Term images = Arange(f, kInt32, {x[0], 1}) * static_cast<double>(area);
  return Transpose(Blend(pixels, taps, 0, x[0] > 1 ? images : Term()), {0, 2, 1});
}

}  // namespace

Rules GridSampleRules() {
  return {
      {"grid_sample_as_image", "GridSample", AsImage, kSameBits},
      {"grid_sample_of_all_slices", "GridSample", OfAllSlices, kSameBits},
      {"grid_sample_of_tall_image", "GridSample", OfTallImage, kEqualOverReals},
      {"grid_sample_as_gathers", "GridSample", SamplesAsGathers, kSameBits,
       Preference::kLastResort},
      {"grid_sample_of_nearest_samples", "GridSample", OfNearestSamples, kEqualOverReals,
       Preference::kLastResort},
      {"grid_sample_as_dense_products", "GridSample", AsDenseProducts, kEqualOverReals,
       Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
