#include "base/page_pool.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/everywhere.h"

namespace assay::test {
namespace {

TEST(PagePool, BlocksNeverOverlapWhileRangesAreSplitJoinedAndReleased) {
  PagePool pool(/*most_bytes=*/2 << 20);
  Random random(1);
  std::span<std::byte> blocks[12];
  for (int step = 0; step < 612; ++step) {
    const int slot = step < 600 ? static_cast<int>(random.Between(0, 11)) : step - 600;
    std::span<std::byte>& block = blocks[slot];
    const auto mark = static_cast<std::byte>(slot + 1);
    ASSERT_EQ(std::count(block.begin(), block.end(), mark), std::ssize(block));
    if (!block.empty()) pool.Give(block.data(), block.size());
    if (step >= 600) continue;
    const auto bytes = static_cast<size_t>(random.Between(1, random.OneOf({70'000, 400'000})));
    block = {pool.Take(bytes), bytes};
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data()) % 64, 0);
    std::fill(block.begin(), block.end(), mark);
  }
}

}  // namespace
}  // namespace assay::test
