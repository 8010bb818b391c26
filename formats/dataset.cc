#include "formats/dataset.h"

#include <zlib.h>

#include <algorithm>

#include "base/fail.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/given_files.h"
#include "formats/golden_reader.h"
#include "formats/golden_set.h"
#include "formats/tensor_file.h"

namespace assay::formats {
namespace {

// A folder without samples of its own has a folder for each class.
void ListSamples(const fs::path& folder, int depth, std::vector<fs::path>& files) {
  const size_t before = files.size();
  const std::vector<fs::path> entries = SortedEntries(folder);
  // Labels and notes often lie beside the samples, and so may their goldens.
  std::ranges::copy_if(entries, std::back_inserter(files),
                       [own = OwnFilesOfDataset(folder)](const fs::path& file) {
                         return !fs::is_directory(file) && !own.contains(file.filename()) &&
                                !IsAmong(ExtensionOf(file), ".txt .md .csv .db");
                       });
  const auto is_sample = [](const fs::path& file) {
    return IsAmong(ExtensionOf(file),
                   ".png .jpg .jpeg .pgm .ppm .npy .npz .pb .safetensors .raw .bin .dat");
  };
  if (depth == 0 || std::any_of(files.begin() + before, files.end(), is_sample)) return;
  std::vector<fs::path> inner;
  for (const fs::path& entry : entries) {
    if (fs::is_directory(entry) && !IsGolden(entry)) ListSamples(entry, depth - 1, inner);
  }
  if (inner.size() <= files.size() - before) return;
  // What lies beside class folders is a licence or a list of labels.
  files.resize(before);
  files.insert(files.end(), inner.begin(), inner.end());
}

Dataset OpenFolder(const fs::path& folder, FileOpener open) {
  std::vector<fs::path> files;
  ListSamples(folder, 2, files);
  std::ranges::for_each(files, NoteAsRead);
  std::vector<std::string> labels;
  for (const fs::path& file : files) labels.push_back(file.lexically_relative(folder));
  return {.size = std::ssize(files),
          .at =
              [=](int64_t index) {
                return Sample{labels[index], open(files[index])};
              },
          .labels = labels};
}

Dataset OfImages(const StoredTensor& bytes, int64_t count, int64_t first, int64_t stride,
                 const Shape& shape) {
  return {
      count, [=](int64_t index) {
        StoredTensor image = StoredPart(bytes, first + index * stride, {DataType::kUint8, shape});
        image.is_image = true;
        return Sample{fmt::format("image {}", index), {image}};
      }};
}

Dataset OpenCifar(const fs::path& path) {
  constexpr int64_t kRecord = 1 + 3 * 32 * 32;  // The label comes first.
  const StoredTensor bytes = StoredRaw(path);
  ASSAY_REQUIRE(bytes.byte_count % kRecord == 0,
                "{}: expected a CIFAR-10 batch, with {} bytes per record, found {} bytes",
                PathText(path), kRecord, bytes.byte_count);
  return OfImages(bytes, static_cast<int64_t>(bytes.byte_count) / kRecord, 1, kRecord, {3, 32, 32});
}

Dataset OpenIdx(const fs::path& path) {
  const InputFile check(path);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  const auto read = [&](void* to, size_t count) {
    ASSAY_REQUIRE(gzfread(to, 1, count, file.get()) == count, "{} is cut short or damaged",
                  PathText(path));
  };
  uint32_t header[4] = {};
  read(header, sizeof(header));
  for (uint32_t& field : header) field = __builtin_bswap32(field);
  ASSAY_REQUIRE(header[0] == 0x803,
                "{}: expected MNIST images, whose file starts with 0x00000803, found {:#010x}",
                PathText(path), header[0]);
  Tensor pixels = WithErrorContext(PathText(path), [&] {
    return Tensor(DataType::kUint8, {header[1], header[2], header[3]});
  });
  read(pixels.mutable_bytes(), pixels.byte_size());
  return OfImages(StoredInMemory("", PathText(path), pixels), pixels.size() == 0 ? 0 : header[1], 0,
                  int64_t{header[2]} * header[3], {1, header[2], header[3]});
}

Dataset OpenBatch(const fs::path& path) {
  std::vector<StoredTensor> tensors = OpenTensorFile(path);
  int64_t count = -1;
  for (StoredTensor& stored : tensors) {
    ASSAY_REQUIRE(stored.type && !stored.type->shape.empty() && !stored.is_image &&
                      (count < 0 || count == stored.type->shape[0]),
                  "{} is not a data set: expected tensors whose first axis counts the samples",
                  PathText(path));
    count = stored.type->shape[0];
  }
  return {std::max<int64_t>(count, 0), [tensors, count](int64_t index) {
            Sample sample{fmt::format("item {}", index)};
            for (const StoredTensor& stored : tensors) {
              TensorType type = *stored.type;
              type.shape[0] = 1;
              sample.tensors.push_back(StoredPart(stored, stored.byte_count / count * index, type));
            }
            return sample;
          }};
}

}  // namespace

Dataset OpenDataset(const fs::path& path, FileOpener open) {
  const std::string extension = ExtensionOf(path);
  if (fs::is_directory(path)) return OpenFolder(path, open);
  if (extension == ".bin") return OpenCifar(path);
  const bool is_idx = Lowercase(path.filename().string()).find("idx") != std::string::npos;
  return is_idx && !extension.starts_with(".np") ? OpenIdx(path) : OpenBatch(path);
}

}  // namespace assay::formats
