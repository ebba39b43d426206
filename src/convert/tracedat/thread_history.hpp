#pragma once

#include <unordered_map>

#include "convert/writer.hpp"
#include "formats/tracedat_writer/file_writer.hpp"

namespace weft::convert {

/// A trace.dat has one name for a thread, and no process. The rest goes in weft's notes.
class ThreadHistory {
 public:
  explicit ThreadHistory(Omissions& omissions) : omissions_(omissions) {}

  void see(const Event& event, int64_t tid);
  void describe(tracedat_writer::Description& description) &&;

 private:
  using Changes = std::vector<tracedat::ThreadNote>;

  Omissions& omissions_;
  std::unordered_map<int64_t, Changes> threads_;
  std::array<std::pair<int64_t, Changes*>, 256> recent_{};
  size_t change_count_ = 0;
};

}  // namespace weft::convert
