#pragma once

// CTF takes every file beside the metadata for a stream, but people and their tools put other things there.

#include <memory>
#include <vector>

#include "formats/ctf/metadata/metadata.hpp"
#include "formats/ctf/stream/source.hpp"

namespace weft::ctf {

/// Removes the notes, reports, backups and the like from the files of one trace's folder. Whatever may be a
/// damaged stream stays.
void remove_stray_files(const Metadata& metadata, std::vector<std::unique_ptr<Source>>& files);

}  // namespace weft::ctf
