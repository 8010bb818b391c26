#include "formats/safetensors.h"

#include "base/types.h"
#include "formats/json.h"

namespace assay::formats {
namespace {

DataType TypeOfSafetensorsName(const std::string& code) {
  using enum DataType;
  // The format does not say in which order it packs the bits of float6.
  for (const auto& [name, type] : {std::pair{"F8_E4M3", kFloat8E4M3Fn},
                                   {"F8_E4M3FNUZ", kFloat8E4M3Fnuz},
                                   {"F8_E5M2", kFloat8E5M2},
                                   {"F8_E5M2FNUZ", kFloat8E5M2Fnuz},
                                   {"F8_E8M0", kFloat8E8M0},
                                   {"F4", kFloat4E2M1}}) {
    if (code == name) return type;
  }
  for (const TypeInfo& info : AllTypes()) {
    if (IsSmall(info.type)) continue;
    const char* kind = info.type == DataType::kBfloat16 ? "BF"
                       : info.kind == TypeKind::kFloat  ? "F"
                       : info.kind == TypeKind::kSigned ? "I"
                                                        : "U";
    if (code == (info.kind == TypeKind::kBool ? "BOOL" : kind + std::to_string(8 * info.size)))
      return info.type;
  }
  Fail("the type {} is not supported", Quoted(code));
}

}  // namespace

std::vector<StoredTensor> OpenSafetensors(const fs::path& path) {
  const InputFile file(path);
  uint64_t length = 0;
  file.Read(0, sizeof(length), &length);
  return InterpretJson(PathText(path), "a safetensors header", [&] {
    ASSAY_REQUIRE(length <= file.size() - sizeof(length),
                  "expected a safetensors file, but its header of {} bytes does not fit in it",
                  length);
    const Json header = ParseJson(file.ReadUpTo(sizeof(length), length));
    std::vector<StoredTensor> tensors;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const Json& range = entry.at("data_offsets");
      const uint64_t offsets[] = {static_cast<uint64_t>(IntegerOf(range.at(0))),
                                  static_cast<uint64_t>(IntegerOf(range.at(1)))};
      const TensorType type{TypeOfSafetensorsName(entry.at("dtype")),
                            IntegersOf(entry.at("shape"))};
      StoredTensor stored = StoredPackedPart(
          StoredRaw(path), sizeof(length) + length + std::min(offsets[0], file.size()), type);
      ASSAY_REQUIRE(offsets[1] - offsets[0] == PackedByteCountOf(type), "{}: {}", Quoted(name),
                    ByteCountProblem(type, offsets[1] - offsets[0]));
      stored.name = name;
      tensors.push_back(std::move(stored));
    }
    return tensors;
  });
}

}  // namespace assay::formats
