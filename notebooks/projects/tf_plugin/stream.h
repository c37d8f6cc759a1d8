// A device's queue, played by a thread: work runs later, one piece at a time, in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

// Becomes ready when a stream gets to a given piece of work, and finishes it.
using Event = std::shared_future<void>;

class Stream {
 public:
  // Returns at once. The stream's own thread does the work, after all that came before it.
  Event enqueue(std::function<void()> work) {
    std::lock_guard lock(mutex_);
    queue_.emplace_back(std::move(work));
    wake_.notify_one();
    return queue_.back().get_future().share();
  }

  // A bookmark: it is ready when everything queued so far is done.
  Event record() { return enqueue([] {}); }

  // Holds up this stream, and not the caller, until the event is ready.
  void wait(Event event) { enqueue([event] { event.wait(); }); }

  ~Stream() {
    enqueue([this] { open_ = false; });
    thread_.join();
  }

 private:
  void serve() {
    while (open_) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return !queue_.empty(); });
      auto task = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<void()>> queue_;
  bool open_ = true;
  std::thread thread_{[this] { serve(); }};  // last, since it uses the members above
};
