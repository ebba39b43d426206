#include "analysis/explain/call_stacks.hpp"
#include "analysis/explain/explanation.hpp"
#include "analysis/explain/slowest_spans.hpp"
#include "present/explain/places.hpp"
#include "tables/span_cells.hpp"
#include "tables/stack_ids.hpp"

namespace weft::tables {
namespace {

/// Each page of spans takes the passes of one explanation, and its memory.
constexpr size_t spans_per_page = 25'000;

/// Explains the spans a page at a time, slowest first.
class PartPass final : public Pass {
 public:
  explicit PartPass(const PassInput& from)
      : input(from),
        name_field(request_name_field(from.reader())),
        ids_(from.on("span_id")),
        begins_(from.on("span_begin_ns")),
        durations_(from.on("span_duration_ns")) {
    warn_of_omitted_spans(input);
  }

  bool next() override {
    ++rank;
    while (place_ == explanation_.spans.size() || span().is_unfinished || rank > span().parts.size()) {
      rank = 1;
      if (place_ < explanation_.spans.size()) {
        ++place_;
      } else if (!explain_page()) {
        return false;
      }
    }
    trace = slowest_.spans[place_].span.slot;
    return true;
  }

  const ExplainedSpan& span() const { return explanation_.spans[place_]; }
  int64_t id() const { return span_id(input, slowest_.spans[place_].span.number); }
  const Part& part() const { return span().parts[rank - 1]; }

  /// As `weft explain --json` has it.
  Value function(StackId id, bool is_sample, std::string_view within) const {
    const CallStack& stack = explanation_.stacks.at(id);
    const StackFrame* const frame = stack.place || is_sample ? present::sampled_frame(stack) : nullptr;
    return frame == nullptr ? Value() : text_cell(within.empty() ? frame->function : within);
  }

  Value id_of_stack(StackId id, Side side) {
    const auto [place, is_new] = stack_ids_.try_emplace({id, side});
    if (is_new)
      place->second = stack_id(side == Side::user ? stacks_->named(id).user : stacks_->named(id).kernel);
    return place->second;
  }

  const PassInput& input;
  const std::string name_field;
  size_t rank = 0;
  present::Output json;
  std::string endpoint;

 private:
  /// Greater for a span that `weft explain` lists earlier.
  using Order = std::pair<int64_t, uint64_t>;
  static Order order_of(const spans::Span& one) { return {one.duration_ns(), ~one.number}; }

  bool explain_page() {
    if (is_last_page_) return false;
    std::optional<Order> last;
    if (!slowest_.spans.empty()) last = order_of(slowest_.spans.back().span);
    const auto is_wanted = [&](const spans::Span& one) {
      return (!last || order_of(one) < *last) && durations_.allows(one.duration_ns()) &&
             begins_.allows(one.begin_ns) && ids_.allows(span_id(input, one.number));
    };
    const ExplainOptions options = {.top = spans_per_page, .symbols = input.source.symbols()};
    explanation_ = {};
    place_ = 0;
    stack_ids_.clear();
    stacks_.emplace(input.lent.symbolizer());
    // An explanation reads the trace several times, and would report each loss as often.
    reader::reset(input.reader(), input.source.selection());
    slowest_ = analysis::find_slowest_spans(input.reader(), *stacks_, options, is_wanted);
    is_last_page_ = slowest_.spans.size() < spans_per_page;
    if (slowest_.spans.empty()) return false;
    explanation_ = analysis::explain_spans(input.reader(), *stacks_, slowest_, options);
    if (!last && explanation_.lost != 0) input.source.report({.events = explanation_.lost});
    if (!last && explanation_.has_uncounted_losses) input.source.report({});
    return true;
  }

  const Condition &ids_, &begins_, &durations_;
  std::optional<analysis::StackTable> stacks_;
  std::map<std::pair<StackId, Side>, Value> stack_ids_;
  analysis::SlowestSpans slowest_;
  Explanation explanation_;
  size_t place_ = 0;  ///< Of the row's span in both of those.
  bool is_last_page_ = false;
};

constexpr Getter<PartPass> part_getters[] = {
    {"span_id", Form::integer, [](PartPass& row) { return integer_cell(row.id()); }},
    {"span_name", Form::text, [](PartPass& row) { return Value::string(row.span().name); }},
    {"span_begin_ns", Form::integer, [](PartPass& row) { return integer_cell(row.span().begin_ns); }},
    {"span_duration_ns", Form::integer, [](PartPass& row) { return integer_cell(row.span().duration_ns()); }},
    {"span_endpoint", Form::text,
     [](PartPass& row) {
       return row.span().is_request ? endpoint_cell(row.span().fields, row.name_field, row.endpoint)
                                    : Value();
     }},
    {"span_fields", Form::text, [](PartPass& row) { return fields_cell(row.span().fields, row.json); }},
    {"rank", Form::integer, [](PartPass& row) { return integer_cell(static_cast<int64_t>(row.rank)); }},
    {"state", Form::text, [](PartPass& row) { return Value::string(name_of(row.part().state)); }},
    {"cause", Form::text, [](PartPass& row) { return Value::string(name_of(row.part().cause)); }},
    {"ns", Form::integer, [](PartPass& row) { return integer_cell(row.part().ns); }},
    {"count", Form::integer,
     [](PartPass& row) { return integer_cell(static_cast<int64_t>(row.part().count)); }},
    {"function", Form::text,
     [](PartPass& row) {
       const Part& part = row.part();
       const bool is_queued = part.cause == Cause::queued;
       return row.function(part.stack, is_queued || part.state == ThreadState::running,
                           is_queued ? part.within : std::string_view());
     }},
    {"syscall", Form::text, [](PartPass& row) { return text_cell(row.part().syscall); }},
    {"file", Form::text, [](PartPass& row) { return text_cell(row.part().file); }},
    {"peer", Form::text, [](PartPass& row) { return text_cell(row.part().peer); }},
    {"variable", Form::text, [](PartPass& row) { return text_cell(row.part().variable); }},
    {"other_tid", Form::integer,
     [](PartPass& row) { return row.part().other ? integer_cell(row.part().other->tid) : Value(); }},
    {"other_comm", Form::text,
     [](PartPass& row) { return row.part().other ? text_cell(row.part().other->comm) : Value(); }},
    {"other_function", Form::text,
     [](PartPass& row) {
       const Part& part = row.part();
       return part.other ? row.function(part.other_stack, part.state != ThreadState::blocked, part.within)
                         : Value();
     }},
    {"other_request", Form::text,
     [](PartPass& row) { return row.part().request ? text_cell(row.part().request->name) : Value(); }},
    {"user_stack_id", Form::integer,
     [](PartPass& row) { return row.id_of_stack(row.part().stack, Side::user); }},
    // The stack of an interrupt is only a piece of an event's, so the table `stacks` does not have it.
    {"kernel_stack_id", Form::integer,
     [](PartPass& row) {
       return row.part().cause == Cause::interrupts ? Value()
                                                    : row.id_of_stack(row.part().stack, Side::kernel);
     }},
};

}  // namespace

std::unique_ptr<Table> make_part_table(Source& source) {
  return make_derived_table<PartPass>(source, part_getters);
}

}  // namespace weft::tables
