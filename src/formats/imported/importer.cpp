// The sorter's records are varints: the Entry, the purpose, the name, the shape, the thread, the CPU + 1, the
// writer and the track. Then come the values.

#include "formats/imported/importer.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/imported/open_slices.hpp"
#include "formats/known_events/known_events.hpp"

namespace weft::imported {
namespace {

/// A few bytes of a file can refer to a long text or a deep stack, which must not fill the disk.
constexpr uint64_t max_growth = 4096;
constexpr std::string_view fields_left_out = "events' fields, as there are too many kinds of event";

/// A scope's token as a span has it that is defined at run time. docs/trace-layout.md describes those.
uint64_t token_of(Purpose purpose, uint64_t serial) {
  return purpose == Purpose::span_begin || purpose == Purpose::span_end ? serial * 8 + 2 : serial;
}

int32_t valid_cpu(int32_t cpu) { return static_cast<uint32_t>(cpu) < Draft::max_cpus ? cpu : -1; }

}  // namespace

Importer::Importer(const std::string& path, std::string format) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0)
    throw errno_error(errno, fmt::format("cannot open the trace '{}'", path));
  allowed_bytes_ = max_growth * status.st_size;
  info().path = path;
  info().format = std::move(format);
}

std::string_view Importer::qualify(std::string_view categories, std::string_view name) {
  const std::string_view category = take_until(categories, ',');
  // weft's own conversion gives an event its whole name, with its system or nothing as the category.
  const size_t colon = name.find(':');
  if (colon != std::string_view::npos && colon != 0 && !name.substr(colon).starts_with("::") &&
      (category.empty() ? name.find(' ') == std::string_view::npos : name.substr(0, colon) == category))
    return qualified_ = name;
  qualified_ = category.empty() ? "trace" : category;
  qualified_ += ':';
  return qualified_ += name.empty() ? "unnamed" : name;
}

uint64_t Importer::frame(side_files::NamedFrame frame) {
  constexpr size_t max_frame_text_bytes = 2048;
  for (std::string_view* const text : {&frame.module, &frame.symbol, &frame.file})
    *text = text->substr(0, max_frame_text_bytes);
  const uint64_t number = side_files::number_of(frame);
  if (frames_.insert(number).second) side_files::add_frames(trace_->files, side_files::format_frame(frame));
  return number;
}

/// Returns the number of the event's name.
uint32_t Importer::put(Entry entry, const Draft& event, int64_t tie, Fields& fields) {
  const uint32_t name = catalogue_.name(event.author, event.name);
  if (name == Catalogue::other_name && event.purpose != Purpose::span_end &&
      event.purpose != Purpose::keyed_end) [[unlikely]]
    fields.add_text(Catalogue::real_name_field, event.name);
  if (fields.has_overflowed()) skip("events' fields beyond their first 128");
  if (fields.has_cut_text()) skip("ends of texts beyond 1 MiB");
  if (__builtin_sub_overflow(allowed_bytes_, fields.values().size(), &allowed_bytes_)) {
    throw Error(EFBIG, fmt::format("cannot read '{}'", info().path),
                fmt::format("its events are over {} times as large as the file", max_growth),
                "record less, if the file is what it seems to be");
  }
  const uint32_t shape = catalogue_.shape(name, fields.shape());
  ByteBuffer& record = sorter_.add(event.time_ns, tie);
  put_varints(record, entry, event.purpose, name, shape, event.thread, valid_cpu(event.cpu) + 1, event.writer,
              event.track);
  if (shape != Catalogue::no_fields) {
    record.append(fields.values());
  } else if (!fields.shape().empty()) {
    skip(fields_left_out);
  }
  fields.clear();
  return name;
}

void Importer::add(const Draft& event, Fields& fields) {
  put(event.pairs_by_name ? Entry::named_end : Entry::event, event, event.order, fields);
}

void Importer::add_slice(const Draft& begin, int64_t duration_ns, Fields& fields) {
  // So that slices nest, of the events at one time the ends come first, the shortest slice's and the latest
  // added before the others. The beginnings come last, the longest slice's first.
  constexpr int64_t serial_range = 1 << 20, duration_range = int64_t{1} << 42;
  Draft paired = begin;
  paired.track = next_serial_++;
  const uint32_t name = put(Entry::paired_event, paired, INT64_MAX - duration_ns, fields);
  const int64_t tie = duration_ns == 0
                          ? INT64_MAX
                          : (std::min(duration_ns, duration_range) - duration_range) * serial_range -
                                static_cast<int64_t>(paired.track % serial_range) - 1;
  int64_t end_ns = 0;
  if (__builtin_add_overflow(begin.time_ns, duration_ns, &end_ns)) end_ns = INT64_MAX;
  put_varints(sorter_.add(end_ns, tie), Entry::paired_event,
              begin.purpose == Purpose::span_begin ? Purpose::span_end : Purpose::keyed_end, name,
              Catalogue::no_fields, begin.thread, valid_cpu(begin.cpu) + 1, begin.writer, paired.track);
}

void Importer::add_loss(const Draft& end, int64_t begin_ns, std::optional<uint64_t> events) {
  put_varints(sorter_.add(end.time_ns, end.order), Entry::loss, 0, 0, 0, end.thread, valid_cpu(end.cpu) + 1,
              end.writer, 0, static_cast<uint64_t>(end.time_ns) - std::min(begin_ns, end.time_ns),
              events ? *events + 1 : 0);
}

void Importer::skip(std::string_view what, uint64_t count) {
  constexpr size_t max_subjects = 64;
  if (!skipped_.contains(what) && skipped_.size() >= max_subjects) what = "others";
  const auto known = skipped_.find(what);
  (known != skipped_.end() ? known->second : skipped_[std::string(what)]) += count;
}

void Importer::damage(uint64_t offset, std::string_view message) {
  const auto known = damage_.find(message);
  ++(known != damage_.end() ? known : damage_.emplace(message, Damage{offset, 0}).first)->second.count;
}

void Importer::sort_into(SortedEvents& events, SortedEvents& program_losses) {
  OpenSlices open;
  std::vector<int64_t> latest_ns(Draft::max_cpus, INT64_MAX);  // By CPU, of the kernel's events.
  int64_t last_start_ns = INT64_MIN;
  sorter_.drain([&](int64_t time_ns, std::string_view record) {
    const char* at = record.data();
    const auto take = [&at] { return static_cast<uint32_t>(take_varint(at)); };
    const auto entry = static_cast<Entry>(take());
    const auto purpose = static_cast<Purpose>(take());
    uint32_t name = take();
    const uint32_t shape = take(), thread = take();
    const int32_t cpu = static_cast<int32_t>(take()) - 1;
    const uint32_t writer = take();
    const uint64_t track = take_varint(at);
    std::string_view values(at, record.end());
    if (entry == Entry::loss) {
      open.lose(writer, next_serial_);
      return (writer == Draft::kernel_writer ? events : program_losses)
          .add_loss(time_ns, thread, cpu, values);
    }
    if (cpu >= 0 && writer == Draft::kernel_writer && std::exchange(latest_ns[cpu], time_ns) == INT64_MAX)
      last_start_ns = time_ns;
    uint64_t serial = 0;
    if (entry == Entry::paired_event) {
      serial = track;
    } else if (purpose == Purpose::span_begin || purpose == Purpose::keyed_begin) {
      open.begin(track, {name, serial = next_serial_++, threads[thread].pid.value_or(0), writer});
    } else if (purpose == Purpose::span_end || purpose == Purpose::keyed_end) {
      OpenSlices::Slice slice;
      if (!open.end(track, threads[thread].pid.value_or(0),
                    entry == Entry::named_end ? std::optional(name) : std::nullopt, slice))
        slice = {name, next_serial_++};
      name = slice.name;
      serial = slice.serial;
    } else if (catalogue_.is_copy(name)) {
      return skip("copies of other events");
    }
    std::optional<uint32_t> type = catalogue_.type(name, purpose, shape);
    if (!type) {
      skip(fields_left_out);
      type = catalogue_.type(name, purpose, Catalogue::no_fields);
      values = {};
    }
    events.add_event(time_ns, type.value_or(0), thread, cpu, serial != 0 ? token_of(purpose, serial) : 0,
                     values);
  });
  events.finish();
  program_losses.finish();
  if (is_discarded_) warn("the tracer's buffer filled up, so the last events are missing");
  if (is_overwritten_ || is_discarded_) {
    known_events::state_coverage({.begin_ns = is_overwritten_ ? last_start_ns : INT64_MIN,
                                  .end_ns = is_discarded_ ? std::ranges::min(latest_ns) : INT64_MAX},
                                 info().environment);
  }
}

void Importer::add_warnings() {
  for (const auto& [message, damage] : damage_) {
    trace_->warnings.push_back(
        {info().path, damage.first_offset,
         damage.count == 1 ? message : fmt::format("{} ({} times)", message, format_count(damage.count)),
         true});
  }
  info().complete = damage_.empty();
  std::string list;
  for (const auto& [what, count] : skipped_)
    list += fmt::format("{}{} ({})", list.empty() ? "" : "; ", what, format_count(count));
  if (!list.empty()) warn("left out: " + list);
}

std::unique_ptr<model::Trace> Importer::finish() {
  auto events = std::make_unique<SortedEvents>(*trace_),
       program_losses = std::make_unique<SortedEvents>(*trace_);
  events->path = program_losses->path = info().path;
  sort_into(*events, *program_losses);
  if (trace_->event_types.empty() && !damage_.empty()) {
    const auto& [message, damage] = *damage_.begin();
    throw Error(EBADMSG, fmt::format("cannot read any event from '{}'", info().path),
                fmt::format("at offset {}: {}", damage.first_offset, message),
                "copy the file again, or record it anew");
  }
  add_warnings();
  trace_->set_threads(threads.finish());
  // Of equal times, a loss comes before the event that follows it.
  trace_->streams.push_back(std::move(program_losses));
  trace_->streams.push_back(std::move(events));
  known_events::declare(*trace_);
  trace_->streams[0]->may_lose_switches = false;
  catalogue_.correct_meanings();
  trace_->stored_types = std::move(catalogue_.stored_types());
  return std::move(trace_);
}

}  // namespace weft::imported
