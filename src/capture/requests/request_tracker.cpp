#include "capture/requests/request_tracker.hpp"

namespace weft::capture {
namespace {

/// A connection is described again after it has been idle for this long, so it can be forgotten.
constexpr uint64_t forgettable_after_ns = 2'000'000'000;
constexpr size_t max_idle_threads = 1 << 14;
constexpr size_t max_notes = 64;

/// The key of a thread or, in Go, of a goroutine.
int64_t caller_of(const SocketCall& call) {
  constexpr unsigned id_bits = 40;
  if (call.goroutine == 0) return call.thread.tid;
  return static_cast<int64_t>(uint64_t{call.thread.pid} << id_bits |
                              call.goroutine % (uint64_t{1} << id_bits));
}

}  // namespace

Conversation& RequestTracker::select(uint64_t socket, Connection& connection) {
  socket_ = socket;
  connection_ = &connection;
  return connection.conversation;
}

/// Null if there are too many.
RequestTracker::Connection* RequestTracker::add_connection(uint64_t socket, uint64_t now_ns) {
  if (connections_.size() >= max_connections && now_ns >= next_sweep_ns_) {
    next_sweep_ns_ = now_ns + forgettable_after_ns;
    std::erase_if(connections_, [&](const auto& entry) {
      const Connection& each = entry.second;
      return !each.is_watched && each.conversation.is_idle() &&
             each.active_ns + forgettable_after_ns < now_ns;
    });
  }
  if (connections_.size() >= max_connections) {
    if (noted_.emplace(Unpaired::too_many, 0).second) writer_.unpaired(Unpaired::too_many, {}, call_);
    return nullptr;
  }
  Connection& added = connections_.try_emplace(socket, static_cast<ExchangeObserver&>(*this)).first->second;
  added.active_ns = now_ns;
  return &added;
}

/// For one that has gone unnoticed.
void RequestTracker::remove_connection(uint64_t socket) {
  const auto found = connections_.find(socket);
  if (found == connections_.end()) return;
  select(socket, found->second).see_gone();
  connections_.erase(found);
}

void RequestTracker::describe(uint64_t socket, const SocketCall& call, Description description) {
  call_ = call;
  if (description.is_new) remove_connection(socket);
  const auto found = connections_.find(socket);
  Connection* const connection =
      found != connections_.end() ? &found->second : add_connection(socket, call.time_ns);
  if (connection == nullptr) return;
  connection->endpoints = std::move(description.endpoints);
  connection->is_server = description.is_server;
  connection->is_described = true;
  if (description.uses_io_uring) select(socket, *connection).give_up(Unpaired::io_uring);
}

ServingThread& RequestTracker::calling_thread(Sleeps sleeps) {
  ServingThread& thread = threads_[caller_of(call_)];
  // What its thread did meanwhile says nothing of a goroutine.
  if (call_.goroutine != 0) return thread;
  thread.see_sleep_count(sleeps.count);
  if (sleeps.idle_ns != 0 && thread.has_requests()) {
    writer_.idle(call_.thread, sleeps.idle_ns);
    thread.see_idle();
  }
  return thread;
}

/// An event loop makes a connection for one request, and sends on it only after it has served others.
void RequestTracker::connect(uint64_t socket, const SocketCall& call, Sleeps sleeps) {
  call_ = call;
  remove_connection(socket);
  if (call.goroutine == SocketCall::unknown_goroutine) return;
  ServingThread& thread = calling_thread(sleeps);
  const RequestRef owner = thread.owner_of_call();
  Connection* const connection = is_open(owner) ? add_connection(socket, call.time_ns) : nullptr;
  if (connection == nullptr) return;
  connection->connect_owner = owner;
  connection->connected = call;
  thread.write_for(owner);
}

void RequestTracker::close(uint64_t socket, const SocketCall& call) {
  const auto found = connections_.find(socket);
  if (found == connections_.end()) return;
  select(socket, found->second).close(call.time_ns);
  connections_.erase(found);
}

void RequestTracker::wake(const SocketCall& call, uint64_t woken_goroutine) {
  const ServingThread* const waker = threads_.find(caller_of(call));
  if (const UnownedCall* const latest = waker != nullptr ? waker->latest_unowned() : nullptr)
    threads_[caller_of({.thread = call.thread, .goroutine = woken_goroutine})].take_unowned(*latest);
}

void RequestTracker::add_awaits(
    uint64_t socket, const SocketCall& call,
    const std::function<std::vector<Await>(std::string_view peer, uint64_t read_ns)>& awaits_since) {
  const auto found = connections_.find(socket);
  const Exchange* const request = found != connections_.end() ? found->second.conversation.oldest() : nullptr;
  if (request == nullptr) return;
  for (const Await& await : awaits_since(found->second.endpoints.peer, request->asked.time_ns))
    writer_.await(request->id, call, await);
}

bool RequestTracker::has_requests(int32_t tid) const {
  const ServingThread* const thread = threads_.find(tid);
  return thread != nullptr && thread->has_requests();
}

void RequestTracker::transfer(const Transfer& transfer) {
  const auto found = connections_.find(transfer.socket);
  if (found == connections_.end() || !found->second.is_described) return;
  Connection& connection = found->second;
  if (!connection.is_server && transfer.call.goroutine == SocketCall::unknown_goroutine) return;
  Conversation& conversation = select(transfer.socket, connection);
  call_ = transfer.call;
  connection.active_ns = call_.time_ns;
  std::optional<uint16_t>& expected = connection.next_sequences[transfer.is_write ? 1 : 0];
  if (expected && *expected != transfer.sequence) {
    conversation.cut();
    // Whatever the other direction has lost so far is of the requests that were just cut.
    connection.next_sequences[transfer.is_write ? 0 : 1].reset();
  }
  expected = static_cast<uint16_t>(transfer.sequence + 1);

  ServingThread& thread = calling_thread(transfer.sleeps);
  connection.is_server ? transfer_as_server(transfer, thread) : transfer_as_client(transfer, thread);
  if (open_count_ > max_open_exchanges && !conversation.is_idle()) conversation.give_up(Unpaired::too_many);
  if (!connection.is_watched && conversation.undecided_since_ns()) {
    connection.is_watched = true;
    watched_.push_back(transfer.socket);
  }
}

void RequestTracker::transfer_as_server(const Transfer& transfer, ServingThread& thread) {
  Conversation& conversation = connection_->conversation;
  const uint32_t earlier_id = conversation.is_idle() ? 0 : conversation.oldest()->id;
  // A goroutine has only one request, so all the calls that it has been handed are for that one.
  while (transfer.is_write && earlier_id != 0 && claim_call(thread, *conversation.oldest()) &&
         call_.goroutine != 0) {
  }
  transfer.is_write ? conversation.reply(call_, transfer.payload) : conversation.ask(call_, transfer.payload);
  const Exchange* const request = conversation.oldest();
  if (request == nullptr) return;
  // A request's own events show the thread's turn to it, and the end of one leads on to the next in a
  // pipeline.
  if (request->id == earlier_id && thread.current_id() != earlier_id)
    writer_.step(earlier_id, call_, transfer.is_write);
  const RequestRef served = {request->id, transfer.socket};
  transfer.is_write && request->id == earlier_id ? thread.write_for(served) : thread.read_for(served);
}

void RequestTracker::transfer_as_client(const Transfer& transfer, ServingThread& thread) {
  Conversation& conversation = connection_->conversation;
  if (transfer.is_write) return conversation.ask(call_, transfer.payload);
  if (const Exchange* const call = conversation.oldest(); call != nullptr && call->owner_id != 0) {
    thread.read_for({call->owner_id, call->owner_socket});
  } else if (call != nullptr && open_request_count_ != 0) {
    UnownedCall unowned = {*call, connection_->endpoints, transfer.socket, call_};
    call_.goroutine != 0 ? thread.take_unowned(std::move(unowned)) : thread.read_unowned(std::move(unowned));
  }
  conversation.reply(call_, transfer.payload);
}

/// Returns whether there was one.
bool RequestTracker::claim_call(ServingThread& thread, const Exchange& request) {
  std::optional<UnownedCall> claimed = thread.claim_call(request);
  if (!claimed) return false;
  const auto upstream = connections_.find(claimed->socket);
  Exchange* const open =
      upstream != connections_.end() ? upstream->second.conversation.find(claimed->exchange.id) : nullptr;
  Exchange& call = open != nullptr ? *open : claimed->exchange;
  if (call.owner_id != 0) return true;
  call.owner_id = request.id;
  call.owner_socket = socket_;
  if (open == nullptr || call.is_certain) writer_.call(call, claimed->endpoints);
  if (open == nullptr) writer_.reply(call, claimed->last_read);
  return true;
}

bool RequestTracker::is_open(RequestRef request) {
  const auto found = request.id != 0 ? connections_.find(request.socket) : connections_.end();
  return found != connections_.end() && found->second.conversation.find(request.id) != nullptr;
}

void RequestTracker::open(Exchange& exchange) {
  if (++last_id_ == 0) ++last_id_;
  exchange.id = last_id_;
  ++open_count_;
  ServingThread& thread = threads_[caller_of(exchange.asked)];
  if (connection_->is_server) {
    ++open_request_count_;
    return thread.open();
  }
  RequestRef owner = std::exchange(connection_->connect_owner, {});
  if (is_open(owner)) {
    exchange.asked = connection_->connected;
    exchange.begin_ns = exchange.asked.time_ns;
  } else if (owner = thread.owner_of_call(); !is_open(owner)) {
    return;
  }
  exchange.owner_id = owner.id;
  exchange.owner_socket = owner.socket;
  thread.write_for(owner);
}

void RequestTracker::confirm(const Exchange& exchange) {
  if (connection_->is_server && !exchange.is_handshake) writer_.begin(exchange, connection_->endpoints);
  if (exchange.owner_id != 0) writer_.call(exchange, connection_->endpoints);
}

void RequestTracker::end(const Exchange& exchange, Ending ending, const SocketCall& last) {
  if (connection_->is_server && !exchange.is_handshake) writer_.end(exchange, ending, last);
  if (exchange.owner_id != 0) writer_.reply(exchange, last);
  if (connection_->is_server && caller_of(last) != caller_of(exchange.asked))
    threads_[caller_of(last)].forget(exchange.id);
  drop(exchange);
}

void RequestTracker::drop(const Exchange& exchange) {
  --open_count_;
  if (connection_->is_server) {
    --open_request_count_;
    threads_[caller_of(exchange.asked)].close(exchange.id);
  } else if (!exchange.is_certain && !exchange.answered &&
             exchange.begin_ns == connection_->connected.time_ns) {
    // A new connection's first bytes were no call, such as TLS's hello, so the next ones stand in for them.
    connection_->connect_owner = {exchange.owner_id, exchange.owner_socket};
  }
}

void RequestTracker::note(Unpaired reason) {
  if (connection_->is_server && noted_.size() < max_notes &&
      noted_.emplace(reason, connection_->endpoints.port).second)
    writer_.unpaired(reason, connection_->endpoints, call_);
}

void RequestTracker::settle_watched(uint64_t now_ns) {
  undecided_since_ns_ = UINT64_MAX;
  // A socket that was closed and made again can be listed twice.
  std::ranges::sort(watched_);
  watched_.erase(std::unique(watched_.begin(), watched_.end()), watched_.end());
  std::erase_if(watched_, [&](uint64_t socket) {
    const auto found = connections_.find(socket);
    if (found == connections_.end()) return true;
    Conversation& conversation = select(socket, found->second);
    conversation.settle(now_ns);
    const std::optional<uint64_t> since_ns = conversation.undecided_since_ns();
    if (since_ns && found->second.is_server) undecided_since_ns_ = std::min(undecided_since_ns_, *since_ns);
    found->second.is_watched = since_ns.has_value();
    return !since_ns;
  });
  writer_.flush();
}

void RequestTracker::advance(uint64_t now_ns) {
  settle_watched(now_ns);
  if (threads_.size() > max_idle_threads + open_request_count_)
    threads_.erase_if([](const auto& entry) { return !entry.second.has_requests(); });
}

void RequestTracker::settle() { settle_watched(UINT64_MAX); }

void RequestTracker::cut_all() {
  for (auto& [socket, connection] : connections_) select(socket, connection).cut();
}

bool RequestTracker::has_request_idle_since(uint64_t time_ns) const {
  return open_request_count_ != 0 && std::ranges::any_of(connections_, [&](const auto& entry) {
           const Connection& each = entry.second;
           return each.is_server && !each.conversation.is_idle() && each.active_ns < time_ns;
         });
}

void RequestTracker::check_against(const std::unordered_set<uint64_t>& sockets, uint64_t time_ns,
                                   uint64_t lost_until_ns) {
  std::vector<uint64_t> gone;
  for (auto& [socket, connection] : connections_) {
    if (connection.active_ns < time_ns && !sockets.contains(socket)) {
      gone.push_back(socket);
    } else if (connection.active_ns < lost_until_ns && !connection.conversation.is_idle()) {
      select(socket, connection).cut();
    }
  }
  for (const uint64_t socket : gone) remove_connection(socket);
}

}  // namespace weft::capture
