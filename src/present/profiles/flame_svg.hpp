#pragma once

#include <weft/profile.hpp>

#include "analysis/comparison/profile_changes.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// A whole SVG file of at most `limit` frames. It is complete without its script, which zooms and searches.
void put_flame_graph(Output& output, const Profile& profile, uint64_t limit);

/// The same for two profiles, coloured by what grew and shrank.
void put_differential_flame_graph(Output& output, const analysis::DifferentialProfile& difference,
                                  const std::string& heading, uint64_t limit);

/// The classes of flame.css that colour a function. They are the same in every graph.
std::string colour_classes(const Profile::Function& function);

}  // namespace weft::present
