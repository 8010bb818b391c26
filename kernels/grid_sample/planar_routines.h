#pragma once

// Bilinear sampling that reads the planes where they lie. Lanes are points.

#include <cstdint>

#include "assay/data_type.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

constexpr int kPlanarPoints = 64;  // Sampled at a time.
constexpr int64_t kLongestPlanarAxis = 1 << 20;

// Each axis has at least two elements.
struct Planes {
  DataType type;  // Float32 or float16, and so is the grid's.
  DataType grid_type;
  const void* values;
  int64_t channels;
  int64_t height;
  int64_t width;
  bool align_corners;
  bool pads_with_zeros;  // Else with the border.
};

struct PlanarRoutines {
  // Of kMaxLanes to kPlanarPoints points. Sets bit p of open[channel] if that result is left
  // unsettled.
  void (*sample)(const Planes& planes, const void* grid, int count, void* to, int64_t to_stride,
                 uint64_t* open);

  template <Isa>
  static const PlanarRoutines& For();
};

}  // namespace assay::kernels
