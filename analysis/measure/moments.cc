#include "analysis/measure/moments.h"

#include <Eigen/Core>

#include <algorithm>
#include <array>
#include <bit>

#include "analysis/measure/elements.h"

namespace assay::analysis {
namespace {

// The members of Moments, in their order, as a vector to be summed.
constexpr int kTerms = sizeof(Moments) / sizeof(double);
using Terms = Eigen::Array<double, kTerms, 1>;
using Members = std::array<double, kTerms>;

Terms TermsOf(const Moments& moments) { return Terms(std::bit_cast<Members>(moments).data()); }

Moments MomentsOf(const Terms& terms) {
  Members members;
  Terms::Map(members.data()) = terms;
  return std::bit_cast<Moments>(members);
}

void AddElement(double golden, double other, double limit, Moments& sum) {
  const double error = std::abs(golden - other);
  if (!(error <= limit && error < INFINITY)) [[unlikely]] {
    sum.not_finite += std::isinf(Distance(golden, other)) ? 1 : 0;
    return;
  }
  const auto confident = static_cast<double>(std::max(golden, other) >= kConfidentScore);
  sum.count += 1;
  sum.signal += golden * golden;
  sum.noise += error * error;
  sum.zeros += static_cast<double>(golden == 0);
  sum.beyond_unit += static_cast<double>(std::max(-golden, golden - 1) > 0);
  sum.not_faint += static_cast<double>(std::max(std::abs(golden), std::abs(other)) >= kFaintScore);
  sum.confident += confident;
  sum.confident_noise += confident * error * error;
}

}  // namespace

Moments& Moments::operator+=(const Moments& other) {
  return *this = MomentsOf(TermsOf(*this) + TermsOf(other));
}

Moments Sum(std::span<const Moments> parts) {
  Moments sum;
  for (const Moments& part : parts) sum += part;
  return sum;
}

double PlainSqnr(std::span<const float> golden, std::span<const float> other) {
  // Eigen does not vectorise a sum over a cast, so each block is converted first.
  constexpr int64_t kBlock = 512;
  Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kBlock> x;
  Eigen::Matrix<double, Eigen::Dynamic, 1, 0, kBlock> y;
  double signal = 0;
  double noise = 0;
  for (int64_t first = 0; first < std::ssize(golden); first += kBlock) {
    const int64_t count = std::min(kBlock, std::ssize(golden) - first);
    x = Eigen::VectorXf::Map(&golden[first], count).cast<double>();
    y = Eigen::VectorXf::Map(&other[first], count).cast<double>();
    signal += x.squaredNorm();
    noise += (x - y).squaredNorm();
  }
  return Sqnr(signal, noise);
}

void AxisMoments::Add(int64_t first, std::span<const double> golden,
                      std::span<const double> other) {
  int64_t index = first / stride_ % std::ssize(moments_);
  int64_t run = stride_ - first % stride_;
  for (int64_t i = 0; i < std::ssize(golden); run = stride_) {
    Moments sum = moments_[index];
    for (const int64_t end = std::min(i + run, std::ssize(golden)); i < end; ++i)
      AddElement(golden[i], other[i], limit_, sum);
    moments_[index] = sum;
    if (++index == std::ssize(moments_)) index = 0;
  }
}

std::vector<int> ChannelAxes(const Shape& shape) {
  const auto rank = static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  if (axes.size() <= 1) return axes;
  // Channels are the second axis or the last. Where either may be, a long one holds positions.
  axes.clear();
  if (rank > 3 || (rank == 3 && (shape[1] < shape[2] || shape[1] < kSmallPart))) axes.push_back(1);
  if (rank != 4 || shape[3] < shape[1] || shape[3] < kSmallPart) axes.push_back(rank - 1);
  const bool is_last_likelier =
      rank == 3 || (rank == 4 && shape[1] == shape[2] && shape[2] != shape[3]);
  if (is_last_likelier) std::ranges::reverse(axes);
  return axes;
}

}  // namespace assay::analysis
