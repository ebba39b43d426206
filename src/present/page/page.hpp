#pragma once

#include "present/page/contents.hpp"
#include "present/text/output.hpp"

namespace weft::present {

/// One HTML file, with its styles, scripts and data.
void put_page(Output& output, PageContents& contents);

}  // namespace weft::present
