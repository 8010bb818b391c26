#include "runtime/passes/rewrites/site.h"

#include <algorithm>

namespace assay::runtime::rewrites {

Site::Site(Node own, const Knowledge& all, const Node* sole_producer) : node(std::move(own)) {
  std::vector<std::string> names = node.inputs;
  names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  if (sole_producer != nullptr) {
    producer = *sole_producer;
    names.insert(names.end(), sole_producer->inputs.begin(), sole_producer->inputs.end());
  }
  for (const std::string& name : names) {
    if (const auto found = all.find(name); found != all.end()) {
      known.insert(*found);
    } else if (!name.empty()) {
      is_typed = false;
    }
  }
}

const Known* Site::Find(const std::string& tensor) const {
  const auto found = known.find(tensor);
  return found != known.end() ? &found->second : nullptr;
}

const Known* Site::Input(size_t index) const {
  return index < node.inputs.size() ? Find(node.inputs[index]) : nullptr;
}

std::vector<const Known*> Site::Tensors() const {
  std::vector<const Known*> tensors;
  for (const std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) {
      if (const Known* tensor = Find(name)) tensors.push_back(tensor);
    }
  }
  return tensors;
}

int Site::Rank() const {
  int rank = 0;
  for (const Known* tensor : Tensors()) rank = std::max(rank, tensor->example.rank());
  return rank;
}

bool Site::HasFixedShapes() const {
  return is_typed && std::ranges::all_of(Tensors(), &Known::HasFixedShape);
}

const std::string& KeyOf(const Node& node) {
  const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return output != node.outputs.end() ? *output : node.name;
}

TensorMap ExamplesOf(const Knowledge& known) {
  TensorMap examples;
  for (const auto& [name, tensor] : known)
    examples.emplace_hint(examples.end(), name, tensor.example);
  return examples;
}

}  // namespace assay::runtime::rewrites
