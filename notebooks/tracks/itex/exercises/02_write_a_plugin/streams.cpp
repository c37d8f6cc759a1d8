// Calls the learner's functions while their stream is held up.
#include "answer.h"
#include "kit/report.h"
#include "kit/threads.h"

using kit::insist;

SP_Stream_st first, second;
SP_StreamExecutor executor{};

void launch(SP_Stream stream, const char*, std::function<void()> work) { stream->enqueue(work); }
void synchronize_device() { first.record().wait(), second.record().wait(); }
void TF_SetStatus(TF_Status*, TF_Code, const char*) {}

bool is_ready(Event event) {
  return event.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// False once every other thread is blocked.
bool gets_ready(Event event) { return kit::comes_true([=] { return is_ready(event); }, 500); }

struct Hold {
  std::promise<void> released;

  explicit Hold(Stream& stream = first) { stream.wait(released.get_future().share()); }
};

void require_no_wait(const std::string& name, std::function<void()> call) {
  std::promise<void> returned;
  std::jthread watcher([&, event = returned.get_future().share()] {
    insist(gets_ready(event), name + " made the host wait. It should queue the work, and return.");
  });
  call();
  returned.set_value();
}

void try_copy(const std::string& name, bool to_device) {
  char from[] = "abcdef", to[] = "------", other[] = "??????";
  SP_DeviceMemoryBase memory{};
  memory.opaque = to_device ? to : from;
  memory.size = 6;
  Hold hold;
  require_no_wait(name, [&] {
    if (to_device) executor.memcpy_htod(nullptr, &first, &memory, from, 4, nullptr);
    else executor.memcpy_dtoh(nullptr, &first, to, &memory, 4, nullptr);
  });
  insist(to[0] == '-', name + " copied at once, before the stream's earlier work was done.");
  memory.opaque = other;
  hold.released.set_value();
  first.record().wait();
  insist(other[0] == '?' && to[0] != '?',
         name + " read the SP_DeviceMemoryBase after it had returned. Capture its address, "
                "opaque, and not the pointer to the struct.");
  insist(to == std::string("abcd--"),
         name + " should copy 4 bytes of abcdef over ------. It gave " + to + ".");
}

// `second_is_busy` keeps the waiting stream from looking at anything until more has been queued.
void require_second_waits(Hold& hold, Hold& second_is_busy, const std::string& name) {
  Event later = second.record();
  Hold afterwards;
  second_is_busy.released.set_value();
  insist(!gets_ready(later), "After " + name + ", the stream that should wait ran on.");
  hold.released.set_value();
  insist(gets_ready(later), name + " waits too long: also for work that was queued after it.");
  afterwards.released.set_value();
}

void try_events() {
  SP_Event_st event{first.record()};
  Event done = event.reached;
  done.wait();
  Hold hold, second_is_busy(second);
  require_no_wait("record_event", [&] { executor.record_event(nullptr, &first, &event, nullptr); });
  insist(!is_ready(event.reached), "After record_event, the event is ready too soon.");
  require_no_wait("wait_for_event", [&] {
    executor.wait_for_event(nullptr, &second, &event, nullptr);
  });
  event.reached = done;  // TensorFlow uses an event again
  require_second_waits(hold, second_is_busy, "wait_for_event");
}

#define REQUIRE_SET(name) insist(executor.name, "add_my_streams does not set se->" #name ".")

int main(int, char** arguments) {
  const std::string part = arguments[1];
  insist(add_my_streams, "The file does not define add_my_streams(SP_StreamExecutor* se).");
  add_my_streams(&executor);
  if (part == "copies") {
    REQUIRE_SET(memcpy_htod);
    try_copy("memcpy_htod", true);
    REQUIRE_SET(memcpy_dtoh);
    try_copy("memcpy_dtoh", false);
  } else if (part == "events") {
    REQUIRE_SET(record_event);
    REQUIRE_SET(wait_for_event);
    try_events();
  } else {
    REQUIRE_SET(create_stream_dependency);
    Hold hold, second_is_busy(second);
    require_no_wait("create_stream_dependency", [] {
      executor.create_stream_dependency(nullptr, &second, &first, nullptr);
    });
    require_second_waits(hold, second_is_busy, "create_stream_dependency");
  }
  kit::say("passed");
  std::_Exit(0);
}
