#pragma once

#include <cstdint>

namespace assay::kernels {

// Elements that generic kernels handle at a time: a few arrays of them stay in the L1 cache.
constexpr int kBlock = 256;

// The length of the block that starts at `first`.
constexpr int BlockLength(int64_t first, int64_t end) {
  return end - first < kBlock ? static_cast<int>(end - first) : kBlock;
}

}  // namespace assay::kernels
