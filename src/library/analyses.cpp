// The public entry points of the analyses. Each reads with a reader of its own, so the caller's is
// undisturbed.

#include "analysis/crashes/origin.hpp"
#include "analysis/explain/explanation.hpp"
#include "analysis/profiles/profile_trace.hpp"
#include "present/crashes/json.hpp"
#include "present/crashes/text.hpp"
#include "present/explain/json.hpp"
#include "present/explain/text.hpp"
#include "present/profiles/table.hpp"

namespace weft {
namespace {

Reader private_copy(Reader& reader) {
  Reader copy = reader::reopen(reader, reader::selection_of(reader));
  reader::forward_warnings(copy, reader);
  return copy;
}

template <class... Arguments>
std::string printed(auto put, const Arguments&... arguments) {
  present::Output output;
  put(output, arguments...);
  return std::string(output.view());
}

}  // namespace

Explanation explain(Reader& reader, const ExplainOptions& options) {
  Reader copy = private_copy(reader);
  return analysis::explain_trace(copy, options);
}

Profile profile(Reader& reader, const ProfileOptions& options) {
  Reader copy = private_copy(reader);
  return analysis::profile_trace(copy, options);
}

ValueOrigin origin(Reader& reader, const std::string& target, const OriginOptions& options) {
  return analysis::crashes::find_origin(reader, target, options);
}

std::string to_text(const ValueOrigin& origin, bool has_stacks) {
  return printed(present::put_text_origin, origin, has_stacks);
}

std::string to_json(const ValueOrigin& origin) { return printed(present::put_json_origin, origin); }

std::string to_text(const Explanation& explanation, const ExplanationStyle& style) {
  return printed(present::put_text_explanation, explanation, style);
}

std::string to_json(const Explanation& explanation) {
  return printed(present::put_json_explanation, explanation);
}

std::string to_text(const Profile& profile, std::optional<uint64_t> limit) {
  return printed(present::put_text_profile, profile, limit);
}

std::string to_json(const Profile& profile, std::optional<uint64_t> limit) {
  return printed(present::put_json_profile, profile, limit);
}

}  // namespace weft
