#pragma once

// What the recorder and the readers of a trace made with --keep-slower-than must spell alike.
// docs/trace-layout.md describes such a trace.

#include <cstdint>
#include <string_view>

namespace weft::model {

/// Whose events a stretch of time has.
enum class Detail : uint8_t { none, quiet_threads, all };
/// By Detail.
constexpr std::string_view detail_names[] = {"none", "quiet threads", "all"};

// The entries in its environment.
constexpr std::string_view threshold_entry = "weft_keep_slower_than_ns";
/// In a converted trace: the detail before its first weft:detail event, if that is not none.
constexpr std::string_view first_detail_entry = "weft_first_detail";
/// In a converted trace that may lack some weft:span_counts: why. A range of time has cut them off, or
/// another selection has filtered them.
constexpr std::string_view span_counts_entry = "weft_span_counts";
constexpr std::string_view cut_counts = "cut", filtered_counts = "filtered";

}  // namespace weft::model
