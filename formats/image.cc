#include "formats/image.h"

#include "base/fail.h"
#include "base/memory.h"
#include "base/text.h"
#include "kernels/layout/copy.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_image.h>

namespace assay::formats {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";

std::vector<StoredTensor> FromInterleaved(const Tensor& pixels, const fs::path& path) {
  kernels::Context context;
  StoredTensor stored =
      StoredInMemory("", PathText(path), Dense(kernels::View(pixels).Permuted({2, 0, 1}), context));
  stored.is_image = true;
  return {stored};
}

int64_t TakeNumber(std::string_view& text, int64_t largest) {
  const auto skip_to = [&](size_t at) { text.remove_prefix(std::min(at, text.size())); };
  for (skip_to(text.find_first_not_of(kSpaces)); text.starts_with('#');
       skip_to(text.find_first_not_of(kSpaces))) {
    skip_to(text.find_first_of("\r\n"));
  }
  const std::string_view word = text.substr(0, text.find_first_of(kSpaces));
  const int64_t number = ParseInteger(word).value_or(-1);
  ASSAY_REQUIRE(number >= 0 && number <= largest, "expected a number up to {}, got {}", largest,
                Quoted(word.substr(0, 20)));
  skip_to(word.size() + 1);
  return number;
}

Tensor ParseNetpbm(std::string_view text) {
  const std::string_view magic = text.substr(0, 2);
  ASSAY_REQUIRE(magic == "P2" || magic == "P3" || magic == "P5" || magic == "P6",
                "expected a PGM or PPM image, but it starts with {}", Quoted(magic));
  text.remove_prefix(2);
  const int64_t width = TakeNumber(text, INT32_MAX);
  const Shape shape = {TakeNumber(text, INT32_MAX), width, magic == "P3" || magic == "P6" ? 3 : 1};
  const int64_t largest = TakeNumber(text, UINT16_MAX);
  const TensorType type{largest < 256 ? DataType::kUint8 : DataType::kUint16, shape};
  if (magic >= "P5")
    return ByteSwapped(StoredPart(StoredBytes("", "pixels", text), 0, type), SizeOf(type.type))
        .Load();
  std::vector<uint16_t> values;
  while (std::ssize(values) < ElementCount(shape)) values.push_back(TakeNumber(text, largest));
  return Tensor::From(shape, values);
}

}  // namespace

std::vector<StoredTensor> OpenImage(const fs::path& path) {
  const std::string file = ReadFile(path);
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(std::min<size_t>(file.size(), INT32_MAX));
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const auto require = [&](bool holds) {
    ASSAY_REQUIRE(holds, "{} is not a PNG or JPEG image that can be read: {}", PathText(path),
                  stbi_failure_reason());
  };
  require(stbi_info_from_memory(bytes, size, &width, &height, &stored_channels) != 0);
  WithErrorContext(PathText(path), [&] { RequireMemory(int64_t{width} * height, 16); });
  const int channels = stored_channels < 3 ? 1 : 3;
  const bool is_wide = stbi_is_16_bit_from_memory(bytes, size) != 0;
  const std::shared_ptr<void> pixels(
      is_wide ? static_cast<void*>(stbi_load_16_from_memory(bytes, size, &width, &height,
                                                            &stored_channels, channels))
              : stbi_load_from_memory(bytes, size, &width, &height, &stored_channels, channels),
      stbi_image_free);
  require(pixels != nullptr);
  return FromInterleaved(Tensor::Borrow(is_wide ? DataType::kUint16 : DataType::kUint8,
                                        {height, width, channels}, pixels.get(), pixels),
                         path);
}

std::vector<StoredTensor> OpenNetpbm(const fs::path& path) {
  const std::string file = ReadFile(path);
  return FromInterleaved(WithErrorContext(PathText(path), [&] { return ParseNetpbm(file); }), path);
}

}  // namespace assay::formats
