#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/ctf/folder.hpp"
#include "formats/ctf/metadata/metadata.hpp"
#include "formats/ctf/stream/event_stream.hpp"

namespace weft::ctf {

/// Parsed metadata and its stream files. It reads those only through their sources.
class Trace : public model::Trace {
 public:
  /// Throws Error.
  Trace(const std::string& folder, Metadata metadata);

  /// Files that rotation has split off one stream are joined again, so that losses between them are counted.
  void add_streams(std::vector<std::unique_ptr<Source>> sources, BufferSizes sizes = {});
  /// Sets each stream's list of event types, so that the reader can skip streams that have none that it
  /// wants.
  void set_stream_types(const SourceList& sources);

  std::unique_ptr<model::CodeSource> open_code() const override;

 protected:
  Program program_;

 private:
  StreamFile probe(std::unique_ptr<Source> source);

  std::vector<std::string> stream_paths_;
  BufferSizes buffer_sizes_;
  Decoder probe_decoder_{program_.register_count};
  model::Arena probe_values_;
};

}  // namespace weft::ctf
