#include "analysis/crashes/origin.hpp"

#include "base/units.hpp"
#include "cli/counts.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/crashes/json.hpp"
#include "present/crashes/text.hpp"

namespace weft::cli {
namespace {

class OriginCommand final : public Command {
 public:
  std::vector<Option> options() override {
    std::vector<Option> options = symbols_.add_to({
        {"--before", "INDEX", "Ask as of this instruction of the listing, and not the crash or the end",
         [this](const std::string& text) { options_.before = parse_count(text, 0); }},
        {"--size", "SIZE", "How many bytes to ask about (a variable's own, or 8)",
         [this](const std::string& text) { options_.size = parse_size_bytes(text); }},
        flag("--stacks", "Show each store's whole stack", has_stacks_),
        flag("--json", "Print one JSON object", is_json_),
    });
    std::erase_if(options, [](const Option& option) { return option.names == "--lines"; });
    return options;
  }

  int run(const std::vector<std::string>& operands) override {
    if (operands.empty() || operands.size() > 2)
      throw UsageError{"give an address or a variable, and then the trace if it is not weft.trace"};
    Reader reader = Reader::open(operands.size() == 2 ? operands[1] : "weft.trace");
    options_.symbols = symbols_.result();
    reader.on_warning(options_.symbols.on_warning);
    const ValueOrigin origin = analysis::crashes::find_origin(reader, operands[0], options_);
    with_standard_output([&](present::Output& output) {
      is_json_ ? present::put_json_origin(output, origin)
               : present::put_text_origin(output, origin, has_stacks_);
    });
    return 0;
  }

 private:
  SymbolOptionParser symbols_;
  OriginOptions options_;
  bool has_stacks_ = false;
  bool is_json_ = false;
};

const Registration origin_registration({
    .name = "origin",
    .position = 62,
    .summary = "Show the store that last wrote an address or a variable, and where its value came from",
    .operands = "ADDRESS|VARIABLE [TRACE]",
    .examples = "  weft itrace --memory --last 100M -- ./crashes || weft origin session.user\n"
                "  weft origin 'table[3].next->name' --before 120000\n"
                "  weft origin 0x4040a0 --size 4\n",
    .runs_program = false,
    .create = create<OriginCommand>,
});

}  // namespace
}  // namespace weft::cli
