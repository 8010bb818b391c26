#pragma once

// Data movement. It keeps every bit, and depends only on the size of an element.

#include "kernels/context.h"
#include "kernels/layout/view.h"

namespace assay::kernels {

void CopyRun(size_t element_size, const std::byte* from, int64_t from_stride, int64_t count,
             std::byte* to, int64_t to_stride = 1);

// Broadcasts `from` to the shape of `to`, and writes it there.
void Copy(const View& from, View to, Context& context);

// The view's elements as a dense tensor: the tensor itself, if the view is all of it in order.
Tensor Dense(const View& view, Context& context);

// to[i] = from[indices[i]], or `fill` where the index is negative.
void GatherRun(size_t element_size, const std::byte* from, const int64_t* indices, int64_t count,
               const std::byte* fill, std::byte* to);

// An axis as a list of source positions, -1 for the fill value. Empty keeps the axis whole.
using AxisMap = std::vector<int64_t>;

// out[i, j, ...] = x[maps[0][i], maps[1][j], ...]. `fill` is a scalar, needed only with a -1.
void Remap(const Tensor& x, const std::vector<AxisMap>& maps, const Tensor& fill, Tensor& out,
           Context& context);

// `x` with `before` and `after` elements of `fill` along each axis. Negative amounts crop.
Tensor Padded(const Tensor& x, const Shape& before, const Shape& after, const Tensor& fill,
              Context& context);

// Where position `index` of an endlessly mirrored axis lies. The mirrors stand on the first and
// last element if `on_elements`, else half a step outside them.
int64_t Reflect(int64_t index, int64_t length, bool on_elements);

}  // namespace assay::kernels
