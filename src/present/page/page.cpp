#include "present/page/page.hpp"

#include "present/page/page_data.hpp"
#include "present/web_files.hpp"

namespace weft::present {

void put_page(Output& output, PageContents& contents) {
  std::string_view rest = web::page_html;
  const auto put_up_to = [&](std::string_view placeholder) {
    const size_t place = rest.find(placeholder);
    output.put(rest.substr(0, place));
    rest.remove_prefix(place + placeholder.size());
  };

  put_up_to("{style}");
  for (const char* style : {web::flame_css, web::page_css}) output.put(style);
  put_up_to("{data}");
  // Only a '<' can end the element that holds the data, and JSON has one only in a string.
  for (const char letter : page_data(contents)) letter == '<' ? output.put("\\u003c") : output.put(letter);
  put_up_to("{script}");
  for (const char* script :
       {web::flame_js, web::elements_js, web::table_js, web::over_time_js, web::histogram_js, web::lanes_js,
        web::timeline_js, web::timeline_painter_js, web::parts_js, web::slowest_js, web::profiles_js,
        web::table_tabs_js, web::page_js})
    output.put(script);
  output.put(rest);
}

}  // namespace weft::present
