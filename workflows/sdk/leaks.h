#pragma once

// The last line of defence of `reduce --scrub`: searches the files that are about to be written for
// private weights and names, and removes private words from an SDK's message.

#include <set>

#include "assay/commands.h"

namespace assay::workflows {

// Recognises the bytes of what is private, as a last check of all that is written.
class LeakDetector {
 public:
  void AddSecret(const std::string& name, const Tensor& values);
  void AddSecretName(const std::string& name) { names_.insert(name); }
  // What may be written, and so is no sign of a leak even if a secret holds the same.
  void AddPublic(const Tensor& values) { public_.push_back(values); }
  void AddPublicWord(const std::string& word) { vocabulary_ += word + '\n'; }

  // Fails on a trace of a secret. Names are looked for only in a model, since a text has the words
  // that tensors are often named by.
  void Check(std::string_view bytes, const std::filesystem::path& file, bool is_model) const;

 private:
  std::vector<std::pair<std::string, Tensor>> secrets_;
  std::vector<Tensor> public_;
  std::set<std::string> names_;
  std::string vocabulary_;
};

// An SDK's message, without paths and without any word of the backend's command or options.
std::string Redacted(std::string message, const commands::BackendOptions& backend);

}  // namespace assay::workflows
