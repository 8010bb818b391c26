#include "tests/oracle/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace oracle {
namespace {

using enum DataType;

struct Format {
  int bits;
  int lowest;  // The exponent of the smallest subnormal.
  int highest;
};

Format FormatOf(DataType type) {
  if (type == kFloat16) return {11, -24, 15};
  if (type == kBfloat16) return {8, -133, 127};
  return type == kFloat32 ? Format{24, -149, 127} : Format{53, -1074, 1023};
}

double SignOrSpecial(const Number& x) { return x.special != 0 ? x.special : sgn(x.finite); }

mpq_class PowerOfTwo(int exponent) {
  return exponent >= 0 ? mpq_class(mpq_class(1) << exponent) : mpq_class(1) >> -exponent;
}

uint16_t HalfBits(double value) {
  if (std::isnan(value)) return 0x7E00;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return sign | 0x7C00;
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  return sign |
         (((exponent + 14) << 10) + static_cast<int>(std::ldexp(std::abs(value), 10 - exponent)));
}

double HalfValue(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double size =
      exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                     : std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  return bits >= 0x8000 ? -size : size;
}

template <class T>
T Raw(const Tensor& tensor, int64_t index) {
  T value;
  std::memcpy(&value, tensor.bytes() + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace

Number::Number(double value)
    : finite(std::isfinite(value) ? value : 0), special(std::isfinite(value) ? 0 : value) {}

Number operator+(const Number& a, const Number& b) {
  return a.special != 0 || b.special != 0 ? Number(a.special + b.special)
                                          : Number(mpq_class(a.finite + b.finite));
}

Number operator*(const Number& a, const Number& b) {
  return a.special != 0 || b.special != 0 ? Number(SignOrSpecial(a) * SignOrSpecial(b))
                                          : Number(mpq_class(a.finite * b.finite));
}

mpq_class Ratio(int64_t numerator, int64_t denominator) {
  return mpq_class(numerator) / denominator;
}

int64_t Floor(const mpq_class& x) {
  mpz_class whole;
  mpz_fdiv_q(whole.get_mpz_t(), x.get_num_mpz_t(), x.get_den_mpz_t());
  return whole.get_si();
}

int64_t NearestEven(const mpq_class& x) {
  const int64_t low = Floor(x);
  const int side = cmp(x - low, Ratio(1, 2));
  return side > 0 || (side == 0 && low % 2 != 0) ? low + 1 : low;
}

double Round(const Number& x, DataType type) {
  if (type == kUint8)
    return static_cast<double>(std::clamp<int64_t>(NearestEven(x.finite), 0, 255));
  if (x.special != 0 || x.finite == 0) return std::isnan(x.special) ? NAN : x.special;
  const Format format = FormatOf(type);
  const mpq_class size = abs(x.finite);
  auto exponent = static_cast<int>(mpz_sizeinbase(size.get_num_mpz_t(), 2) -
                                   mpz_sizeinbase(size.get_den_mpz_t(), 2));
  if (size < PowerOfTwo(exponent)) --exponent;
  const int last_place = std::max(exponent - format.bits + 1, format.lowest);
  const double rounded =
      std::ldexp(static_cast<double>(NearestEven(size / PowerOfTwo(last_place))), last_place);
  return std::copysign(rounded != 0 && std::ilogb(rounded) > format.highest ? INFINITY : rounded,
                       sgn(x.finite));
}

double Round(mpfr_srcptr x, DataType type) {
  if (mpfr_nan_p(x) != 0) return NAN;
  if (mpfr_regular_p(x) == 0 || std::abs(mpfr_get_exp(x)) > 2000) return mpfr_get_d(x, MPFR_RNDN);
  mpq_class exact;
  mpfr_get_q(exact.get_mpq_t(), x);
  return Round(exact, type);
}

double Element(const Tensor& tensor, int64_t index) {
  switch (tensor.type()) {
    case kFloat16:
      return HalfValue(Raw<uint16_t>(tensor, index));
    case kBfloat16:
      return std::bit_cast<float>(uint32_t{Raw<uint16_t>(tensor, index)} << 16);
    case kFloat32:
      return Raw<float>(tensor, index);
    case kUint8:
      return Raw<uint8_t>(tensor, index);
    default:
      return Raw<double>(tensor, index);
  }
}

Tensor TensorOf(DataType type, const Shape& shape, const std::vector<double>& values) {
  Tensor tensor(type, shape);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto single = std::bit_cast<uint32_t>(static_cast<float>(values[i]));
    const uint64_t bits = type == kFloat16    ? HalfBits(values[i])
                          : type == kBfloat16 ? single >> 16
                          : type == kFloat32  ? single
                          : type == kUint8    ? static_cast<uint64_t>(values[i])
                                              : std::bit_cast<uint64_t>(values[i]);
    std::memcpy(tensor.mutable_bytes() + i * SizeOf(type), &bits, SizeOf(type));
  }
  return tensor;
}

int64_t Count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t length : shape) count *= length;
  return count;
}

Shape PositionOf(int64_t index, const Shape& shape) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    position[axis] = index % shape[axis];
  return position;
}

}  // namespace oracle
