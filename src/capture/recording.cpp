#include "capture/recording.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <ranges>

#include "base/bytes.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "capture/bpf/refusal.hpp"
#include "capture/crash_event.hpp"
#include "capture/keep/tail_sampler.hpp"
#include "capture/sources.hpp"
#include "formats/ctf_writer/tsdl.hpp"

namespace weft::capture {
namespace {

constexpr uint64_t longest_wait_ns = 50'000'000;
/// A recorder that is killed loses the events of at most this long.
constexpr uint64_t flush_period_ns = 100'000'000;
/// Sources hold back their newest events for less than this, to put them in order.
constexpr uint64_t settling_ns = 20'000'000;
/// Enough for full buffers. Only a program that outruns the recorder for good makes it wait this long.
constexpr uint64_t longest_catching_up_ns = 10'000'000'000;
/// The wait while only --keep-slower-than has more to do. It is not 0, which says that a source is behind.
constexpr uint64_t tail_sampler_turn_ns = 1;
constexpr uint64_t default_overwrite_bytes = uint64_t{64} << 20;
constexpr size_t max_warnings = 50;

/// A trace.dat needs twice its size while it is made. It is mostly smaller than its CTF, but twice as large
/// if the events are all real numbers, which it holds as text too.
uint64_t later_copies(bool is_converted_afterwards) { return is_converted_afterwards ? 4 : 0; }

std::string preamble_for(const RecordingOptions& options) {
  return ctf_writer::tsdl_preamble(
      options.keep ? fmt::format("  {} = {};\n", model::threshold_entry, options.keep->slower_than_ns) : "");
}

}  // namespace

Recording::Recording(const RecordingOptions& options, std::function<void(const std::string&)> on_warning)
    : on_warning_(std::move(on_warning)),
      options_(options),
      plan_(make_plan(options, probe_abilities(options, false))),
      folder_(options.output_path),
      trace_(folder_.descriptor(), folder_.path(), preamble_for(options)),
      disk_(trace_.guard_disk({options.keep_free_bytes, later_copies(options.is_converted_afterwards)})),
      sinks_(trace_, options.max_bytes) {
  try {
    sources_ = open_sources(plan_);
  } catch (const BpfRefusal&) {
    plan_ = make_plan(options, probe_abilities(options, true));
    sources_ = open_sources(plan_);
  }
}

Recording::~Recording() { close_sources(); }

/// Closes them in reverse order, since removing a tracefs instance holds a lock that every new thread with
/// perf's events waits for.
void Recording::close_sources() {
  while (!sources_.empty()) sources_.pop_back();
}

std::vector<std::string> Recording::environment() const {
  std::vector<std::string> entries;
  for (const auto& source : sources_) std::ranges::move(source->environment(), std::back_inserter(entries));
  return entries;
}

void Recording::start(const Target& target) {
  disk_.preallocate();
  if (options_.keep)
    tail_sampler_ = std::make_unique<TailSampler>(trace_, sinks_, *options_.keep, monotonic_ns());
  for (const std::string& text : plan_.warnings) warn(text);
  for (const auto& source : sources_) source->start(*this, target);
  folder_.put_in_place();
}

void Recording::commit() {
  folder_.commit();
  if (!disk_.is_tight() || has_noted_full_disk_) return;
  // The oldest trace, which is being removed, may be what fills the disk.
  if (folder_.await_removal()) disk_.reset();
}

bool Recording::must_stop() {
  if (disk_.is_low()) note_full_disk("the recording stops here");
  return disk_.is_low();
}

void Recording::note_full_disk(const std::string& consequence) {
  if (std::exchange(has_noted_full_disk_, true)) return;
  trace_.write_side_file("stopped", "the disk was nearly full\n");
  // This bypasses warn(), which may have reached its limit.
  on_warning_(
      fmt::format("{}, as the disk is nearly full\n  cause: weft keeps {} of its space free{}\n  next: make "
                  "room, record less, or {}",
                  consequence, format_size(disk_.reserve_bytes()),
                  options_.is_converted_afterwards ? ", and room for making the trace.dat" : "",
                  options_.keep_free_bytes ? "lower --keep-free" : "put the trace on another disk"));
}

uint64_t Recording::drain() {
  const uint64_t begin_ns = monotonic_ns();
  uint64_t wait_ns = longest_wait_ns;
  for (const auto& source : sources_) wait_ns = std::min(wait_ns, source->drain());
  sinks_.settle();
  if (wait_ns != 0) drained_until_ns_ = begin_ns - settling_ns;
  if (tail_sampler_) {
    uint64_t undecided_ns = UINT64_MAX;
    for (const auto& source : sources_) undecided_ns = std::min(undecided_ns, source->undecided_since_ns());
    if (tail_sampler_->advance(drained_until_ns_, undecided_ns, begin_ns) && wait_ns != 0)
      wait_ns = tail_sampler_turn_ns;
  }
  if (begin_ns >= next_flush_ns_) {
    disk_.check();
    sinks_.flush();
    trace_.mark_written_until(tail_sampler_ ? tail_sampler_->released_ns() : drained_until_ns_);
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
    if (tail_sampler_) tail_sampler_->pause(now_ns);
  } else {
    mark_resumption();
  }
}

ctf_writer::EventSink& Recording::own_sink() {
  if (own_sink_ == nullptr) {
    const bool has_memory =
        std::ranges::any_of(sinks_.sinks(), [](const auto& sink) { return sink.memory() != nullptr; });
    own_sink_ = &sinks_.open("pauses", has_memory ? default_overwrite_bytes : 0);
  }
  return *own_sink_;
}

/// Without this, a span or a thread's state would seem to have lasted through the pause.
void Recording::mark_resumption() {
  if (!resume_id_)
    resume_id_ = own_sink().declare({.name = "weft:resume", .fields = {{.name = "paused_ns"}}});
  const uint64_t now_ns = monotonic_ns();
  store(own_sink().add_event({}, now_ns, *resume_id_, sizeof now_ns), now_ns - paused_since_ns_);
}

void Recording::mark_crash(pid_t pid, int signal) {
  if (!crash_id_) crash_id_ = own_sink().declare(crash_layout(false));
  store(own_sink().add_event({.pid = static_cast<uint32_t>(pid)}, monotonic_ns(), *crash_id_, sizeof signal),
        signal);
}

void Recording::catch_up() {
  const timespec held_back = {0, 2'000'000};
  ::nanosleep(&held_back, nullptr);
  const uint64_t deadline_ns = monotonic_ns() + longest_catching_up_ns;
  while (drain() == 0 && !disk_.is_exhausted() && monotonic_ns() < deadline_ns) {
  }
}

std::vector<uint32_t> Recording::followed_processes() {
  catch_up();
  std::vector<uint32_t> pids;
  for (const auto& source : sources_)
    std::ranges::copy(source->followed_processes(), std::back_inserter(pids));
  return pids;
}

void Recording::check_room_for_snapshot(const TraceFolder& folder, bool is_converted_afterwards) const {
  const uint64_t room_bytes =
      disk_.is_on_disk_of(folder.descriptor())
          ? disk_.room_bytes()
          : ctf_writer::DiskGuard(folder.descriptor(), {options_.keep_free_bytes}).room_bytes();
  const uint64_t needed_bytes =
      (trace_.size_bytes() + sinks_.memory_bytes()) * (1 + later_copies(is_converted_afterwards));
  if (needed_bytes <= room_bytes) return;
  throw Error(ENOSPC, "the disk has too little space for a snapshot",
              fmt::format("it needs {}, and only {} can be spared", format_size(needed_bytes),
                          format_size(room_bytes)),
              "make room, or save it on another disk");
}

void Recording::write_snapshot(const std::string& path, bool is_converted_afterwards) {
  TraceFolder folder(path);
  catch_up();
  for (const auto& source : sources_) source->write_side_files();
  if (tail_sampler_) tail_sampler_->keep_held(monotonic_ns());
  sinks_.flush();
  check_room_for_snapshot(folder, is_converted_afterwards);
  ctf_writer::TraceWriter copy(folder.descriptor(), folder.path(), trace_);
  sinks_.complete(copy);
  folder.put_in_place();
  folder.commit();
}

void Recording::finish() {
  const uint64_t stopped_ns = monotonic_ns();
  for (const auto& source : sources_ | std::views::reverse) source->stop();
  for (const auto& source : sources_) source->finish();
  if (tail_sampler_) tail_sampler_->finish(stopped_ns, monotonic_ns());
  if (tail_sampler_ && !tail_sampler_->counts().has_seen_spans()) {
    warn(
        "no span was recorded, so --keep-slower-than has kept no detail\n"
        "  next: record a server with --explain, put WEFT_SPAN around a request, or record with --probe "
        "FUNCTION");
  }
  sinks_.flush();
  if (std::ranges::any_of(sinks_.sinks(), &ctf_writer::EventSink::unwritten_count))
    note_full_disk("the last events are lost");
  fit_memory_to_disk();
  sinks_.complete(trace_);
  disk_.release_all();
}

void Recording::fit_memory_to_disk() {
  const uint64_t overwritten_before = totals().overwritten;
  sinks_.shrink_memory_to(disk_.last_room_bytes());
  const uint64_t count = totals().overwritten - overwritten_before;
  if (count == 0) return;
  on_warning_(fmt::format("the disk has no space for the oldest {} in memory, which count as overwritten",
                          format_count_of(count, "event")));
}

void Recording::abandon() {
  folder_.unlock();
  disk_.release_all();
  close_sources();
}

void Recording::add_to(Totals& totals, const ctf_writer::EventSink& sink) const {
  const uint64_t overwritten = sinks_.overwritten(sink).count;
  totals.events += sink.event_count() - overwritten;
  totals.lost += sink.lost_count();
  totals.overwritten += overwritten;
  totals.omitted += sink.omitted_count();
  totals.size_bytes += sink.size_bytes();
}

Totals Recording::totals() const {
  Totals totals;
  for (const ctf_writer::EventSink& sink : sinks_.sinks()) add_to(totals, sink);
  totals.size_bytes = std::max(totals.size_bytes, trace_.size_bytes());
  return totals;
}

Totals Recording::totals_of(const ChannelSettings& channel) const {
  Totals totals;
  for (const auto& [name, sink] : sinks_by_channel_) {
    if (name == channel.name) add_to(totals, *sink);
  }
  return totals;
}

std::optional<SpanTotals> Recording::span_totals() const {
  if (!tail_sampler_) return std::nullopt;
  return SpanTotals{tail_sampler_->counts().count(), tail_sampler_->counts().slow_count(),
                    tail_sampler_->kept_count()};
}

std::vector<std::string> Recording::explain_silence() const {
  if (has_noted_full_disk_) return {"The disk had no room for any."};
  std::vector<std::string> reasons;
  for (const auto& source : sources_) {
    std::string reason = source->explain_silence();
    if (!reason.empty() && std::ranges::find(reasons, reason) == reasons.end())
      reasons.push_back(std::move(reason));
  }
  return reasons;
}

std::string Recording::explain_losses() const {
  bool has_lost = false;
  bool could_block = false;
  for (const auto& [name, sink] : sinks_by_channel_) {
    if (sink->lost_count() == sink->unwritten_count()) continue;
    has_lost = true;
    const auto channel = std::ranges::find(plan_.channels, name, &ChannelSettings::name);
    could_block = could_block ||
                  (sink->name().ends_with("user") && channel != plan_.channels.end() && !channel->blocking);
  }
  if (!has_lost) return {};
  return could_block ? "events were lost; record fewer, set a larger --buffer, or let tracepoints wait with "
                       "--blocking"
                     : "events were lost; record fewer, or set a larger --buffer";
}

ctf_writer::EventSink& Recording::open_sink(const std::string& kind, const ChannelSettings& channel) {
  std::string name = channel.name.empty() ? kind : channel.name + "-" + kind;
  const uint64_t memory_bytes = channel.buffer_bytes != 0 ? channel.buffer_bytes : default_overwrite_bytes;
  ctf_writer::EventSink& sink = sinks_.open(std::move(name), channel.overwrite ? memory_bytes : 0);
  if (tail_sampler_) tail_sampler_->add(sink);
  sinks_by_channel_.emplace(channel.name, &sink);
  sinks_by_kind_.emplace(kind, &sink);
  return sink;
}

bool Recording::drops_events(const std::string& kind) const {
  const auto [first, last] = sinks_by_kind_.equal_range(kind);
  return options_.max_bytes != 0 || tail_sampler_ ||
         std::all_of(first, last, [](const auto& entry) { return entry.second->memory() != nullptr; });
}

bool Recording::may_hold_events(const std::string& kind, uint32_t pid, uint64_t end_ns) const {
  if (end_ns >= (tail_sampler_ ? tail_sampler_->released_ns() : drained_until_ns_)) return true;
  if (tail_sampler_ && !tail_sampler_->has_kept_process(pid)) return false;
  const auto [first, last] = sinks_by_kind_.equal_range(kind);
  return std::any_of(first, last, [&](const auto& entry) {
    const ctf_writer::EventSink& sink = *entry.second;
    const ctf_writer::Overwritten gone = sinks_.overwritten(sink);
    return sink.event_count() != gone.count &&
           end_ns >= (sink.memory() != nullptr ? sink.memory()->oldest_ns() : gone.until_ns);
  });
}

void Recording::warn(const std::string& text) {
  if (warnings_.size() > max_warnings || !warnings_.insert(text).second) return;
  on_warning_(warnings_.size() > max_warnings ? "further warnings are not shown" : text);
}

}  // namespace weft::capture
