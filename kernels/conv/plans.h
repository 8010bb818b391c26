#pragma once

// The ways to compute Conv. Each plan suits every input with the type and shape of `conv.x`, and is
// empty if its kernel declines the shapes or the weights.

#include "kernels/conv/conv.h"
#include "kernels/memo.h"

namespace assay::kernels {

// The best of those below, or else a matrix product.
Plan PlanConv(const ConvOperands& conv, DataType type, Context& context);

// The transpose of Conv, as ConvTranspose defines it. It is never empty.
Plan PlanConvTranspose(const ConvOperands& conv, Context& context);

// With fewer multiplications, where the last two axes, or one before them, have three or more taps
// next to each other. It gives no tensor for an infinity, and for data that its wider error bound
// would leave to refinement too often.
Plan PlanWinograd(const ConvOperands& conv, DataType type, Context& context);

// The same, also for dilated taps and for a single axis.
Plan PlanFewerProducts(const ConvOperands& conv, DataType type, Context& context);

// For one filter on each of several channels, whose planes are small.
Plan PlanSmallPlanes(const ConvOperands& conv, DataType type, Context& context);

// For so few filters per group that packing windows for a matrix product would not pay.
Plan PlanDepthwise(const ConvOperands& conv, DataType type, Context& context);

// For several taps and a moderate number of filters. It reads overlapping windows where they lie.
Plan PlanDirect(const ConvOperands& conv, DataType type, Context& context);

}  // namespace assay::kernels
