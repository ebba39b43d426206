#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "cli/command.hpp"
#include "cli/doctor_checks.hpp"
#include "cli/messages.hpp"
#include "present/text/json.hpp"

namespace weft::cli {
namespace {

std::string as_text(const std::vector<Finding>& findings) {
  const bool has_colour = wants_colour(STDOUT_FILENO);
  std::string text;
  for (const Finding& finding : findings) {
    std::string verdict = finding.is_available ? "yes" : "no ";
    if (has_colour) verdict = fmt::format("\033[{}m{}\033[0m", finding.is_available ? 32 : 31, verdict);
    text += fmt::format("{:12} {}  {}\n", finding.name, verdict, finding.detail);
    if (!finding.remedy.empty()) text += fmt::format("{:18}next: {}\n", "", finding.remedy);
  }
  return text;
}

std::string as_json(const std::vector<Finding>& findings) {
  return present::json_text([&](present::JsonWriter& json) {
           json.begin_object();
           for (const Finding& finding : findings) {
             json.key(finding.name).begin_object();
             json.member("available", finding.is_available);
             json.member("detail", finding.detail);
             json.key("remedy").text_or_null(finding.remedy);
             json.end_object();
           }
           json.end_object();
         }) +
         '\n';
}

class Doctor final : public Command {
 public:
  std::vector<Option> options() override { return {flag("--json", "Print one JSON object", wants_json_)}; }

  int run(const std::vector<std::string>& operands) override {
    if (!operands.empty())
      throw UsageError{fmt::format("doctor takes no operand, but got '{}'", operands[0])};
    const std::vector<Finding> findings = examine_machine();
    if (!write_all(STDOUT_FILENO, wants_json_ ? as_json(findings) : as_text(findings)) && errno != EPIPE) {
      throw errno_error(errno, "cannot write the findings");
    }
    return 0;
  }

 private:
  bool wants_json_ = false;
};

const Registration doctor_registration(
    {.name = "doctor",
     .position = 200,
     .summary = "Say what this machine and user can record, and how to get the rest",
     .operands = "",
     .examples = "weft doctor\nweft doctor --json",
     .runs_program = false,
     .create = create<Doctor>});

}  // namespace
}  // namespace weft::cli
