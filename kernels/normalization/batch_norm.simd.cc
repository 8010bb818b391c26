#include "kernels/normalization/batch_norm_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// The slope is within 2.5u (a sum under a root, the root, a division) and d = x - mean within u.
// The product adds u, the sum u |y| and the settle test 2u |y|. With |y| <= |d slope| + |bias|
// that makes 7.5u |d slope| + 3u |bias|. A nonzero slope lies between 2^-214 and 2^203, so
// nothing underflows or overflows. The bias is never -0, and so neither is y.
Estimate EstimateOf(Vec x, const ChannelMap& map) {
  const Vec d = x - Vec(map.mean);
  return {MulAdd(d, Vec(map.slope), Vec(map.bias)),
          MulAdd(Abs(d), Vec(__builtin_fabs(map.slope) * (8 * kRoundoff)),
                 Vec(__builtin_fabs(map.bias) * (4 * kRoundoff)))};
}

// Whether a float64 number is at least 2^16 of its last places from a midpoint of normal Ts.
template <class T>
Mask IsFarFromMidpoint(Vec v) {
  constexpr uint64_t kMidpoint = uint64_t{1} << (std::is_same_v<T, float> ? 28 : 41);
  constexpr uint64_t kMargin = 1 << 16;
  return FromBits((ToBits(v) + (kMidpoint + kMargin)) & (2 * kMidpoint - 2 * kMargin)) > Vec(0.0);
}

// Saves a conversion and the radius. With b = |mean slope| + |bias|, the offset is within 4.5u b.
// The slope and the product add 3.5u |x slope| <= 3.5u (|y| + b), and the sum u |y|. Where
// |y| >= 2^-12 b, that 4.5u |y| + 8u b is about 2^15 u |y|, and a last place of y exceeds u |y|.
template <class T>
int NormalizeVectors(const T* x, int count, const ChannelMap map, T* to, int* unsettled) {
  const double b = __builtin_fabs(map.mean * map.slope) + __builtin_fabs(map.bias);
  const Vec slope(map.slope);
  const Vec offset(map.bias - map.mean * map.slope);
  const Vec smallest(b * 0x1p-12 + (std::is_same_v<T, float> ? 0x1p-125 : 0x1p-13));
  const Vec exact_zero(b == 0 ? 0 : kNan);
  int* list = unsettled;
  for (int next = 0; next < count; next += kLanes) {
    // The last vector overlaps the one before, so an element may be listed twice.
    const auto i = static_cast<int>(Least(next, count - kLanes));
    __builtin_prefetch(x + i + kWriteAhead);
    __builtin_prefetch(to + i + kWriteAhead, 1);
    const Vec y = MulAdd(LoadNarrow(x + i), slope, offset);
    const Mask settled = IsFarFromMidpoint<T>(y) & (Abs(y) > smallest);
    if (LaneBits(settled) == kAllLanes) [[likely]] {
      StoreNarrow(to + i, y);
    } else if (LaneBits(settled | IsNan(y) | (y == exact_zero)) == kAllLanes) {
      StoreNarrow(to + i, CanonicalNan(y));
    } else {
      const auto estimate_at = [&](int) { return EstimateOf(LoadNarrow(x + i), map); };
      for (int open = SettleRow(estimate_at, kLanes, {}, to + i, list); open > 0; --open)
        *list++ += i;
    }
  }
  return static_cast<int>(list - unsettled);
}

int Normalize(DataType type, const void* x, int count, const ChannelMap& given, void* to,
              int* unsettled) {
  const ChannelMap map = given;
  if (count >= kLanes && type == DataType::kFloat32) {
    return NormalizeVectors(static_cast<const float*>(x), count, map, static_cast<float*>(to),
                            unsettled);
  }
  if (count >= kLanes && type == DataType::kFloat16) {
    return NormalizeVectors(static_cast<const Float16*>(x), count, map, static_cast<Float16*>(to),
                            unsettled);
  }
  double widened[kBatchNormRow + kLanes];
  double spill[2 * kBatchNormRow];
  Store(widened + count, Vec(0.0));
  RowRoutines::For<kIsa>().widen(type, x, 1, count, widened);
  return Settle([&](int i) { return EstimateOf(Load(widened + i), map); }, count, {type}, to,
                unsettled, spill);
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
