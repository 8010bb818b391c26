#pragma once

// Tensors from other libraries' memory and element types.

#include "assay/error.h"
#include "assay/tensor.h"

namespace assay {

// On Arm, GCC before 13 has the type in C alone.
#if defined(__FLT16_MANT_DIG__) && (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
#define ASSAY_HAS_FLOAT16
/// Lets Tensor::Borrow, Tensor::From and values() take the compiler's own half type.
template <>
constexpr DataType DataTypeOf<_Float16>() {
  return DataType::kFloat16;
}
#endif

/// Elements at any strides, counted in elements. They are borrowed if they are row-major and
/// aligned, as by Tensor::Borrow, and else copied.
ASSAY_API Tensor FromStrided(DataType type, const Shape& shape, const Shape& strides,
                             const void* data, const std::shared_ptr<const void>& owner = nullptr);

/// The type that a DLDataType stands for. Throws Error if assay has none.
ASSAY_API DataType DlpackType(int code, int bits, int lanes);

/// From a DLTensor in the host's memory. It is a template so that assay needs no dlpack.h.
template <class DlTensor>
Tensor FromDlpack(const DlTensor& tensor, const std::shared_ptr<const void>& owner = nullptr) {
  // kDLCPU, and the pinned and managed memory of CUDA and ROCm.
  const int device = static_cast<int>(tensor.device.device_type);
  if (device != 1 && device != 3 && device != 11 && device != 13) {
    throw Error("the tensor is on a device of DLPack type " + std::to_string(device) +
                "; copy it to the CPU first");
  }
  const DataType type = DlpackType(tensor.dtype.code, tensor.dtype.bits, tensor.dtype.lanes);
  const Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  const void* data = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  if (tensor.strides == nullptr) return Tensor::Borrow(type, shape, data, owner);
  return FromStrided(type, shape, Shape(tensor.strides, tensor.strides + tensor.ndim), data, owner);
}

}  // namespace assay
