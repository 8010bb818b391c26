#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

namespace assay {

// Keeps freed pages for reuse, because faulting fresh ones in costs more than most kernels do. Idle
// ranges are split and joined, so blocks of any size share them.
class PagePool {
 public:
  // Idle pages never raise the footprint above `most_bytes`.
  explicit PagePool(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  // Aligned to a cache line. Null if the system refuses.
  std::byte* Take(uint64_t bytes);
  void Give(std::byte* block, uint64_t bytes);

 private:
  std::byte* TakeIdle(uint64_t bytes);
  bool Grow(uint64_t bytes);
  void AddIdle(std::byte* start, uint64_t bytes);
  void ShrinkTo(uint64_t bytes);

  const uint64_t most_bytes_;
  std::mutex mutex_;
  std::map<std::byte*, uint64_t> idle_;
  uint64_t idle_bytes_ = 0;
  uint64_t live_ = 0;
  uint64_t peak_ = 0;
};

}  // namespace assay
