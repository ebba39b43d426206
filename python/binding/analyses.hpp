#pragma once

// The analyses, as the JSON that the commands print.

#include <weft/explain.hpp>
#include <weft/profile.hpp>

namespace weft::python {

struct ProfileRequest {
  ProfileOptions options;
  std::optional<uint64_t> limit;
  std::optional<std::string> annotated_function;
};

std::string explain_as_json(Reader& reader, const ExplainOptions& options);
std::string origin_as_json(Reader& reader, const std::string& target, const OriginOptions& options);
/// Adds to `warnings` what the command would print beside it.
std::string profile_as_json(Reader& reader, const ProfileRequest& request, std::vector<Warning>& warnings);

}  // namespace weft::python
