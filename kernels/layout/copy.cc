#include "kernels/layout/copy.h"

#include <cstring>

#include <array>
#include "base/fail.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/layout/block.h"
#include "kernels/layout/copy_routines.h"
#include "kernels/layout/walk.h"

namespace assay::kernels {
namespace {

constexpr int64_t kElementsPerTask = 1 << 15;

// Through this, copying floats as integers breaks no aliasing rule.
template <class Bits>
struct [[gnu::may_alias]] Element {
  Bits bits;
};

template <class T>
void CopyElements(const T* from, int64_t from_stride, int64_t count, T* to, int64_t to_stride) {
  if (to_stride != 1) {
    for (int64_t i = 0; i < count; ++i) to[i * to_stride].bits = from[i * from_stride].bits;
  } else if (from_stride == 1) {
    std::memcpy(to, from, count * sizeof(T));
  } else if (from_stride == 0) {
    const auto bits = from->bits;
    for (int64_t i = 0; i < count; ++i) to[i].bits = bits;
  } else if (from_stride == 2) {
    for (int64_t i = 0; i < count; ++i) to[i].bits = from[2 * i].bits;
  } else {
    for (int64_t i = 0; i < count; ++i) to[i].bits = from[i * from_stride].bits;
  }
}

// Two axes of a copy, cut into blocks, and an odometer over the blocks and the other axes.
class BlockCopy {
 public:
  // The second axis is the one along which the source is dense, if that makes a transposition.
  explicit BlockCopy(const Walk<2>& walk) {
    for (const auto& [length, strides] : walk.axes())
      axes_[rank_++] = {length, strides[0], strides[1]};
    if (rank_ == 1) axes_[rank_++] = {1, 0, 0};
    CopyAxis* const dense = std::ranges::find(&axes_[1], &axes_[rank_], 1, &CopyAxis::from_stride);
    const bool transposes = axes_[0].from_stride > 1 && dense != &axes_[rank_];
    if (transposes) {
      std::rotate(&axes_[1], dense, dense + 1);
    } else if (rank_ > 2 && axes_[1].length < 8 && axes_[2].length > axes_[1].length) {
      std::swap(axes_[1], axes_[2]);  // A call for each small block would take longer than it.
    }
    // The lines of a transposed block stay in the L1 cache until they are used up.
    const int64_t widest =
        transposes ? std::max<int64_t>(128, 4096 / axes_[1].length) : kElementsPerTask;
    block_[0] = std::min(axes_[0].length, widest);
    block_[1] =
        std::min(axes_[1].length, (axes_[0].length < 8 ? 4096 : kElementsPerTask) / block_[0]);
    for (int a = 0; a < rank_; ++a) {
      steps_[a] = a < 2 ? CeilDiv(axes_[a].length, block_[a]) : axes_[a].length;
      blocks_ *= steps_[a];
    }
  }

  void Run(size_t size, const std::byte* from, std::byte* to, Context& context) const {
    const auto copy = RoutinesFor<CopyRoutines>(context.isa).copy;
    const auto compute = [&](int64_t first, int64_t last) {
      std::array<int64_t, kMostAxes> at;  // NOLINT(cppcoreguidelines-pro-type-member-init)
      for (int64_t a = 0, rest = first; a < rank_; rest /= steps_[a++]) at[a] = rest % steps_[a];
      for (; first < last; ++first) {
        CopyAxis own[] = {axes_[0], axes_[1]};
        int64_t source = 0;
        int64_t target = 0;
        for (int a = 0; a < rank_; ++a) {
          const int64_t position = a < 2 ? at[a] * block_[a] : at[a];
          if (a < 2) own[a].length = std::min(block_[a], axes_[a].length - position);
          source += position * axes_[a].from_stride;
          target += position * axes_[a].to_stride;
        }
        const auto bytes = static_cast<int64_t>(size);
        copy(size, from + source * bytes, own[0], own[1], to + target * bytes);
        for (int a = 0; a < rank_ && ++at[a] == steps_[a]; ++a) at[a] = 0;
      }
    };
    ParallelFor(context, blocks_, kElementsPerTask / (block_[0] * block_[1]), std::cref(compute));
  }

 private:
  // An element count has 56 bits, so no more axes than that are longer than 1.
  static constexpr int kMostAxes = 58;

  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): only `rank_` of each are used.
  CopyAxis axes_[kMostAxes];
  int64_t steps_[kMostAxes];
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  int rank_ = 0;
  int64_t block_[2] = {};
  int64_t blocks_ = 1;
};

RowPicking PickingOf(const AxisMap& map, int64_t item_bytes, const std::byte* fill) {
  const auto count = std::ssize(map);
  RowPicking picking{item_bytes, map.data(), count, nullptr, count % 2 == 0, count, count};
  // Padding leaves one long run, around the middle.
  int64_t first = count / 2;
  int64_t last = first + 1;
  while (first > 0 && map[first - 1] >= 0 && map[first - 1] + 1 == map[first]) --first;
  while (last < count && map[last] == map[last - 1] + 1) ++last;
  if (map[first] >= 0 && last - first >= 8) {
    picking.run_first = first;
    picking.run_last = last;
  }
  for (int64_t i = 0; i < count && picking.doubles; ++i) picking.doubles = map[i] == i / 2;
  if (fill != nullptr && std::ranges::min(map) < 0) picking.fill = fill;
  return picking;
}

// Where up to `most` rows from `first` on start. `rows` is their map, or null if they keep their
// places. Stops at one that is filled, and returns how many it has listed.
int ListOffsets(int64_t corner, int64_t row_bytes, const int64_t* rows, int64_t first, int64_t most,
                int64_t* offsets) {
  int count = 0;
  for (; count < most; ++count) {
    const int64_t row = rows == nullptr ? first + count : rows[first + count];
    if (row < 0) break;
    offsets[count] = corner + row * row_bytes;
  }
  return count;
}

}  // namespace

void CopyRun(size_t element_size, const std::byte* from, int64_t from_stride, int64_t count,
             std::byte* to, int64_t to_stride) {
  WithBitsOfSize(element_size, [&]<class Bits>(Bits) {
    CopyElements(reinterpret_cast<const Element<Bits>*>(from), from_stride, count,
                 reinterpret_cast<Element<Bits>*>(to), to_stride);
  });
}

void Copy(const View& from, View to, Context& context) {
  ASSAY_ASSERT(ElementCount(to.shape) == 0 || SizeOf(from.type()) == SizeOf(to.type()));
  View stretched;
  const View& source = from.shape == to.shape ? from : stretched = from.BroadcastTo(to.shape);
  if (ElementCount(to.shape) == 0) return;
  const auto size = static_cast<int64_t>(SizeOf(to.type()));
  BlockCopy(Walk<2>({&source, &to}))
      .Run(size, source.tensor.bytes() + source.offset * size,
           to.tensor.mutable_bytes() + to.offset * size, context);
}

Tensor Dense(const View& view, Context& context) {
  const Walk<1> walk({&view});
  if (walk.IsOneRun() && walk.stride() == 1 && ElementCount(view.shape) == view.tensor.size()) {
    return view.tensor.Reshaped(view.shape);
  }
  Tensor dense(view.type(), view.shape);
  Copy(view, dense, context);
  return dense;
}

void GatherRun(size_t element_size, const std::byte* from, const int64_t* indices, int64_t count,
               const std::byte* fill, std::byte* to) {
  WithBitsOfSize(element_size, [&]<class Bits>(Bits) {
    const auto* source = reinterpret_cast<const Element<Bits>*>(from);
    const auto* outside = reinterpret_cast<const Element<Bits>*>(fill);
    auto* target = reinterpret_cast<Element<Bits>*>(to);
    for (int64_t i = 0; i < count; ++i)
      target[i] = *(indices[i] < 0 ? outside : source + indices[i]);
  });
}

void Remap(const Tensor& x, const std::vector<AxisMap>& maps, const Tensor& fill, Tensor& out,
           Context& context) {
  ASSAY_ASSERT(std::ssize(maps) == x.rank() && out.rank() == x.rank() && out.type() == x.type());
  if (out.size() == 0) return;
  // A row runs along the last mapped axis, and its items hold the axes after that.
  int axis = x.rank() - 1;
  while (axis >= 0 && maps[axis].empty()) --axis;
  if (axis < 0) return Copy(x, out, context);
  const Shape outer = SubShape(out.shape(), 0, axis);
  const Shape strides = RowMajorStrides(x.shape());
  const auto size = static_cast<int64_t>(SizeOf(x.type()));
  const int64_t item = ElementCount(out.shape(), axis + 1, out.rank());
  const int64_t length = out.shape()[axis] * item;
  const Tensor filled =
      fill && item > 1 ? Dense(View(fill.Reshaped({})).BroadcastTo({item}), context) : fill;
  const RowPicking picking = PickingOf(maps[axis], item * size, filled.bytes());
  const auto pick = RoutinesFor<CopyRoutines>(context.isa).pick;
  const auto index_at = [&](int a, int64_t place) {
    return maps[a].empty() ? place : maps[a][place];
  };

  // The threads share a long row, if it is the only one.
  if (axis == 0 && length > kElementsPerTask) {
    return ParallelFor(
        context, picking.count, kElementsPerTask / item, [&](int64_t first, int64_t last) {
          constexpr int64_t kStart = 0;
          const int64_t count = last - first;
          pick(x.bytes(), &kStart, 1,
               {item * size, picking.indices + first, count, picking.fill, false, count, count},
               out.mutable_bytes() + first * item * size);
        });
  }
  const int64_t* const rows = axis > 0 && !maps[axis - 1].empty() ? maps[axis - 1].data() : nullptr;
  const int64_t row_bytes = axis > 0 ? strides[axis - 1] * size : 0;
  ParallelFor(
      context, out.size() / length, kElementsPerTask / length, [&](int64_t first, int64_t last) {
        Shape position = Unravel(first, outer);
        int64_t offsets[kBlock];
        int count = 0;
        const auto flush = [&] {
          pick(x.bytes(), offsets, count, picking,
               out.mutable_bytes() + (first - count) * length * size);
          count = 0;
        };
        // Only the axis just before the row's changes from one row to the next.
        while (first < last) {
          int64_t corner = 0;
          for (int a = 0; a + 1 < axis && corner >= 0; ++a) {
            const int64_t index = index_at(a, position[a]);
            corner = index < 0 ? -1 : corner + index * strides[a];
          }
          const int64_t end = axis == 0 ? 1 : outer.back();
          for (int64_t place = axis == 0 ? 0 : position.back(); place < end && first < last;) {
            if (corner < 0 || (rows != nullptr && rows[place] < 0)) {
              flush();
              CopyRun(size, fill.bytes(), 0, length, out.mutable_bytes() + first++ * length * size);
              ++place;
              continue;
            }
            const int64_t most = std::min({end - place, last - first, int64_t{kBlock} - count});
            const int taken =
                ListOffsets(corner * size, row_bytes, rows, place, most, offsets + count);
            place += taken;
            first += taken;
            count += taken;
            if (count == kBlock) flush();
          }
          if (axis > 0) position.back() = end - 1;
          NextPosition(position, outer);
        }
        flush();
      });
}

Tensor Padded(const Tensor& x, const Shape& before, const Shape& after, const Tensor& fill,
              Context& context) {
  ASSAY_ASSERT(std::ssize(before) == x.rank() && std::ssize(after) == x.rank());
  Shape shape = x.shape();
  bool changes = false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = CheckedAdd(shape[axis], CheckedAdd(before[axis], after[axis]));
    changes |= before[axis] != 0 || after[axis] != 0;
  }
  if (!changes) return x;
  Tensor out(x.type(), shape);
  View from = x;
  View to = out;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const int64_t start = std::clamp<int64_t>(before[axis], 0, shape[axis]);
    const int64_t end = std::clamp(CheckedAdd(before[axis], x.shape()[axis]), start, shape[axis]);
    if (start > 0) Copy(fill.Reshaped({}), to.Sliced(axis, 0, start), context);
    if (end < shape[axis])
      Copy(fill.Reshaped({}), to.Sliced(axis, end, shape[axis] - end), context);
    if (start == end) return out;
    from = from.Sliced(axis, start - before[axis], end - start);
    to = to.Sliced(axis, start, end - start);
  }
  Copy(from, to, context);
  return out;
}

int64_t Reflect(int64_t index, int64_t length, bool on_elements) {
  ASSAY_ASSERT(length > 0);
  if (length == 1) return 0;
  const int64_t period = on_elements ? 2 * length - 2 : 2 * length;
  const int64_t phase = FloorMod(index, period);
  return phase < length ? phase : period - phase - (on_elements ? 0 : 1);
}

}  // namespace assay::kernels
