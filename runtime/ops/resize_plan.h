#pragma once

// What the attributes and small inputs of a Resize or Upsample node mean, under its conventions.

#include "kernels/resize/resize.h"
#include "runtime/ops/conventions.h"

namespace assay::runtime {

// An attribute for simulating a vendor: the relative error of its coordinates.
constexpr const char* kCoordinateError = "assay.coordinate_error";

inline bool IsResize(const Node& node) {
  return node.op_type == "Resize" || node.op_type == "Upsample";
}

// These take their scales as the second input, and default to asymmetric coordinates.
inline bool IsLegacyResize(const Node& node) {
  return node.op_type == "Upsample" || (node.op_type == "Resize" && node.opset < 11);
}

struct ResizePlan {
  Shape shape;
  kernels::ResizeAxes axes;
  bool nearest;
  std::vector<kernels::AxisMap> picks;  // For nearest.
  kernels::ResizeFilter filter;
  kernels::ToInteger to_integer;
  bool extrapolates;
};

// `flipped` names a convention to read the other way than the node does.
ResizePlan PlanResize(const Call& call, const Convention* flipped = nullptr);

bool SameResult(const ResizePlan& a, const ResizePlan& b);

}  // namespace assay::runtime
