#pragma once

// The places where ONNX's text, its tests and the runtimes disagree. A convention is chosen with an
// attribute of its name.

#include <array>

#include "runtime/ops/call.h"

namespace assay::runtime {

struct Convention {
  std::string_view op_type;  // Resize's also apply to Upsample.
  std::string_view name;
  std::string_view standard;
  std::string_view other;
  std::string_view other_is_from;
};

inline constexpr Convention kCoordinateScale{"Resize", "coordinate_scale", "given", "lengths",
                                             "ncnn, TFLite"};
inline constexpr Convention kOutputLength{"Resize", "output_length", "float32", "exact",
                                          "ONNX's Python reference"};
inline constexpr Convention kAlignCornersDivisor{"Resize", "align_corners_divisor", "scaled_length",
                                                 "output_length", "ONNX Runtime, PyTorch"};
inline constexpr Convention kCropDivisor{"Resize", "crop_divisor", "output_length", "scaled_length",
                                         "ONNX's Python reference"};
inline constexpr Convention kSingleOutput{"Resize", "single_output", "zero", "minus_half",
                                          "ONNX's Python reference"};
inline constexpr Convention kUntouchedAxis{"Resize", "untouched_axis", "unit_scale", "same_shape",
                                           "ONNX Runtime"};
inline constexpr Convention kNearestTies{"Resize", "nearest_ties", "exact", "float32",
                                         "ONNX Runtime"};
inline constexpr Convention kIntegerRounding{"Resize", "integer_rounding", "nearest", "truncate",
                                             "ONNX Runtime"};
inline constexpr Convention kCubicBorder{"GridSample", "cubic_border", "pad_taps", "clamp_point",
                                         "ONNX's Python reference"};
inline constexpr Convention kNearestReflection{"GridSample", "nearest_reflection", "round_first",
                                               "reflect_first", "PyTorch"};

// Faults that were seen often enough to have a name. No run warns of them.
inline constexpr Convention kGridOrder{"GridSample", "grid_order", "innermost_first",
                                       "outermost_first", ""};
inline constexpr Convention kPoolDivisor{"AveragePool", "divisor", "within_pads", "full_kernel",
                                         ""};

// Where two explain a result, a diagnosis names the earlier, so the broadest come last.
inline constexpr std::array kConventions = {
    &kAlignCornersDivisor, &kCropDivisor,       &kSingleOutput,  &kNearestTies,
    &kIntegerRounding,     &kOutputLength,      &kUntouchedAxis, &kCoordinateScale,
    &kCubicBorder,         &kNearestReflection, &kGridOrder,     &kPoolDivisor};

// Null if there is none.
const Convention* FindConvention(std::string_view name);
bool AppliesTo(const Convention& convention, std::string_view op_type);
bool TakesOtherReading(const Call& call, const Convention& convention);

// Warns once, of all the conventions that the node leaves open and for which `matters` holds.
void WarnOfReadings(const Call& call, const std::function<bool(const Convention&)>& matters);

}  // namespace assay::runtime
