#pragma once

#include "wire/ring.hpp"

namespace weft::runtime {

enum class SendResult { done, no_listener, try_later };

/// Connects to the recorder, sends `hello` and `file` unless they are null and negative, and hangs up. It
/// never waits. Sets hello->is_in_other_pid_namespace.
SendResult connect_to_recorder(const wire::RecorderConfig& config, wire::Hello* hello, int file);

}  // namespace weft::runtime
