// A line for each event, with trace-cmd's columns:
//
//           worker-4242    [001]  5120.000123456: shop:order: id=3 item="tea"
//
// A system call has one line for its entry and its exit, as in strace, unless another line comes between.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/units.hpp"
#include "present/events/losses.hpp"
#include "present/events/printer.hpp"
#include "present/events/stacks.hpp"
#include "present/events/syscall_wording.hpp"
#include "present/text/escapes.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

constexpr size_t comm_width = 16;
constexpr size_t tid_width = 7;
constexpr size_t time_width = 16;
constexpr size_t widest_aligned_name = 40;
/// In place of an optional, which GCC would copy through memory, and stall.
constexpr int64_t no_id = INT64_MIN;

class TextPrinter : public Printer {
 public:
  TextPrinter(const Reader& reader, Symbolizer& symbolizer, Output& output, TextStyle style)
      : symbolizer_(symbolizer),
        output_(output),
        style_(style),
        layouts_(reader.event_types().size()),
        syscalls_(reader) {
    for (const EventType* type : reader.event_types())
      has_threads_ = has_threads_ || type->roles.tid.type || type->roles.pid.type;
  }

  void print(const Event& event) override {
    const EventType& type = event.type();
    const Layout& layout = layout_of(type);
    may_hold_text_ = layout.is_syscall;
    if (layout.is_syscall && print_syscall(event, layout)) return;
    if (!open_call_.empty()) flush();
    if (layout.marks_omission) syscalls_.cut();
    put_head(event);
    output_.put(layout.name);
    if (style_.is_aligned) output_.put_spaces(name_width_ - std::min(name_width_, type.name.size()));

    message_.clear();
    if (type.printer && !style_.is_raw && event.append_message(message_)) {
      output_.put(' ');
      put_message(output_, message_);
    } else {
      put_fields(event, layout.fields);
    }
    put_tail(event, layout);
    output_.end_line();
  }

  void flush() override {
    if (!open_call_.empty()) end_open_call(" <unfinished ...>");
  }

  void print(const Loss& loss) override {
    flush();
    syscalls_.lose(loss);
    put_origin({}, loss.tid.value_or(no_id), loss.cpu.value_or(-1));
    put_time(loss.begin_ns);
    output_.put(": ");
    const uint64_t duration_ns = static_cast<uint64_t>(loss.end_ns) - loss.begin_ns;
    output_.put(
        coloured("1;31", fmt::format("LOST {}{}", describe_amount(loss),
                                     duration_ns != 0 ? " within " + format_duration(duration_ns) : "")));
    output_.end_line();
  }

  void skip(const Event& event) override {
    const Layout& layout = layout_of(event.type());
    may_hold_text_ = layout.is_syscall;
    if (!layout.is_syscall) {
      if (layout.marks_omission) syscalls_.cut();
    } else if (layout.is_entry) {
      syscalls_.enter(event);
    } else {
      leave_syscall(event);
    }
  }

  void skip(const Loss& loss) override { syscalls_.lose(loss); }
  bool may_hold_text() const override { return may_hold_text_; }

 private:
  struct Column {
    Snippet prefix;
    const Field* field;
    bool is_decimal;  ///< The usual case, which is written without a call.
  };
  struct Layout {
    Snippet name;
    std::vector<Column> fields, context;
    bool is_syscall = false, is_entry = false, marks_omission = false;
  };
  /// The columns before the time, as last written for a CPU.
  struct Origin {
    std::string comm;
    int64_t id = no_id;
    int32_t cpu = INT32_MIN;
    Snippet text;
  };

  std::string coloured(std::string_view colour, const std::string& text) const {
    return style_.is_coloured ? fmt::format("\033[{}m{}\033[0m", colour, text) : text;
  }

  [[gnu::always_inline]] const Layout& layout_of(const EventType& type) {
    if (type.index >= layouts_.size()) layouts_.resize(type.index + 1);
    if (!layouts_[type.index]) layouts_[type.index] = lay_out(type);
    return *layouts_[type.index];
  }

  Layout lay_out(const EventType& type) {
    // A live trace may have had no types at the start.
    has_threads_ = has_threads_ || type.roles.tid.type;
    // The column widens as longer names turn up, since a trace may declare thousands that never occur.
    if (type.name.size() <= widest_aligned_name) name_width_ = std::max(name_width_, type.name.size());
    constexpr std::string_view colours[] = {"1;36", "1;32", "1;33", "1;35", "1;34"};
    const size_t system = std::hash<std::string>()(type.name.substr(0, type.name.find(':')));
    Layout layout{
        Snippet(": " + coloured(colours[system % std::size(colours)], escaped(put_plain, type.name)) + ':')};
    // A tracer with an order of its own has decoded more than strace's form could show.
    layout.is_syscall = !style_.is_raw && !model::meaning_of(type).syscall.has_own_order &&
                        (analysis::is_syscall_entry(type) || analysis::is_syscall_exit(type));
    layout.is_entry = analysis::is_syscall_entry(type);
    layout.marks_omission = analysis::marks_omission(type);
    if (!type.has_time) layout.name = Snippet(layout.name.view().substr(2));
    const auto column = [&](std::string_view mark, const Field& field) {
      const bool is_integer =
          field.type->kind == Kind::signed_integer || field.type->kind == Kind::unsigned_integer;
      return Column{Snippet(' ' + coloured("2", fmt::format("{}{}=", mark, escaped(put_plain, field.name)))),
                    &field, is_integer && field.type->base == 10 && field.type->labels.empty()};
    };
    for (const Field& field : type.fields) {
      if (style_.is_raw || field.use != Field::Use::histogram) layout.fields.push_back(column("", field));
    }
    for (const Field& field : type.context) {
      const EventType::Roles& roles = type.roles;
      const bool is_shown_elsewhere =
          has_role(field, roles.tid) || has_role(field, roles.comm) || has_role(field, roles.kernel_stack) ||
          has_role(field, roles.user_stack) || field.use == Field::Use::stack_flags ||
          field.use == Field::Use::stack_length;
      if (!is_shown_elsewhere && (style_.is_raw || field.use == Field::Use::data))
        layout.context.push_back(column("$", field));
    }
    return layout;
  }

  [[gnu::always_inline]] void put_head(const Event& event) {
    if (const std::string_view instance = event.instance(); !instance.empty()) {
      put_plain(output_, instance);
      output_.put(": ");
    }
    int64_t id = event.tid().value_or(no_id);
    if (id == no_id) id = event.pid().value_or(no_id);
    put_origin(event.comm(), id, event.record().cpu);
    if (event.type().has_time) put_time(event.time_ns());
  }

  [[gnu::always_inline]] void put_tail(const Event& event, const Layout& layout) {
    if (!layout.context.empty()) put_fields(event, layout.context);
    if (event.type().roles.kernel_stack.type || event.type().roles.user_stack.type)
      put_text_stacks(output_, symbolizer_, event);
  }

  /// Moves what has been written since `start` to the end of `text`.
  void take_back(size_t start, std::string& text) {
    if (output_.size() == start) return;
    text += output_.view().substr(start);
    output_.truncate(start);
  }

  /// False if the event is to be printed as any other.
  bool print_syscall(const Event& event, const Layout& layout) {
    tail_.clear();
    const size_t start = output_.size();
    put_tail(event, layout);
    take_back(start, tail_);
    if (layout.is_entry) {
      print_entry(event, syscalls_.enter(event));
      return true;
    }
    const analysis::Syscall* const call = leave_syscall(event);
    if (call == nullptr) return tail_.empty() && style_.joins_syscalls;
    print_exit(event, *call);
    return true;
  }

  /// Null unless the exit ends a line.
  const analysis::Syscall* leave_syscall(const Event& event) {
    const analysis::Syscall* const call = syscalls_.leave(event);
    may_hold_text_ = call == nullptr || call->is_birth() || !call->kind->returns();
    return may_hold_text_ ? nullptr : call;
  }

  void print_entry(const Event& event, const analysis::SyscallTracker::Entry& entry) {
    if (!entry.is_repeated || open_tid_ != entry.call.tid) flush();
    const size_t start = output_.size();
    put_head(event);
    output_.put(": ");
    put_plain(output_, entry.call.kind->name);
    output_.put('(');
    put_syscall_arguments(output_, entry.call);
    open_call_.clear();
    take_back(start, open_call_);
    open_tail_ += tail_;
    open_tid_ = entry.call.tid;
    if (!entry.call.kind->returns()) return end_open_call(") = ?");
    if (!style_.joins_syscalls) flush();
  }

  void print_exit(const Event& event, const analysis::Syscall& call) {
    if (!call.begin_ns || open_tid_ != call.tid) flush();
    if (open_call_.empty()) {
      put_head(event);
      output_.put(": <... ");
      put_plain(output_, call.kind->name);
      output_.put(" resumed>");
    }
    output_.put(open_call_);
    output_.put(") = ");
    put_syscall_result(output_, call);
    if (call.begin_ns && style_.joins_syscalls) {
      output_.put(" <");
      output_.put_seconds(call.duration_ns());
      output_.put('>');
    }
    open_call_.clear();
    open_tail_ += tail_;
    end_open_call({});
  }

  void end_open_call(std::string_view ending) {
    output_.put(open_call_);
    output_.put(ending);
    output_.put(open_tail_);
    open_call_.clear();
    open_tail_.clear();
    output_.end_line();
  }

  void put_origin(std::string_view comm, int64_t id, int32_t cpu) {
    Origin& origin = origins_[cpu % origins_.size()];
    if (origin.id == id && origin.cpu == cpu && origin.comm == comm) return output_.put(origin.text);
    const size_t start = output_.size();
    if (has_threads_) put_thread(comm, id);
    put_cpu(cpu);
    origin.comm = comm;
    origin.id = id;
    origin.cpu = cpu;
    origin.text.assign(output_.view().substr(start));
  }

  void put_thread(std::string_view comm, int64_t id) {
    size_t start = output_.size();
    put_plain(output_, comm.empty() && id != no_id ? "<...>" : comm);
    output_.align_right(start, comm_width);
    start = output_.size();
    if (id != no_id) {
      output_.put('-');
      output_.put_signed(id);
    }
    output_.put(' ');
    output_.pad(start, tid_width + 2);
  }

  void put_cpu(int32_t cpu) {
    if (cpu < 0) return;
    output_.put(std::string_view("[00", cpu < 10 ? 3 : cpu < 100 ? 2 : 1));
    output_.put_unsigned(cpu);
    output_.put("] ");
  }

  void put_time(int64_t time_ns) {
    if (time_ns >= 0 && static_cast<uint64_t>(time_ns) - second_ns_ < ns_per_second) {
      output_.put(second_);
      return output_.put_nine_digits(static_cast<uint32_t>(time_ns - second_ns_));
    }
    const size_t start = output_.size();
    output_.put_seconds(time_ns);
    output_.align_right(start, time_width);
    if (time_ns < 0) return;
    second_ns_ = time_ns - time_ns % ns_per_second;
    second_.assign(output_.view().substr(start, output_.size() - start - 9));
  }

  void put_fields(const Event& event, const std::vector<Column>& columns) {
    for (const Column& column : columns) {
      output_.put(column.prefix);
      const Value value = event.value(*column.field);
      column.is_decimal&& value.has_value() ? put_decimal(output_, value) : put_text_value(output_, value);
    }
  }

  Symbolizer& symbolizer_;
  Output& output_;
  TextStyle style_;
  bool has_threads_ = false;
  size_t name_width_ = 0;
  std::vector<std::optional<Layout>> layouts_;
  std::string message_;
  analysis::SyscallTracker syscalls_;
  /// The line of an entry that waits for its exit, up to its last argument, and its contexts and stacks.
  std::string open_call_, open_tail_;
  int64_t open_tid_ = 0;
  bool may_hold_text_ = false;
  std::string tail_;  ///< Of the latest entry or exit.
  std::array<Origin, 64> origins_;
  int64_t second_ns_ = -ns_per_second;  ///< The whole second whose text is in `second_`.
  Snippet second_;
};

}  // namespace

std::unique_ptr<Printer> make_text_printer(const Reader& reader, Symbolizer& symbolizer, Output& output,
                                           TextStyle style) {
  return std::make_unique<TextPrinter>(reader, symbolizer, output, style);
}

}  // namespace weft::present
