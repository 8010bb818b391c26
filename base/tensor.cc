#include "assay/tensor.h"

#include <cstring>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"

namespace assay {

Tensor::Tensor(DataType type, Shape shape)
    : type_(type),
      shape_(std::move(shape)),
      size_(ElementCount(shape_)),
      data_(Allocate(byte_size())) {}

Tensor Tensor::Borrow(DataType type, Shape shape, const void* data,
                      const std::shared_ptr<const void>& owner) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = ElementCount(shape);
  tensor.shape_ = std::move(shape);
  ASSAY_REQUIRE(data != nullptr || tensor.size_ == 0, "the data of a {} tensor is a null pointer",
                TypeText(TypeOf(tensor)));
  ASSAY_REQUIRE(reinterpret_cast<uintptr_t>(data) % SizeOf(type) == 0,
                "{} data must be aligned to {} bytes; copy it with Tensor::FromBytes", NameOf(type),
                SizeOf(type));
  tensor.data_ = {owner, static_cast<std::byte*>(const_cast<void*>(data))};
  return tensor;
}

Tensor Tensor::FromBytes(DataType type, Shape shape, const void* data, size_t byte_count) {
  const size_t expected = ByteCountOf({type, shape});
  ASSAY_REQUIRE(byte_count == expected, "expected {} bytes for {}, got {}", expected,
                TypeText({type, shape}), byte_count);
  Tensor tensor(type, std::move(shape));
  if (byte_count > 0) std::memcpy(tensor.mutable_bytes(), data, byte_count);
  return tensor;
}

Tensor Tensor::Reshaped(Shape shape) const {
  ASSAY_REQUIRE(ElementCount(shape) == size_, "cannot reshape {} ({} elements) to {} ({} elements)",
                ShapeText(shape_), size(), ShapeText(shape), ElementCount(shape));
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::Reinterpreted(DataType type) const {
  ASSAY_REQUIRE(SizeOf(type) == SizeOf(type_), "cannot reinterpret {} as {}: their widths differ",
                NameOf(type_), NameOf(type));
  Tensor result = *this;
  result.type_ = type;
  return result;
}

Tensor Tensor::Clone() const {
  return *this ? FromBytes(type_, shape_, bytes(), byte_size()) : Tensor();
}

void Tensor::RequireType(DataType wanted) const {
  ASSAY_REQUIRE(wanted == type_, "the tensor holds {}, not {}", NameOf(type_), NameOf(wanted));
}

}  // namespace assay
