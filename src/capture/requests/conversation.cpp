#include "capture/requests/conversation.hpp"

#include <utility>

namespace weft::capture {
namespace {

/// The pieces of one message follow each other more closely than this.
constexpr uint64_t pause_ns = 5'000'000;
/// A reply with more pauses than this is a stream.
constexpr uint32_t max_pauses = 8;
constexpr uint32_t trial_turn_count = 16;
/// A connection is a stream once this many of its turns are irregular, and more than half of them.
constexpr uint32_t min_irregular_count = 3;

}  // namespace

void Conversation::ask(const SocketCall& call, Payload payload) {
  if (is_ignored_) return;
  if (!is_idle() && is_timed_by_turns() && oldest()->answered) end_turn();
  call_ = call;
  has_started_in_call_ = false;
  if (parser_) {
    parse(true, payload);
  } else if (!is_ignored_) {
    tls_ ? ask_encrypted(payload) : ask_unparsed(payload);
  }
  last_asked_ns_ = call.last_arrival_ns;
  if (open_.size() - first_ > max_open_exchanges) give_up(Unpaired::too_many);
}

void Conversation::ask_unparsed(Payload payload) {
  // What is left of requests that a parser has lost track of is timed with them.
  if (!is_idle() && oldest()->is_certain) return;
  if (is_idle()) {
    if (proxy_header_bytes_ == 0) proxy_header_bytes_ = size_of_proxy_header(payload.seen);
    const size_t skipped = std::min<uint64_t>(proxy_header_bytes_, payload.seen.size());
    proxy_header_bytes_ -= skipped;
    payload.seen.remove_prefix(skipped);
    if (skipped != 0 && payload.seen.empty()) return;
    first_bytes_.emplace();
  } else if (!first_bytes_) {
    return extend_turn();
  }
  if (is_http2(payload.seen)) return give_up(Unpaired::http2);
  start();
  if (!recognise(payload)) first_bytes_.reset();
}

/// Returns whether it needs more bytes.
bool Conversation::recognise(Payload payload) {
  const std::string earlier = *first_bytes_;
  first_bytes_->append(payload.seen.substr(0, max_recognition_bytes));
  const Fit tls_fit = TlsRecords::fits(*first_bytes_);
  if (tls_fit == Fit::yes) {
    cancel();
    tls_.emplace().read({earlier});
    ask_encrypted(payload);
    return false;
  }
  Recognition found = recognise_protocol(*first_bytes_, doubted_);
  if (tls_fit == Fit::too_short || found.fit == Fit::too_short) return payload.unseen_bytes == 0;
  if (found.fit == Fit::no) return false;
  parser_ = std::move(found.parser);
  kind_ = found.kind;
  is_confirmed_ = found.fit == Fit::yes;
  parse(true, {earlier});
  if (parser_) parse(true, payload);
  return false;
}

void Conversation::ask_encrypted(Payload payload) {
  const TlsRecords::Content content = tls_->read(payload);
  if (content == TlsRecords::Content::http2) return give_up(Unpaired::http2);
  if (content == TlsRecords::Content::unframed) tls_.reset();
  if (content != TlsRecords::Content::no_data) is_idle() ? start() : extend_turn();
}

/// More bytes have come before any answer. After a pause, the earlier ones may have been a message that needs
/// none, so the turn starts anew.
void Conversation::extend_turn() {
  if (call_.first_arrival_ns < last_asked_ns_ + pause_ns) return;
  cancel();
  start();
  note_irregularity();
}

void Conversation::reply(const SocketCall& call, Payload payload) {
  if (is_ignored_ || (tls_ && TlsRecords::is_alert(payload.seen))) return;
  call_ = call;
  first_bytes_.reset();
  if (tls_ && tls_->read_reply(payload)) return give_up(Unpaired::http2);
  if (!parser_) return extend_reply();
  if (!is_idle()) oldest()->answered = call;
  parse(false, payload);
}

void Conversation::extend_reply() {
  if (is_idle()) {
    // A server may greet its client, or go on with a reply that began before the recording.
    if (turn_count_ != 0) note_irregularity();
    return;
  }
  const std::optional<SocketCall> earlier = std::exchange(oldest()->answered, call_);
  if (!earlier) pause_count_ = 0;
  if (!earlier || oldest()->is_certain || call_.first_arrival_ns < earlier->last_arrival_ns + pause_ns)
    return;
  if (++pause_count_ == 1) return note_irregularity();
  if (pause_count_ <= max_pauses) return;
  cancel();
  observer_.note(Unpaired::stream);
}

void Conversation::note_irregularity() {
  ++irregular_count_;
  if (irregular_count_ >= min_irregular_count && 2 * irregular_count_ > turn_count_)
    give_up(Unpaired::stream);
}

void Conversation::parse(bool is_request, Payload payload) {
  if (is_request && follows_only_replies_) return;
  Scanner& bytes = is_request ? requests_ : replies_;
  bytes.feed(payload);
  const Parsed parsed =
      is_request ? parser_->read_requests(bytes, *this) : parser_->read_replies(bytes, *this);
  if (parsed == Parsed::stream) {
    give_up(Unpaired::stream);
  } else if (parsed != Parsed::unframed && is_request && bytes.is_blind() && !is_idle() &&
             oldest()->is_certain) {
    cancel();
    follows_only_replies_ = true;
  } else if (parsed == Parsed::unframed || bytes.is_blind()) {
    lose_framing(is_request);
  } else if (follows_only_replies_ && is_idle()) {
    forget_protocol();
  }
}

/// What is open is timed by turns from here on.
void Conversation::lose_framing(bool is_request) {
  if (!is_confirmed_ && !requests_.is_blind() && !replies_.is_blind())
    doubted_.set(static_cast<size_t>(kind_));
  if (!is_request && !is_idle()) oldest()->answered = call_;
  // An interim reply, such as HTTP's 100, is followed by more of the same request.
  if (is_request && is_confirmed_ && !is_idle() && oldest()->status.empty()) oldest()->answered.reset();
  // Bytes that never became a request are a turn, unless they follow requests that are certain.
  if (!is_idle() && oldest()->is_certain) cancel();
  forget_protocol();
}

void Conversation::forget_protocol() {
  while (open_.size() - first_ > 1 && !oldest()->is_certain) {
    open_[first_ + 1].answered = oldest()->answered;
    end_oldest(Ending::cut, {});
  }
  if (Exchange* const turn = oldest(); turn != nullptr && !turn->is_certain)
    *turn = {.id = turn->id,
             .begin_ns = turn->begin_ns,
             .asked = turn->asked,
             .answered = turn->answered,
             .owner_id = turn->owner_id,
             .owner_socket = turn->owner_socket};
  parser_.reset();
  is_confirmed_ = ends_at_close_ = follows_only_replies_ = false;
  requests_ = replies_ = {};
}

/// The oldest exchange must have been answered.
void Conversation::end_turn() {
  forget_protocol();
  const SocketCall last = *oldest()->answered;
  if (oldest()->is_certain) {
    while (!is_idle() && oldest()->asked.time_ns <= last.time_ns) end_oldest(Ending::answered, last);
    while (!is_idle()) end_oldest(Ending::cut, SocketCall(oldest()->asked));
    return;
  }
  if (++turn_count_ <= trial_turn_count) {
    trial_turns_.push_back(std::move(open_.back()));
    open_.pop_back();
    return;
  }
  release_trial_turns(UINT64_MAX);
  confirm(*oldest());
  end_oldest(Ending::answered, last);
}

void Conversation::release_trial_turns(uint64_t before_ns) {
  const auto later = std::ranges::find_if(
      trial_turns_, [&](const Exchange& turn) { return turn.answered->time_ns >= before_ns; });
  for (auto turn = trial_turns_.begin(); turn != later; ++turn) {
    confirm(*turn);
    observer_.end(*turn, Ending::answered, *turn->answered);
  }
  trial_turns_.erase(trial_turns_.begin(), later);
}

void Conversation::settle(uint64_t now_ns) {
  const uint64_t silent_since_ns = now_ns - std::min(now_ns, silence_ns);
  if (!is_idle() && is_timed_by_turns() && oldest()->answered &&
      oldest()->answered->time_ns < silent_since_ns)
    end_turn();
  release_trial_turns(silent_since_ns);
}

std::optional<uint64_t> Conversation::undecided_since_ns() const {
  if (!trial_turns_.empty()) return trial_turns_[0].begin_ns;
  return !is_idle() && (is_timed_by_turns() || ends_at_close_) ? std::optional(open_[first_].begin_ns)
                                                               : std::nullopt;
}

void Conversation::end_last_reply() {
  if (std::exchange(ends_at_close_, false)) end_oldest(Ending::answered, SocketCall(*oldest()->answered));
  settle(UINT64_MAX);
}

void Conversation::see_gone() {
  end_last_reply();
  cut();
}

void Conversation::close(uint64_t time_ns) {
  end_last_reply();
  while (!is_idle()) end_oldest(Ending::closed, {oldest()->asked.thread, time_ns, time_ns, time_ns});
}

void Conversation::cut() {
  release_trial_turns(UINT64_MAX);
  while (!is_idle()) end_oldest(Ending::cut, SocketCall(oldest()->answered.value_or(oldest()->asked)));
  forget_protocol();
  tls_.reset();
  first_bytes_.reset();
  doubted_.reset();
  proxy_header_bytes_ = 0;
}

void Conversation::give_up(Unpaired reason) {
  if (std::exchange(is_ignored_, true)) return;
  for (const Exchange& turn : std::exchange(trial_turns_, {})) observer_.drop(turn);
  cut();
  observer_.note(reason);
}

Exchange* Conversation::find(uint32_t id) {
  const auto found =
      std::ranges::find(open_.begin() + static_cast<ptrdiff_t>(first_), open_.end(), id, &Exchange::id);
  return found != open_.end() ? &*found : nullptr;
}

void Conversation::confirm(Exchange& exchange) {
  if (!std::exchange(exchange.is_certain, true)) observer_.confirm(exchange);
}

void Conversation::end_oldest(Ending ending, const SocketCall& last) {
  const Exchange& exchange = open_[first_++];
  exchange.is_certain ? observer_.end(exchange, ending, last) : observer_.drop(exchange);
  if (2 * first_ < open_.size()) return;
  open_.erase(open_.begin(), open_.begin() + static_cast<ptrdiff_t>(std::exchange(first_, 0)));
}

void Conversation::start() {
  if (!is_idle() && !open_.back().is_named) return;
  // Of several requests in one read, the later ones arrived at some time up to the last arrival.
  const bool is_first = !std::exchange(has_started_in_call_, true) && is_idle();
  Exchange& exchange = open_.emplace_back();
  exchange.begin_ns = is_first ? call_.first_arrival_ns : call_.last_arrival_ns;
  exchange.asked = call_;
  observer_.open(exchange);
}

void Conversation::name(std::string_view name, uint8_t tag, bool is_handshake) {
  start();
  Exchange& exchange = open_.back();
  exchange.kind = kind_;
  exchange.name = name;
  exchange.tag = tag;
  exchange.is_named = true;
  exchange.is_handshake = is_handshake;
  if (is_confirmed_) confirm(exchange);
}

void Conversation::cancel() {
  if (is_idle() || open_.back().is_named) return;
  observer_.drop(open_.back());
  open_.pop_back();
  has_started_in_call_ = false;
}

std::optional<uint8_t> Conversation::oldest_tag() const {
  return !is_idle() && open_[first_].is_named ? std::optional(open_[first_].tag) : std::nullopt;
}

void Conversation::set_status(std::string_view status) {
  if (!oldest_tag()) return;
  oldest()->status = status;
  oldest()->answered = call_;
}

void Conversation::answer() {
  if (!oldest_tag()) return;
  if (!std::exchange(is_confirmed_, true)) {
    for (size_t index = first_; index < open_.size() && open_[index].is_named; ++index) confirm(open_[index]);
  }
  end_oldest(Ending::answered, call_);
}

void Conversation::answer_at_close() { ends_at_close_ = oldest_tag() && oldest()->answered; }

}  // namespace weft::capture
