#include <deque>

#include "analysis/calls/open_files.hpp"
#include "present/events/syscall_wording.hpp"
#include "tables/derived_table.hpp"

namespace weft::tables {
namespace {

using analysis::Syscall;

bool is_cpu_switch(const EventType& type) { return model::role_of(type) == model::Role::cpu_switch; }

/// Gives each call as it ends, or as it turns out to have no end.
class SyscallPass final : public Pass {
 public:
  explicit SyscallPass(const PassInput& input)
      : reader_(input.reader()), tracker_(reader_), files_(reader_), wants_paths_(input.wants({"path"})) {
    const bool needs_switches = std::ranges::any_of(reader_.event_types(), [](const EventType* type) {
      return analysis::is_syscall_entry(*type) && type->roles.tid.type == nullptr;
    });
    bool can_seek = !wants_paths_ && !needs_switches;
    for (const EventType* type : reader_.event_types()) {
      const bool is_call = analysis::is_syscall_entry(*type) || analysis::is_syscall_exit(*type);
      if (is_call || analysis::marks_omission(*type) || (needs_switches && is_cpu_switch(*type)))
        reader_.select_events(type->name);
      has_events_ = has_events_ || is_call;
      // Like a descriptor's path, a raw call's architecture can come from earlier calls.
      can_seek = can_seek && model::role_of(*type) != model::Role::syscall_entry;
    }
    if (can_seek) reader_.seek(input.on("begin_ns").least);
    reader_.follow_losses([this](const Loss& loss) {
      tracker_.lose(loss);
      if (!loss.pid && !loss.tid) files_.lose();
    });
    tracker_.on_unfinished = [this](const Syscall& unfinished) {
      unfinished_.emplace_back(unfinished, take_path(unfinished));
    };
  }

  bool next() override {
    while (unfinished_.empty() && has_events_) {
      const Event* const event = reader_.next();
      if (event == nullptr) {
        has_events_ = false;
        tracker_.cut();
      } else if (analysis::marks_omission(event->type())) {
        tracker_.cut();
        files_.lose();
      } else if (is_cpu_switch(event->type())) {
        tracker_.see_switch(*event);
      } else if (analysis::is_syscall_entry(event->type())) {
        enter(tracker_.enter(*event));
      } else if (analysis::is_syscall_exit(event->type()) && leave(tracker_.leave(*event))) {
        return true;
      }
    }
    if (unfinished_.empty()) return false;
    std::tie(kept_, path) = std::move(unfinished_.front());
    unfinished_.pop_front();
    call = &kept_;
    trace = call->trace;
    return true;
  }

  Value arguments() {
    text_.truncate(0);
    present::put_syscall_arguments(text_, *call);
    return call->begin_ns ? Value::string(text_.view()) : Value();
  }

  Value error() {
    if (call->error() == 0) return {};
    error_ = present::error_name(*call);
    return Value::string(error_);
  }

  // The row.
  const Syscall* call = nullptr;
  std::string path;

 private:
  void enter(const analysis::SyscallTracker::Entry& entry) {
    if (!wants_paths_) return;
    // The first of two entries of `close` has already dropped the descriptor.
    if (std::string found = files_.enter(entry.call); !found.empty())
      paths_[entry.call.tid] = std::move(found);
  }

  bool leave(const Syscall* ended) {
    if (ended == nullptr) return false;
    if (wants_paths_) {
      path = take_path(*ended);
      files_.leave(*ended, path);
    }
    call = ended;
    trace = call->trace;
    return !call->is_birth();
  }

  std::string take_path(const Syscall& of) {
    auto found = paths_.extract(of.tid);
    return found ? std::move(found.mapped()) : std::string();
  }

  Reader& reader_;
  analysis::SyscallTracker tracker_;
  analysis::OpenFiles files_;
  const bool wants_paths_;
  bool has_events_ = false;
  std::unordered_map<int64_t, std::string> paths_;  ///< Of each thread's open call.
  std::deque<std::pair<Syscall, std::string>> unfinished_;
  Syscall kept_;
  present::Output text_;
  std::string error_;
};

constexpr Getter<SyscallPass> syscall_getters[] = {
    {"name", Form::text, [](SyscallPass& row) { return Value::string(row.call->kind->name); }},
    {"begin_ns", Form::integer, [](SyscallPass& row) { return optional_cell(row.call->begin_ns); }},
    {"duration_ns", Form::integer,
     [](SyscallPass& row) {
       const Syscall& call = *row.call;
       return call.begin_ns && call.end_ns ? integer_cell(call.duration_ns()) : Value();
     }},
    {"cpu", Form::integer, [](SyscallPass& row) { return integer_if(row.call->cpu >= 0, row.call->cpu); }},
    {"pid", Form::integer, [](SyscallPass& row) { return integer_if(row.call->pid != 0, row.call->pid); }},
    {"tid", Form::integer, [](SyscallPass& row) { return integer_if(row.call->tid != 0, row.call->tid); }},
    {"comm", Form::text, [](SyscallPass& row) { return text_cell(row.call->comm); }},
    {"result", Form::integer,
     [](SyscallPass& row) { return integer_if(row.call->end_ns.has_value(), row.call->result); }},
    {"error", Form::text, [](SyscallPass& row) { return row.error(); }},
    {"fd", Form::integer, [](SyscallPass& row) { return optional_cell(analysis::descriptor_of(*row.call)); }},
    {"path", Form::text, [](SyscallPass& row) { return text_cell(row.path); }},
    {"arguments", Form::text, [](SyscallPass& row) { return row.arguments(); }},
};

}  // namespace

std::unique_ptr<Table> make_syscall_table(Source& source) {
  return make_derived_table<SyscallPass>(source, syscall_getters);
}

}  // namespace weft::tables
