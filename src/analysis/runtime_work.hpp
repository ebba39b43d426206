#pragma once

// What a user stack shows that the runtime of Java, Node or Go was doing.

#include <optional>
#include <span>

#include <weft/cause.hpp>
#include <weft/stack.hpp>

namespace weft::analysis {

inline bool is_java_or_javascript(const Frame& frame) {
  return frame.module == "[java]" || frame.module == "[node]";
}

/// Of such a frame: whether it is of the JDK or of Node itself.
bool is_of_script_library(const Frame& frame);
/// Whether it is of an installed package or, as a class does not tell its origin, of a well-known one.
bool is_of_script_package(const Frame& frame);

/// Whether it is the native code of a JVM or of Node.
bool is_of_virtual_machine(const Frame& frame);

/// Whether the thread is collecting garbage, or waiting for a collection that it needs.
bool is_in_collector(std::span<const Frame> user);

/// Whether the runtime has stopped the thread so as to have the program to itself. A collection is only one
/// reason for that.
bool is_paused_by_runtime(std::span<const Frame> user);

/// Whether it waits for work in a ForkJoinPool, as the carrier of Java's virtual threads does.
bool is_idle_carrier(std::span<const Frame> user);

/// Whether a thread of Go's is between goroutines, looking or waiting for one to run.
bool is_in_go_scheduler(std::span<const Frame> user);

/// What a thread waits for in Java or JavaScript, whose runtimes make every wait from the same few calls.
std::optional<Cause> cause_of_runtime_wait(std::span<const Frame> user);

}  // namespace weft::analysis
