#include "base/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <vector>

#include "base/fail.h"

namespace assay {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kHugePage = 2 << 20;

uint64_t CgroupLimit() {
  uint64_t limit = UINT64_MAX;
  const auto lower_to = [&](const std::filesystem::path& file) {
    if (uint64_t bytes = 0; std::ifstream(file) >> bytes) limit = std::min(limit, bytes);
  };
  lower_to("/sys/fs/cgroup/memory/memory.limit_in_bytes");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::")) continue;
    std::filesystem::path folder = "/sys/fs/cgroup";
    lower_to(folder / "memory.max");
    for (const auto& part : std::filesystem::path(line.substr(3)).relative_path()) {
      folder /= part;
      lower_to(folder / "memory.max");
    }
  }
  return limit;
}

uint64_t MachineLimit() {
  static const uint64_t kLimit = [] {
    uint64_t limit = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
      if (rlimit cap{}; getrlimit(resource, &cap) == 0)
        limit = std::min<uint64_t>(limit, cap.rlim_cur);
    }
    return std::min(limit, CgroupLimit());
  }();
  return kLimit;
}

struct Block {
  void* memory;
  uint64_t bytes;
};

// Keeps large freed blocks, because faulting fresh pages in costs more than most kernels do.
class BlockPool {
 public:
  // Never destroyed: a tensor may outlive every static object.
  static BlockPool& Get() {
    static auto* const kPool = new BlockPool;
    return *kPool;
  }

  Block Take(uint64_t bytes) {
    if (bytes < kSmallest) return Fresh(bytes);
    const std::lock_guard lock(mutex_);
    const Block block = Reuse(bytes);
    if (block.memory != nullptr) live_ += block.bytes;
    peak_ = std::max(peak_, live_);
    return block;
  }

  void Give(Block block) {
    if (block.bytes < kSmallest) return std::free(block.memory);
    const std::lock_guard lock(mutex_);
    live_ -= block.bytes;
    idle_.push_back(block);
    idle_bytes_ += block.bytes;
    ShrinkTo(kMostIdle);
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    ShrinkTo(0);
    peak_ = live_;
  }

 private:
#ifdef ASSAY_SANITIZED
  static constexpr uint64_t kSmallest = UINT64_MAX;  // Reuse would hide faults.
#else
  static constexpr uint64_t kSmallest = 32 << 10;
#endif
  static constexpr uint64_t kMostIdle = 1 << 30;
  static constexpr uint64_t kAllowance = 48 << 20;
  static constexpr size_t kMostBlocks = 256;

  static Block Fresh(uint64_t bytes) {
    const uint64_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, std::max<uint64_t>(bytes, 1)) != 0) return {};
    if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
    return {memory, bytes};
  }

  Block Reuse(uint64_t bytes) {
    auto best = idle_.end();
    for (auto block = idle_.begin(); block != idle_.end(); ++block) {
      const bool fits = block->bytes >= bytes && block->bytes <= bytes + bytes / 2;
      if (fits && (best == idle_.end() || block->bytes <= best->bytes)) best = block;
    }
    if (best != idle_.end()) {
      const Block block = *best;
      idle_.erase(best);
      idle_bytes_ -= block.bytes;
      return block;
    }
    // Idle blocks may raise the footprint a quarter above the most that was ever in use.
    const uint64_t needed = live_ + bytes;
    const uint64_t peak = std::max(peak_, needed);
    const uint64_t footprint = std::min(peak + peak / 4 + kAllowance, MachineLimit() / 2);
    ShrinkTo(footprint - std::min(footprint, needed));
    return Fresh(bytes);
  }

  void ShrinkTo(uint64_t bytes) {
    while (idle_bytes_ > bytes || idle_.size() > kMostBlocks) {
      std::free(idle_.front().memory);
      idle_bytes_ -= idle_.front().bytes;
      idle_.erase(idle_.begin());
    }
  }

  std::mutex mutex_;
  std::vector<Block> idle_;  // Oldest first.
  uint64_t idle_bytes_ = 0;
  uint64_t live_ = 0;
  uint64_t peak_ = 0;
};

thread_local std::shared_ptr<MemoryBudget> current_budget;

[[noreturn]] void FailOverBudget(double bytes, const MemoryBudget& budget) {
  Fail(
      "{} of memory are needed, but the limit is {} and {} are in use; use smaller inputs or "
      "raise --max-memory",
      BytesText(bytes), BytesText(static_cast<double>(budget.limit)),
      BytesText(static_cast<double>(budget.used)));
}

}  // namespace

MemoryBudget::MemoryBudget(uint64_t limit_bytes)
    : limit(limit_bytes == 0 ? MachineLimit() : limit_bytes) {}

BudgetScope::BudgetScope(std::shared_ptr<MemoryBudget> budget) : previous_(std::move(budget)) {
  previous_.swap(current_budget);
}

BudgetScope::~BudgetScope() { previous_.swap(current_budget); }

const std::shared_ptr<MemoryBudget>& BudgetScope::Current() {
  static const auto kMachine = std::make_shared<MemoryBudget>(0);
  return current_budget ? current_budget : kMachine;
}

void RequireMemory(int64_t count, size_t size) {
  const MemoryBudget& budget = *BudgetScope::Current();
  const double bytes = static_cast<double>(count) * static_cast<double>(size);
  if (bytes + static_cast<double>(budget.used) > static_cast<double>(budget.limit)) {
    FailOverBudget(bytes, budget);
  }
}

std::shared_ptr<std::byte> Allocate(uint64_t bytes) {
  std::shared_ptr<MemoryBudget> budget = BudgetScope::Current();
  if (budget->used.fetch_add(bytes) + bytes > budget->limit || bytes > budget->limit) {
    budget->used -= bytes;
    FailOverBudget(static_cast<double>(bytes), *budget);
  }
  const Block block = BlockPool::Get().Take(bytes);
  if (block.memory == nullptr) {
    budget->used -= bytes;
    Fail("the system refused {} of memory; use smaller inputs",
         BytesText(static_cast<double>(bytes)));
  }
  return {static_cast<std::byte*>(block.memory), [block, bytes, budget](std::byte*) {
            BlockPool::Get().Give(block);
            budget->used -= bytes;
          }};
}

void ReleaseIdleMemory() { BlockPool::Get().Release(); }

std::string BytesText(double bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  std::string_view prefixes = "KMGTPE";
  for (bytes /= 1024; bytes >= 1024 && prefixes.size() > 1; bytes /= 1024)
    prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", bytes, prefixes.front());
}

}  // namespace assay
