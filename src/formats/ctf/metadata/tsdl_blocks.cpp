// The top level of TSDL: the trace, env, clock, stream and event blocks.

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/whole_number.hpp"
#include "formats/ctf/metadata/metadata.hpp"
#include "formats/ctf/metadata/tsdl_types.hpp"

namespace weft::ctf {
namespace {

/// The 16 bytes; empty if the text is not a UUID.
std::string uuid_bytes(std::string text) {
  std::erase(text, '-');
  if (text.size() != 32) return {};
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    const auto byte = whole_number<uint8_t>(std::string_view(text).substr(at, 2), 16);
    if (!byte) return {};
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

void add_block(std::string_view keyword, const Attributes& block, Metadata& metadata) {
  if (keyword == "trace") {
    metadata.order = block.byte_order();
    metadata.uuid = uuid_bytes(block.text("uuid"));
    metadata.packet_header = block.structure("packet.header");
  } else if (keyword == "env") {
    for (const auto& [name, value] : block.entries) metadata.environment.emplace_back(name, value.text);
  } else if (keyword == "clock") {
    metadata.clocks.push_back({.id = block.text("name"),
                               .name = block.text("name"),
                               .identity = block.text("uuid"),
                               .description = block.text("description"),
                               .frequency_hz = block.natural("freq").value_or(1'000'000'000),
                               .offset_seconds = block.integer("offset_s"),
                               .offset_cycles = block.integer("offset"),
                               .counts_from_epoch = block.truth("absolute")});
  } else if (keyword == "stream") {
    metadata.streams.push_back({.id = block.natural("id").value_or(0),
                                .packet_context = block.structure("packet.context"),
                                .event_header = block.structure("event.header"),
                                .common_context = block.structure("event.context")});
  } else if (keyword == "event") {
    metadata.events.push_back({.id = block.natural("id").value_or(0),
                               .stream_class_id = block.natural("stream_id"),
                               .name = block.text("name"),
                               .context = block.structure("context"),
                               .payload = block.structure("fields"),
                               .model_uri = block.text("model.emf.uri")});
  }
}

bool at_block(const TsdlLexer& lexer) {
  return lexer.at("event") || lexer.at("trace") || lexer.at("env") || lexer.at("clock") ||
         lexer.at("stream") || lexer.at("callsite");
}

/// Moves from a block's keyword to its semicolon. False if the text ends first.
bool skip_block(TsdlLexer& lexer) {
  for (int64_t depth = 0; depth != 0 || !lexer.at(";"); lexer.take()) {
    if (lexer.peek().category == Token::end) return false;
    if (lexer.at("{")) ++depth;
    if (lexer.at("}")) --depth;
  }
  return true;
}

}  // namespace

void parse_tsdl(std::string_view text, Metadata& metadata) {
  TsdlLexer lexer(text);
  TsdlTypes types(lexer);
  while (lexer.peek().category != Token::end) {
    metadata.valid_bytes = lexer.offset();
    const TsdlLexer start = lexer;
    try {
      if (types.accept_declaration()) continue;
      if (!at_block(lexer)) lexer.unexpected("a declaration");
      const std::string_view keyword = lexer.take().text;
      add_block(keyword, types.parse_attributes(), metadata);
      lexer.expect(";");
    } catch (const Error& error) {
      std::string reason = fmt::format("line {}: {}", lexer.line(), error.problem());
      lexer = start;
      if (!lexer.at("event") || !skip_block(lexer)) refuse(std::move(reason));
      metadata.leave_out_event(std::move(reason));
    }
  }
}

}  // namespace weft::ctf
