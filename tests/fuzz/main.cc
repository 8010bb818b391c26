#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

// libFuzzer owns the flags, so scripts/fuzz names the target in the environment.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kTarget = std::getenv("ASSAY_FUZZ_TARGET");
  assay::fuzz::Feed(kTarget == nullptr ? "model" : kTarget,
                    {reinterpret_cast<const char*>(data), size});
  return 0;
}
