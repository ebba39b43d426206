#include "present/profiles/flame_svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "analysis/profiles/flame_graph.hpp"
#include "base/units.hpp"
#include "present/profiles/wording.hpp"
#include "present/text/escapes.hpp"
#include "present/web_files.hpp"

namespace weft::present {
namespace {

constexpr unsigned width = 1200;
constexpr unsigned top = 58;
constexpr unsigned row_height = 18;
constexpr size_t max_name_bytes = 400;
constexpr double narrowest_labelled_percent = 2;

/// As put_plain, and then with XML's escapes.
void put_markup_text(Output& output, std::string_view text) {
  const std::string harmless = plain(text);
  for (std::string_view rest = harmless; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf")) {
      // XML allows these two nowhere.
      output.put(rest[2] == '\xbe' ? "\\ufffe" : "\\uffff");
      rest.remove_prefix(2);
    } else if (const size_t special = std::string_view("<>&").find(rest[0]);
               special != std::string_view::npos) {
      constexpr const char* entities[] = {"&lt;", "&gt;", "&amp;"};
      output.put(entities[special]);
    } else {
      output.put(rest[0]);
    }
  }
}

/// What a box says beyond its function's name.
struct BoxStyle {
  std::string classes;
  std::string fill;  ///< Empty if the classes give it.
  std::string figures;
};
using StyleOf = std::function<BoxStyle(uint32_t node, const Profile::Function& function)>;

void put_box(Output& output, const Profile& profile, const analysis::FlameBox& box, const StyleOf& style_of) {
  static const Profile::Function whole = {.name = "all"};
  const Profile::Node& node = profile.tree[box.node];
  const Profile::Function& function = box.node == 0 ? whole : profile.functions[node.function];
  const double percent = percent_of(profile, node.counts.total);
  const BoxStyle style = style_of(box.node, function);
  output.put(fmt::format(R"(<svg class="box {}{}" x="{:.7f}%" width="{:.7f}%" y="{}" height="{}"{}><title>)",
                         style.classes, percent < narrowest_labelled_percent ? " narrow" : "",
                         percent_of(profile, box.start), percent, box.depth * row_height, row_height,
                         style.fill.empty() ? "" : fmt::format(R"( fill="{}")", style.fill)));
  put_markup_text(output, function.name.substr(0, max_name_bytes));
  if (!function.module.empty()) put_markup_text(output, fmt::format(" ({})", describe_source(function)));
  output.put('\n' + style.figures);
  output.put(R"(</title><rect width="100%" height="100%"/><text x="5" y="13">)");
  put_markup_text(output, short_name(function).substr(0, max_name_bytes));
  output.put("</text></svg>");
  output.end_line();
}

void put_graph(Output& output, const Profile& profile, uint64_t limit, const std::string& heading,
               const std::string& legend, const StyleOf& style_of) {
  const std::vector<analysis::FlameBox> boxes = analysis::lay_out_flame_graph(profile, limit);
  const unsigned rows = std::ranges::max(boxes, {}, &analysis::FlameBox::depth).depth + 1;
  output.put(fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}">
<style>{}</style>
<rect class="paper" width="100%" height="100%"/>
<text class="heading" x="1%" y="26">)",
                         width, top + rows * row_height + 12, web::flame_css));
  put_markup_text(output, heading);
  output.put(fmt::format(R"(</text>
<text id="search" class="link" x="99%" y="26"/>
<text id="status" class="status" x="1%" y="46">{})",
                         legend));
  if (boxes.size() < profile.tree.size())
    output.put(fmt::format(" {} too small or deep to draw.",
                           format_count_of(profile.tree.size() - boxes.size(), "frame")));
  output.put(fmt::format("</text>\n<svg id=\"flame\" x=\"1%\" y=\"{}\" width=\"98%\">\n", top));
  for (const analysis::FlameBox& box : boxes) put_box(output, profile, box, style_of);
  output.put(fmt::format("</svg>\n<script><![CDATA[\n{}{}]]></script>\n</svg>\n", web::flame_js,
                         web::flame_file_js));
}

}  // namespace

std::string colour_classes(const Profile::Function& function) {
  constexpr const char* origins[] = {"label", "program", "library", "kernel"};
  unsigned hash = 0;
  for (const char letter : function.name) hash = hash * 31 + static_cast<unsigned char>(letter);
  return fmt::format("{} shade{}", origins[static_cast<size_t>(analysis::origin_of(function))], hash % 3);
}

void put_flame_graph(Output& output, const Profile& profile, uint64_t limit) {
  const auto style_of = [&](uint32_t node, const Profile::Function& function) {
    const Profile::Counts& counts = profile.tree[node].counts;
    std::string figures =
        fmt::format("{}, {:.2f}%", format_weight(profile, counts.total), percent_of(profile, counts.total));
    if (node != 0 && is_weighted(profile))
      figures += ", " + format_count_of(counts.count, counted_noun(profile));
    return BoxStyle{colour_classes(function), {}, std::move(figures)};
  };
  const std::string legend = fmt::format(
      "Callers are {} what they call. Orange is the program, yellow its libraries and blue the kernel.",
      profile.view == Profile::View::callers ? "below" : "above");
  put_graph(output, profile, limit, describe_profile(profile), legend, style_of);
}

void put_differential_flame_graph(Output& output, const analysis::DifferentialProfile& difference,
                                  const std::string& heading, uint64_t limit) {
  // The deepest colour is for the largest change, unless that is so small that it may be noise.
  double full_scale_points = 10;
  const Profile& merged = difference.merged;
  for (uint32_t node = 1; node < merged.tree.size(); ++node)
    full_scale_points = std::max(full_scale_points, std::abs(difference.own_growth(node)));
  const auto style_of = [&](uint32_t node, const Profile::Function&) {
    const double growth = difference.own_growth(node);
    const auto faded = static_cast<unsigned>(0xe6 - 0x7a * std::abs(growth) / full_scale_points);
    const unsigned strong = 0xe6 + (0xe6 - faded) / 5;
    const auto side = [&](size_t index) {
      return fmt::format("{} ({:.2f}%)", format_weight(merged, difference.counts[node][index].total),
                         difference.total_percent(node, index));
    };
    return BoxStyle{
        growth > 0   ? "grew"
        : growth < 0 ? "shrank"
                     : "same",
        fmt::format("#{:02x}{:02x}{:02x}", growth > 0 ? strong : faded, faded, growth > 0 ? faded : strong),
        fmt::format("{} before, {} after; {:+.2f} points of its own", side(0), side(1), growth)};
  };
  put_graph(
      output, merged, limit, heading,
      "Red has a larger share of its own than before, and blue a smaller. Widths are the mean of the two.",
      style_of);
}

}  // namespace weft::present
