#include "formats/sha256.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <array>

#include "base/fail.h"

namespace assay::formats {

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  ASSAY_REQUIRE(EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) == 1,
                "OpenSSL has no SHA-256");
}

void Sha256::Add(std::string_view bytes) {
  EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
}

std::string Sha256::Finish() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(state_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string HashOf(std::string_view bytes) {
  Sha256 hash;
  hash.Add(bytes);
  return hash.Finish();
}

std::string HashOfFile(const fs::path& path) {
  constexpr size_t kChunk = 1 << 20;
  const InputFile file(path);
  Sha256 hash;
  for (uint64_t offset = 0; offset < file.size(); offset += kChunk)
    hash.Add(file.ReadUpTo(offset, kChunk));
  return hash.Finish();
}

}  // namespace assay::formats
