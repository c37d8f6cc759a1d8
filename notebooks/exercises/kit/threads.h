// For test programs that must tell a thread that is blocked from one that is waiting for a core.
// A clock cannot do that, so a verdict that rested on one would change on a busy machine.
#pragma once

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>

namespace kit {

inline bool others_sleep() {
  const std::string own = std::to_string(syscall(SYS_gettid));
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    if (task.path().filename() != own && status.find(") S ") == status.npos) return false;
  }
  return true;
}

inline double others_seconds() {
  timespec all, own;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all);
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &own);
  return (all.tv_sec - own.tv_sec) + (all.tv_nsec - own.tv_nsec) / 1e9;
}

// Waits for the condition. False if the other threads all sleep for that many looks in a row, each
// of 100 microseconds or more, or if they spin for a second.
inline bool comes_true(const std::function<bool()>& condition, int looks) {
  const double spun = others_seconds() + 1;
  for (int asleep = 0; asleep < looks && others_seconds() < spun;) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    asleep = others_sleep() ? asleep + 1 : 0;
  }
  return condition();
}

}  // namespace kit
