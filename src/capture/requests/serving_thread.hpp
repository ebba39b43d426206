#pragma once

// Which request each thread works for, as far as its calls on sockets show. That decides whose call to an
// upstream server it makes.
//
// A thread that has read one request, or the reply to one of its calls, and has not slept or written since,
// works for that request. So does a thread that has only one. Otherwise the call has no owner until the
// thread has read its reply: it then goes to the request that the thread answers next, before it sleeps.
//
// In Go all this is of a goroutine. One that has read a reply hands the call to each goroutine that it then
// wakes, as those of net/http's client do.

#include <utility>

#include "capture/requests/request_writer.hpp"

namespace weft::capture {

struct RequestRef {
  uint32_t id = 0;  ///< 0 for none.
  uint64_t socket = 0;
};

/// A call whose reply has been read, in whole or in part, and which has no owner yet.
struct UnownedCall {
  Exchange exchange;
  Endpoints endpoints;
  uint64_t socket;
  SocketCall last_read;
};

class ServingThread {
 public:
  /// Comes before anything else about a system call. The count changes whenever the thread has slept.
  void see_sleep_count(uint16_t count) {
    if (std::exchange(sleep_count_, count) == count) return;
    ready_.clear();
    unowned_.clear();
  }

  void see_idle() { is_idle_ = true; }

  /// The request that the trace's events show it to work for; 0 for none.
  uint32_t current_id() const { return is_idle_ ? 0 : current_.id; }
  bool has_requests() const { return open_count_ != 0; }
  void open() { ++open_count_; }
  void close(uint32_t id) {
    --open_count_;
    forget(id);
  }
  /// For a request that is over.
  void forget(uint32_t id) {
    leave_ready(id);
    if (current_.id == id) current_ = {};
  }

  void read_for(RequestRef request) {
    current_ = request;
    is_idle_ = false;
    if (ready_.size() < max_remembered &&
        std::ranges::find(ready_, request.id, &RequestRef::id) == ready_.end())
      ready_.push_back(request);
  }
  void write_for(RequestRef request) {
    current_ = request;
    is_idle_ = false;
    leave_ready(request.id);
  }
  /// The owner of a call that the thread makes now, if that is clear.
  RequestRef owner_of_call() const {
    return ready_.size() == 1 ? ready_[0] : ready_.empty() && open_count_ == 1 ? current_ : RequestRef();
  }

  void read_unowned(UnownedCall call) {
    current_ = {};
    std::erase_if(unowned_, [&](const UnownedCall& other) { return other.exchange.id == call.exchange.id; });
    if (unowned_.size() < max_remembered) unowned_.push_back(std::move(call));
  }
  /// As read_unowned(), for a goroutine. Nothing makes that forget its calls, so the oldest give way.
  void take_unowned(UnownedCall call) {
    std::erase_if(unowned_, [&](const UnownedCall& other) { return other.exchange.id == call.exchange.id; });
    if (unowned_.size() == max_remembered) unowned_.erase(unowned_.begin());
    unowned_.push_back(std::move(call));
  }
  const UnownedCall* latest_unowned() const { return unowned_.empty() ? nullptr : &unowned_.back(); }
  /// For a request that the thread is answering: the oldest call that can have been made for it.
  std::optional<UnownedCall> claim_call(const Exchange& request) {
    const auto call = std::ranges::find_if(
        unowned_, [&](const UnownedCall& each) { return each.exchange.begin_ns >= request.asked.time_ns; });
    if (call == unowned_.end()) return std::nullopt;
    UnownedCall claimed = std::move(*call);
    unowned_.erase(call);
    return claimed;
  }

 private:
  static constexpr size_t max_remembered = 16;

  void leave_ready(uint32_t id) {
    std::erase_if(ready_, [id](const RequestRef& request) { return request.id == id; });
  }

  uint16_t sleep_count_ = 0;
  bool is_idle_ = false;
  uint32_t open_count_ = 0;  ///< Of the requests whose first bytes it read.
  RequestRef current_;
  std::vector<RequestRef> ready_;
  std::vector<UnownedCall> unowned_;
};

}  // namespace weft::capture
