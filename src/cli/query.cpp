#include "sql/query.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "cli/messages.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"

namespace weft::cli {
namespace {

class QueryReading : public ReadingCommand {
 public:
  std::string statements;
  bool lists_tables = false;

 private:
  std::vector<Option> own_options() override {
    std::vector<Option> options = symbols_.add_to({
        {"--format",
         "FORMAT",
         "text (the default), csv or jsonl",
         [this](const std::string& value) { set_format(value); },
         {"text", "csv", "jsonl"}},
        flag("--tables", "List the tables and their columns, in place of a query", lists_tables),
    });
    std::erase_if(options, [](const Option& option) { return option.names == "--lines"; });
    return options;
  }

  void set_format(const std::string& value) {
    using enum sql::ResultFormat;
    if (value != "text" && value != "csv" && value != "jsonl")
      throw Error(EINVAL, fmt::format("'{}' is not a format", value), {}, "choose text, csv or jsonl");
    format_ = value == "csv" ? csv : value == "jsonl" ? jsonl : text;
  }

  bool can_pick_events() const override { return false; }

  uint64_t read(Reader& reader, present::Output& output) override {
    const bool has_events = reader.next() != nullptr;
    bool has_losses = false;
    tables::Catalog catalog(
        reader, {.symbols = {symbols_.result().folders}, .on_loss = [&](const Loss&) { has_losses = true; }});
    lists_tables ? sql::print_tables(catalog, format_, output)
                 : sql::run_query(catalog, statements, format_, output);
    output.flush();
    if (has_losses) print_warning("the tracer lost events in what was read; 'weft info' says when");
    return has_events ? 1 : 0;
  }

  SymbolOptionParser symbols_;
  sql::ResultFormat format_ = sql::ResultFormat::text;
};

/// Takes the query from before the traces.
class Query : public Command {
  std::vector<Option> options() override { return reading_.options(); }

  int run(const std::vector<std::string>& operands) override {
    if (reading_.lists_tables) return reading_.run(operands);
    if (operands.empty()) throw UsageError{"give a query, or --tables"};
    if (::access(operands[0].c_str(), F_OK) == 0) {
      throw UsageError{fmt::format("'{}' is a file or a folder; put the query first, and the traces after it",
                                   operands[0])};
    }
    reading_.statements = operands[0];
    return reading_.run({operands.begin() + 1, operands.end()});
  }

  QueryReading reading_;
};

const Registration query_registration({
    .name = "query",
    .position = 44,
    .summary = "Ask traces a question in SQL",
    .operands = "SQL [TRACE...]",
    .examples = "  weft query --tables\n"
                "  weft query 'select name, count(*), percentile(duration_ns, 99) from spans group by 1'\n"
                "  weft query 'select next_comm, count(*) from \"sched:sched_switch\" group by 1' trace.dat\n"
                "  weft query --format csv 'select host, cause, sum(ns) from parts group by 1, 2' fleet/\n",
    .runs_program = false,
    .create = create<Query>,
});

}  // namespace
}  // namespace weft::cli
