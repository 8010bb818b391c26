#include "formats/layout.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "kernels/layout/copy.h"

namespace assay::formats {
namespace {

constexpr uint64_t kLargestLoaded = 64 << 20;

Tensor Rotated(const Tensor& x, int first_spatial) {
  if (x.rank() < 3) return x;
  Shape order = Iota(0, x.rank());
  std::rotate(order.begin() + 1, order.begin() + first_spatial, order.end());
  kernels::Context context;
  return Dense(kernels::View(x).Permuted(order), context);
}

// Reads the pixels that a range touches from each channel, and interleaves them.
void ReadInterleaved(const ByteReader& read, const TensorType& type, uint64_t offset, size_t count,
                     std::byte* to) {
  const auto size = static_cast<int64_t>(SizeOf(type.type));
  const int64_t channels = type.shape[1];
  const int64_t plane = ElementCount(type.shape, 2, static_cast<int>(type.shape.size()));
  for (auto at = static_cast<int64_t>(offset), end = at + static_cast<int64_t>(count); at < end;) {
    const int64_t pixel = at / (channels * size);
    const int64_t pixels = std::min(CeilDiv(end, channels * size) - pixel, plane - pixel % plane);
    Tensor part(type.type, {1, channels, pixels});
    for (int64_t c = 0; c < channels; ++c) {
      read(((pixel / plane * channels + c) * plane + pixel % plane) * size, pixels * size,
           part.mutable_bytes() + c * pixels * size);
    }
    const int64_t length = std::min(end, (pixel + pixels) * channels * size) - at;
    to = std::copy_n(ToChannelsLast(part).bytes() + at % (channels * size), length, to);
    at += length;
  }
}

}  // namespace

bool IsChannelsLast(const std::string& layout, std::string_view flag) {
  const std::string name = Lowercase(layout);
  ASSAY_REQUIRE(name.empty() || name == "nchw" || name == "nhwc",
                "expected {} nchw or nhwc, got {}", flag, Quoted(layout));
  return name == "nhwc";
}

Shape ChannelsLast(const Shape& shape) {
  Shape moved = shape;
  if (shape.size() >= 3) std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
  return moved;
}

Tensor ToChannelsLast(const Tensor& x) { return Rotated(x, 2); }
Tensor FromChannelsLast(const Tensor& x) { return Rotated(x, x.rank() - 1); }

StoredTensor ToChannelsLast(const StoredTensor& stored) {
  if (stored.type.value().shape.size() < 3) return stored;
  StoredTensor moved = stored;
  moved.type.value().shape = ChannelsLast(stored.type.value().shape);
  moved.open = [stored]() -> ByteReader {
    if (stored.byte_count <= kLargestLoaded)
      return StoredInMemory("", "", ToChannelsLast(stored.Load())).open();
    return
        [read = stored.open(), type = *stored.type](uint64_t offset, size_t count, std::byte* to) {
          ReadInterleaved(read, type, offset, count, to);
        };
  };
  return moved;
}

}  // namespace assay::formats
