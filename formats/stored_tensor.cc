#include "formats/stored_tensor.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "base/types.h"

namespace assay::formats {
namespace {

std::vector<std::string> LikelyCauses(const TensorType& expected, uint64_t found) {
  const uint64_t bytes = ByteCountOf(expected);
  if (found == 0 || bytes == 0) return {};
  const auto elements = static_cast<uint64_t>(ElementCount(expected.shape));
  std::vector<std::string> causes;
  for (const auto& [size, names] : {std::pair{1U, "8-bit (quantized)"},
                                    {2U, "16-bit (float16 or quantized)"},
                                    {4U, "32-bit"},
                                    {8U, "64-bit (NumPy's default)"}}) {
    if (found == elements * size) causes.push_back(fmt::format("{} elements", names));
  }
  const Shape& shape = expected.shape;
  if (const uint64_t item = shape.empty() ? bytes : bytes / shape[0]; found % item == 0) {
    causes.push_back(fmt::format("a batch of {}", found / item));
  }
  if (shape.size() >= 3 && found > bytes && found % (bytes / shape[1]) == 0) {
    const uint64_t channels = found / (bytes / shape[1]);
    if (channels % 4 == 0 && channels < static_cast<uint64_t>(shape[1]) + 32) {
      causes.push_back(
          fmt::format("a packed layout that pads {} channels to {}", shape[1], channels));
    }
  }
  if (causes.empty() && found < bytes)
    causes.emplace_back("a file that is cut short, or a smaller shape");
  if (causes.empty() && found - bytes <= 256) causes.emplace_back("a header before the data");
  return causes;
}

}  // namespace

std::string ByteCountProblem(const TensorType& expected, uint64_t found) {
  const std::vector<std::string> causes = LikelyCauses(expected, found);
  return fmt::format("expected {} bytes for {}, found {}{}{}", ByteCountOf(expected),
                     TypeText(expected), found, causes.empty() ? "" : "; that fits ",
                     Join(causes, ", or "));
}

Tensor StoredTensor::Load() const {
  ASSAY_REQUIRE(type.has_value(), "{} is a raw file, so its type and shape must be given", origin);
  return WithErrorContext(origin, [&] {
    Tensor tensor(type->type, type->shape);
    open()(0, tensor.byte_size(), tensor.mutable_bytes());
    for (int64_t i = 0; type->type == DataType::kBool && i < tensor.size(); ++i) {
      tensor.mutable_bytes()[i] = tensor.bytes()[i] != std::byte{0} ? std::byte{1} : std::byte{0};
    }
    return tensor;
  });
}

StoredTensor StoredTensor::As(const TensorType& given) const {
  ASSAY_REQUIRE(ByteCountOf(given) == byte_count, "{}: {}", origin,
                ByteCountProblem(given, byte_count));
  StoredTensor typed = *this;
  typed.type = given;
  return typed;
}

StoredTensor StoredBytes(std::string name, std::string origin, std::string_view bytes) {
  StoredTensor stored = StoredInMemory(
      std::move(name), std::move(origin),
      Tensor::FromBytes(DataType::kUint8, {std::ssize(bytes)}, bytes.data(), bytes.size()));
  stored.type.reset();
  return stored;
}

StoredTensor StoredInMemory(std::string name, std::string origin, const Tensor& tensor) {
  const ByteReader read = [tensor](uint64_t offset, size_t count, std::byte* to) {
    std::copy_n(tensor.bytes() + offset, count, to);
  };
  return {std::move(name), std::move(origin), TypeOf(tensor), tensor.byte_size(),
          [read] { return read; }};
}

StoredTensor ByteSwapped(StoredTensor stored, size_t size) {
  stored.open = [open = stored.open, size]() -> ByteReader {
    return [read = open(), size](uint64_t offset, size_t count, std::byte* to) {
      read(offset, count, to);
      for (size_t i = 0; i < count; i += size) std::reverse(to + i, to + i + size);
    };
  };
  return stored;
}

StoredTensor StoredRaw(const fs::path& path) {
  // Opened anew for each use, so that a folder of thousands needs few descriptors.
  const auto open = [path]() -> ByteReader {
    return [file = InputFile(path)](uint64_t offset, size_t count, std::byte* to) {
      file.Read(offset, count, to);
    };
  };
  return {"", PathText(path), std::nullopt, InputFile(path).size(), open};
}

StoredTensor StoredPart(const StoredTensor& whole, uint64_t offset, const TensorType& type) {
  const uint64_t bytes = ByteCountOf(type);
  const uint64_t left = whole.byte_count - std::min(offset, whole.byte_count);
  ASSAY_REQUIRE(bytes <= left, "the data is cut short: expected {} bytes for {}, found {}", bytes,
                TypeText(type), left);
  const auto open = [open_whole = whole.open, offset]() -> ByteReader {
    return [read = open_whole(), offset](uint64_t at, size_t count, std::byte* to) {
      read(offset + at, count, to);
    };
  };
  return {whole.name, whole.origin, type, bytes, open};
}

}  // namespace assay::formats
