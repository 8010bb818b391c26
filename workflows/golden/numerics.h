#pragma once

// Identifies the arithmetic of this build, so that a data set's goldens are reused only if they
// would be computed in the same way again.

#include <string>

namespace assay::workflows {

// A hash of the source code that computes results, which the build works out.
std::string Numerics();

}  // namespace assay::workflows
