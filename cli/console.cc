#include "cli/console.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"

namespace assay::cli {
namespace {

constexpr size_t kMostWarnings = 40;

std::atomic<bool> interrupted = false;
bool shows_progress = false;

void ClearProgress() {
  if (shows_progress) std::fputs("\r\033[K", stderr);
  shows_progress = false;
}

void OnSignal(int signal) {
  interrupted = true;
  std::signal(signal, SIG_DFL);
}

}  // namespace

void Print(std::string_view text) {
  ClearProgress();
  std::fwrite(text.data(), 1, text.size(), stdout);
  ASSAY_REQUIRE(std::fflush(stdout) == 0 && std::ferror(stdout) == 0,
                "cannot write the results: {}", std::strerror(errno));
}

void Note(const std::string& line) {
  ClearProgress();
  std::fputs((line + '\n').c_str(), stderr);
}

Warnings::~Warnings() {
  if (all_.size() > kMostWarnings)
    Note(fmt::format("warning: {} more warnings; --json lists all", all_.size() - kMostWarnings));
}

void Warnings::operator()(const std::string& warning) {
  if (!seen_.insert(warning).second) return;
  all_.push_back(warning);
  if (all_.size() <= kMostWarnings) Note("warning: " + warning);
}

Progress::~Progress() { ClearProgress(); }

void Progress::Show(int64_t done, int64_t total, std::string_view what) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_ || isatty(STDERR_FILENO) == 0) return;
  next_ = now + std::chrono::milliseconds(100);
  std::fputs(fmt::format("\r\033[K{}/{} {:.60}", done, total, Printable(what)).c_str(), stderr);
  shows_progress = true;
}

std::function<bool()> CatchInterruptions() {
  std::signal(SIGINT, OnSignal);
  std::signal(SIGTERM, OnSignal);
  return [] { return interrupted.load(); };
}

}  // namespace assay::cli
