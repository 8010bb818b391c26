#include <algorithm>
#include <cmath>

#include "base/types.h"
#include "kernels/pool/pool.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

// Where the input rows under one row of the result start in their plane, in ascending order.
Shape LinesUnder(int64_t row, const Shape& image, const Window& window) {
  const Shape outputs = OutputsOf(window);
  const Shape position = Unravel(row, SubShape(outputs, 0, static_cast<int>(image.size()) - 1));
  Shape lines = {0};
  for (size_t a = 0; a < position.size(); ++a) {
    Shape longer;
    for (const int64_t line : lines) {
      for (int64_t tap = 0; tap < window[a].taps; ++tap) {
        const int64_t source = window[a].Source(position[a], tap);
        if (source >= 0 && source < image[a]) longer.push_back((line + source) * image[a + 1]);
      }
    }
    lines = std::move(longer);
  }
  return lines;
}

// A float's bits match its window's maximum also if they are a NaN, or if both are zeros. For an
// integer both constants are all ones.
template <class Bits>
struct Matcher {
  Bits magnitude;
  Bits infinity;

  bool operator()(Bits value, Bits maximum) const {
    return (value == maximum) | ((value & magnitude) > infinity) |
           (((value | maximum) & magnitude) == 0);
  }
};

// Takes the taps backwards, so that the first match is written last.
template <class Bits>
void NoteMatches(const Bits* x, int64_t start, int64_t length, const WindowAxis axis,
                 const Bits* maxima, const Matcher<Bits> matches, int64_t* places) {
  for (int64_t tap = axis.taps - 1; tap >= 0; --tap) {
    const int64_t offset = axis.Source(0, tap);
    const int64_t first = offset >= 0 ? 0 : CeilDiv(-offset, axis.stride);
    const bool is_inside = axis.Source(axis.outputs - 1, tap) < length;
    const int64_t last = is_inside ? axis.outputs : CeilDiv(length - offset, axis.stride);
    for (int64_t i = first; i < last; ++i) {
      const int64_t place = start + offset + i * axis.stride;
      places[i] += (place - places[i]) & -int64_t{matches(x[place], maxima[i])};
    }
  }
}

}  // namespace

Tensor PlacesOf(const Tensor& maxima, const Tensor& x, const Window& window, Context& context) {
  Tensor out(DataType::kInt64, maxima.shape());
  if (out.size() == 0) return out;
  const Shape image = SubShape(x.shape(), 2, x.rank());
  const int64_t plane_size = ElementCount(image);
  const int64_t planes = x.shape()[0] * x.shape()[1];
  const WindowAxis& across = window.back();
  const int64_t rows = out.size() / planes / across.outputs;
  int64_t* const places = out.mutable_values<int64_t>().data();
  WithBitsOfSize(SizeOf(x.type()), [&]<class Bits>(Bits) {
    Matcher<Bits> matches{static_cast<Bits>(-1), static_cast<Bits>(-1)};
    if (IsFloat(x.type())) {
      matches.magnitude >>= 1;
      WriteDouble({x.type()}, INFINITY, &matches.infinity);
    }
    ParallelFor(context, rows, (1 << 14) / (planes * across.outputs),
                [&](int64_t row, int64_t last) {
                  for (; row < last; ++row) {
                    const Shape lines = LinesUnder(row, image, window);
                    for (int64_t plane = 0; plane < planes; ++plane) {
                      const int64_t first = (plane * rows + row) * across.outputs;
                      std::fill_n(places + first, across.outputs, -1);
                      for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
                        NoteMatches(reinterpret_cast<const Bits*>(x.bytes()),
                                    plane * plane_size + *line, image.back(), across,
                                    reinterpret_cast<const Bits*>(maxima.bytes()) + first, matches,
                                    places + first);
                      }
                    }
                  }
                });
  });
  return out;
}

}  // namespace assay::kernels
