#pragma once

// `weft itrace` from start to finish. Both return the exit status.

#include "capture/options.hpp"
#include "itrace/options.hpp"

namespace weft::cli {

int trace_command(const itrace::Options& options, const capture::RecordingOptions& recording,
                  const std::vector<std::string>& command);
int trace_process(const itrace::Options& options, const capture::RecordingOptions& recording, int pid);

}  // namespace weft::cli
