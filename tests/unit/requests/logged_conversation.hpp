#pragma once

#include <fmt/core.h>

#include <cstdlib>
#include <set>

#include "capture/requests/conversation.hpp"

namespace weft::capture {

/// A Conversation that notes what it reports, and aborts if that breaks its observer's contract.
class LoggedConversation final : private ExchangeObserver {
 public:
  struct Ended {
    std::string text;  ///< "http GET / 200", with " (closed)" or " (cut)" if it was not answered.
    uint64_t begin_ns, end_ns;
  };

  void ask(Payload payload, uint64_t delay_ns = 1000) { conversation.ask(call_after(delay_ns), payload); }
  void reply(Payload payload, uint64_t delay_ns = 1000) { conversation.reply(call_after(delay_ns), payload); }
  /// Afterwards nothing is open.
  void close() {
    conversation.close(now_ns += 1000);
    if (!open_.empty()) std::abort();
  }

  Conversation conversation{*this};
  uint64_t now_ns = 0;
  std::vector<Ended> ended;
  std::vector<Unpaired> notes;

 private:
  SocketCall call_after(uint64_t delay_ns) {
    now_ns += delay_ns;
    return {{}, now_ns, now_ns, now_ns};
  }

  void open(Exchange& exchange) override { open_.insert(exchange.id = ++last_id_); }
  void confirm(const Exchange& exchange) override {
    if (!open_.contains(exchange.id) || !confirmed_.insert(exchange.id).second) std::abort();
  }
  void end(const Exchange& exchange, Ending ending, const SocketCall& last) override {
    const std::string text = fmt::format("{} {} {}", name_of(exchange.kind), exchange.name, exchange.status);
    if (open_.erase(exchange.id) + confirmed_.erase(exchange.id) != 2 || last.time_ns < exchange.begin_ns ||
        text.size() > 256 || std::ranges::any_of(text, [](uint8_t byte) { return byte < ' '; }))
      std::abort();
    const char* const note = ending == Ending::answered ? ""
                             : ending == Ending::closed ? " (closed)"
                                                        : " (cut)";
    if (!exchange.is_handshake)
      ended.push_back(
          {text.substr(0, text.find_last_not_of(' ') + 1) + note, exchange.begin_ns, last.time_ns});
  }
  void drop(const Exchange& exchange) override {
    if (open_.erase(exchange.id) != 1 || confirmed_.contains(exchange.id)) std::abort();
  }
  void note(Unpaired reason) override { notes.push_back(reason); }

  std::set<uint32_t> open_, confirmed_;
  uint32_t last_id_ = 0;
};

/// Takes any bytes for a script of calls: each is a byte that says what it is, a byte for its size, and its
/// payload.
inline void play_script(std::string_view script) {
  LoggedConversation log;
  while (script.size() >= 2) {
    const auto action = static_cast<uint8_t>(script[0]);
    const Payload payload = {script.substr(2, static_cast<uint8_t>(script[1])),
                             (action & 0x0e) == 0x0e ? 100U : 0U};
    script.remove_prefix(2 + payload.seen.size());
    const uint64_t delay_ns = uint64_t{1} << 2 * (action >> 4);
    if (action == 0xfd) log.conversation.cut();
    (action & 1) != 0 ? log.reply(payload, delay_ns) : log.ask(payload, delay_ns);
    log.conversation.settle(log.now_ns);
  }
  log.close();
}

}  // namespace weft::capture
