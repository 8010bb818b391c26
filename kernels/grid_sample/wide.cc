// The weights of a block of points serve every channel.

#include "kernels/grid_sample/wide.h"

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "kernels/formula/wide_weights.h"

namespace assay::kernels {

void InterpolateWide(const Sampler& sampler, int64_t image, Tensor& out, Context& context) {
  const WideMixRoutines& routines = RoutinesFor<WideMixRoutines>(context.isa);
  const int64_t channels = out.shape()[1];
  const int64_t points = out.shape()[2];
  const int64_t pixels = ElementCount(sampler.x.shape(), 2, sampler.x.rank());
  const int64_t taps = sampler.Taps();
  ParallelFor(context, points, kBlock, [&](int64_t first, int64_t last) {
    const Scratch<WideTap> table(taps);
    std::vector<Sampler::Term> terms;
    double results[kBlock];
    for (; first < last; first += kBlock) {
      context.ThrowIfCancelled();
      const int count = BlockLength(first, last);
      for (int p = 0; p < RoundUp(count, kMaxLanes); ++p) {
        if (p < count && !sampler.TryListTerms(image, first + p, terms))
          terms = {{0, {0, 0, INFINITY}}};
        terms.resize(taps);
        for (int64_t t = 0; t < taps; ++t) SetTerm(table[t], p, terms[t].pixel, terms[t].weight);
      }
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t plane = image * channels + channel;
        const bool has_open = routines.gather_and_settle(
            &sampler.x.values<double>()[plane * pixels], table.data(), taps, count, results);
        double* to = &out.mutable_values<double>()[plane * points + first];
        std::copy_n(results, count, to);
        for (int p = 0; has_open && p < count; ++p) {
          if (std::isnan(to[p])) sampler.Refine(image, channel, first + p, to + p, context);
        }
      }
    }
  });
}

}  // namespace assay::kernels
