// TF_InitProfiler: when each piece of work really ran, on a line for each stream.
#include <atomic>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "tensorflow/c/experimental/pluggable_profiler/pluggable_profiler.h"
#include "toy.h"
#include "tsl/profiler/protobuf/xplane.pb.h"

namespace {

struct Span {
  const char* name;
  int64_t start, end;
};

std::atomic<bool> profiling;
std::mutex spans_mutex;
std::map<int, std::vector<Span>> spans;  // by stream
std::string report;

// Nanoseconds on the clock that TensorFlow's own events use, so that the two line up.
int64_t now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void keep(int stream, Span span) {
  std::lock_guard lock(spans_mutex);
  spans[stream].push_back(span);
}

std::string as_xspace() {
  tensorflow::profiler::XSpace space;
  auto* plane = space.add_planes();
  plane->set_name("/device:CUSTOM:TOY");  // the trace viewer skips prefixes that it does not know
  std::map<std::string, int64_t> ids;
  for (const auto& [stream, work] : spans) {
    auto* line = plane->add_lines();
    line->set_id(stream);
    line->set_name("TOY stream " + std::to_string(stream));
    line->set_timestamp_ns(work.front().start);
    for (const Span& span : work) {
      int64_t id = ids.emplace(span.name, ids.size() + 1).first->second;
      auto& metadata = (*plane->mutable_event_metadata())[id];
      metadata.set_id(id);
      metadata.set_name(span.name);
      auto* event = line->add_events();
      event->set_metadata_id(id);
      event->set_offset_ps((span.start - line->timestamp_ns()) * 1000);
      event->set_duration_ps((span.end - span.start) * 1000);
    }
  }
  return space.SerializeAsString();
}

void start(const TP_Profiler*, TF_Status*) {
  std::lock_guard lock(spans_mutex);
  spans.clear();
  profiling = true;
}

void stop(const TP_Profiler*, TF_Status*) {
  profiling = false;
  synchronize_device();  // work that is still queued belongs to this profile
  std::lock_guard lock(spans_mutex);
  report = as_xspace();
}

// Called twice: with no buffer to learn the size, and then for the bytes.
void collect(const TP_Profiler*, uint8_t* buffer, size_t* size, TF_Status*) {
  if (buffer) {
    report.copy(reinterpret_cast<char*>(buffer), *size);
  } else {
    *size = report.size();
  }
}

}  // namespace

void launch(SP_Stream stream, const char* name, std::function<void()> work) {
  stream->enqueue([=, timed = profiling.load()] {
    int64_t start = now();
    work();
    if (timed) keep(stream->number, {name, start, now()});
  });
}

void TF_InitProfiler(TF_ProfilerRegistrationParams* params, TF_Status*) {
  params->struct_size = TF_PROFILER_REGISTRATION_PARAMS_STRUCT_SIZE;
  params->profiler->struct_size = TP_PROFILER_STRUCT_SIZE;
  params->profiler->device_type = kDevice;
  params->profiler_fns->struct_size = TP_PROFILER_FNS_STRUCT_SIZE;
  params->profiler_fns->start = start;
  params->profiler_fns->stop = stop;
  params->profiler_fns->collect_data_xspace = collect;
  params->destroy_profiler = [](TP_Profiler*) {};
  params->destroy_profiler_fns = [](TP_ProfilerFns*) {};
}
