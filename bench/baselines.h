#pragma once

namespace assay::bench {

// Ordinary float32 code from Eigen, built for the baseline instruction set.
void RegisterBaselines();

}  // namespace assay::bench
