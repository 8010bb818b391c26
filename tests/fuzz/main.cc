#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstdlib>
#include <random>

#include "tests/fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// libFuzzer owns the flags, so scripts/fuzz names the target in the environment.
std::string_view Target() {
  const char* name = std::getenv("ASSAY_FUZZ_TARGET");
  return name == nullptr ? "model" : name;
}

struct Field {
  Message* message;
  const FieldDescriptor* field;
};

void ListFields(Message& message, std::vector<Field>& fields) {
  const auto& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> present;
  access.ListFields(message, &present);
  for (const FieldDescriptor* field : present) {
    const bool is_message = field->message_type() != nullptr;
    if (field->is_repeated() || (!is_message && field->name() != "name"))
      fields.push_back({&message, field});
    if (is_message && !field->is_repeated())
      ListFields(*access.MutableMessage(&message, field), fields);
    for (int i = 0; is_message && field->is_repeated() && i < access.FieldSize(message, field);
         ++i) {
      ListFields(*access.MutableRepeatedMessage(&message, field, i), fields);
    }
  }
}

// Changed bytes seldom leave a model that parses, so this changes one field instead.
void ChangeField(onnx::ModelProto& model, std::minstd_rand& random) {
  constexpr int64_t kIntegers[] = {0,
                                   0,
                                   1,
                                   1,
                                   2,
                                   3,
                                   5,
                                   7,
                                   9,
                                   10,
                                   11,
                                   16,
                                   17,
                                   -1,
                                   -2,
                                   -5,
                                   1 << 16,
                                   INT32_MAX,
                                   INT32_MIN,
                                   int64_t{1} << 40,
                                   int64_t{1} << 62,
                                   INT64_MAX,
                                   INT64_MIN};
  constexpr float kFloats[] = {0,    -1,    0.3F,      2,        1e-42F, 1e-9F,
                               1e9F, 3e38F, -INFINITY, INFINITY, NAN};
  std::vector<Field> fields;
  ListFields(model, fields);
  if (fields.empty()) return;
  const auto [message, field] = fields[random() % fields.size()];
  const auto& access = *message->GetReflection();
  const int64_t integer = kIntegers[random() % std::size(kIntegers)];
  const float real = kFloats[random() % std::size(kFloats)];
  const auto type = field->cpp_type();
  if (!field->is_repeated()) {
    if (type == FieldDescriptor::CPPTYPE_INT64) return access.SetInt64(message, field, integer);
    if (type == FieldDescriptor::CPPTYPE_INT32)
      return access.SetInt32(message, field, static_cast<int>(random() % 17));
    if (type == FieldDescriptor::CPPTYPE_FLOAT) return access.SetFloat(message, field, real);
    return access.ClearField(message, field);
  }
  const int size = access.FieldSize(*message, field);
  const auto index = static_cast<int>(random() % size);
  if (random() % 4 == 0) return access.RemoveLast(message, field);
  if (random() % 4 == 0 && type == FieldDescriptor::CPPTYPE_INT64)
    return access.AddInt64(message, field, random() % 3);
  if (type == FieldDescriptor::CPPTYPE_INT64)
    return access.SetRepeatedInt64(message, field, index, integer);
  if (type == FieldDescriptor::CPPTYPE_FLOAT)
    return access.SetRepeatedFloat(message, field, index, real);
  access.SwapElements(message, field, index, size - 1);
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  onnx::ModelProto model;
  if (Target() != "model" || seed % 4 == 0 || !model.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  ChangeField(model, random);
  // A tensor that loses its elements stays valid, so that empty ones reach the operators.
  for (onnx::TensorProto& tensor : *model.mutable_graph()->mutable_initializer()) {
    if (std::count(tensor.dims().begin(), tensor.dims().end(), 0) == 0) continue;
    tensor.clear_float_data();
    tensor.clear_int64_data();
    tensor.clear_raw_data();
  }
  return model.SerializeToArray(data, static_cast<int>(max_size)) ? model.ByteSizeLong() : size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  assay::fuzz::Feed(Target(), {reinterpret_cast<const char*>(data), size});
  return 0;
}
