#pragma once

#include "tables/source.hpp"
#include "tables/table.hpp"

namespace weft::tables {

/// The tables of a reader's traces, by name. docs/query.md describes them.
class Catalog {
 public:
  /// See Source.
  Catalog(Reader& reader, Options options) : source_(reader, std::move(options)) {}

  /// The tables that every trace has, and then the selected kinds of event that are not named like one of
  /// them.
  std::vector<std::string> names() const;

  /// One of those names, or else a system or a glob, for one table of all the events that it matches. Throws
  /// Error if it is neither. The table lives as long as the catalog.
  const Table& table(const std::string& name);
  /// All the selected events, in EventStyle::frames. Cells of stacks need the symbolizer.
  const Table& events_with_frames(Symbolizer* symbolizer);

 private:
  std::unique_ptr<Table> make(const std::string& name);

  Source source_;
  std::map<std::string, std::unique_ptr<Table>> tables_;
  std::unique_ptr<Table> events_with_frames_;
};

}  // namespace weft::tables
