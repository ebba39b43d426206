#include "present/instructions/event_interleaver.hpp"

#include "model/meaning.hpp"

namespace weft::present {

EventInterleaver::EventInterleaver(Reader& reader, replay::Log& log, Output& output,
                                   const PrinterFactory& make_printer, bool is_whole)
    : reader_(reader), log_(log), output_(output), printer_(make_printer(scratch_)), is_whole_(is_whole) {
  for (const TracedCall& call : log.calls()) calls_[{call.tid, call.end_ns}] = &call;
}

uint32_t EventInterleaver::call_of(const Event& event) const {
  const auto found = calls_.lower_bound({event.tid().value_or(0), event.time_ns()});
  const bool is_inside = found != calls_.end() && found->second->tid == event.tid() &&
                         found->second->begin_ns <= event.time_ns();
  return is_inside ? found->second->number : 0;
}

void EventInterleaver::put_events_at(const InstructionMark& mark) {
  using Kind = InstructionMark::Kind;
  if (!std::exchange(has_started_, true)) {
    if (!is_whole_) reader_.seek(mark.time_ns);
    next_ = reader_.next();
  }
  if (mark.kind == Kind::call_begin) return put_before(mark.time_ns);
  if (call_ != mark.call->number) lookahead_.reset();
  call_ = mark.call->number;
  if (mark.kind == Kind::call_end) return put_before(mark.time_ns + 1);
  if (mark.kind != Kind::time || (next_ == nullptr && deferred_.empty())) return;
  if (!lookahead_) lookahead_.emplace(log_, log_.call(call_), mark.index);
  while (lookahead_->time_ns() <= mark.time_ns) {
    if (!lookahead_->next()) return put_before(mark.call->end_ns + 1);
  }
  put_before(lookahead_->time_ns());
}

void EventInterleaver::put_before(int64_t time_ns) {
  const auto put = [&](std::string_view lines) {
    if (lines.empty()) return;
    output_.put(lines.substr(0, lines.size() - 1));
    output_.end_line();
  };
  if (const auto own = deferred_.find(call_); own != deferred_.end()) {
    for (; !own->second.empty() && own->second.front().first < time_ns; own->second.pop_front())
      put(own->second.front().second);
    if (own->second.empty()) deferred_.erase(own);
  }
  for (; next_ != nullptr && next_->time_ns() < time_ns; next_ = reader_.next()) {
    if (model::meaning_of(next_->type()).span.is_instruction_trace) continue;
    scratch_.truncate(0);
    printer_->print(*next_);
    const uint32_t call = call_of(*next_);
    if (call > call_) {
      deferred_[call].emplace_back(next_->time_ns(), scratch_.view());
    } else {
      put(scratch_.view());
    }
  }
}

}  // namespace weft::present
