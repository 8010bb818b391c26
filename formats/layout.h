#pragma once

// Between ONNX's [batch, channels, spatial...] and channels-last. Ranks below 3 stay as they are.

#include "formats/stored_tensor.h"

namespace assay::formats {

// Reads the value of a layout flag: "nhwc", "nchw" or nothing.
bool IsChannelsLast(const std::string& layout, std::string_view flag);

Shape ChannelsLast(const Shape& shape);
Tensor ToChannelsLast(const Tensor& x);
Tensor FromChannelsLast(const Tensor& x);

// Reads a large tensor piece by piece.
StoredTensor ToChannelsLast(const StoredTensor& stored);

}  // namespace assay::formats
