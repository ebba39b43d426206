#pragma once

// The JSON that the scripts in present/web read. All text in it is escaped and cut, ready to be shown. To
// save space, numerous items are arrays instead of objects, and refer to texts and stacks by their index in a
// table.

#include "present/page/tables.hpp"

namespace weft::present {

std::string page_data(PageContents& contents);

// Its parts, each of which writes one value.

void write_flame_graphs(JsonWriter& json, const PageContents& contents);
void write_slow_spans(JsonWriter& json, PageTables& tables);
void write_slow_wakeups(JsonWriter& json, PageTables& tables);
void write_timeline(JsonWriter& json, PageTables& tables, const analysis::Timeline& timeline);

}  // namespace weft::present
