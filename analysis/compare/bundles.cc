#include "analysis/compare/bundles.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {

formats::Sample Unstacked(formats::Sample vendor, const std::vector<formats::Bundle>& bundles) {
  for (const formats::Bundle& bundle : bundles) {
    const auto found = std::ranges::find(vendor.tensors, bundle.name, &formats::StoredTensor::name);
    if (!bundle.item_type || found == vendor.tensors.end() || !found->type || found->is_flat ||
        found->type->shape.empty())
      continue;
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it is erased next.
    const formats::StoredTensor stack = *found;
    vendor.tensors.erase(found);
    const Shape& shape = stack.type.value().shape;
    const TensorType item{stack.type.value().type, {shape.begin() + 1, shape.end()}};
    // One item too many is enough to tell.
    for (size_t i = 0; i < std::min<size_t>(shape[0], bundle.length + 1); ++i) {
      vendor.tensors.push_back(StoredPart(stack, i * ByteCountOf(item), item));
      vendor.tensors.back().name = ItemName(bundle.name, i);
    }
  }
  return vendor;
}

std::vector<std::string> NamesBeyond(const std::vector<formats::Bundle>& bundles) {
  std::set<std::string> names;  // An input may be an output too.
  for (const formats::Bundle& bundle : bundles)
    names.insert({bundle.name, ItemName(bundle.name, bundle.length)});
  return {names.begin(), names.end()};
}

std::string SurplusOf(const formats::Bundle& bundle, const Pairing& pairing) {
  for (const std::string& name : NamesBeyond({bundle})) {
    const auto partner = pairing.partners.find(name);
    if (partner == pairing.partners.end()) continue;
    return fmt::format("expected {}, but the vendor has the tensor {}{}", bundle.Text(),
                       Quoted(partner->second.stored.name),
                       name == bundle.name && bundle.length > 0
                           ? fmt::format("; name the items {} and so on", Quoted(ItemName(name, 0)))
                           : "");
  }
  return "";
}

}  // namespace assay::analysis
