// Winograd's algorithm, over blocks of tiles and of filters.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/conv/plans.h"
#include "kernels/conv/winograd_layout.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/gemm/terms.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kMostTiles = 72;
constexpr int64_t kToleratedShare = 24;  // One refined output in this many.
constexpr int kMostTileResults = kTileOutputs * kTileInputs * kFilterBlock;

// A window that holds a NaN gives NaN, whatever the filter. Subtracting +0 changes nothing else.
Tensor WithNans(const Tensor& out, const Tensor& marks, const WinogradLayout& g, Context& context) {
  Window window = g.window;
  for (WindowAxis& axis : window) axis.pad_before = 0;
  const Tensor ones =
      Tensor::From(Joined({1, 1}, TapsOf(window)), std::vector(ElementCount(TapsOf(window)), 1.0F));
  const Tensor spread = Conv({marks, ones, Tensor(), 1, window}, out.type(), context);
  return Apply(Native::kSubtract, out,
               spread.Reshaped(Joined({g.batch, 1}, SubShape(out.shape(), 2, out.rank()))),
               context);
}

// The same sums for refinement, which finds a window's channels next to each other in the copy.
Contraction AsContraction(const Tensor& weights, const Tensor& bias, const WinogradLayout& g,
                          const Tensor& copy) {
  const Shape& s = g.strides;
  const int64_t depth = weights.size() / g.filters;
  return {
      .left = View(weights.Reshaped({g.filters, depth})).BroadcastTo({g.batch, g.filters, depth}),
      .right =
          View(copy, Joined(Joined({g.batch, g.channels}, TapsOf(g.window)), OutputsOf(g.window)),
               {s[0], 1, s[1] * g.window[0].dilation, s[2], s[3], s[1] * g.window[0].stride,
                s[2] * g.window[1].stride, s[3] * g.window[2].stride}),
      .depth_axes = 4,
      .addend = bias ? bias.Reshaped({g.filters, 1}) : View()};
}

Tensor FilterBounds(const Tensor& packed, const WinogradLayout& g, Context& context) {
  Tensor bounds(DataType::kFloat64, {packed.shape()[0], kFilterBounds});
  ParallelFor(context, packed.shape()[0], 8 / g.Blocks(), [&](int64_t first, int64_t last) {
    for (; first < last; ++first) {
      RoutinesFor<WinogradRoutines>(context.isa)
          .bound_filters(&packed.values<float>()[first * packed.shape()[1]], g.Geometry(),
                         &bounds.mutable_values<double>()[first * kFilterBounds]);
    }
  });
  return bounds;
}

struct Winograd {
  Tensor operator()(const Tensor& x, Context& context) const;

  WinogradLayout layout;
  Tensor weights;
  Tensor bias;
  Tensor packed;
  Tensor bounds;
  DataType type;
  bool rectifies;
};

// Cuts the stacks into even blocks of whole strips.
struct Blocks {
  explicit Blocks(const WinogradLayout& g)
      : stacks(ElementCount(g.stacks)),
        strip(g.stack_height > 1 ? kStripRows / 2 : kStripRows),
        strips(CeilDiv(stacks, strip)),
        count(CeilDiv(strips, std::max<int64_t>(1, kMostTiles / (strip * g.stack_height)))) {
    const int64_t threads = ThreadCount();
    if (count % threads == 0 || count >= 4 * threads) return;
    // To even out the threads' work, either more blocks transform every filter, or every thread
    // transforms every tile, which costs about twice as much each.
    const int64_t more = RoundUp(count, threads);
    if (more <= strips &&
        (more - count) * g.filters < 2 * (threads - 1) * stacks * g.stack_height) {
      count = more;
    } else {
      shares = threads;
    }
  }

  int64_t FirstStack(int64_t block) const {
    return std::min(stacks, (strips / count * block + std::min(block, strips % count)) * strip);
  }
  int64_t MostStacks() const { return CeilDiv(strips, count) * strip; }

  int64_t stacks;
  int64_t strip;
  int64_t strips;
  int64_t count;
  int64_t shares = 1;  // Of each block's filters.
};

// Computes blocks of tiles on one thread. Filters are transformed as they are used, since they then
// take eight times the room. Arrays of tiles are [sheet][stack].
class BlockWorker {
 public:
  BlockWorker(const Winograd& plan, const Terms& terms, int64_t most_stacks, const Context& context,
              Tensor& out)
      : plan_(plan),
        g_(plan.layout),
        terms_(terms),
        context_(context),
        routines_(RoutinesFor<WinogradRoutines>(context.isa)),
        out_(out),
        block_{.geometry = g_.Geometry(),
               .input_stride = most_stacks * input_sheets_ * kChannelBlock + 8,
               .sum_stride = most_stacks * g_.stack_height * kFilterBlock + 8},
        inputs_(g_.Blocks() / g_.window[0].taps * kTilePoints * block_.input_stride),
        sums_(kTilePoints * block_.sum_stride),
        squares_(most_stacks * input_sheets_ * kNorms),
        tile_bounds_(most_stacks * g_.stack_height * kNorms) {}

  // False if it declines.
  bool Compute(int64_t first_stack, int64_t stacks, int64_t first_filter, int64_t last_filter) {
    PlaceStacks(first_stack, stacks);
    TransformTiles();
    const int64_t tiles = height_ * stacks;
    allowance_ =
        64 + tiles * (last_filter - first_filter) * kTileOutputs * g_.across / kToleratedShare;
    for (int64_t filter = first_filter; filter < last_filter; filter += kFilterBlock) {
      context_.ThrowIfCancelled();
      MultiplyFilters(filter);
      for (int64_t sheet = 0, tile = 0; sheet < height_; ++sheet) {
        for (const Stack& stack : stacks_) {
          if (sheet < stack.height && !Finish(tile, stack, sheet, filter)) return false;
          ++tile;
        }
      }
    }
    return true;
  }

 private:
  struct Stack {
    int64_t image;
    int64_t corner;        // In the copy.
    int64_t first_output;  // Within a filter's result.
    int64_t height;
    TilePlace extent;
  };

  void PlaceStacks(int64_t first, int64_t count) {
    const WindowAxis& sheets = g_.window[0];
    const int64_t height = g_.window[1].outputs;
    const int64_t width = g_.window[2].outputs;
    stacks_.clear();
    height_ = last_sheet_ = 0;
    first_sheet_ = input_sheets_;
    for (Shape at = Unravel(first, g_.stacks); count > 0; --count, NextPosition(at, g_.stacks)) {
      const int64_t sheet = at[1] * g_.stack_height;
      const int64_t row = at[2] * kTileOutputs;
      const int64_t column = at[3] * g_.across;
      stacks_.push_back({at[0],
                         at[0] * g_.strides[0] + sheet * sheets.stride * g_.strides[1] +
                             row * block_.geometry.row_step + column * block_.geometry.column_step,
                         (sheet * height + row) * width + column,
                         std::min(g_.stack_height, sheets.outputs - sheet),
                         {std::min<int64_t>(kTileOutputs, height - row),
                          std::min(g_.across, width - column), width, terms_.columns}});
      height_ = std::max(height_, stacks_.back().height);
      for (int64_t i = 0; i < stacks_.back().height + sheets.taps - 1; ++i) {
        const int64_t source = sheets.Source(sheet, i);
        if (source < 0 || source >= g_.inputs[0]) continue;
        first_sheet_ = std::min(first_sheet_, i);
        last_sheet_ = std::max(last_sheet_, i + 1);
      }
    }
  }

  void TransformTiles() {
    const float* copy = terms_.c.right.tensor.values<float>().data();
    const int64_t count = std::ssize(stacks_);
    for (int64_t sheet = first_sheet_; sheet < last_sheet_; ++sheet) {
      const float* inputs = copy + sheet * g_.window[0].dilation * g_.strides[1];
      for (int64_t tile = sheet * count; const Stack& stack : stacks_) {
        routines_.transform_tile(inputs + stack.corner, block_, &inputs_[tile * kChannelBlock],
                                 &squares_[tile * kNorms]);
        ++tile;
      }
    }
    for (int64_t tile = 0; tile < height_ * count; ++tile) {
      const int64_t sheet = tile / count;
      const int64_t first = std::max(sheet, first_sheet_);
      const int64_t last = std::min(sheet + g_.window[0].taps, last_sheet_);
      routines_.bound_tile(
          squares_.data() + (first < last ? tile + (first - sheet) * count : 0) * kNorms,
          last - first, count * kNorms, block_.geometry, &tile_bounds_[tile * kNorms]);
    }
  }

  void MultiplyFilters(int64_t first) {
    block_.filters =
        static_cast<int>(std::min<int64_t>(kFilterBlock, RoundUp(g_.filters - first, kFilterStep)));
    const Tensor& bias = terms_.c.addend.tensor;
    for (int m = 0; m < block_.filters; ++m)
      bias_[m] = (bias ? bias.values<float>()[std::min(first + m, g_.filters - 1)] : 0) + 0.0;
    filter_bounds_ = &plan_.bounds.values<double>()[first / kFilterBlock * kFilterBounds];

    // The first product starts the sums, if it reaches them all.
    const KernelPiece& leader = g_.pieces[0];
    bool adds =
        first_sheet_ > 0 || last_sheet_ < height_ || leader.down < 3 || leader.across % 3 != 0;
    if (adds) std::fill_n(sums_.data(), kTilePoints * block_.sum_stride, 0.0);
    const TileGeometry& geometry = block_.geometry;
    const int64_t taps = geometry.sheets * geometry.sheet_taps;
    const int64_t count = std::ssize(stacks_);
    const double* inputs = inputs_.data();
    for (int64_t k = 0; k < g_.channels; k += kChannelBlock) {
      const float* kernels =
          &plan_.packed.values<float>()[(first * g_.channels + k * kFilterBlock) * taps];
      const auto depth = static_cast<int>(std::min<int64_t>(kChannelBlock, g_.channels - k));
      for (const KernelPiece& piece : g_.pieces) {
        for (int64_t tap = 0; tap < geometry.sheets; ++tap) {
          const int64_t lowest = std::max<int64_t>(first_sheet_ - tap, 0);
          const int64_t sheets = std::min(last_sheet_ - tap, height_) - lowest;
          if (sheets <= 0) continue;
          routines_.multiply(inputs + (lowest + tap) * count * kChannelBlock, sheets * count,
                             block_, piece, kernels + tap * geometry.sheet_taps * kFilterBlock,
                             depth, std::exchange(adds, true), filters_.data(),
                             &sums_[lowest * count * block_.filters]);
        }
        inputs += kTilePoints * block_.input_stride;
      }
    }
  }

  bool Finish(int64_t tile, const Stack& stack, int64_t sheet, int64_t first_filter) {
    const int64_t width = block_.filters;
    const int open =
        routines_.finish_tile(&sums_[tile * width], block_, &tile_bounds_[tile * kNorms],
                              filter_bounds_, bias_, terms_.target, results_, unsettled_);
    const TilePlace& extent = stack.extent;
    const int64_t first_output =
        stack.first_output + sheet * g_.window[1].outputs * extent.row_stride;
    const int64_t filters = std::min(width, g_.filters - first_filter);
    for (const int index : std::span(unsettled_, open)) {
      const int64_t filter = index % width;
      const int64_t row = index / width / g_.across;
      const int64_t column = index / width % g_.across;
      if (filter >= filters || row >= extent.rows || column >= extent.columns) continue;
      if (--allowance_ < 0) return false;
      terms_.Refine(terms_.ItemAt(stack.image), first_filter + filter,
                    first_output + row * extent.row_stride + column, results_ + index * size_);
    }
    if (plan_.rectifies)
      RoutinesFor<GemmRoutines>(context_.isa)
          .rectify(out_.type(), results_, kTileOutputs * g_.across * width);
    const int64_t corner =
        (stack.image * g_.filters + first_filter) * terms_.columns + first_output;
    routines_.scatter(results_, block_, filters, size_, extent,
                      out_.mutable_bytes() + corner * size_);
    return true;
  }

  alignas(64) double bias_[kFilterBlock];
  alignas(64) std::byte results_[kMostTileResults * sizeof(float)];
  int unsettled_[kMostTileResults];

  const Winograd& plan_;
  const WinogradLayout& g_;
  const Terms& terms_;
  const Context& context_;
  const WinogradRoutines& routines_;
  Tensor& out_;
  int64_t size_ = static_cast<int64_t>(SizeOf(out_.type()));
  int64_t input_sheets_ = g_.stack_height + g_.window[0].taps - 1;
  TileBlock block_;
  Scratch<double> inputs_;
  Scratch<double> sums_;
  Scratch<double> squares_;
  Scratch<double> tile_bounds_;
  Scratch<double> filters_{kTilePoints * kFilterPointStride};
  const double* filter_bounds_ = nullptr;
  std::vector<Stack> stacks_;
  int64_t height_ = 0;       // Of the highest stack.
  int64_t first_sheet_ = 0;  // Sheets of inputs outside these are padding, or serve no output.
  int64_t last_sheet_ = 0;
  int64_t allowance_ = 0;
};

Tensor Winograd::operator()(const Tensor& x, Context& context) const {
  const auto [copy, marks] =
      PaddedChannelsLast(Cast(x, DataType::kFloat32, context), layout, context);
  if (!copy) return {};
  Terms terms(AsContraction(weights, bias, layout, copy), type, context);
  terms.target.to_integer = ToInteger::kNearestEven;  // An integer result is a whole number anyway.
  Tensor out(type, layout.result);

  const Blocks blocks(layout);
  const int64_t per_share = RoundUp(CeilDiv(layout.filters, blocks.shares), kFilterBlock);
  const int64_t parts = CeilDiv(layout.filters, per_share);
  std::atomic<bool> declined = false;
  ParallelFor(context, blocks.count * parts, 1, [&](int64_t first, int64_t last) {
    BlockWorker worker(*this, terms, blocks.MostStacks(), context, out);
    for (int64_t task = first; task < last && !declined; ++task) {
      const int64_t stack = blocks.FirstStack(task / parts);
      const int64_t filter = task % parts * per_share;
      if (!worker.Compute(stack, blocks.FirstStack(task / parts + 1) - stack, filter,
                          std::min(filter + per_share, layout.filters)))
        declined = true;
    }
  });
  if (declined) return {};
  context.counters.winograd_blocks += blocks.count;
  return marks ? WithNans(out, marks, layout, context) : out;
}

}  // namespace

Plan PlanWinograd(const ConvOperands& conv, DataType type, Context& context) {
  if (!SuitsWinograd(conv) || (SizeOf(type) != 2 && SizeOf(type) != 4)) return {};
  WinogradLayout g(conv);
  if (!g.Pays()) return {};
  Tensor packed = Remembered(context, "kernels", conv.weights,
                             [&] { return PackedFilters(conv.weights, g, context); });
  Tensor bounds =
      Remembered(context, "bounds", conv.weights, [&] { return FilterBounds(packed, g, context); });
  if (!std::ranges::all_of(bounds.values<double>(), [](double x) { return std::isfinite(x); }))
    return {};
  return Winograd{std::move(g),      conv.weights, conv.bias,     std::move(packed),
                  std::move(bounds), type,         conv.rectifies};
}

}  // namespace assay::kernels
