#pragma once

// What the sources of the public API share.

#include <unordered_set>

#include "assay/operators.h"
#include "base/text.h"
#include "formats/stored_tensor.h"
#include "runtime/exec/handles.h"

namespace assay {

// The tensors of a file, and the named ones of a file or folder. Each library defines them for the
// formats that it knows.
std::vector<formats::StoredTensor> OpenFile(const std::filesystem::path& path);
std::vector<formats::StoredTensor> OpenNamedTensors(const std::filesystem::path& path);

runtime::Attribute AttributeOf(const Attribute& value);
runtime::Node NodeOf(const std::string& name, const OperatorOptions& options);

// Every public function runs its body through this.
template <class Body>
auto Guarded(const Body& body) {
  const kernels::DefaultFloatingPoint modes;
  try {
    return body();
  } catch (const std::filesystem::filesystem_error& error) {
    Fail("{}", Printable(error.what()));
  }
}

// Adds the elements of an input to `taken`.
void Reserve(const Tensor& input, std::unordered_set<const std::byte*>& taken);
// Gives a result elements of its own, if it only passes on those in `taken`, and then adds its own.
void Detach(Tensor& result, std::unordered_set<const std::byte*>& taken);

}  // namespace assay
