#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace assay {

// A cap on the bytes that are allocated at one time.
struct MemoryBudget {
  // Zero stands for what the machine, its cgroup and the process's own limits allow.
  explicit MemoryBudget(uint64_t limit_bytes);
  const uint64_t limit;
  std::atomic<uint64_t> used = 0;
};

// Charges this thread's allocations to a budget while it lives.
class BudgetScope {
 public:
  explicit BudgetScope(std::shared_ptr<MemoryBudget> budget);
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;
  ~BudgetScope();

  static const std::shared_ptr<MemoryBudget>& Current();

 private:
  std::shared_ptr<MemoryBudget> previous_;
};

// Fails unless the current budget has room for `count` items of `size` bytes. For memory that does
// not come from Allocate.
void RequireMemory(int64_t count, size_t size);

// Uninitialised memory, aligned to a cache line and charged to the current budget.
std::shared_ptr<std::byte> Allocate(uint64_t bytes);

// "1.5 GiB".
std::string BytesText(double bytes);

// Vector loops may run this far past the end of a Scratch array.
constexpr size_t kOverrunBytes = 64;

// An uninitialised working array.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(int64_t count) : memory_(Allocate(count * sizeof(T) + kOverrunBytes)) {}
  T* data() const { return reinterpret_cast<T*>(memory_.get()); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  std::shared_ptr<std::byte> memory_;
};

}  // namespace assay
