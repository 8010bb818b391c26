#include "kernels/grid_sample/planar.h"

#include <algorithm>
#include <bit>

#include "base/shape.h"
#include "kernels/grid_sample/planar_routines.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kMostChannels = 4;      // More fill the vectors of a channels-last copy.
constexpr int64_t kToleratedShare = 256;  // One refined output in this many points.

bool Suits(const Sampler& sampler, int64_t points) {
  const Shape& shape = sampler.x.shape();
  const SamplingRules& rules = sampler.rules;
  const auto has_vectors = [](DataType type) {
    return type == DataType::kFloat32 || type == DataType::kFloat16;
  };
  return has_vectors(sampler.x.type()) && has_vectors(sampler.grid.type()) &&
         rules.mode == SamplingRules::Mode::kLinear && !rules.clamps_point &&
         rules.padding != SamplingRules::Padding::kReflection && points >= kMaxLanes &&
         shape.size() == 4 && shape[1] <= kMostChannels && std::min(shape[2], shape[3]) >= 2 &&
         std::max(shape[2], shape[3]) <= kLongestPlanarAxis && shape[2] * shape[3] <= INT32_MAX;
}

}  // namespace

bool TryPlanar(const Sampler& sampler, int64_t image, Tensor& out, Context& context) {
  const int64_t points = out.shape()[2];
  if (!Suits(sampler, points)) return false;
  const Shape& shape = sampler.x.shape();
  const Planes planes{out.type(),
                      sampler.grid.type(),
                      ElementAt(sampler.x, image * ElementCount(shape, 1, 4)),
                      shape[1],
                      shape[2],
                      shape[3],
                      sampler.rules.align_corners,
                      sampler.rules.padding == SamplingRules::Padding::kZeros};
  const auto result_at = [&](int64_t channel, int64_t point) {
    return MutableElementAt(out, (image * planes.channels + channel) * points + point);
  };
  const auto sample = RoutinesFor<PlanarRoutines>(context.isa).sample;
  std::atomic<bool> declined = false;
  const int64_t count = std::min<int64_t>(points, kPlanarPoints);
  const int64_t blocks = points / count;
  const auto compute = [&](int64_t first, int64_t last) {
    // The last block overlaps the one before, so one thread takes both.
    const int64_t end = last == blocks ? points : last * kPlanarPoints;
    int64_t allowance = 16 * kToleratedShare;
    for (int64_t next = first * kPlanarPoints; next < end && !declined; next += kPlanarPoints) {
      const int64_t point = std::min(next, end - count);
      uint64_t open[kMostChannels];
      sample(planes, ElementAt(sampler.grid, 2 * (image * points + point)), static_cast<int>(count),
             result_at(0, point), points, open);
      allowance += kPlanarPoints;
      for (int64_t channel = 0; channel < planes.channels; ++channel) {
        allowance -= std::popcount(open[channel]) * kToleratedShare;
        for (uint64_t rest = open[channel]; rest != 0 && allowance >= 0; rest &= rest - 1) {
          const int64_t p = point + std::countr_zero(rest);
          sampler.Refine(image, channel, p, result_at(channel, p), context);
        }
      }
      if (allowance < 0) declined = true;
    }
  };
  ParallelFor(context, blocks, 128, std::cref(compute));
  return !declined;
}

}  // namespace assay::kernels
