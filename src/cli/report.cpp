#include <fmt/core.h>
#include <unistd.h>

#include "base/descriptor_limit.hpp"
#include "base/error.hpp"
#include "base/quantity.hpp"
#include "cli/listing.hpp"
#include "cli/messages.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/events/losses.hpp"
#include "present/events/striped_printing.hpp"
#include "reader/stripes.hpp"

namespace weft::cli {
namespace {

class Report : public ReadingCommand {
  std::vector<Option> own_options() override {
    std::vector<Option> options = symbols_.add_to({
        {"--format",
         "FORMAT",
         "text (the default), jsonl or csv",
         [this](const std::string& value) { set_format(value); },
         {"text", "jsonl", "csv"}},
        {"--fields", "LIST", "With csv: a column for each of these fields",
         [this](const std::string& value) { columns_ = split_list(value); }},
        flag("--losses", "With jsonl: a line for each loss too", wants_losses_),
        flag("--raw", "With text: fields in place of the kernel's wording", is_raw_),
        flag("-f,--follow", "Go on printing while the trace is being recorded", follows_),
        flag("-r,--reverse", "The latest event first", is_reverse_),
        {"-n,--limit", "COUNT", "Stop after this many events",
         [this](const std::string& value) { set_limit(value); }},
    });
    for (Option& option : listing_.options()) options.push_back(std::move(option));
    return options;
  }

  void set_format(const std::string& value) {
    if (value != "text" && value != "jsonl" && value != "csv") {
      throw Error(EINVAL, fmt::format("'{}' is not a format", value), {}, "choose text, jsonl or csv");
    }
    format_ = value;
  }

  void set_limit(std::string_view value) {
    limit_ = read_count(value).value_or(0);
    if (limit_ == 0) {
      throw Error(EINVAL, fmt::format("'{}' is not a count of events", value), {},
                  "give a whole number, 1 or more");
    }
  }

  bool follows() const override { return follows_; }

  void check_options() const override {
    listing_.check_options(is_reverse_ || follows_);
    if (follows_ && is_reverse_) throw UsageError{"--follow does not go with --reverse"};
    if (!columns_.empty() && format_ != "csv") throw UsageError{"--fields needs --format csv"};
    if (wants_losses_ && format_ == "csv") throw UsageError{"--losses does not go with --format csv"};
  }

  std::unique_ptr<present::Printer> make_printer(Reader& reader, Symbolizer& symbolizer,
                                                 present::Output& output) const {
    if (format_ == "jsonl") return present::make_jsonl_printer(reader, symbolizer, output);
    if (format_ == "csv") return present::make_csv_printer(reader, symbolizer, output, columns_);
    return present::make_text_printer(reader, symbolizer, output,
                                      {::isatty(STDOUT_FILENO) != 0, wants_colour(STDOUT_FILENO), is_raw_,
                                       !is_reverse_ && !listing_.is_wanted()});
  }

  uint64_t read(Reader& reader, present::Output& output) override {
    if (listing_.is_wanted()) {
      Symbolizer symbolizer(reader, symbols_.result());
      return listing_.print(reader, output, format_, limit_,
                            [&](present::Output& to) { return make_printer(reader, symbolizer, to); });
    }
    const present::PrintingPlan plan = {std::bind_front(&Report::make_printer, this), symbols_.result(),
                                        is_reverse_, wants_losses_ || format_ == "text"};
    raise_descriptor_limit();
    LossTotal lost;
    if (!plan.prints_losses) reader.follow_losses([&](const Loss& loss) { lost.add(loss); });
    const uint64_t count = limit_ == 0 && reader::is_worth_striping(reader)
                               ? present::print_in_stripes(reader, plan, output)
                               : print_on_one_core(reader, plan, output);
    output.flush();
    if (lost.any())
      print_warning(fmt::format("the tracer lost {}; 'weft info' says when", present::describe_amount(lost)));
    return count;
  }

  uint64_t print_on_one_core(Reader& reader, const present::PrintingPlan& plan,
                             present::Output& output) const {
    Symbolizer symbolizer(reader, plan.symbols);
    const std::unique_ptr<present::Printer> printer = plan.make_printer(reader, symbolizer, output);
    reader.set_reverse(plan.is_reverse);
    if (plan.prints_losses) reader.follow_losses([&](const Loss& loss) { printer->print(loss); });
    uint64_t count = 0;
    const Callback<Event> print = [&](const Event& event) {
      printer->print(event);
      return ++count == limit_ ? Flow::stop : Flow::proceed;
    };
    while (reader.iterate(print) == Flow::proceed && follows_) {
      printer->flush();
      output.flush();
      if (!reader.wait_for_more()) break;
    }
    printer->flush();
    return count;
  }

  SymbolOptionParser symbols_;
  InstructionListing listing_;
  std::string format_ = "text";
  std::vector<std::string> columns_;
  bool wants_losses_ = false;
  bool is_raw_ = false;
  bool is_reverse_ = false;
  bool follows_ = false;
  uint64_t limit_ = 0;
};

const Registration report_registration({
    .name = "report",
    .position = 40,
    .summary = "Print the events of weft's traces and other tracers' files, merged by time",
    .operands = "[TRACE...]",
    .examples = "  weft report\n"
                "  weft report host.dat lttng-traces/ weft.trace\n"
                "  weft report -e sched_switch --filter 'next_comm ~ \"worker*\"' --begin +1s --end +1.5s\n"
                "  weft report -e shop:order --format csv --fields id,item\n"
                "  weft report --instructions --source --range 1000:1100\n",
    .runs_program = false,
    .create = create<Report>,
});

}  // namespace
}  // namespace weft::cli
