#include "kernels/resize/pixel_mix.h"

#include "kernels/resize/pixel_mix_routines.h"

namespace assay::kernels {

bool TryMixPixels(const Tensor& pixels, int64_t channels, const PixelTaps& rows,
                  const PixelTaps& columns, void* to, Context& context) {
  const auto table = [](const PixelTaps& taps) {
    return TapTable{taps.starts.data(), taps.sources.data(), taps.weights.data()};
  };
  const Shape& shape = pixels.shape();
  return RoutinesFor<PixelMixRoutines>(context.isa)
      .mix(pixels.type(),
           {pixels.bytes(), shape[1] * shape[2], shape[2], channels, table(rows),
            std::ssize(rows.starts) - 1, table(columns), std::ssize(columns.starts) - 1, to});
}

}  // namespace assay::kernels
