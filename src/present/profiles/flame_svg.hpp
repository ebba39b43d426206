#pragma once

#include "analysis/profiles/profile.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// A whole SVG file of at most `limit` frames. It is complete without its script, which zooms and searches.
void put_flame_graph(Output& output, const analysis::Profile& profile, std::string_view heading,
                     bool is_by_callers, uint64_t limit);

/// The classes of flame.css that colour a function. They are the same in every graph.
std::string colour_classes(const analysis::Profile::Function& function);

/// As put_plain, and then with XML's escapes.
void put_markup_text(Output& output, std::string_view text);

}  // namespace weft::present
