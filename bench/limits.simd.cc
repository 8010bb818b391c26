#include "bench/limits.h"
#include "kernels/simd/vec.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

double MultiplyAdd(int64_t rounds, double* result) {
  constexpr int kChains = 12;
  Vec chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = Vec(*result + i);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vec& chain : chains) chain = MulAdd(chain, Vec(0.999), Vec(0.001));
  }
  for (const Vec& chain : chains) *result += SumOfLanes(chain) * 1e-3;
  return 2.0 * kChains * kLanes * static_cast<double>(rounds);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const LimitRoutines& LimitRoutines::For() {
  static constexpr LimitRoutines kRoutines = {ASSAY_ISA::MultiplyAdd};
  return kRoutines;
}
template const LimitRoutines& LimitRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
