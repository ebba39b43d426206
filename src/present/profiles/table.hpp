#pragma once

#include "present/profiles/wording.hpp"
#include "present/text/output.hpp"

namespace weft::present {

struct TableStyle {
  bool is_json = false;
  bool is_tree = false;
  bool is_by_callers = false;  ///< Whether the tree is upside down, so that it has no use for `self`.
  std::optional<uint64_t> limit;
};

/// A row for each function, or each node of the tree.
void put_profile_table(Output& output, const ProfileReport& report, const analysis::Profile& profile,
                       const TableStyle& style);

inline void put_line(Output& output, std::string_view line) {
  output.put(line);
  output.end_line();
}

}  // namespace weft::present
