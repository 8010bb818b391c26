// Rules for pooling. Several use the fact that a window is a box, so that its axes can be pooled
// one after another.

#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/rewrites/rules/windows.h"

namespace assay::runtime::rewrites {
namespace {

// 3-D pooling as two 2-D ones: first within each slice, and then along the depth.
Term InTwoSteps(Formula& f) {
  const int rank = f[0].rank();
  Need(rank > 4 && !f.call().Wants(1));
  if (!f.Is("MaxPool")) f.AddsRounding();
  const Shape x = f[0].shape();
  const Term planes = f.SameOp({Reshape(f[0], Joined({x[0], x[1] * x[2]}, SubShape(x, 3, rank)))},
                               SlidingAlong(f, Iota(1, rank - 2)))[0];
  return f.SameOp({Reshape(planes, {x[0], x[1], x[2], ElementCount(planes.shape(), 2, rank - 1)})},
                  SlidingAlong(f, {0, -1}))[0];
}

// The last element of the padded axis that a window covers.
int64_t LastCovered(const kernels::WindowAxis& axis) {
  return axis.Source(axis.outputs - 1, axis.taps - 1);
}

// The padding becomes a Pad node that repeats the edge. That changes no maximum, since each window
// that covers such a copy covers the edge too.
Term MaxWithPadsApart(Formula& f) {
  IntList before = {0, 0};
  IntList after = {0, 0};
  for (const kernels::WindowAxis& axis : SlidingOf(f).window) {
    Need(axis.dilation == 1 && axis.pad_before < axis.taps);
    after.push_back(std::max<int64_t>(LastCovered(axis) + 1 - f[0].length(std::ssize(before)), 0));
    before.push_back(axis.pad_before);
  }
  Need(!f.call().Wants(1));
  return f.SameOp({Pad(f[0], before, after, "edge")},
                  {{"auto_pad", ""}, {"ceil_mode", ""}, {"pads", ""}, {"valid_ceil_mode", ""}})[0];
}

// The Max of one shifted slice for each tap. A tap in the padding is replaced by the nearest one of
// its window that lies inside. Pooling the last axis first makes the first of equal elements win,
// as ONNX's indices require.
Terms MaxOfSlices(Formula& f) {
  const bool has_indices = f.call().Wants(1);
  Terms x = {f[0]};
  if (has_indices) {
    Need(!f.call().Flag("storage_order"), "its indices count by columns");
    f.NeedNoNan(f[0]);
    x.push_back(Arange(f, kInt32, f[0].shape()));
  }
  const kernels::Window window = SlidingOf(f).window;
  for (int index = f[0].rank() - 1; index >= 2; --index) {
    const kernels::WindowAxis& axis = window[index - 2];
    Terms best;
    for (int64_t tap = 0; tap < axis.taps; ++tap) {
      IntList indices;
      for (int64_t output = 0; output < axis.outputs; ++output) {
        const int64_t first = std::max<int64_t>(CeilDiv(-axis.Source(output, 0), axis.dilation), 0);
        const int64_t last =
            std::min(FloorDiv(f[0].length(index) - 1 - axis.Source(output, 0), axis.dilation),
                     axis.taps - 1);
        Need(first <= last, "a window lies in the padding");
        indices.push_back(axis.Source(output, std::clamp(tap, first, last)));
      }
      Terms own;
      for (const Term& part : x) own.push_back(Take(part, index, indices));
      if (tap > 0 && has_indices)
        own[1] = Where(Apply("Greater", own[0], best[0]), own[1], best[1]);
      if (tap > 0) own[0] = Apply("Max", best[0], own[0]);
      best = own;
    }
    x = best;
  }
  return x;
}

// A depthwise Conv with equal weights. A factor then corrects the windows that count fewer
// elements.
Term AverageAsConv(Formula& f) {
  Need(!f.call().TakesOther("divisor"));
  const Sliding sliding = SlidingOf(f);
  const bool with_pads = f.call().Flag("count_include_pad");
  const Shape taps = TapsOf(sliding.window);
  const Shape outputs = OutputsOf(sliding.window);
  Attributes attributes = SlidingAlong(f, Iota(0, std::ssize(taps)));
  auto& pads = std::get<IntList>(attributes["pads"]);
  std::vector<double> factors(ElementCount(outputs), static_cast<double>(ElementCount(taps)));
  for (int i = 0; const kernels::WindowAxis& axis : sliding.window) {
    const int64_t length = f[0].length(2 + i);
    pads[taps.size() + i] = std::max(pads[taps.size() + i], LastCovered(axis) + 1 - length);
    const Tensor counts = TapCounts(axis, with_pads ? -axis.pad_before : 0,
                                    length + (with_pads ? sliding.pads_after[i] : 0));
    Need(std::ranges::min(counts.values<int64_t>()) > 0, "a window lies in the padding");
    for (int64_t place = 0; place < std::ssize(factors); ++place)
      factors[place] /= static_cast<double>(counts.values<int64_t>()[Unravel(place, outputs)[i]]);
    ++i;
  }
  const int64_t channels = f[0].length(1);
  attributes.erase("auto_pad");
  attributes.erase("ceil_mode");
  attributes["group"] = channels;
  const Term weights = Expand(f.Scalar(f[0].type(), 1 / static_cast<double>(ElementCount(taps))),
                              Joined({channels, 1}, taps));
  const Term means = f.Op("Conv", {f[0], weights}, attributes);
  return std::ranges::max(factors) == 1 ? means : means * f.Numbers(f[0].type(), outputs, factors);
}

// A large window as a chain of small ones. Windows of a and b taps in a row cover a + b - 1.
Term MaxInSteps(Formula& f) {
  Need(!f.call().Wants(1));
  const kernels::Window window = SlidingOf(f).window;
  for (int index = 2; const kernels::WindowAxis& axis : window)
    Need(axis.dilation == 1 && axis.pad_before == 0 && LastCovered(axis) < f[0].length(index++));
  for (const int64_t most : {7, 5, 3, 2}) {
    Shape rest = TapsOf(window);
    Term x = f[0];
    while (std::ranges::max(rest) > most && f.Allows(x)) {
      Shape taps;
      for (int64_t& remaining : rest) {
        taps.push_back(std::min(remaining, most));
        remaining -= taps.back() - 1;
      }
      x = Apply("MaxPool", x, {{"kernel_shape", taps}});
    }
    if (x.name() != f[0].name() && f.Allows(x))
      return f.SameOp(
          {x}, {{"kernel_shape", rest}, {"auto_pad", ""}, {"ceil_mode", ""}, {"pads", ""}})[0];
  }
  throw Declined{};
}

// For a window that, along each axis, covers either all elements or a single one.
Term WholeAsReduce(Formula& f) {
  Need(!f.call().Wants(1));
  IntList axes;
  const Sliding sliding = SlidingOf(f);
  for (int index = 2; const kernels::WindowAxis& axis : sliding.window) {
    const int64_t length = f[0].length(index);
    Need(axis.pad_before == 0 && axis.dilation == 1 &&
         ((axis.taps == length && axis.outputs == 1) ||
          (axis.taps == 1 && axis.stride == 1 && axis.outputs == length)));
    if (axis.taps > 1) axes.push_back(index);
    ++index;
  }
  return Reduce(f.Is("MaxPool") ? "ReduceMax" : "ReduceMean", f[0], axes);
}

// Each plane is divided by its largest magnitude first, so that no power overflows.
Term NormAsAverage(Formula& f) {
  const auto p = static_cast<double>(f.call().Int("p"));
  const IntList spatial = Iota(2, f[0].rank());
  const Term magnitudes = Apply("Abs", f[0]);
  const Term scale = Clip(Reduce("ReduceMax", magnitudes, spatial), 0x1p-126, 0x1p127);
  const Term powers = Apply("Pow", magnitudes / scale, p);
  if (f.Is("GlobalLpPool"))
    return Apply("Pow", Reduce("ReduceSum", powers, spatial), 1 / p) * scale;
  Attributes attributes = SlidingAlong(f, Iota(0, f[0].rank() - 2));
  IntList before = {0, 0};
  IntList after = {0, 0};
  for (const kernels::WindowAxis& axis : SlidingOf(f).window) {
    after.push_back(LastCovered(axis) + 1 - f[0].length(std::ssize(before)));
    before.push_back(axis.pad_before);
  }
  std::erase_if(attributes,
                [](const auto& own) { return IsAmong(own.first, "auto_pad ceil_mode pads"); });
  const auto taps = static_cast<double>(ElementCount(TapsOf(SlidingOf(f).window)));
  return Apply("Pow", Apply("AveragePool", Pad(powers, before, after), attributes) * taps, 1 / p) *
         scale;
}

Term GlobalAsReduce(Formula& f) {
  return Reduce(f.Is("GlobalMaxPool") ? "ReduceMax" : "ReduceMean", f[0], Iota(2, f[0].rank()));
}

}  // namespace

Rules PoolingRules() {
  return {
      {"pool_in_two_steps", "AveragePool LpPool MaxPool", InTwoSteps, kSameBits},
      {"max_pool_with_pads_apart", "MaxPool", MaxWithPadsApart, kSameBits},
      {"max_pool_in_steps", "MaxPool", MaxInSteps, kSameBits},
      {"whole_pool_as_reduce", "AveragePool MaxPool", WholeAsReduce, kSameBits,
       Preference::kLastResort},
      {"lp_pool_as_formula", "GlobalLpPool LpPool", NormAsAverage, kEqualOverReals,
       Preference::kLastResort},
      {"max_pool_of_slices", "MaxPool", MaxOfSlices, kSameBits, Preference::kLastResort},
      {"average_pool_as_conv", "AveragePool", AverageAsConv, kEqualOverReals,
       Preference::kLastResort},
      {"global_pool_as_reduce", "GlobalAveragePool GlobalMaxPool", GlobalAsReduce, kSameBits,
       Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
