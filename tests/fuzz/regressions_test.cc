#include <gtest/gtest.h>

#include "formats/file.h"
#include "tests/fuzz/targets.h"

namespace assay::fuzz {
namespace {

// Each file, named TARGET-WHAT, once crashed its target, hung it or escaped its error handling.
TEST(FuzzRegressions, EndInAResultOrAnError) {
  int count = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(ASSAY_SOURCE_DIR "/tests/fuzz/regressions")) {
    const std::string name = entry.path().filename();
    EXPECT_NO_THROW(Feed(name.substr(0, name.find('-')), formats::ReadFile(entry.path()))) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace assay::fuzz
