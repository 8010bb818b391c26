#pragma once

// Results go to stdout, and all else to stderr.

#include <chrono>
#include <functional>
#include <set>
#include <string>

namespace assay::cli {

void Print(std::string_view text);
// A line on stderr.
void Note(const std::string& line);

// Prints each distinct warning once, and after many only counts them.
class Warnings {
 public:
  Warnings() = default;
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;
  ~Warnings();

  void operator()(const std::string& warning);
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::set<std::string> seen_;
  std::vector<std::string> all_;
};

// One line that rewrites itself, on a terminal only, once the work has lasted a second.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void Show(int64_t done, int64_t total, std::string_view what);

 private:
  std::chrono::steady_clock::time_point next_ =
      std::chrono::steady_clock::now() + std::chrono::seconds(1);
};

// From now on Ctrl-C and SIGTERM make the returned function true, so that work can clean up. A
// second signal ends the program at once.
std::function<bool()> CatchInterruptions();

}  // namespace assay::cli
