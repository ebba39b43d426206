#pragma once

#include "base/error.hpp"

namespace weft::capture {

/// This kernel or this user cannot have the BPF source. --explain then falls back on perf and tracefs.
struct BpfRefusal : Error {
  BpfRefusal(int code, const std::string& cause, const std::string& remedy)
      : Error(code, "cannot record through BPF", cause, remedy) {}
};

}  // namespace weft::capture
