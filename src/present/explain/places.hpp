#pragma once

// Frames, places and threads in words. Names from the trace are not escaped.

#include <weft/explain.hpp>

namespace weft::present {

/// "lookup_cache (service.cpp:57)"
std::string describe_frame(const StackFrame& frame);

/// The stack's place or, in a stack without the program's own code, the function that ran. Null for no
/// frames.
const StackFrame* sampled_frame(const CallStack& stack);

// " in lookup_cache (service.cpp:57) from serve", or nothing.
std::string describe_place(const Explanation& explanation, StackId stack);
std::string describe_sampled_place(const Explanation& explanation, StackId stack);
std::string describe_place(const Explanation& explanation, const FunctionTime& function);

/// "refresher [4242]"
std::string describe_thread(const ThreadInfo& thread);
std::string describe_thread(int64_t tid, std::string_view comm);
/// Its goroutine, or else its thread.
std::string describe_waker(const Part& part);

/// "cc1plus -quiet heavy.cpp [4242]". The program has no folder, and a long command loses its middle.
std::string describe_process(const ProcessInfo& process);

/// " by the CPU quota of cgroup /web, 50.0 ms in each 100.0 ms"
std::string describe_quota(const CpuQuota& quota);

}  // namespace weft::present
