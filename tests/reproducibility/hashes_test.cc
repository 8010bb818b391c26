#include <gtest/gtest.h>

#include <fstream>

#include "assay/assay.h"
#include "kernels/simd/isa.h"

namespace assay::test {
namespace {

// As `assay run MODEL --random 1`.
std::string HashOfOutput(const Model& model, const Machine& machine) {
  TensorMap inputs;
  for (const TensorInfo& input : model.inputs()) {
    inputs[input.name] = RandomInput(input.type.value(), input.shape.value(), 1, input.name);
  }
  return Sha256(Executor(model, {.machine = machine}).Run(inputs).begin()->second);
}

TEST(PinnedHashes, HoldOnEachInstructionSetAndThreadCount) {
  const std::filesystem::path root = ASSAY_SOURCE_DIR;
  std::ifstream list(root / "tests/reproducibility/hashes.txt");
  int models = 0;
  for (std::string file, hash; list >> file >> hash; ++models) {
    for (const kernels::Isa isa : kernels::UsableIsas()) {
      for (const int threads : {1, 2}) {
        const Machine machine{threads, std::string(IsaName(isa))};
        EXPECT_EQ(HashOfOutput(Model::Load(root / file), machine), hash)
            << file << " on " << machine.isa;
      }
    }
  }
  EXPECT_GT(models, 0);
}

}  // namespace
}  // namespace assay::test
