#pragma once

#include "wire/ring.hpp"

namespace weft::runtime {

enum class Delivery { done, nobody_there, try_later };

/// Connects to the recorder, sends `hello` and `file` unless they are null and negative, and hangs up. It
/// never waits. Sets hello->is_in_other_pid_namespace.
Delivery call_recorder(const wire::RecorderConfig& config, wire::Hello* hello, int file);

}  // namespace weft::runtime
