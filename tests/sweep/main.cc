// Checks the vectorised functions on every float32 input: assay_sweep [OPERATOR [STRIDE [ISA]]].
// libm screens each result, and MPFR decides where libm is near a midpoint or disagrees.

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <atomic>
#include <bit>
#include <cmath>

#include "runtime/exec/lone_node.h"
#include "runtime/ir/schema.h"
#include "tests/oracle/unary.h"

namespace {

uint32_t Bits(double value) {
  return std::bit_cast<uint32_t>(static_cast<float>(std::isnan(value) ? NAN : value));
}

int64_t Sweep(const oracle::UnaryFunction& function, int64_t stride, assay::kernels::Isa isa) {
  constexpr int64_t kChunk = 1 << 16;
  const assay::runtime::Node node{
      .op_type = function.op_type,
      .outputs = {"y"},
      .attributes = assay::runtime::ParseAttributes(function.op_type, function.attributes)};
  std::atomic<int64_t> checked = 0;
  std::atomic<int64_t> by_mpfr = 0;
  std::atomic<int64_t> wrong = 0;
  tbb::parallel_for(int64_t{0}, int64_t{1} << 32, kChunk * stride, [&](int64_t first) {
    std::vector<float> inputs(kChunk);
    for (int64_t i = 0; i < kChunk; ++i)
      inputs[i] = std::bit_cast<float>(static_cast<uint32_t>(first + i * stride));
    const assay::Tensor outputs = RunNode(node, {assay::Tensor::From({kChunk}, inputs)}, isa)[0];
    for (size_t i = 0;
         const uint32_t got : outputs.Reinterpreted(assay::DataType::kUint32).values<uint32_t>()) {
      const double x = inputs[i++];
      const double screen = function.screen(x);
      if (!std::isinf(x) && got == Bits(screen * (1 - 0x1p-40)) &&
          got == Bits(screen * (1 + 0x1p-40)))
        continue;
      ++by_mpfr;
      const double want = Apply(function, x, assay::DataType::kFloat32);
      if (got != Bits(want) && ++wrong <= 10)
        fmt::print("{}({:a}): expected {:a}, got {:a}\n", function.op_type, x, want,
                   std::bit_cast<float>(got));
    }
    checked += kChunk;
  });
  fmt::print("{} {}: {} inputs, {} decided by MPFR, {} wrong\n", function.op_type,
             function.attributes, checked.load(), by_mpfr.load(), wrong.load());
  std::fflush(stdout);
  return wrong;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view only = argc > 1 ? argv[1] : "all";
  int64_t swept = 0;
  int64_t wrong = 0;
  for (const oracle::UnaryFunction& function : oracle::UnaryFunctions()) {
    if (function.screen == nullptr || (only != "all" && only != function.op_type)) continue;
    wrong += Sweep(function, argc > 2 ? std::max(1, std::stoi(argv[2])) : 1,
                   assay::kernels::IsaNamed(argc > 3 ? argv[3] : ""));
    ++swept;
  }
  return swept > 0 && wrong == 0 ? 0 : 1;
}
