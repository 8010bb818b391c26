#pragma once

// Explains a `degraded` verdict: the SDK's arithmetic is honest, but an output is too far off.
// These functions find the node at which the loss starts, and name its mechanism.

#include "analysis/diagnose/diagnose.h"

namespace assay::analysis {

constexpr double kLargestHalf = 65504;

// Finds the node by bisection over simulations of the arithmetic. If the SDK has reported its
// ranges, only the tensors that it quantized are rounded, so that no node is blamed which it kept
// in float. Returns nothing unless the simulation falls below the request's SQNR too.
std::optional<Finding> FindRuin(const runtime::Executor& executor, const DiagnosisRequest& request,
                                const runtime::Arithmetic& arithmetic);

// The first nearest Resize whose exact ties, falling the other way, take its result below `sqnr`.
std::optional<Finding> FindTies(const runtime::Executor& executor, const TensorMap& inputs,
                                double sqnr, const std::function<bool()>& cancelled);

// The fallback if no simulation is ruined: the first dumped tensor that is clipped or below the
// SQNR.
Finding FirstShortfall(const runtime::Graph& graph, const Diagnosis& diagnosis, bool is_integer);

}  // namespace assay::analysis
