#include <weft/arrow.hpp>

#include "reader/c/bridge.hpp"
#include "tables/arrow/stream.hpp"
#include "tables/catalog.hpp"

namespace weft {

std::vector<std::string> table_names(const Reader& reader) {
  Reader copy = reader::reopen(reader, reader::selection_of(reader));
  return tables::Catalog(copy, {}).names();
}

void export_arrow(const Reader& reader, const std::string& table, ArrowArrayStream& stream,
                  const ArrowOptions& options) {
  Reader copy = reader::reopen(reader, reader::selection_of(reader));
  copy.on_warning(options.on_warning);
  tables::export_stream(std::move(copy),
                        {.table = table,
                         .columns = options.columns,
                         .options = {.symbols = {options.symbol_folders},
                                     .on_loss = options.on_loss,
                                     .shows_origin = options.has_origin}},
                        stream);
}

}  // namespace weft

int weft_export_arrow(weft_reader* reader, const char* table, const char* const* columns, size_t count,
                      weft_loss_callback* on_loss, void* data, ArrowArrayStream* stream) {
  using namespace weft::reader;
  return guarded(-1, [&] {
    weft::ArrowOptions options = {.on_warning = required(reader)->warn};
    if (count != 0) options.columns = strings_of(columns, count);
    if (on_loss != nullptr) options.on_loss = [=](const weft::Loss& loss) { on_loss(wrap(&loss), data); };
    weft::export_arrow(reader->reader, required(table), *required(stream), options);
    return 0;
  });
}
