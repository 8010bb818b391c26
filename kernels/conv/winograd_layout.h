#pragma once

// How Winograd's algorithm lays out a Conv's input and weights. Large and strided kernels are cut
// into pieces, whose tiles count as more channels.

#include "base/shape.h"
#include "kernels/conv/conv.h"
#include "kernels/conv/winograd_routines.h"

namespace assay::kernels {

// Whether it has a layout at all.
bool SuitsWinograd(const ConvOperands& conv);

// Always with three spatial axes. The first, which counts sheets, is not transformed: its taps
// count as more channels. Nor is the last if it has one tap.
struct WinogradLayout {
  explicit WinogradLayout(const ConvOperands& conv);

  bool TransformsAcross() const { return window[2].taps > 1; }
  int64_t Blocks() const {
    return window[0].taps * std::ssize(pieces) * CeilDiv(channels, kChannelBlock);
  }
  // It points into this.
  TileGeometry Geometry() const;

  // Whether it saves enough multiplications to pay for the transforms.
  bool Pays() const;

  // A product rounds once, and then meets the additions of its block and one for each block. The
  // way back has 10 roundings, the bias 1 and the settle test 2. The factor covers second-order
  // terms, and the rounding of the bound itself.
  double RelativeError() const {
    return static_cast<double>(kChannelBlock + Blocks() + 14) * kRoundoff * 1.001;
  }

  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t pitch;
  Shape result;
  Window window;
  Shape inputs;
  int64_t across;  // A tile's outputs.
  // The tiles at one place of this many sheets make a stack. They share their transformed inputs.
  int64_t stack_height;
  Shape stacks;  // [batch, sheets, down, across]
  Shape padded;  // The channels-last copy of the input.
  Shape strides;
  std::vector<KernelPiece> pieces;
};

// A value that is not finite would spread over its whole tile, so the copy has none.
struct FiniteCopy {
  Tensor values;  // Absent if there is an infinity.
  Tensor marks;   // One channel, which is NaN where the input has one and else 0. Absent if all 0.
};

FiniteCopy PaddedChannelsLast(const Tensor& x, const WinogradLayout& g, Context& context);

// As [block of filters][channel][tap][filter]. Zeros fill the last block.
Tensor PackedFilters(const Tensor& weights, const WinogradLayout& g, Context& context);

}  // namespace assay::kernels
