// The words for the enums of assay/results.h.

#include "assay/results.h"

namespace assay::results {

std::string_view NameOf(Verdict value) {
  constexpr std::string_view kNames[] = {"identical",  "rounding",  "degraded",    "harness",
                                         "convention", "deviation", "unexplained", "refused",
                                         "crashed",    "converted"};
  return kNames[static_cast<int>(value)];
}

std::string_view NameOf(Slip value) {
  constexpr std::string_view kNames[] = {
      "",           "input_scale",  "input_channels", "input_layout",
      "input_data", "output_order", "output_stride",  "output_quantized",
      "batch"};
  return kNames[static_cast<int>(value)];
}

std::string_view NameOf(Mechanism value) {
  constexpr std::string_view kNames[] = {"",         "overflow",     "underflow",
                                         "outlier",  "shared_scale", "coordinate",
                                         "clipping", "noise",        "drift"};
  return kNames[static_cast<int>(value)];
}

}  // namespace assay::results
