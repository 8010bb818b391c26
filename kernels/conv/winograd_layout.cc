#include "kernels/conv/winograd_layout.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kFewestChannels = 16;
// With fewer, transforming the filters costs more than it saves.
constexpr int64_t kFewestOutputs = 64;
constexpr int64_t kHighestStack = 8;

bool HasTiles(const WindowAxis& axis) {
  return axis.stride <= 2 && (axis.dilation == 1 || axis.taps == 1);
}

// The first tap of each piece along an axis, and how many it has.
std::vector<std::pair<int64_t, int>> PiecesOf(const WindowAxis& axis) {
  std::vector<std::pair<int64_t, int>> pieces;
  for (int64_t phase = 0; phase < std::min(axis.stride, axis.taps); ++phase) {
    for (int64_t tap = phase; tap < axis.taps; tap += 3 * axis.stride)
      pieces.emplace_back(tap, std::min<int64_t>(3, CeilDiv(axis.taps - tap, axis.stride)));
  }
  return pieces;
}

// Replaces each pixel that has a NaN by zeros, and marks it. False if another has an infinity.
bool LiftNans(float* pixels, int64_t count, int64_t pitch, float* marks) {
  for (float* pixel = pixels; pixel < pixels + count * pitch; pixel += pitch, ++marks) {
    if (std::any_of(pixel, pixel + pitch, [](float value) { return std::isnan(value); })) {
      std::fill_n(pixel, pitch, 0.0F);
      *marks = NAN;
    } else if (std::any_of(pixel, pixel + pitch, [](float value) { return std::isinf(value); })) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool SuitsWinograd(const ConvOperands& conv) {
  const size_t axes = conv.window.size();
  return (axes == 2 || axes == 3) && conv.groups == 1 && FitsFloat32(conv.x.type()) &&
         conv.weights.size() > 0 && conv.x.size() > 0 &&
         std::all_of(conv.window.end() - 2, conv.window.end(), HasTiles) &&
         ElementCount(TapsOf(conv.window)) >= 3 &&
         std::ranges::all_of(conv.window,
                             [](const WindowAxis& axis) { return axis.pad_before >= 0; }) &&
         std::min(conv.weights.shape()[0], conv.weights.shape()[1]) >= kFewestChannels &&
         conv.x.shape()[0] * ElementCount(OutputsOf(conv.window)) >= kFewestOutputs;
}

WinogradLayout::WinogradLayout(const ConvOperands& conv)
    : batch(conv.x.shape()[0]),
      channels(conv.x.shape()[1]),
      filters(conv.weights.shape()[0]),
      pitch(RoundUp(channels, kMaxLanes)),
      result(Joined({batch, filters}, OutputsOf(conv.window))),
      window(conv.window),
      inputs(SubShape(conv.x.shape(), 2, conv.x.rank())) {
  const auto is_untouched = [&](int a) {
    return window[a].taps == 1 && window[a].stride == 1 && window[a].pad_before == 0 &&
           window[a].outputs == inputs[a];
  };
  if (window.size() == 3 && is_untouched(1) && is_untouched(2)) {
    inputs = {inputs[0], window[1].outputs *= inputs[2]};
    window.pop_back();
  }
  if (window.size() == 2) {
    window.insert(window.begin(), {1, 1, 1, 0, 1});
    inputs.insert(inputs.begin(), 1);
  }
  const auto& [sheets, down, along] = std::tie(window[0], window[1], window[2]);
  across = TransformsAcross() ? kTileOutputs : kTileInputs;
  stack_height = sheets.taps > 1 && sheets.stride == sheets.dilation
                     ? CeilDiv(sheets.outputs, CeilDiv(sheets.outputs, kHighestStack))
                     : 1;
  stacks = {batch, CeilDiv(sheets.outputs, stack_height), CeilDiv(down.outputs, kTileOutputs),
            CeilDiv(along.outputs, across)};
  const auto reach = [](const WindowAxis& axis, int64_t outputs) {
    return axis.Source(outputs - 1, axis.taps - 1) + axis.pad_before + 1;
  };
  padded = {batch, reach(sheets, stacks[1] * stack_height), reach(down, stacks[2] * kTileOutputs),
            reach(along, stacks[3] * across), pitch};
  strides = RowMajorStrides(padded);
  for (const auto& [row, rows] : PiecesOf(down)) {
    for (const auto& [column, columns] : PiecesOf(along)) {
      pieces.push_back({rows, TransformsAcross() ? columns : 0, row * strides[2] + column * pitch,
                        row * along.taps + column});
    }
  }
}

TileGeometry WinogradLayout::Geometry() const {
  return {.pieces = pieces.data(),
          .piece_count = std::ssize(pieces),
          .channels = channels,
          .row_step = window[1].stride * strides[2],
          .column_step = window[2].stride * pitch,
          .tap_row_step = window[1].stride * window[2].taps,
          .tap_column_step = window[2].stride,
          .sheets = window[0].taps,
          .sheet_taps = window[1].taps * window[2].taps,
          .relative_error = RelativeError()};
}

// A third of the multiplications always pays. Two thirds do with many channels and full tiles.
bool WinogradLayout::Pays() const {
  const WindowAxis& down = window[1];
  const WindowAxis& along = window[2];
  if (!HasTiles(down) || std::min(down.outputs, along.outputs) < 3) return false;
  int64_t points = 0;
  for (const KernelPiece& piece : pieces)
    points += int64_t{piece.down + 3} * (TransformsAcross() ? piece.across + 3 : kTileInputs);
  const int64_t taps = down.taps * along.taps;
  return 3 * points <= taps * kTileOutputs * across ||
         (std::min(channels, filters) >= 3 * kFewestChannels &&
          3 * points * stacks[2] * stacks[3] <= 2 * taps * down.outputs * along.outputs);
}

FiniteCopy PaddedChannelsLast(const Tensor& x, const WinogradLayout& g, Context& context) {
  Tensor copy(DataType::kFloat32, g.padded);
  Tensor marks(DataType::kFloat32, {g.batch, 1, g.padded[1], g.padded[2], g.padded[3]});
  const Shape lines = SubShape(g.padded, 0, 3);
  const int64_t plane = ElementCount(g.inputs);
  const int64_t before = std::min(g.window[2].pad_before, g.padded[3]);
  const int64_t count = std::min(g.inputs[2], g.padded[3] - before);
  std::atomic<bool> has_nan = false;
  std::atomic<bool> has_infinity = false;
  ParallelFor(
      context, ElementCount(lines), (1 << 15) / g.strides[2], [&](int64_t first, int64_t last) {
        for (Shape at = Unravel(first, lines); first < last; ++first, NextPosition(at, lines)) {
          float* to = copy.mutable_values<float>().data() + first * g.strides[2];
          const int64_t slice = at[1] - g.window[0].pad_before;
          const int64_t row = at[2] - g.window[1].pad_before;
          const bool is_inside = slice >= 0 && slice < g.inputs[0] && row >= 0 && row < g.inputs[1];
          std::fill(to, to + before * g.pitch, 0.0F);
          std::fill(to + (before + (is_inside ? count : 0)) * g.pitch, to + g.strides[2], 0.0F);
          float* line_marks = marks.mutable_values<float>().data() + first * g.padded[3];
          std::fill_n(line_marks, g.padded[3], 0.0F);
          if (!is_inside) continue;
          const float* from = x.values<float>().data() + at[0] * g.channels * plane +
                              (slice * g.inputs[1] + row) * g.inputs[2];
          if (RoutinesFor<WinogradRoutines>(context.isa)
                  .interleave(from, plane, g.channels, count, to + before * g.pitch, g.pitch))
            continue;
          if (LiftNans(to, g.padded[3], g.pitch, line_marks)) {
            has_nan = true;
          } else {
            has_infinity = true;
          }
        }
      });
  return {has_infinity ? Tensor() : copy, has_nan ? marks : Tensor()};
}

Tensor PackedFilters(const Tensor& weights, const WinogradLayout& g, Context& context) {
  const Tensor floats = Cast(weights, DataType::kFloat32, context);
  const int64_t length = weights.size() / g.filters;
  Tensor packed(DataType::kFloat32, {CeilDiv(g.filters, kFilterBlock), length * kFilterBlock});
  ParallelFor(context, packed.shape()[0], (1 << 11) / length, [&](int64_t first, int64_t last) {
    for (int64_t filter = first * kFilterBlock; filter < last * kFilterBlock;
         filter += kFilterBlock) {
      RoutinesFor<WinogradRoutines>(context.isa)
          .interleave(&floats.values<float>()[filter * length], length,
                      std::min<int64_t>(kFilterBlock, g.filters - filter), length,
                      &packed.mutable_values<float>()[filter * length], kFilterBlock);
    }
  });
  return packed;
}

}  // namespace assay::kernels
