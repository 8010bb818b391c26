#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/shape.h"
#include "formats/file.h"

namespace assay::formats {

// Reads `count` bytes from `offset` on. Reading forwards is cheapest.
using ByteReader = std::function<void(uint64_t offset, size_t count, std::byte* to)>;

// A tensor in a file, which is read only when and as far as it is needed.
struct StoredTensor {
  std::string name;                // Empty if the file has none.
  std::string origin;              // The file, for messages.
  std::optional<TensorType> type;  // A raw file has none.
  uint64_t byte_count = 0;
  // Gives row-major, little-endian bytes.
  std::function<ByteReader()> open;
  bool is_image =
      false;  // Pixels as [channels, height, width], which a model cannot take as they are.
  bool is_flat = false;   // The file gives the elements but not their shape.
  double print_rtol = 0;  // How far printing may have moved a value of a text dump.
  double print_atol = 0;

  // Needs a type.
  Tensor Load() const;
  // Fails unless the byte count fits.
  StoredTensor As(const TensorType& given) const;
};

// The tensors of one run of a model.
struct Sample {
  std::string label;
  std::vector<StoredTensor> tensors;
};

StoredTensor StoredInMemory(std::string name, std::string origin, const Tensor& tensor);
// A copy of the bytes, with no type.
StoredTensor StoredBytes(std::string name, std::string origin, std::string_view bytes);
// The whole file, with no type.
StoredTensor StoredRaw(const fs::path& path);
// The part of `whole` that starts at `offset`.
StoredTensor StoredPart(const StoredTensor& whole, uint64_t offset, const TensorType& type);

// The same elements, read from big-endian bytes.
StoredTensor ByteSwapped(StoredTensor stored, size_t size);

// "expected ... bytes for ..., found ...", with the likely cause.
std::string ByteCountProblem(const TensorType& expected, uint64_t found);

}  // namespace assay::formats
