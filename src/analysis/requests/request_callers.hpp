#pragma once

#include "analysis/requests/request_log.hpp"

namespace weft::analysis {

/// Which requests were made for which, throughout a trace. Requests have the ids of RequestLog.
class RequestCallers {
 public:
  RequestCallers() {
    log_.on_link = [this](const LoggedRequest& caller, const LoggedRequest& served) {
      callers_.emplace(served.id, caller.id);
      served_.emplace(caller.id, served.id);
    };
  }
  RequestCallers(const RequestCallers&) = delete;

  /// Takes the events of RequestLog::event_names(), before any is asked about.
  void see(const Event& event) { log_.see(event); }

  std::optional<uint64_t> caller_of(uint64_t id) const {
    const auto found = callers_.find(id);
    return found != callers_.end() ? std::optional(found->second) : std::nullopt;
  }
  void for_each_served(uint64_t caller_id, const auto& visit) const {
    for (auto [place, last] = served_.equal_range(caller_id); place != last; ++place) visit(place->second);
  }

 private:
  RequestLog log_;
  std::unordered_map<uint64_t, uint64_t> callers_;
  std::unordered_multimap<uint64_t, uint64_t> served_;
};

}  // namespace weft::analysis
