// A sleep that gives the other threads as much time on a busy machine as on a quiet one.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

// Whether another thread has work to do, even if it has no core to do it on.
inline bool another_thread_is_ready() {
  const auto own = std::filesystem::read_symlink("/proc/thread-self").filename();
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    if (task.path().filename() != own && status.find(") R ") != status.npos) return true;
  }
  return false;
}

// While another thread has work, only the time for which the process has run counts.
inline void delay(std::chrono::duration<double> left) {
  const std::chrono::duration<double> nap(0.01);
  while (left.count() > 0) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(nap);
    const std::chrono::duration<double> ran(double(std::clock() - before) / CLOCKS_PER_SEC);
    left -= another_thread_is_ready() ? std::min(nap, ran) : nap;
  }
}
