#pragma once

// Divides a request's time among its own work, the requests that it was queued behind, and its upstream
// calls.
//
// All that is known of an event loop is its calls on sockets. From one to the next, a thread works for:
//
//   the request that it has read or written for, while that is open;
//   otherwise the request that it next writes for;
//   otherwise none.
//
// A request that the thread has left for others is queued behind them only in the loop's last round. If the
// loop has been idle since, or has come back to a connection, the request cannot have been ready before that.
//
// goroutine_requests.hpp has the rules for Go.

#include "analysis/goroutines/goroutine_log.hpp"
#include "analysis/requests/request_log.hpp"

namespace weft::analysis {

/// `window` must be one of the logs'.
Division divide_request(const LoggedRequest& request, TimeWindow window, const RequestLog& log,
                        const GoroutineLog& goroutines);

}  // namespace weft::analysis
