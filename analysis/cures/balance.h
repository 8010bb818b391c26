#pragma once

// A tensor has one scale, so a channel with small values gets few of its levels. Raising such a
// channel lowers the weights that read it, which then get fewer of theirs. This finds the balance.

#include <cmath>

#include "analysis/cures/channel_flow.h"
#include "analysis/cures/extents.h"

namespace assay::analysis {

// A smaller factor is not worth changing the weights.
constexpr double kLeastFactor = 1.1;

// What two roundings do to the layer that reads a channel, as powers.
struct Errors {
  double own;      // From the channel's rounding, for a step and a weight of 1.
  double weights;  // From the weights' rounding, for a step of 1.
};

// With `is_centred`, the channel's mean is taken away before it is rounded.
Errors ErrorsOf(const Channel& channel, bool is_centred);

struct Extent {
  double most = INFINITY;  // The factor at which other inputs may fill the tensor's range.
  Errors errors = {1, 0};  // For the tensor's step.
};

// `centred` may be empty.
std::vector<Extent> ExtentsOf(const std::vector<Channel>& channels,
                              const std::vector<bool>& centred);

// The factor for each channel's number, up to its limit. `extents` go by number too.
std::vector<double> BalancedFactors(const Patient& patient, const ChannelFlow& flow,
                                    const std::vector<Extent>& extents);

// The use's constant, with the factors or their inverses.
Tensor WithFactors(const Tensor& constant, const ChannelFlow::Use& use,
                   const std::vector<double>& factors);

}  // namespace assay::analysis
