#include <fmt/core.h>

#include <filesystem>

#include "base/units.hpp"
#include "cli/browser.hpp"
#include "cli/explain_options.hpp"
#include "cli/messages.hpp"
#include "cli/picture_file.hpp"
#include "cli/reading.hpp"
#include "cli/symbol_options.hpp"
#include "present/page/page.hpp"

namespace weft::cli {
namespace {

constexpr size_t default_top = 20;
constexpr size_t most_top = 200;

class View final : public ReadingCommand {
  std::vector<Option> own_options() override {
    std::vector<Option> options = {
        {"-o,--output", "FILE", "Where the page goes (weft.html); - is the standard output",
         [this](const std::string& path) { path_ = path; }},
        flag("--no-open", "Do not open it in a browser", is_left_closed_),
    };
    for (Option& option : explain_options(options_, most_top)) options.push_back(std::move(option));
    options = symbols_.add_to(std::move(options));
    std::erase_if(options, [](const Option& option) { return option.names == "--lines"; });
    return options;
  }

  bool can_pick_events() const override { return false; }
  void check_options() const override { check_picture_path(path_, ".html"); }

  uint64_t read(Reader& reader, present::Output& output) override {
    check_one_instruction_trace(reader);
    options_.symbols = symbols_.result();
    present::PageContents contents(reader, options_, paths());
    const uint64_t size_bytes =
        write_picture(path_, output, [&](present::Output& to) { present::put_page(to, contents); });
    if (path_ != "-") {
      print_note(fmt::format("wrote {} ({})", path_, format_size(size_bytes)));
      if (!is_left_closed_) open();
    }
    return contents.explanation.events;
  }

  void open() const {
    try {
      if (std::filesystem::is_regular_file(path_) && !open_in_browser(path_))
        print_note("there is no display to open it on; copy it anywhere, as it needs no other file");
    } catch (const Error& error) {
      print_warning(error.what());
    }
  }

  ExplainOptions options_ = {.top = default_top};
  SymbolOptionParser symbols_;
  std::string path_ = "weft.html";
  bool is_left_closed_ = false;
};

const Registration view_registration({
    .name = "view",
    .position = 44,
    .summary = "Show the slowest spans, their timelines and flame graphs in one HTML file",
    .operands = "[TRACE...]",
    .examples = "  weft record --explain -- ./server && weft view\n"
                "  weft view --span shop:checkout --top 50 -o checkout.html --no-open\n"
                "  weft view trace.dat\n",
    .runs_program = false,
    .create = create<View>,
});

}  // namespace
}  // namespace weft::cli
