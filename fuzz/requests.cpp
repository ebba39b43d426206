// The parsers of requests, and the masking of command lines. Both read what anybody can send.

#include "../tests/unit/requests/logged_conversation.hpp"
#include "capture/commands/secrets.hpp"
#include "spans/request_names.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(bytes), size);
  weft::capture::play_script(text);
  const char* const environment = nullptr;
  weft::capture::SecretMasker(&environment).command_line(text);
  weft::spans::fold_request_name(text);
  return 0;
}
