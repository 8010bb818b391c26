#include "base/types.h"

#include <array>
#include <map>

#include "base/fail.h"

namespace assay {
namespace {

using enum DataType;

constexpr TypeInfo kTypes[] = {
    {kFloat32, "float32", TypeKind::kFloat, 4, 24},
    {kFloat16, "float16", TypeKind::kFloat, 2, 11},
    {kBfloat16, "bfloat16", TypeKind::kFloat, 2, 8},
    {kFloat64, "float64", TypeKind::kFloat, 8, 53},
    {kInt64, "int64", TypeKind::kSigned, 8, 63},
    {kInt32, "int32", TypeKind::kSigned, 4, 31},
    {kInt16, "int16", TypeKind::kSigned, 2, 15},
    {kInt8, "int8", TypeKind::kSigned, 1, 7},
    {kUint64, "uint64", TypeKind::kUnsigned, 8, 64},
    {kUint32, "uint32", TypeKind::kUnsigned, 4, 32},
    {kUint16, "uint16", TypeKind::kUnsigned, 2, 16},
    {kUint8, "uint8", TypeKind::kUnsigned, 1, 8},
    {DataType::kBool, "bool", TypeKind::kBool, 1, 1},
};

constexpr auto kByCode = [] {
  std::array<const TypeInfo*, static_cast<size_t>(kBfloat16) + 1> by_code{};
  for (const TypeInfo& info : kTypes) by_code[static_cast<size_t>(info.type)] = &info;
  return by_code;
}();

[[noreturn, gnu::cold]] void FailOnCode(int64_t code) {
  static const std::map<int64_t, std::string_view> kLacking = {
      {0, "undefined"},     {8, "string"},
      {14, "complex64"},    {15, "complex128"},
      {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"},
      {19, "float8e5m2"},   {20, "float8e5m2fnuz"},
      {21, "uint4"},        {22, "int4"},
      {23, "float4e2m1"},   {24, "float8e8m0"},
      {25, "uint2"},        {26, "int2"}};
  const auto found = kLacking.find(code);
  ASSAY_REQUIRE(found != kLacking.end(), "{} is not an ONNX element type", code);
  Fail("the element type {} is not supported", found->second);
}

const TypeInfo& InfoOfCode(int64_t code) {
  if (code < 0 || code >= std::ssize(kByCode) || kByCode[code] == nullptr) FailOnCode(code);
  return *kByCode[code];
}

}  // namespace

std::span<const TypeInfo> AllTypes() { return kTypes; }
const TypeInfo& InfoOf(DataType type) { return InfoOfCode(static_cast<int>(type)); }
size_t SizeOf(DataType type) { return InfoOf(type).size; }
std::string_view NameOf(DataType type) { return InfoOf(type).name; }
DataType TypeFromOnnx(int64_t code) { return InfoOfCode(code).type; }
bool IsFloat(DataType type) { return InfoOf(type).kind == TypeKind::kFloat; }
bool FitsFloat32(DataType type) { return InfoOf(type).precision <= 24; }

std::optional<DataType> TypeNamed(std::string_view name) {
  for (const TypeInfo& info : kTypes) {
    if (info.name == name) return info.type;
  }
  return std::nullopt;
}

DataType BitsTypeOf(DataType type) {
  DataType bits_type{};
  WithBitsOfSize(SizeOf(type), [&]<class Bits>(Bits) { bits_type = DataTypeOf<Bits>(); });
  return bits_type;
}

}  // namespace assay
