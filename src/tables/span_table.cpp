#include <fmt/core.h>

#include <unordered_map>
#include <utility>

#include "analysis/commands/process_tree.hpp"
#include "analysis/kept_detail.hpp"
#include "analysis/spans/span_fields.hpp"
#include "analysis/spans/span_tracker.hpp"
#include "base/units.hpp"
#include "present/text/json.hpp"
#include "spans/request_names.hpp"
#include "tables/span_cells.hpp"

namespace weft::tables {
namespace {

/// Gives each span as it ends.
class SpanPass final : public Pass {
 public:
  explicit SpanPass(const PassInput& from)
      : input(from),
        name_field(request_name_field(from.reader())),
        reader_(from.reader()),
        tracker_(reader_),
        begins_(from.on("begin_ns")),
        wants_fields_(from.wants({"fields", "endpoint"})) {
    warn_of_omitted_spans(input);
    for (const EventType* type : reader_.event_types()) {
      if (!tracker_.begins(*type) && !tracker_.ends(*type) && !tracker_.resumes(*type)) continue;
      reader_.select_events(type->name);
      has_events_ = true;
    }
    reader_.follow_losses([this](const Loss& loss) { tracker_.lose(loss); });
    tracker_.on_cut = [this](const spans::Span& cut) {
      has_spans_ = true;
      forget(cut);
    };
    // An id counts the spans before it, and a command is a span only if there is no other.
    if (!input.wants({"id"}) && !analysis::ProcessTree::is_recorded(reader_)) reader_.seek(begins_.least);
  }

  bool next() override {
    for (const Event* event = nullptr; has_events_ && (event = reader_.next()) != nullptr;) {
      if (event->time_ns() > begins_.most && open_count_ == 0 && has_spans_) break;
      if (tracker_.begins(event->type())) {
        begin(*event);
      } else if (const spans::Span* const ended = tracker_.see_other(*event);
                 ended != nullptr && end(*ended, *event)) {
        return true;
      }
    }
    if (std::exchange(has_events_, false))
      tracker_.for_each_open([this](const analysis::OpenSpan&) { has_spans_ = true; });
    return !std::exchange(has_spans_, true) && take_command();
  }

  const PassInput& input;
  const std::string name_field;
  // The row.
  spans::Span span;
  std::string_view name, comm;
  bool is_request = false;
  std::vector<SpanField> fields;
  present::Output json;
  std::string endpoint;

 private:
  void begin(const Event& event) {
    spans::Span& begun = tracker_.begin(event);
    begun.is_marked = begins_.allows(begun.begin_ns);
    if (!begun.is_marked) return;
    ++open_count_;
    if (!wants_fields_) return;
    if (open_fields_.size() >= next_pruning_) forget_abandoned();
    analysis::copy_span_fields(event, open_fields_[begun.number]);
  }

  bool end(const spans::Span& ended, const Event& event) {
    has_spans_ = true;
    if (!ended.is_marked) return false;
    if (wants_fields_) {
      fields = std::move(open_fields_[ended.number]);
      analysis::copy_span_fields(event, fields);
    }
    forget(ended);
    span = ended;
    span.pid = event.pid().value_or(0);
    name = tracker_.names()[span.kind];
    comm = event.comm();
    is_request = model::meaning_of(event.type()).is_of_request();
    trace = event.trace();
    return true;
  }

  void forget(const spans::Span& gone) {
    open_count_ -= gone.is_marked ? 1 : 0;
    if (wants_fields_) open_fields_.erase(gone.number);
  }

  /// Spans can be left without an end, and without notice.
  void forget_abandoned() {
    decltype(open_fields_) kept;
    tracker_.for_each_open(
        [&](const analysis::OpenSpan& open) { kept.insert(open_fields_.extract(open.span.number)); });
    open_fields_ = std::move(kept);
    next_pruning_ = std::max(next_pruning_, 2 * open_fields_.size());
  }

  bool take_command() {
    if (!analysis::ProcessTree::is_recorded(reader_)) return false;
    reader::reset(reader_, input.source.selection());
    const std::optional<analysis::ProcessTree> tree = analysis::ProcessTree::read(reader_);
    if (!tree || !tree->nodes[0].has_ended) return false;
    const ProcessTimes& times = tree->nodes[0].times;
    const int64_t pid = times.process.pid;
    span = {.begin_ns = times.begin_ns,
            .end_ns = times.end_ns,
            .pid = pid,
            .tid = pid,
            .end_tid = pid,
            .number = command_number};
    name = analysis::ProcessTree::span_name;
    fields = {{"command", Kind::string, 0, tree->command}};
    return true;
  }

  Reader& reader_;
  analysis::SpanTracker tracker_;
  const Condition& begins_;
  const bool wants_fields_;
  bool has_events_ = false, has_spans_ = false;
  size_t open_count_ = 0;                                             ///< Of those that begin in the range.
  std::unordered_map<uint64_t, std::vector<SpanField>> open_fields_;  ///< By Span::number.
  size_t next_pruning_ = 1 << 16;
};

constexpr Getter<SpanPass> span_getters[] = {
    {"id", Form::integer, [](SpanPass& row) { return integer_cell(span_id(row.input, row.span.number)); }},
    {"name", Form::text, [](SpanPass& row) { return Value::string(row.name); }},
    {"begin_ns", Form::integer, [](SpanPass& row) { return integer_cell(row.span.begin_ns); }},
    {"duration_ns", Form::integer, [](SpanPass& row) { return integer_cell(row.span.duration_ns()); }},
    {"pid", Form::integer, [](SpanPass& row) { return integer_if(row.span.pid != 0, row.span.pid); }},
    {"tid", Form::integer, [](SpanPass& row) { return integer_if(row.span.end_tid != 0, row.span.end_tid); }},
    {"comm", Form::text, [](SpanPass& row) { return text_cell(row.comm); }},
    {"begin_tid", Form::integer, [](SpanPass& row) { return integer_if(row.span.tid != 0, row.span.tid); }},
    {"endpoint", Form::text,
     [](SpanPass& row) {
       return row.is_request ? endpoint_cell(row.fields, row.name_field, row.endpoint) : Value();
     }},
    {"fields", Form::text, [](SpanPass& row) { return fields_cell(row.fields, row.json); }},
};

}  // namespace

Value fields_cell(const std::vector<SpanField>& fields, present::Output& output) {
  output.truncate(0);
  present::JsonWriter json(output);
  json.object([&] {
    for (const SpanField& field : fields) json.member(field.name, field.value());
  });
  return Value::string(output.view());
}

Value endpoint_cell(const std::vector<SpanField>& fields, std::string_view name_field, std::string& text) {
  const auto name = std::ranges::find(fields, name_field, &SpanField::name);
  if (name == fields.end()) return {};
  text = spans::fold_request_name(name->text);
  return text_cell(text);
}

std::string request_name_field(const Reader& reader) {
  for (const EventType* type : reader.event_types()) {
    const model::Meaning& meaning = model::meaning_of(*type);
    if (meaning.role == model::Role::span_begin && meaning.request.name != nullptr)
      return meaning.request.name->name;
  }
  return {};
}

void warn_of_omitted_spans(const PassInput& input) {
  for (const size_t trace : input.group) {
    if (const auto threshold_ns = analysis::threshold_ns_of(input.source.reader().traces()[trace])) {
      input.source.warn(trace,
                        fmt::format("it lacks most spans of {} or less; 'weft explain' has their counts",
                                    format_duration(*threshold_ns)));
    }
  }
}

std::unique_ptr<Table> make_span_table(Source& source) {
  return make_derived_table<SpanPass>(source, span_getters);
}

}  // namespace weft::tables
