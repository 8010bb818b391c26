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

  // Needs a type.
  Tensor Load() const;
  // Fails unless the byte count fits.
  StoredTensor As(const TensorType& given) const;
};

StoredTensor StoredInMemory(std::string name, std::string origin, const Tensor& tensor);
// The whole file, with no type.
StoredTensor StoredRaw(const fs::path& path);
// The part of `whole` that starts at `offset`.
StoredTensor StoredPart(const StoredTensor& whole, uint64_t offset, const TensorType& type);

// "expected ... bytes for ..., found ...", with the likely cause.
std::string ByteCountProblem(const TensorType& expected, uint64_t found);

}  // namespace assay::formats
