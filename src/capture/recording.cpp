#include "capture/recording.hpp"

#include <poll.h>

#include <algorithm>

#include "base/clock.hpp"
#include "capture/sources.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t longest_wait_ns = 50'000'000;
/// Bounds what a recorder that is killed takes with it.
constexpr uint64_t flush_period_ns = 200'000'000;
constexpr size_t max_warnings = 50;

}  // namespace

Recording::Recording(const RecordingOptions& options, std::function<void(const std::string&)> on_warning)
    : on_warning_(std::move(on_warning)),
      folder_(options.output_path),
      trace_(folder_.descriptor(), folder_.path()),
      sources_(open_sources(options)) {}

Recording::~Recording() = default;

std::vector<std::string> Recording::environment() const {
  std::vector<std::string> entries;
  for (const auto& source : sources_) std::ranges::move(source->environment(), std::back_inserter(entries));
  return entries;
}

void Recording::start(const Target& target) {
  for (const auto& source : sources_) source->start(*this, target);
}

void Recording::drain_and_wait(const std::vector<int>& descriptors, uint64_t longest_ns) {
  const uint64_t begin_ns = monotonic_ns();
  uint64_t wait_ns = std::min(longest_ns, longest_wait_ns);
  for (const auto& source : sources_) wait_ns = std::min(wait_ns, source->drain());
  if (begin_ns >= next_flush_ns_) {
    flush();
    next_flush_ns_ = begin_ns + flush_period_ns;
  }
  if (wait_ns == 0) return;

  std::vector<pollfd> watched;
  const auto watch = [&](const std::vector<int>& numbers) {
    for (const int number : numbers) watched.push_back({number, POLLIN, 0});
  };
  watch(descriptors);
  for (const auto& source : sources_) watch(source->wake_descriptors());
  const timespec timeout = {0, static_cast<long>(wait_ns)};
  ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
}

void Recording::finish() {
  for (const auto& source : sources_) source->stop();
  for (const auto& source : sources_) source->finish();
  flush();
  trace_.mark_complete();
}

void Recording::abandon() { sources_.clear(); }

void Recording::flush() {
  for (const auto& sink : sinks_) sink->flush();
}

Totals Recording::totals() const {
  Totals totals = {.size_bytes = trace_.size_bytes()};
  for (const auto& sink : sinks_) {
    totals.events += sink->event_count();
    totals.lost += sink->lost_count();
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
  return *sinks_.emplace_back(std::make_unique<ctf_writer::EventSink>(trace_, std::move(name)));
}

void Recording::warn(const std::string& text) {
  if (warnings_.size() > max_warnings || !warnings_.insert(text).second) return;
  on_warning_(warnings_.size() > max_warnings ? "further warnings are not shown" : text);
}

}  // namespace weft::capture
