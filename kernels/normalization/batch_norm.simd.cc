#include "kernels/normalization/batch_norm_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// The slope is within 2.5u (a sum under a root, the root, a division) and d = x - mean within u.
// The product adds u, the sum u |y| and the settle test 2u |y|. With |y| <= |d slope| + |bias|
// that makes 7.5u |d slope| + 3u |bias|.
int Normalize(DataType type, const void* x, int count, const ChannelMap& map, void* to,
              int* unsettled) {
  const Vec mean(map.mean);
  const Vec slope(map.slope);
  const Vec bias(map.bias);
  const Vec slope_error = Abs(slope) * Vec(8 * kRoundoff);
  const Vec bias_error = Abs(bias) * Vec(4 * kRoundoff);
  const auto estimate = [=](Vec value) {
    const Vec d = value - mean;
    return Estimate{MulAdd(d, slope, bias), MulAdd(Abs(d), slope_error, bias_error)};
  };
  const auto in_registers = [&]<class T>(const T* from) {
    return SettleRow([=](int i) { return estimate(LoadNarrow(from + i)); }, count, {},
                     static_cast<T*>(to), unsettled);
  };
  if (count % kLanes == 0) {
    if (type == DataType::kFloat32) return in_registers(static_cast<const float*>(x));
    if (type == DataType::kFloat16) return in_registers(static_cast<const Float16*>(x));
  }
  double widened[kBatchNormRow + kLanes];
  double spill[2 * kBatchNormRow];
  Store(widened + count, Vec(0.0));
  RowRoutines::For<kIsa>().widen(type, x, 1, count, widened);
  return Settle([&](int i) { return estimate(Load(widened + i)); }, count, {type}, to, unsettled,
                spill);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const BatchNormRoutines& BatchNormRoutines::For() {
  static constexpr BatchNormRoutines kRoutines = {ASSAY_ISA::Normalize};
  return kRoutines;
}
template const BatchNormRoutines& BatchNormRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
