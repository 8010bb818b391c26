#pragma once

// How far each channel's values reach, and how much further they may reach on other inputs.

#include "analysis/cures/cures.h"

namespace assay::analysis {

struct Channel {
  std::vector<runtime::Range> ranges;  // In each sample that is not withheld.
  std::vector<runtime::Range> withheld;
  // Means over the samples:
  double mean = 0;
  double power = 0;
  double zeros = 0;  // The share of values that any scale of 8 bits would round to zero.

  double Variance() const { return std::max(power - mean * mean, 0.0); }
};

// For each of these tensors, by the index along the given axis.
std::map<std::string, std::vector<Channel>> MeasureChannels(const Patient& patient,
                                                            const std::map<std::string, int>& axes);

// The least range that holds them all.
runtime::Range HullOf(const std::vector<runtime::Range>& ranges);

// The most by which a channel may be raised, with room left for other inputs. `share_of` tells how
// much of the available range some values fill. It is at least 1.
double MostFactor(const Channel& channel, const std::function<double(runtime::Range)>& share_of);

}  // namespace assay::analysis
