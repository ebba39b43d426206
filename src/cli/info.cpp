#include "cli/reading.hpp"
#include "present/events/summary.hpp"

namespace weft::cli {
namespace {

class Info : public ReadingCommand {
  std::vector<Option> own_options() override {
    return {flag("--json", "Print one JSON object", is_json_),
            flag("--fields", "List each event's fields too", with_fields_)};
  }

  uint64_t read(Reader& reader, present::Output& output) override {
    const analysis::Summary summary(reader);
    (is_json_ ? present::put_json_summary : present::put_text_summary)(output, summary, with_fields_);
    return summary.events;
  }

  bool is_json_ = false;
  bool with_fields_ = false;
};

const Registration info_registration({
    .name = "info",
    .position = 41,
    .summary = "Sum up traces: their events by name, their times and their losses",
    .operands = "[TRACE...]",
    .examples = "  weft info\n"
                "  weft info --json trace.dat\n"
                "  weft info --fields -e 'sched:*' lttng-traces/\n",
    .runs_program = false,
    .create = create<Info>,
});

}  // namespace
}  // namespace weft::cli
