#include "workflows/sdk/leaks.h"

#include <algorithm>
#include <bitset>
#include <unordered_map>

#include "formats/sha256.h"
#include "vendors/backends/backend.h"

namespace assay::workflows {
namespace {

// Secrets are looked for in windows of 8 bytes, which is two float32 numbers. A million written
// bytes and a million windows make 2^40 pairs, so windows with 56 random bits match by chance once
// in 2^16 runs. Such a false alarm only keeps the files from being written.
constexpr size_t kWindow = 8;
constexpr size_t kMaxWindowsPerTensor = 256;
// A shorter name turns up by chance among random weights.
constexpr size_t kShortestName = 6;

// Round numbers and small integers are mostly zero bytes, and are found in any file.
bool IsDistinctive(std::string_view window) {
  std::bitset<256> seen;
  for (const unsigned char byte : window) seen.set(byte);
  return seen.count() + 1 >= window.size();
}

}  // namespace

void LeakDetector::AddSecret(const std::string& name, const Tensor& values) {
  secrets_.emplace_back(name, values);
}

void LeakDetector::Check(std::string_view bytes, const std::filesystem::path& file,
                         bool is_model) const {
  const auto fail = [&](std::string_view what, const std::string& name) {
    Fail("nothing was written, since {} would still hold {} {}", formats::PathText(file), what,
         Quoted(name));
  };
  std::unordered_map<std::string_view, const std::string*> windows;
  for (const auto& [name, values] : secrets_) {
    const std::string_view all = formats::BytesOf(values);
    const size_t step = kWindow * (all.size() / kWindow / kMaxWindowsPerTensor + 1);
    for (size_t at = 0; at + kWindow <= all.size(); at += step) {
      if (IsDistinctive(all.substr(at, kWindow))) windows[all.substr(at, kWindow)] = &name;
    }
    // A tensor of small integers has no distinctive window, so its bytes are also looked for as a
    // whole.
    const auto holds_it = [&](const Tensor& other) {
      return formats::BytesOf(other).find(all) != std::string::npos;
    };
    const bool is_distinctive = std::set(all.begin(), all.end()).size() >= kWindow / 2 + 1;
    if (is_distinctive && bytes.find(all) != std::string::npos &&
        std::ranges::none_of(public_, holds_it))
      fail("the values of", name);
  }
  for (const Tensor& values : public_) {
    const std::string_view all = formats::BytesOf(values);
    for (size_t at = 0; at + kWindow <= all.size(); ++at) windows.erase(all.substr(at, kWindow));
  }
  for (size_t at = 0; at + kWindow <= bytes.size(); ++at) {
    if (const auto found = windows.find(bytes.substr(at, kWindow)); found != windows.end())
      fail("values of", *found->second);
  }
  for (const std::string& name : names_) {
    if (is_model && name.size() >= kShortestName && vocabulary_.find(name) == std::string::npos &&
        bytes.find(name) != std::string::npos)
      fail("the name", name);
  }
}

std::string Redacted(std::string message, const commands::BackendOptions& backend) {
  constexpr std::string_view kMark = "<removed>";
  std::vector<std::string> words =
      backend.command.empty() ? std::vector<std::string>() : vendors::ShellWords(backend.command);
  words.insert(words.end(), backend.settings.begin(), backend.settings.end());
  // A program may print any piece of a word, such as the password in user:password@host.
  std::set<std::string> secrets;
  for (const std::string& word : words) {
    secrets.insert(word);
    for (const char* separators : {"=", " \t\n='\";", " \t\n='\";:@,/"}) {
      for (const std::string& piece : Split(word, separators)) secrets.insert(piece);
    }
    if (word.size() > 2 && word[0] == '-' && word[1] != '-') secrets.insert(word.substr(2));
  }
  const auto is_inside_word = [&](size_t at) {
    return at < message.size() && std::isalnum(static_cast<unsigned char>(message[at])) != 0;
  };
  std::vector<bool> is_hidden(message.size());
  for (const std::string& secret : secrets) {
    for (size_t at = 0; !secret.empty() && (at = message.find(secret, at)) != std::string::npos;
         ++at) {
      const bool is_whole = !is_inside_word(at - 1) && !is_inside_word(at + secret.size());
      if (is_whole || secret.size() >= kShortestName)
        std::fill_n(is_hidden.begin() + static_cast<int64_t>(at), secret.size(), true);
    }
  }
  // A path tells the names of users and projects. Its last part helps the vendor, and stays.
  for (size_t at = 0; (at = message.find('/', at)) != std::string::npos;) {
    const size_t end = std::min(message.find_first_of(" \t\n'\"", at), message.size());
    const size_t last = message.rfind('/', end - 1);
    if (!is_inside_word(at - 1))
      std::fill_n(is_hidden.begin() + static_cast<int64_t>(at), last - at, true);
    at = end;
  }
  std::string redacted;
  for (size_t i = 0; i < message.size(); ++i) {
    if (!is_hidden[i]) redacted += message[i];
    if (is_hidden[i] && (i == 0 || !is_hidden[i - 1])) redacted += kMark;
  }
  return redacted;
}

}  // namespace assay::workflows
