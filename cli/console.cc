#include "cli/console.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <mutex>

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

// Ctrl-C and SIGTERM end the program at once until a command first asks, and so shows that it can
// clean up. A second signal ends it in any case.
bool IsInterrupted() {
  static std::once_flag once;
  std::call_once(once, [] {
    std::signal(SIGINT, OnSignal);
    std::signal(SIGTERM, OnSignal);
  });
  return interrupted;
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

int Present(const std::function<Report(const commands::Monitor&)>& command, bool json) {
  using Clock = std::chrono::steady_clock;
  size_t warnings = 0;
  const auto warn = [&](const std::string& warning) {
    if (++warnings <= kMostWarnings) Note("warning: " + warning);
  };
  // One line that rewrites itself, on a terminal only, once the work has lasted a second.
  Clock::time_point next = Clock::now() + std::chrono::seconds(1);
  const auto show = [&](int64_t done, int64_t total, const std::string& what) {
    // A stage without a count reports only once, so it is not left out for coming too soon.
    if (Clock::now() < next && (total > 0 || !shows_progress)) return;
    next = Clock::now() + std::chrono::milliseconds(100);
    if (isatty(STDERR_FILENO) == 0) return;
    const std::string count = total > 0 ? fmt::format("{}/{} ", done, total) : "";
    std::fputs(fmt::format("\r\033[K{}{:.60}", count, Printable(what)).c_str(), stderr);
    shows_progress = true;
  };
  const Report report = command({warn, show, IsInterrupted});
  Print(json ? report.json : report.text);
  if (warnings > kMostWarnings)
    Note(fmt::format("warning: {} more warnings; --json lists all", warnings - kMostWarnings));
  return report.passed ? 0 : 1;
}

}  // namespace assay::cli
