#include "kernels/memo.h"

#include <algorithm>
#include <utility>

#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/layout/copy.h"

namespace assay::kernels {

void Memo::Reset(std::vector<const std::byte*> constants, int64_t& room) {
  constants_ = std::move(constants);
  entries_.clear();
  room += std::exchange(taken_, 0);
  room_ = &room;
}

bool Memo::IsConstant(const Tensor& tensor) const {
  return std::ranges::find(constants_, tensor.bytes()) != constants_.end();
}

Tensor Memo::Find(std::string_view what, const View& of) const {
  for (const Entry& entry : entries_) {
    const View& known = entry.of;
    if (known.tensor.bytes() == of.tensor.bytes() && known.offset == of.offset &&
        entry.what == what && known.type() == of.type() && known.shape == of.shape &&
        known.strides == of.strides)
      return entry.value;
  }
  return {};
}

Tensor Memo::GetIfKept(std::string_view what, const View& of, int64_t bytes,
                       const std::function<Tensor()>& make) {
  if (Tensor known = Find(what, of)) return known;
  return IsConstant(of.tensor) && bytes <= *room_ ? Get(what, of, make) : Tensor();
}

Tensor Memo::Get(std::string_view what, const View& of, const std::function<Tensor()>& make) {
  if (!IsConstant(of.tensor)) {
    has_kept_all_ = false;
    return make();
  }
  if (Tensor known = Find(what, of)) return known;
  Tensor value = make();
  const auto bytes = static_cast<int64_t>(IsConstant(value) ? 0 : value.byte_size());
  has_kept_all_ &= bytes <= *room_;
  if (bytes > *room_) return value;
  *room_ -= bytes;
  taken_ += bytes;
  constants_.push_back(value.bytes());
  return entries_.emplace_back(Entry{what, of, value}).value;
}

void Memo::Offer(const void* node, Plan plan) {
  offerer_ = node;
  offer_ = std::move(plan);
}

Plan Memo::TakeOffer(const void* node) {
  Plan plan = std::exchange(offer_, {});
  return std::exchange(has_kept_all_, true) && offerer_ == node ? std::move(plan) : Plan();
}

Tensor RunAndOffer(const void* node, Plan plan, const Tensor& x, Context& context) {
  Tensor y = plan(x, context);
  if (context.memo != nullptr) context.memo->Offer(node, std::move(plan));
  return y;
}

Tensor RememberedDense(const View& view, Context& context) {
  return Remembered(context, "dense", view, [&] { return Dense(view, context); });
}

Tensor RememberedCast(const Tensor& x, DataType type, Context& context) {
  if (x.type() == type) return x;
  return Remembered(context, NameOf(type), x, [&] { return Cast(x, type, context); });
}

}  // namespace assay::kernels
