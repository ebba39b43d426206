#include "binding/analyses.hpp"

#include "analysis/crashes/origin.hpp"
#include "analysis/explain/explanation.hpp"
#include "analysis/profiles/profile_trace.hpp"
#include "base/error.hpp"
#include "present/crashes/json.hpp"
#include "present/explain/json.hpp"
#include "present/profiles/annotation.hpp"
#include "present/profiles/table.hpp"

namespace weft::python {

std::string explain_as_json(Reader& reader, const ExplainOptions& options) {
  present::Output output;
  present::put_json_explanation(output, analysis::explain_trace(reader, options));
  return std::string(output.view());
}

std::string origin_as_json(Reader& reader, const std::string& target, const OriginOptions& options) {
  present::Output output;
  present::put_json_origin(output, analysis::crashes::find_origin(reader, target, options));
  return std::string(output.view());
}

std::string profile_as_json(Reader& reader, const ProfileRequest& request, std::vector<Warning>& warnings) {
  const ProfileOptions& options = request.options;
  present::Output output;
  if (request.annotated_function) {
    if (options.view != Profile::View::functions ||
        analysis::chooses_stacks(options, reader::selection_of(reader)))
      throw Error(EINVAL, "annotate goes with no tree, selection or option that chooses stacks");
    const analysis::ProfiledLog profiled(reader, options.call);
    present::put_json_annotation(
        output, profiled,
        analysis::annotate(profiled.profile, profiled.log->code(), *request.annotated_function));
  } else {
    const Profile profile = analysis::profile_trace(reader, options);
    for (std::string& message : present::profile_warnings(profile))
      warnings.push_back({reader.traces()[0].path, {}, std::move(message)});
    present::put_json_profile(output, profile, request.limit);
  }
  return std::string(output.view());
}

}  // namespace weft::python
