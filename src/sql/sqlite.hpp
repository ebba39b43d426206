#pragma once

// SQLite's handles and failures, in C++.

#include <sqlite3.h>

#include <exception>
#include <memory>
#include <string>
#include <string_view>

namespace weft::sql {

struct Closer {
  void operator()(sqlite3* connection) const { ::sqlite3_close_v2(connection); }
  void operator()(sqlite3_stmt* statement) const { ::sqlite3_finalize(statement); }
};
using Connection = std::unique_ptr<sqlite3, Closer>;
using Statement = std::unique_ptr<sqlite3_stmt, Closer>;

/// A database that nobody else sees. What outgrows its cache goes to a temporary file.
Connection open_scratch_database();
/// Throws Error with the connection's message, unless `status` is one of success. Returns `status`.
int check(sqlite3* connection, int status);
Statement prepare(sqlite3* connection, const std::string& text);
void execute(sqlite3* connection, const std::string& text);

/// As an identifier.
std::string quoted_name(std::string_view name);
/// SQLite takes names that differ only in their ASCII case for the same, and cannot have a NUL in one.
std::string folded_name(std::string_view name);

}  // namespace weft::sql
