#include "cli/profile.hpp"

#include "cli/command.hpp"
#include "cli/instructions/counts.hpp"

namespace weft::cli {
namespace {

class Profile final : public Command {
 public:
  std::vector<Option> options() override {
    using Text = const std::string&;
    return {
        flag("--tree", "The call tree, in place of the list of functions", request_.wants_tree),
        {"--annotate", "FUNCTION", "Its source and instructions, with counts and branch outcomes",
         [this](Text name) { request_.annotated_function = name; }},
        {"--call", "N", "Only this traced call", [this](Text text) { request_.call = parse_count(text, 1); }},
        {"-n,--limit", "COUNT",
         "The most functions, or nodes of the tree, to show (100 in text, all in JSON)",
         [this](Text text) { request_.limit = parse_count(text, 1); }},
        flag("--json", "Print one JSON object", request_.is_json),
        flag("--strict", "Exit with 1 if the trace is damaged or incomplete", is_strict_),
    };
  }

  int run(const std::vector<std::string>& operands) override {
    if (operands.size() > 1) throw UsageError{"give one trace; 'weft diff' compares two"};
    if (request_.wants_tree && !request_.annotated_function.empty())
      throw UsageError{"--tree does not go with --annotate"};
    if (!operands.empty()) request_.trace = operands[0];
    const bool is_whole = print_instruction_profile(request_);
    return is_strict_ && !is_whole ? 1 : 0;
  }

 private:
  ProfileRequest request_;
  bool is_strict_ = false;
};

const Registration registration({
    .name = "profile",
    .position = 60,
    .summary = "Show where a trace's instructions went",
    .operands = "[TRACE]",
    .examples = "  weft profile\n"
                "  weft profile --tree\n"
                "  weft profile --annotate parse_header\n",
    .runs_program = false,
    .create = create<Profile>,
});

}  // namespace
}  // namespace weft::cli
