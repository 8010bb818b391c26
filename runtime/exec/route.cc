#include "runtime/exec/route.h"

#include <algorithm>
#include <utility>

#include "base/attempt.h"
#include "kernels/layout/copy.h"

namespace assay::runtime {
namespace {

constexpr int64_t kPatience = 2;  // Learning takes several runs' time.
constexpr int64_t kMostElements = 1 << 16;
constexpr size_t kMostRuns = 1 << 12;

// A filling is zero or a float32 attribute, and so never has these bits in an int64.
constexpr int64_t kTag = 0x2aaaaab;
constexpr int kTagShift = 36;
constexpr int kInputShift = 20;
constexpr size_t kMostInputs = 1 << (kTagShift - kInputShift);

bool OnlyMoves(const Step& step) {
  static const Operator* const kScatters[] = {FindOperator("ScatterElements"),
                                              FindOperator("ScatterND")};
  if (!step.is_pure || step.inputs.size() > kMostInputs) return false;
  if (std::ranges::count(kScatters, step.op) > 0) {
    const std::string reduction = TextOf(*step.node, "reduction");
    return reduction.empty() || reduction == "none";
  }
  return (step.op->traits & (kCopies | kStepped | kBundles)) == kCopies;
}

// Whether the schema lets the input have any type, which tells the elements from the indices.
bool IsCarried(const Operator& op, size_t input) {
  std::string letters(op.inputs.letters);
  std::erase_if(letters, [](char c) { return c == '?' || c == '*' || c == '|'; });
  const char letter = letters[std::min(input, letters.size() - 1)];
  return letter == 't' || letter == 'T';
}

Tensor Numbered(const Shape& shape, int64_t input) {
  Tensor numbers(DataType::kInt64, shape);
  int64_t next = kTag << kTagShift | input << kInputShift;
  for (int64_t& number : numbers.mutable_values<int64_t>()) number = next++;
  return numbers;
}

}  // namespace

void Route::Reset(const Step& step, const std::vector<bool>& is_constant, int64_t& room) {
  Forget();
  room_ = &room;
  carried_.clear();
  for (size_t i = 0, count = OnlyMoves(step) ? step.inputs.size() : 0; i < count; ++i) {
    if (step.inputs[i] == kNoSlot) continue;
    if (IsCarried(*step.op, i)) {
      carried_.push_back(i);
    } else if (!is_constant[i]) {
      return carried_.clear();
    }
  }
}

void Route::Forget() {
  if (taken_ != 0) *room_ += std::exchange(taken_, 0);
  types_.clear();
  outputs_.clear();
  repeats_ = 0;
}

bool Route::HasSameTypes(const Step& step, const Tensors& slots) const {
  return std::ranges::equal(carried_, types_, [&](size_t input, const TensorType& type) {
    const Tensor& x = slots[step.inputs[input]];
    return x.is_array() && x.type() == type.type && x.shape() == type.shape;
  });
}

bool Route::Fits(const Step& step, const Tensors& slots) const {
  return !outputs_.empty() && HasSameTypes(step, slots);
}

Tensors Route::Follow(const Step& step, const Tensors& slots) const {
  Tensors results;
  for (const auto& [type, runs] : outputs_) {
    if (runs.empty()) {
      results.push_back(slots[step.inputs[0]].Reshaped(type.shape));
      continue;
    }
    std::byte* to = results.emplace_back(type.type, type.shape).mutable_bytes();
    const size_t size = SizeOf(type.type);
    for (const Run& run : runs) {
      kernels::CopyRun(size, slots[step.inputs[run.input]].bytes() + run.first * size, run.stride,
                       run.count, to);
      to += run.count * size;
    }
  }
  return results;
}

void Route::Note(const Step& step, const Tensors& slots, const Tensors& outputs,
                 Environment& environment) {
  if (carried_.empty()) return;
  if (!HasSameTypes(step, slots)) {
    Forget();
    for (const size_t input : carried_) types_.push_back(TypeOf(slots[step.inputs[input]]));
  } else if (++repeats_ == kPatience) {
    // The numbers may take too much memory.
    if (!SucceedsIfAffordable([&] { Learn(step, slots, outputs, environment); })) carried_.clear();
  }
}

// Empty if there are too many, or if an element is a filling.
std::vector<Route::Run> Route::RunsOf(const Tensor& numbers) {
  std::vector<Run> runs;
  for (const int64_t number : numbers.values<int64_t>()) {
    if (number >> kTagShift != kTag || runs.size() > kMostRuns) return {};
    const auto input = static_cast<int32_t>((number >> kInputShift) % kMostInputs);
    const auto place = static_cast<int32_t>(number % (1 << kInputShift));
    Run* last = runs.empty() || runs.back().input != input ? nullptr : &runs.back();
    if (last != nullptr && last->count == 1) last->stride = place - last->first;
    if (last != nullptr && place == last->first + last->count * last->stride) {
      ++last->count;
    } else {
      runs.push_back({input, place, 1, 1});
    }
  }
  return runs;
}

void Route::Learn(const Step& step, const Tensors& slots, const Tensors& outputs,
                  Environment& environment) {
  Tensors inputs;
  for (const int slot : step.inputs) inputs.push_back(slot == kNoSlot ? Tensor() : slots[slot]);
  const DataType type = types_[0].type;
  const auto is_plain = [&](const Tensor& y) {
    return y.is_array() && y.type() == type && y.size() > 0;
  };
  if (!std::ranges::all_of(outputs, is_plain)) return;
  if (outputs.size() == 1 && carried_ == std::vector<size_t>{0} &&
      outputs[0].bytes() == inputs[0].bytes() && outputs[0].size() == inputs[0].size())
    return outputs_.push_back({TypeOf(outputs[0])});

  int64_t elements = 0;
  for (const Tensor& y : outputs) elements += y.size();
  for (const size_t input : carried_) {
    elements += inputs[input].size();
    if (elements > kMostElements || inputs[input].type() != type) return;
    inputs[input] = Numbered(inputs[input].shape(), static_cast<int64_t>(input));
  }
  environment.context.memo = nullptr;
  std::vector<Output> learnt;
  int64_t bytes = 0;
  for (const Tensor& numbers : Invoke(*step.op, *step.node, inputs, environment, /*warns=*/false)) {
    learnt.push_back({{type, numbers.shape()}, RunsOf(numbers)});
    bytes += static_cast<int64_t>(learnt.back().runs.capacity() * sizeof(Run));
    if (learnt.back().runs.empty() || bytes > *room_) return;
  }
  *room_ -= taken_ = bytes;
  outputs_ = std::move(learnt);
}

}  // namespace assay::runtime
