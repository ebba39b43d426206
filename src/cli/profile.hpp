#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weft::cli {

/// What `weft profile` was asked for.
struct ProfileRequest {
  std::string trace = "weft.trace";
  bool is_json = false;
  bool wants_tree = false;
  std::string annotated_function;
  std::optional<uint64_t> call;
  std::optional<uint64_t> limit;  ///< Of rows.
};

/// For a trace that `weft itrace` made. Returns whether it was whole.
bool print_instruction_profile(const ProfileRequest& request);

}  // namespace weft::cli
