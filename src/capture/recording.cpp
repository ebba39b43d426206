#include "capture/recording.hpp"

#include <poll.h>

#include <algorithm>
#include <ranges>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "capture/sources.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t longest_wait_ns = 50'000'000;
/// Bounds what a recorder that is killed takes with it.
constexpr uint64_t flush_period_ns = 100'000'000;
/// Sources hold back their newest events for less than this, to put them in order.
constexpr uint64_t settling_ns = 20'000'000;
/// Enough for full buffers. Only a program that outruns the recorder for good makes it wait this long.
constexpr uint64_t longest_catching_up_ns = 10'000'000'000;
constexpr uint64_t default_overwrite_bytes = uint64_t{64} << 20;
constexpr size_t max_warnings = 50;

}  // namespace

Recording::Recording(const RecordingOptions& options, std::function<void(const std::string&)> on_warning)
    : on_warning_(std::move(on_warning)),
      folder_(options.output_path),
      trace_(folder_.descriptor(), folder_.path()),
      sinks_(trace_, options.max_bytes),
      sources_(open_sources(options)) {}

Recording::~Recording() = default;

std::vector<std::string> Recording::environment() const {
  std::vector<std::string> entries;
  for (const auto& source : sources_) std::ranges::move(source->environment(), std::back_inserter(entries));
  return entries;
}

void Recording::start(const Target& target) {
  for (const auto& source : sources_) source->start(*this, target);
  folder_.put_in_place();
}

uint64_t Recording::drain() {
  const uint64_t begin_ns = monotonic_ns();
  uint64_t wait_ns = longest_wait_ns;
  for (const auto& source : sources_) wait_ns = std::min(wait_ns, source->drain());
  sinks_.settle();
  if (wait_ns != 0) drained_until_ns_ = begin_ns - settling_ns;
  if (begin_ns >= next_flush_ns_) {
    sinks_.flush();
    trace_.mark_written_until(drained_until_ns_);
    next_flush_ns_ = begin_ns + flush_period_ns;
  }
  return wait_ns;
}

void Recording::wait(const std::vector<int>& descriptors, uint64_t longest_ns) {
  if (longest_ns == 0) return;
  std::vector<pollfd> watched;
  const auto watch = [&](const std::vector<int>& numbers) {
    for (const int number : numbers) watched.push_back({number, POLLIN, 0});
  };
  watch(descriptors);
  for (const auto& source : sources_) watch(source->wake_descriptors());
  const timespec timeout = {0, static_cast<long>(std::min(longest_ns, longest_wait_ns))};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

void Recording::set_paused(bool is_paused) {
  if (is_paused == this->is_paused()) return;
  const uint64_t now_ns = monotonic_ns();
  sinks_.set_paused(is_paused, now_ns);
  for (const auto& source : sources_) source->set_paused(is_paused);
  if (is_paused) {
    paused_since_ns_ = now_ns;
  } else {
    mark_resumption();
  }
}

/// Without this, a span or a thread's state would seem to have lasted through the pause.
void Recording::mark_resumption() {
  if (pauses_ == nullptr) {
    const bool has_memory =
        std::ranges::any_of(sinks_.sinks(), [](const auto& sink) { return sink.memory() != nullptr; });
    pauses_ = &sinks_.open("pauses", has_memory ? default_overwrite_bytes : 0);
    resume_id_ = pauses_->declare({.name = "weft:resume", .fields = {{.name = "paused_ns"}}});
  }
  const uint64_t now_ns = monotonic_ns();
  store(pauses_->add_event({}, now_ns, resume_id_, sizeof now_ns), now_ns - paused_since_ns_);
}

void Recording::catch_up() {
  const timespec held_back = {0, 2'000'000};
  ::nanosleep(&held_back, nullptr);
  const uint64_t deadline_ns = monotonic_ns() + longest_catching_up_ns;
  while (drain() == 0 && monotonic_ns() < deadline_ns) {
  }
}

void Recording::write_snapshot(const std::string& path) {
  TraceFolder folder(path);
  catch_up();
  for (const auto& source : sources_) source->write_side_files();
  sinks_.flush();
  ctf_writer::TraceWriter copy(folder.descriptor(), folder.path(), trace_);
  sinks_.complete(copy);
  folder.put_in_place();
  folder.commit();
}

void Recording::finish() {
  for (const auto& source : sources_ | std::views::reverse) source->stop();
  for (const auto& source : sources_) source->finish();
  sinks_.flush();
  sinks_.complete(trace_);
}

void Recording::abandon() {
  folder_.unlock();
  sources_.clear();
}

void Recording::add_to(Totals& totals, const ctf_writer::EventSink& sink) const {
  const uint64_t overwritten = sinks_.overwritten(sink).count;
  totals.events += sink.event_count() - overwritten;
  totals.lost += sink.lost_count();
  totals.overwritten += overwritten;
  totals.size_bytes += sink.size_bytes();
}

Totals Recording::totals() const {
  Totals totals;
  for (const ctf_writer::EventSink& sink : sinks_.sinks()) add_to(totals, sink);
  totals.size_bytes = std::max(totals.size_bytes, trace_.size_bytes());
  return totals;
}

Totals Recording::totals_of(const ChannelOptions& channel) const {
  Totals totals;
  for (const auto& [name, sink] : sinks_by_channel_) {
    if (name == channel.name) add_to(totals, *sink);
  }
  return totals;
}

std::vector<std::string> Recording::explain_silence() const {
  std::vector<std::string> reasons;
  for (const auto& source : sources_) {
    std::string reason = source->explain_silence();
    if (!reason.empty() && std::ranges::find(reasons, reason) == reasons.end())
      reasons.push_back(std::move(reason));
  }
  return reasons;
}

ctf_writer::EventSink& Recording::open_sink(const std::string& kind, const ChannelOptions& channel) {
  std::string name = channel.name.empty() ? kind : channel.name + "-" + kind;
  const uint64_t memory_bytes = channel.buffer_bytes != 0 ? channel.buffer_bytes : default_overwrite_bytes;
  ctf_writer::EventSink& sink = sinks_.open(std::move(name), channel.overwrite ? memory_bytes : 0);
  sinks_by_channel_.emplace(channel.name, &sink);
  return sink;
}

void Recording::warn(const std::string& text) {
  if (warnings_.size() > max_warnings || !warnings_.insert(text).second) return;
  on_warning_(warnings_.size() > max_warnings ? "further warnings are not shown" : text);
}

}  // namespace weft::capture
