#include "present/explain/requests.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "model/unpaired.hpp"

namespace weft::present {
namespace {

/// "KEYS", "a request", "40 requests", "40 GET requests"
std::string name_requests(const RequestInfo& request, const char* noun) {
  if (request.count == 1) return request.name.empty() ? fmt::format("a {}", noun) : request.name;
  return format_count_of(request.count, request.name.empty() ? noun : request.name + " " + noun);
}

std::string_view describe_reason(std::string_view reason) {
  constexpr std::string_view phrases[] = {"HTTP/2", "a stream that does not go by turns", "io_uring",
                                          "more at once than weft follows"};
  const auto* const known = std::ranges::find(model::unpaired_names, reason);
  return known != std::end(model::unpaired_names) ? phrases[known - model::unpaired_names]
                                                  : "another protocol";
}

}  // namespace

std::string describe_queue(const Part& queued) {
  if (!queued.request) return {};
  const RequestInfo& other = *queued.request;
  return fmt::format(" behind {} from {}", name_requests(other, "request"),
                     other.is_same_client ? "the same client"
                     : other.peer.empty() ? "other clients"
                                          : "another client");
}

std::string describe_upstream_call(const Part& upstream) {
  return fmt::format(" for {} to {}", name_requests(upstream.request.value_or(RequestInfo()), "call"),
                     upstream.peer);
}

std::string describe_unpaired_traffic(const Explanation& explanation) {
  constexpr size_t max_listed = 5;
  const std::span<const Explanation::UnpairedTraffic> all = explanation.unpaired_traffic;
  std::vector<std::string> kinds;
  for (const auto& [reason, port] : all.first(std::min(all.size(), max_listed)))
    kinds.push_back(std::string(describe_reason(reason)) +
                    (port != 0 ? fmt::format(" on port {}", port) : ""));
  return fmt::format(
      "No requests are shown for some connections: {}{}.\nTo time those, record with --probe FUNCTION.",
      fmt::join(kinds, "; "), all.size() > max_listed ? "; and more" : "");
}

}  // namespace weft::present
