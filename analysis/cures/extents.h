#pragma once

// How far each channel's values reach, and how much further they may reach on other inputs.

#include "analysis/cures/cures.h"

namespace assay::analysis {

// A channel's range in each sample.
using ChannelRanges = std::vector<runtime::Range>;

// For each of these tensors, by the index along the given axis.
std::map<std::string, std::vector<ChannelRanges>> MeasureChannels(
    const Patient& patient, const std::map<std::string, int>& axes);

// The least range that holds them all.
runtime::Range HullOf(const ChannelRanges& ranges);

// How many times larger than the largest of its peaks, one for each sample, a channel may become.
double HeadroomFor(const std::vector<double>& peaks);

// No channel is raised by more.
constexpr double kLargestFactor = 0x1p16;

}  // namespace assay::analysis
