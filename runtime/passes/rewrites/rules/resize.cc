// Rules for Resize. Along each axis it multiplies by a fixed sparse matrix of exact weights, so any
// operator that can apply that matrix can stand in: Gather, MatMul, a convolution or another
// Resize.

#include "kernels/resize/taps.h"
#include "kernels/rounding/real.h"
#include "runtime/ops/resize_plan.h"
#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// Above this a kernel is mostly zeros, or longer than NPUs take.
constexpr int64_t kLongestKernel = 64;

// For each output, the weights of the input elements that it reads, by their indices. An output
// that lies outside a crop reads none.
using Taps = std::vector<std::map<int64_t, mpq_class>>;

Taps Interpolating(const kernels::ResizeAxis& axis, const kernels::ResizeFilter& filter) {
  const kernels::AxisTaps exact(axis, filter);
  Taps taps(axis.outputs);
  for (int64_t i = 0; i < axis.outputs; ++i) {
    const kernels::AxisTaps::Phase& phase = exact.phases[exact.phase_of[i]];
    for (int64_t tap = exact.starts[i]; tap < exact.starts[i + 1]; ++tap)
      taps[i][exact.sources[tap]] += mpq_class(phase.numerators[tap - exact.starts[i]]) / phase.sum;
  }
  return taps;
}

struct Axis {
  int index;
  kernels::ResizeAxis exact;
  Taps taps;
};

ResizePlan PlanOf(Formula& f) {
  f.NeedFixedShapes();
  Need(f.output().size() > 0, "its result is empty");
  return PlanResize(f.call());
}

// The axes that change. Those that shrink most come first, which leaves less work for the others.
std::vector<Axis> AxesOf(const ResizePlan& plan) {
  std::vector<Axis> axes;
  for (int index = 0; index < std::ssize(plan.axes); ++index) {
    const std::optional<kernels::ResizeAxis>& exact = plan.axes[index];
    if (!exact) continue;
    Axis& axis = axes.emplace_back(Axis{
        index, *exact, plan.nearest ? Taps(exact->outputs) : Interpolating(*exact, plan.filter)});
    for (int64_t i = 0; i < exact->outputs; ++i) {
      if (plan.nearest) axis.taps[i][plan.picks[axis.index][i]] = 1;
      const mpq_class place = exact->first + i * exact->step;
      if (plan.extrapolates && (place < 0 || place > exact->inputs - 1)) axis.taps[i].clear();
    }
  }
  std::ranges::stable_sort(axes, {}, [](const Axis& axis) {
    return kernels::Fraction(axis.exact.outputs, axis.exact.inputs);
  });
  return axes;
}

Term Weights(Formula& f, DataType type, const Shape& shape, const std::vector<mpq_class>& weights) {
  Need(IsFloat(type), "integers would round otherwise");
  std::vector<double> values;
  for (const mpq_class& weight : weights) {
    if (values.emplace_back(weight.get_d()) != weight) f.AddsRounding();
  }
  return f.Numbers(type, shape, values);
}

Term Extrapolated(Formula& f, const Term& y, const Axis& axis) {
  std::vector<double> fill;
  for (const auto& own : axis.taps)
    fill.push_back(own.empty() ? f.call().Float("extrapolation_value") : 0);
  if (std::ranges::count(fill, 0.0) == std::ssize(fill)) return y;
  return y + AlongAxis(f.Numbers(y.type(), {std::ssize(fill)}, fill), axis.index, y.rank());
}

Term AsGather(Formula& f) {
  const ResizePlan plan = PlanOf(f);
  Need(plan.nearest);
  const Term fill = f.Constant(ScalarOf(f[0].type(), f.call().Float("extrapolation_value")));
  Term x = f[0];
  for (const Axis& axis : AxesOf(plan)) {
    IntList indices;
    for (const auto& own : axis.taps) indices.push_back(own.empty() ? -1 : own.begin()->first);
    x = Take(x, axis.index, indices, fill);
  }
  return x;
}

// One Gather for each tap. An output with fewer taps than others repeats its last one and halves
// the weights, since a weight of zero would turn an infinity into NaN. An output outside a crop
// reads a zero from the padding.
Term AsWeightedGathers(Formula& f) {
  const ResizePlan plan = PlanOf(f);
  Need(!plan.nearest);
  Term x = f[0];
  for (const Axis& axis : AxesOf(plan)) {
    std::vector<std::vector<std::pair<int64_t, mpq_class>>> rows;
    size_t most = 1;
    for (const auto& own : axis.taps) {
      auto& row = rows.emplace_back(own.begin(), own.end());
      std::erase_if(row, [](const auto& tap) { return tap.second == 0; });
      if (row.empty()) row.emplace_back(-1, 1);
      most = std::max(most, row.size());
    }
    Term sum;
    for (size_t tap = 0; tap < most; ++tap) {
      IntList indices;
      std::vector<mpq_class> weights;
      for (auto& row : rows) {
        const size_t own = std::min(tap, row.size() - 1);
        if (own + 1 == row.size() && tap + 1 < most) row[own].second /= 2;
        indices.push_back(row[own].first);
        weights.push_back(row[own].second);
      }
      sum = Plus(sum, Take(x, axis.index, indices) *
                          AlongAxis(Weights(f, x.type(), {axis.exact.outputs}, weights), axis.index,
                                    x.rank()));
    }
    x = Extrapolated(f, sum, axis);
  }
  return x;
}

Term AsMatrices(Formula& f) {
  const ResizePlan plan = PlanOf(f);
  const std::vector<Axis> axes = AxesOf(plan);
  if (axes.size() > 1 && !plan.nearest) f.AddsRounding();
  f.NeedFinite(f[0]);
  Term x = f[0];
  for (const Axis& axis : axes) {
    const int64_t inputs = axis.exact.inputs;
    const int64_t outputs = axis.exact.outputs;
    constexpr int64_t kLargestMatrix = 1 << 23;
    Need(inputs * outputs <= kLargestMatrix, "its matrix would be too large");
    std::vector<mpq_class> weights(outputs * inputs);
    for (int64_t i = 0; i < outputs; ++i) {
      for (const auto& [source, weight] : axis.taps[i]) weights[i * inputs + source] = weight;
    }
    const Term matrix = Weights(f, x.type(), {outputs, inputs}, weights);
    // The constant comes second, as the weights of a layer do.
    const Term product = Apply("MatMul", Swapped(x, axis.index, -1), Swapped(matrix, 0, 1));
    x = Extrapolated(f, Swapped(product, axis.index, -1), axis);
  }
  return x;
}

// The taps that the axis would have if the input went on beyond its edges, as a convolution needs
// them. Declines unless repeating the edge elements then gives the axis's real weights.
Taps Unclamped(const Axis& axis, const ResizePlan& plan, int64_t up) {
  const auto folds_back = [&](const Taps& taps) {
    Taps folded(taps.size());
    for (size_t i = 0; i < taps.size(); ++i) {
      for (const auto& [source, weight] : taps[i])
        folded[i][std::clamp<int64_t>(source, 0, axis.exact.inputs - 1)] += weight;
    }
    return folded == axis.taps;
  };
  Taps taps(axis.taps.size());
  if (plan.nearest) {
    const int64_t down = std::max<int64_t>(kernels::Floor(axis.exact.step).get_si(), 1);
    for (int64_t shift = -up; shift <= std::max(up, down); ++shift) {
      for (int64_t i = 0; i < std::ssize(taps); ++i)
        taps[i] = {{FloorDiv(i * down + shift, up), 1}};
      if (folds_back(taps)) return taps;
    }
  } else {
    kernels::ResizeAxis wide = axis.exact;
    wide.inputs += 2 * kLongestKernel;
    wide.first += kLongestKernel;
    for (size_t i = 0; const auto& own : Interpolating(wide, plan.filter)) {
      for (const auto& [source, weight] : own) taps[i][source - kLongestKernel] = weight;
      ++i;
    }
  }
  Need(folds_back(taps), "its weights differ near the edges");
  return taps;
}

// One axis of a Resize, as that of a convolution.
struct AxisKernel {
  std::vector<mpq_class> weights = {1};
  int64_t stride = 1;
  // How many copies of its edge the input needs at each end.
  int64_t repeats_before = 0;
  int64_t repeats_after = 0;
  // A ConvTranspose's pads, which crop its result.
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

AxisKernel KernelAlong(const Axis& axis, const ResizePlan& plan, bool enlarges) {
  const mpq_class step = axis.exact.outputs == 1 ? mpq_class(1) : axis.exact.step;
  const mpz_class& other_direction = enlarges ? step.get_num() : step.get_den();
  const mpz_class factor = step.get_num() * step.get_den();
  Need(sgn(step) > 0 && other_direction == 1 && factor <= kLongestKernel / 4,
       "its factors are not small whole numbers in one direction");
  const int64_t stride = factor.get_si();
  std::map<int64_t, mpq_class> by_offset;
  std::set<int64_t> sources;
  for (int64_t output = 0; const auto& taps : Unclamped(axis, plan, enlarges ? stride : 1)) {
    for (const auto& [source, weight] : taps) {
      by_offset[enlarges ? output - stride * source : source - stride * output] = weight;
      sources.insert(source);
    }
    ++output;
  }
  const int64_t lowest = by_offset.begin()->first;
  const int64_t length = by_offset.rbegin()->first - lowest + 1;
  const int64_t first = *sources.begin();
  const int64_t last = *sources.rbegin();
  AxisKernel kernel{std::vector<mpq_class>(length), stride, -first, last + 1 - axis.exact.inputs};
  for (const auto& [offset, weight] : by_offset) kernel.weights[offset - lowest] = weight;
  if (enlarges) {
    kernel.pad_before = -stride * first - lowest;
    kernel.pad_after = stride * (last - first) + length - axis.exact.outputs - kernel.pad_before;
  }
  return kernel;
}

// Enlarging by a whole factor is a depthwise ConvTranspose, and shrinking by one a Conv, of the
// input with its edges repeated. One kernel serves all the axes, so the sum is still rounded once.
Term AsConvolution(Formula& f) {
  const ResizePlan plan = PlanOf(f);
  const std::vector<Axis> axes = AxesOf(plan);
  const int rank = f[0].rank();
  Need(rank >= 3 && std::ranges::all_of(axes, [](const Axis& axis) { return axis.index >= 2; }),
       "it resizes the batch or the channels");
  const bool enlarges = std::ranges::any_of(
      axes, [](const Axis& axis) { return sgn(axis.exact.step) > 0 && axis.exact.step < 1; });
  std::vector<AxisKernel> spatial(rank - 2);
  for (const Axis& axis : axes) spatial[axis.index - 2] = KernelAlong(axis, plan, enlarges);
  Shape taps;
  IntList strides;
  IntList before = {0, 0};
  IntList after = {0, 0};
  IntList pads(2 * spatial.size());
  for (size_t i = 0; i < spatial.size(); ++i) {
    taps.push_back(std::ssize(spatial[i].weights));
    strides.push_back(spatial[i].stride);
    before.push_back(spatial[i].repeats_before);
    after.push_back(spatial[i].repeats_after);
    pads[i] = spatial[i].pad_before;
    pads[spatial.size() + i] = spatial[i].pad_after;
  }
  std::vector<mpq_class> weights(ElementCount(taps), 1);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    for (size_t axis = 0; const int64_t tap : Unravel(i, taps))
      weights[i] *= spatial[axis++].weights[tap];
  }
  if (std::ranges::count(weights, 0) > 0) f.NeedFinite(f[0]);
  const int64_t channels = f[0].length(1);
  const Term kernel = Expand(Weights(f, f[0].type(), taps, weights), Joined({channels, 1}, taps));
  return f.Op(enlarges ? "ConvTranspose" : "Conv", {Pad(f[0], before, after, "edge"), kernel},
              {{"group", channels}, {"kernel_shape", taps}, {"pads", pads}, {"strides", strides}});
}

// Whether `variant` gives the results of `plan` under every convention, so that it does not matter
// how an SDK reads ONNX.
bool HasPlan(const Node& variant, const Tensors& inputs, const ResizePlan& plan) {
  Environment environment;
  const Operator& op = *SchemaOf(variant);
  const Call call(op, variant, inputs, environment, /*warns=*/false);
  return std::ranges::all_of(op.attributes, [&](const AttributeSpec& spec) {
    const bool is_reading = spec.origin == Origin::kConvention && spec.name != "integer_rounding";
    return (!is_reading && spec.name != "mode") || SameResult(plan, PlanResize(call, spec.name));
  });
}

// Looks for a Resize with other attributes and the same taps that the limits allow. For example,
// half_pixel and asymmetric agree when a nearest Resize doubles the size.
Term AsVariant(Formula& f) {
  const ResizePlan plan = PlanOf(f);
  Need(!plan.extrapolates && plan.to_integer == kernels::ToInteger::kNearestEven);
  std::vector<float> ratios;
  for (int axis = 0; axis < f[0].rank(); ++axis)
    ratios.push_back(static_cast<float>(static_cast<double>(plan.shape[axis]) /
                                        static_cast<double>(f[0].length(axis))));
  const Term scales = f.Constant(Tensor::From({f[0].rank()}, ratios));
  Node variant = f.node();
  std::erase_if(variant.attributes, [&](const auto& entry) {
    const bool filters =
        !plan.nearest && (f.call().Choice("mode") == "cubic" || f.call().Flag("antialias"));
    const bool shrinks = std::ranges::min(ratios) < 1;
    return entry.first != "mode" &&
           !(filters && (IsAmong(entry.first, "cubic_coeff_a exclude_outside") ||
                         (shrinks && entry.first == "antialias")));
  });
  const bool is_legacy = f.opset() < 11;
  for (const char* coordinates :
       {"asymmetric", "half_pixel", "align_corners", "pytorch_half_pixel"}) {
    for (const char* rounding : {"floor", "round_prefer_floor", "round_prefer_ceil", "ceil"}) {
      for (const Terms& inputs :
           {Terms{f[0], {}, scales, {}}, Terms{f[0], {}, {}, f.List(plan.shape)}}) {
        variant.attributes["coordinate_transformation_mode"] = coordinates;
        if (plan.nearest) variant.attributes["nearest_mode"] = rounding;
        variant.inputs = {inputs[0].name(), "", inputs[2].name(), inputs[3].name()};
        const Tensors operands = {f.call()[0],
                                  {},
                                  inputs[2] ? inputs[2].constant() : Tensor(),
                                  inputs[3] ? inputs[3].constant() : Tensor()};
        if (HasPlan(variant, operands, plan)) {
          Term y = f.Emit(variant, inputs)[0];
          if (f.Allows(y)) return y;
        }
        Need(!is_legacy, "no Resize of that opset has the same taps");
      }
      if (!plan.nearest) break;
    }
  }
  throw Declined{"no Resize that is allowed has the same taps"};
}

}  // namespace

Rules ResizeRules() {
  return {
      {"resize_as_variant", "Resize", AsVariant, kSameBits, Preference::kFirst},
      {"resize_as_gather", "Resize", AsGather, kSameBits},
      {"resize_as_convolution", "Resize", AsConvolution, kSameBits},
      {"resize_as_matrices", "Resize", AsMatrices, kSameBits},
      {"resize_as_weighted_gathers", "Resize", AsWeightedGathers, kEqualOverReals},
  };
}

}  // namespace assay::runtime::rewrites
