#pragma once

#include <string>

namespace weft {

/// A text file's bytes as UTF-8 with Unix line ends, however an editor has saved it: with a byte-order mark,
/// with CRLF or CR line ends, or as UTF-16. Any other bytes come back as they are.
std::string plain_text(std::string bytes);

}  // namespace weft
