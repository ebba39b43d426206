#pragma once

// The files in web/, which the build turns into constants.

namespace weft::present::web {

extern const char flame_css[], flame_js[], flame_file_js[];
extern const char page_html[], page_css[];
extern const char elements_js[], table_js[], over_time_js[], histogram_js[], lanes_js[], timeline_js[],
    timeline_painter_js[], parts_js[], slowest_js[], profiles_js[], table_tabs_js[], page_js[];

}  // namespace weft::present::web
