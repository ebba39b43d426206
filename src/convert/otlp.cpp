// The spans as OpenTelemetry's JSON: one ExportTraceServiceRequest, which a collector takes at /v1/traces.

#include <fmt/core.h>

#include "analysis/explain/explanation.hpp"
#include "analysis/requests/request_callers.hpp"
#include "analysis/spans/span_fields.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "base/whole_number.hpp"
#include "convert/sources.hpp"
#include "present/explain/parts.hpp"
#include "present/text/json.hpp"
#include "spans/request_names.hpp"

namespace weft::convert {
namespace {

using present::JsonWriter;

constexpr size_t max_explained_spans = 10'000;
constexpr size_t max_part_events = 8;
constexpr size_t max_buffered_bytes = 1 << 20;
constexpr unsigned max_caller_depth = 64;
constexpr int internal_span_kind = 1, server_span_kind = 2, error_status = 2;

/// Never 0, which stands for no id.
uint64_t scrambled(uint64_t salt, uint64_t number) {
  return std::max<uint64_t>(std::hash<std::string>()(fmt::format("{} {}", salt, number)), 1);
}

/// JSON's readers round large numbers, so OTLP has its 64-bit integers as strings.
void write_attribute(JsonWriter& json, std::string_view key, const Value& value) {
  json.object([&] {
    json.member("key", key);
    json.key("value").object([&] {
      const bool is_signed = value.kind() == Kind::signed_integer;
      if (value.kind() == Kind::string) return json.member("stringValue", value.text());
      if (value.kind() == Kind::boolean) return json.member("boolValue", value.bits() != 0);
      if (value.kind() == Kind::real) return json.member("doubleValue", value);
      if (!is_signed && value.bits() > INT64_MAX)
        return json.member("stringValue", std::to_string(value.bits()));
      json.member("intValue", std::to_string(static_cast<int64_t>(value.bits())));
    });
  });
}

void write_attribute(JsonWriter& json, std::string_view key, std::string_view text) {
  if (!text.empty()) write_attribute(json, key, Value::string(text));
}

void write_attribute(JsonWriter& json, std::string_view key, int64_t number) {
  write_attribute(json, key, Value::number(Kind::signed_integer, number));
}

struct SpanIds {
  uint64_t own = 0, parent = 0, root = 0;
};

/// What OTLP says of a span that its explanation does not.
struct SpanHeading {
  SpanIds ids;
  std::string name;
  bool has_failed = false;
};

bool ends_failed_request(const Event& event) {
  constexpr uint64_t first_server_error = 500;
  const model::RequestMeaning& fields = model::meaning_of(event.type()).request;
  if (fields.is_closed == nullptr) return false;
  const Value status = fields.status != nullptr ? event.value(*fields.status) : Value::string("");
  return event.value(*fields.is_closed).bits() != 0 ||
         (status.kind() != Kind::string && status.bits() >= first_server_error);
}

class OtlpWriter final : public Writer {
 public:
  explicit OtlpWriter(const Job& job) : job_(job), tracker_(job.reader) {
    tracker_.on_cut = tracker_.on_abandoned = [this](const analysis::Span& span) { leave(span); };
    const Clock clock = MergedClock(job.reader);
    const std::optional<int64_t> epoch_ns =
        whole_number<int64_t>(environment_entry(job.reader.traces()[0].environment, model::epoch_entry));
    if (!clock.counts_from_epoch) epoch_ns_ = epoch_ns;
    has_dates_ = clock.counts_from_epoch || epoch_ns;
    salt_ = std::hash<std::string>()(clock.identity) + epoch_ns.value_or(0);
  }

  FirstPass first_pass() override {
    return {analysis::RequestLog::event_names(job_.reader),
            [this](const Event& event) { callers_.see(event); }, [](const Loss&) {}};
  }

  void add(const Event& event) override {
    if (tracker_.begins(event.type())) return begin(event);
    const analysis::Span* const span = tracker_.see_other(event);
    if (span == nullptr) return;
    leave(*span);
    auto open = open_.extract(span->number);
    if (!open) return;
    BegunSpan& begun = open.mapped();
    analysis::copy_span_fields(event, begun.span.fields);
    begun.span.end_ns = span->end_ns;
    begun.heading.has_failed = ends_failed_request(event);
    write(begun.span, begun.heading);
  }
  void add(const Loss& loss) override {
    tracker_.lose(loss);
    omit_loss(job_, loss);
  }

  std::string finish() override {
    for (const ExplainedSpan& span : explanation().spans) {
      const uint64_t id = scrambled(salt_, span.begin_ns);
      if (!span.processes.empty() && !span.is_unfinished && !job_.selection.narrows())
        write(span, {{id, 0, id}, span.name});
    }
    if (count_ == 0 && !job_.selection.narrows()) {
      throw Error(ENODATA, "there are no spans to write",
                  "OTLP holds nothing else, and the trace has none that ended",
                  "record with --explain, or convert to Perfetto's format");
    }
    flush();
    job_.write(has_written_ ? "\n]}\n" : "{\"resourceSpans\":[]}\n");
    omit_overwritten(job_);
    omit_unkept(job_);
    job_.omissions.count("span", "their end is not in the trace, so they are left out") += open_.size();
    job_.omissions.count("span", fmt::format("they have no cause, as only the slowest {} are explained",
                                             format_count(max_explained_spans))) += unexplained_count_;
    if (!has_dates_)
      job_.omissions.count("span", "the trace has no dates, so their times count from 1970") += count_;
    return format_count_of(count_, "span");
  }

 private:
  struct BegunSpan {
    ExplainedSpan span;
    SpanHeading heading;
  };
  struct ProcessSpans {
    std::string name;
    std::string spans;  ///< As JSON, with commas between them.
  };

  /// Of all the traces' events in the selected time, since an explanation needs them all.
  const Explanation& explanation() {
    if (explanation_) return *explanation_;
    Reader reader =
        reader::reopen(job_.reader, {.begin_ns = job_.range.begin_ns, .end_ns = job_.range.end_ns});
    explanation_ = analysis::explain_trace(reader, {.top = max_explained_spans, .symbols = job_.symbols});
    for (const ExplainedSpan& span : explanation_->spans)
      explained_[{span.name, span.begin_ns, span.end_ns, span.begin_tid}] = &span;
    return *explanation_;
  }

  SpanIds ids_of_request(uint64_t id) const {
    const auto scramble = [&](uint64_t number) { return scrambled(~salt_, number); };
    const std::optional<uint64_t> caller = callers_.caller_of(id);
    uint64_t root = id;
    for (unsigned depth = 0; depth < max_caller_depth && callers_.caller_of(root); ++depth)
      root = *callers_.caller_of(root);
    return {scramble(id), caller ? scramble(*caller) : 0, scramble(root)};
  }

  /// A scope's parent is the one around it on its thread.
  void begin(const Event& event) {
    const analysis::Span& span = tracker_.begin(event);
    if (count_ == 0 && span.number == 0) salt_ += span.begin_ns;
    BegunSpan& begun = open_[span.number];
    begun.span = {.name = tracker_.names()[span.kind],
                  .begin_ns = span.begin_ns,
                  .begin_tid = span.tid,
                  .thread = {span.tid, span.pid, std::string(event.comm())},
                  .is_request = model::meaning_of(event.type()).is_of_request()};
    analysis::copy_span_fields(event, begun.span.fields);
    const uint64_t id = scrambled(salt_, span.number);
    const Field* const name = model::meaning_of(event.type()).request.name;
    const std::string_view request = name != nullptr ? event.value(*name).text() : "";
    begun.heading.name = request.empty() ? begun.span.name : spans::fold_request_name(request);
    SpanIds& ids = begun.heading.ids;
    ids = begun.span.is_request ? ids_of_request(analysis::RequestLog::id_of(event)) : SpanIds{id, 0, id};
    if (span.is_keyed) return;
    std::vector<std::pair<uint64_t, SpanIds>>& scopes = scopes_by_tid_[span.tid];
    if (!scopes.empty()) ids = {id, scopes.back().second.own, scopes.back().second.root};
    scopes.emplace_back(span.number, ids);
  }

  void leave(const analysis::Span& span) {
    if (span.is_keyed) return;
    std::vector<std::pair<uint64_t, SpanIds>>& scopes = scopes_by_tid_[span.tid];
    const auto scope =
        std::ranges::lower_bound(scopes, span.number, {}, [](const auto& each) { return each.first; });
    if (scope != scopes.end() && scope->first == span.number) scopes.erase(scope);
  }

  std::string date_of(int64_t time_ns) const {
    return std::to_string(static_cast<uint64_t>(time_ns) + epoch_ns_.value_or(0));
  }

  void write(const ExplainedSpan& span, const SpanHeading& heading) {
    const bool has_causes = explanation().has_switches;
    const auto found = explained_.find({span.name, span.begin_ns, span.end_ns, span.begin_tid});
    const ExplainedSpan* const explained = has_causes && found != explained_.end() ? found->second : nullptr;
    unexplained_count_ += has_causes && explained == nullptr ? 1 : 0;
    ProcessSpans& process = by_pid_[span.thread.pid];
    if (process.name.empty() || span.thread.tid == span.thread.pid) process.name = span.thread.comm;
    const std::string text = present::json_text(
        [&](JsonWriter& json) { json.object([&] { write_members(json, span, heading, explained); }); });
    process.spans.append(process.spans.empty() ? "\n" : ",\n").append(text);
    ++count_;
    buffered_bytes_ += text.size();
    if (buffered_bytes_ > max_buffered_bytes) flush();
  }

  void write_members(JsonWriter& json, const ExplainedSpan& span, const SpanHeading& heading,
                     const ExplainedSpan* explained) {
    const SpanIds& ids = heading.ids;
    json.member("traceId", fmt::format("{:016x}{:016x}", scrambled(salt_, ids.root), ids.root));
    json.member("spanId", fmt::format("{:016x}", ids.own));
    if (ids.parent != 0) json.member("parentSpanId", fmt::format("{:016x}", ids.parent));
    json.member("name", heading.name);
    json.member("kind", span.is_request ? server_span_kind : internal_span_kind);
    json.member("startTimeUnixNano", date_of(span.begin_ns));
    json.member("endTimeUnixNano", date_of(span.end_ns));
    if (heading.has_failed) json.key("status").object([&] { json.member("code", error_status); });

    json.key("attributes").begin_array();
    write_attribute(json, "weft.span", span.name);
    write_attribute(json, "thread.id", span.thread.tid);
    write_attribute(json, "thread.name", span.thread.comm);
    for (const SpanField& each : span.fields) write_attribute(json, each.name, each.value());
    const std::vector<CauseTime> causes =
        explained != nullptr ? group_by_cause(explained->parts) : std::vector<CauseTime>();
    if (!causes.empty()) write_attribute(json, "weft.cause", name_of(causes[0].cause));
    for (const CauseTime& cause : causes)
      write_attribute(json, fmt::format("weft.{}_ns", name_of(cause.cause)), cause.ns);
    json.end_array();
    if (explained != nullptr)
      json.key("events").objects(
          explained->parts, [&](const Part& part) { write_part(json, span, part); }, max_part_events);
  }

  /// A part is a sum, so it has no time of its own.
  void write_part(JsonWriter& json, const ExplainedSpan& span, const Part& part) const {
    json.member("timeUnixNano", date_of(span.begin_ns));
    json.member("name", name_of(part.cause));
    json.key("attributes").begin_array();
    write_attribute(json, "weft.ns", part.ns);
    const CallStack& stack = explanation_->stacks.at(part.stack);
    if (stack.place) write_attribute(json, "code.function.name", stack.user[*stack.place].function);
    std::string text;
    for (const std::string& line : present::describe_part(part, *explanation_))
      text += (text.empty() ? "" : "; ") + line;
    write_attribute(json, "weft.description", text);
    json.end_array();
  }

  void write_process(JsonWriter& json, int64_t pid, const ProcessSpans& process) const {
    json.key("resource").object([&] {
      json.key("attributes").begin_array();
      write_attribute(json, "service.name", process.name.empty() ? "unknown_service" : process.name);
      write_attribute(json, "process.pid", pid);
      write_attribute(json, "host.name", environment_entry(job_.reader.traces()[0].environment, "hostname"));
      json.end_array();
    });
    json.key("scopeSpans").begin_array();
    json.object([&] {
      json.key("scope").object([&] { json.member("name", "weft"); });
      json.key("spans").begin_array();
      json.raw().put(process.spans);
      json.end_array();
    });
    json.end_array();
  }

  /// A process can be listed many times, which spares holding all its spans.
  void flush() {
    for (const auto& entry : std::exchange(by_pid_, {})) {
      job_.write(std::exchange(has_written_, true) ? ",\n" : "{\"resourceSpans\":[\n");
      job_.write(present::json_text(
          [&](JsonWriter& json) { json.object([&] { write_process(json, entry.first, entry.second); }); }));
    }
    buffered_bytes_ = 0;
  }

  const Job& job_;
  analysis::SpanTracker tracker_;
  analysis::RequestCallers callers_;
  std::optional<Explanation> explanation_;
  /// By name, beginning, end and thread.
  std::map<std::tuple<std::string_view, int64_t, int64_t, int64_t>, const ExplainedSpan*> explained_;
  std::unordered_map<uint64_t, BegunSpan> open_;  ///< By number.
  IdMap<std::vector<std::pair<uint64_t, SpanIds>>> scopes_by_tid_;
  std::map<int64_t, ProcessSpans> by_pid_;
  std::optional<int64_t> epoch_ns_;  ///< What makes a date of a time.
  bool has_dates_ = false;
  bool has_written_ = false;
  uint64_t salt_ = 0;
  size_t buffered_bytes_ = 0;
  uint64_t count_ = 0, unexplained_count_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_otlp_writer(const Job& job) { return std::make_unique<OtlpWriter>(job); }

}  // namespace weft::convert
