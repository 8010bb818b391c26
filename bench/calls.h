#pragma once

namespace assay::bench {

// A run so small that the interface takes most of its time, from C++ and from C.
void RegisterCalls();

}  // namespace assay::bench
