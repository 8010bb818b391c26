#pragma once

#include "kernels/resize/resize_routines.h"

namespace assay::kernels {

// The operands of TryMixPixels.
struct PixelMix {
  const void* pixels;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t channels;
  TapTable rows;
  int64_t height;
  TapTable columns;
  int64_t width;
  void* to;
};

struct PixelMixRoutines {
  bool (*mix)(DataType type, const PixelMix& mix);

  template <Isa>
  static const PixelMixRoutines& For();
};

}  // namespace assay::kernels
