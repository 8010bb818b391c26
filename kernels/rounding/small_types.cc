#include "kernels/rounding/small_types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/fail.h"
#include "base/types.h"

namespace assay::kernels {
namespace {

using enum DataType;

constexpr int kBias = 1023;  // Of float64.

// Every small float but float8_e8m0fnu. Magnitudes are ordered as their codes are.
class Minifloat {
 public:
  explicit Minifloat(Target target)
      : info_(InfoOf(target.type)),
        sign_(1 << (info_.bits - 1)),
        has_one_zero_(target.type == kFloat8E4M3Fnuz || target.type == kFloat8E5M2Fnuz) {
    if (target.type == kFloat8E4M3Fn) largest_ = 0x7E, nan_ = beyond_ = 0x7F;
    if (target.type == kFloat8E5M2) largest_ = 0x7B, nan_ = 0x7E, beyond_ = 0x7C;
    if (has_one_zero_) nan_ = beyond_ = sign_;
    if (target.overflow == Overflow::kSaturate) beyond_ = largest_;
  }

  double Value(int code) const {
    const int magnitude = code & (sign_ - 1);
    if (has_one_zero_ && code == nan_) return NAN;
    if (magnitude > largest_ && (magnitude != beyond_ || beyond_ == nan_)) return NAN;
    const int binade = std::max((magnitude >> FractionBits()) - 1, 0);
    const double size = magnitude > largest_
                            ? INFINITY
                            : std::ldexp(magnitude - (binade << FractionBits()),
                                         info_.lowest_exponent + binade - FractionBits());
    return (code & sign_) != 0 ? -size : size;
  }

  // Beside a power of two whose last place is the type's, the sum rounds the magnitude to nearest
  // even, and counts those places in its low bits. A carry into the next binade gives its code.
  int Code(double value) const {
    if (std::isnan(value)) return nan_;
    const double size = std::min(std::abs(value), 0x1p20);
    const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - kBias,
                                  info_.lowest_exponent);
    const uint64_t shifter = static_cast<uint64_t>(exponent + kBias + 52 - FractionBits()) << 52;
    const uint64_t places =
        std::bit_cast<uint64_t>(size + std::bit_cast<double>(shifter)) - shifter;
    const int rounded =
        ((exponent - info_.lowest_exponent) << FractionBits()) + static_cast<int>(places);
    const int code = rounded > largest_ ? beyond_ : rounded;
    const bool is_unsigned = (has_one_zero_ && code == 0) || (code == nan_ && nan_ != largest_);
    return code | (std::signbit(value) && !is_unsigned ? sign_ : 0);
  }

 private:
  int FractionBits() const { return info_.precision - 1; }

  TypeInfo info_;
  int sign_;
  bool has_one_zero_;
  int largest_ = sign_ - 1;
  int nan_ = largest_;  // ONNX takes NaN to the largest number in a type without one.
  int beyond_ = largest_;
};

// float8_e8m0fnu. ONNX tests the range before it rounds.
class PowerOfTwo {
 public:
  explicit PowerOfTwo(Target target) : target_(target) {}

  static double Value(int code) { return code == kNan ? NAN : std::ldexp(1.0, code - 127); }

  int Code(double value) const {
    const double inside = std::clamp(value, 0x1p-127, 0x1p127);
    if (std::isnan(value) || (inside != value && target_.overflow != Overflow::kSaturate))
      return kNan;
    constexpr uint64_t kUnit = uint64_t{1} << 52;
    const uint64_t lift = target_.to_power_of_two == ToPowerOfTwo::kUp        ? kUnit - 1
                          : target_.to_power_of_two == ToPowerOfTwo::kNearest ? kUnit / 2
                                                                              : 0;
    return static_cast<int>((std::bit_cast<uint64_t>(inside) + lift) >> 52) - kBias + 127;
  }

 private:
  static constexpr int kNan = 0xFF;
  Target target_;
};

class SmallInteger {
 public:
  explicit SmallInteger(Target target)
      : target_(target),
        mask_((1 << InfoOf(target.type).bits) - 1),
        highest_((1 << InfoOf(target.type).precision) - 1) {}

  double Value(int code) const { return (code & highest_) - (code & mask_ & ~highest_); }

  int Code(double value) const {
    if (std::isnan(value)) return 0;
    // From 2^62 on, every float64 number is a multiple of each modulus.
    const double bounded = std::clamp(value, -0x1p62, 0x1p62);
    const auto whole = static_cast<int64_t>(
        target_.to_integer == ToInteger::kTruncate ? bounded : std::rint(bounded));
    const int64_t inside = std::clamp<int64_t>(whole, highest_ - mask_, highest_);
    if (target_.overflow == Overflow::kZero && inside != whole) return 0;
    return static_cast<int>((target_.overflow == Overflow::kWrap ? whole : inside) & mask_);
  }

 private:
  Target target_;
  int mask_;
  int highest_;
};

template <class Body>
void WithCodec(Target target, const Body& body) {
  ASSAY_ASSERT(IsSmall(target.type));
  if (target.type == kFloat8E8M0) return body(PowerOfTwo(target));
  if (IsFloat(target.type)) {
    body(Minifloat(target));
  } else {
    body(SmallInteger(target));
  }
}

}  // namespace

const double* ValuesOfCodes(DataType type) {
  static constexpr auto kPlace = [](DataType small) {
    return static_cast<int>(small) - static_cast<int>(kFloat8E4M3Fn);
  };
  static const auto kTables = [] {
    std::array<std::array<double, 256>, kPlace(kFloat6E3M2) + 1> tables{};
    for (const TypeInfo& info : AllTypes()) {
      if (!IsSmall(info.type)) continue;
      WithCodec({info.type}, [&](const auto& codec) {
        for (int code = 0; double& value : tables[kPlace(info.type)]) value = codec.Value(code++);
      });
    }
    return tables;
  }();
  ASSAY_ASSERT(IsSmall(type));
  return kTables[kPlace(type)].data();
}

void WidenSmall(DataType type, const void* from, int64_t stride, int64_t count, double* to) {
  const double* values = ValuesOfCodes(type);
  for (int64_t i = 0; i < count; ++i) to[i] = values[static_cast<const uint8_t*>(from)[i * stride]];
}

void NarrowSmall(Target target, const double* values, int64_t count, void* to) {
  WithCodec(target, [&](const auto codec) {
    for (int64_t i = 0; i < count; ++i) static_cast<uint8_t*>(to)[i] = codec.Code(values[i]);
  });
}

// Rounding is not monotonic where both overflows give NaN, so such ends settle nothing.
int SettleSmall(Target target, const double* estimates, const double* radii, int count, void* to,
                int* unsettled) {
  ASSAY_ASSERT(target.overflow == Overflow::kUsual || target.overflow == Overflow::kSaturate);
  const double* values = ValuesOfCodes(target.type);
  int open = 0;
  WithCodec(target, [&](const auto codec) {
    for (int i = 0; i < count; ++i) {
      const double radius = std::isfinite(estimates[i]) ? radii[i] : 0;
      const int code = codec.Code(estimates[i] - radius);
      static_cast<uint8_t*>(to)[i] = code;
      if (radius != 0 &&
          (std::isnan(radius + values[code]) || code != codec.Code(estimates[i] + radius)))
        unsettled[open++] = i;
    }
  });
  return open;
}

}  // namespace assay::kernels
