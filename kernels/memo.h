#pragma once

// What a kernel derives from constants, such as packed weights, kept from one run to the next.

#include <string_view>

#include "kernels/context.h"
#include "kernels/layout/view.h"

namespace assay::kernels {

// A node's work, prepared for any first input of one type and shape. One thread calls it at a time.
using Plan = std::function<Tensor(const Tensor& x, Context& context)>;

// For one node, on one thread.
class Memo {
 public:
  // Forgets everything. The caller keeps these alive and unchanged. Entries take from `room`.
  void Reset(std::vector<const std::byte*> constants, int64_t& room);

  bool IsConstant(const Tensor& tensor) const;
  Tensor Get(std::string_view what, const View& of, const std::function<Tensor()>& make);
  // The same for a result of `bytes`, but absent if that could not be kept.
  Tensor GetIfKept(std::string_view what, const View& of, int64_t bytes,
                   const std::function<Tensor()>& make);

  // By a definition whose plan has just run. Whatever it holds that grows with the constants must
  // come from Get. A definition may run others, so `node` tells whose it is.
  void Offer(const void* node, Plan plan);
  // Empty unless that node has made an offer, and Get has kept all it made, since the last call.
  Plan TakeOffer(const void* node);

 private:
  struct Entry {
    std::string_view what;
    View of;
    Tensor value;
  };

  Tensor Find(std::string_view what, const View& of) const;

  std::vector<const std::byte*> constants_;
  std::vector<Entry> entries_;
  int64_t* room_ = nullptr;
  int64_t taken_ = 0;
  const void* offerer_ = nullptr;
  Plan offer_;
  bool has_kept_all_ = true;
};

// `make()`, which must depend only on `what` and `of`, and whose result nobody may change.
inline Tensor Remembered(const Context& context, std::string_view what, const View& of,
                         const std::function<Tensor()>& make) {
  return context.memo != nullptr ? context.memo->Get(what, of, make) : make();
}

// Runs the plan, and offers it for later runs.
Tensor RunAndOffer(const void* node, Plan plan, const Tensor& x, Context& context);

Tensor RememberedDense(const View& view, Context& context);
Tensor RememberedCast(const Tensor& x, DataType type, Context& context);

}  // namespace assay::kernels
