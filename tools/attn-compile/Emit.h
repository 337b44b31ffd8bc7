//===- Emit.h - What attn-compile makes of an artifact ----------*- C++ -*-===//

#ifndef ATTN_TOOLS_COMPILE_EMIT_H
#define ATTN_TOOLS_COMPILE_EMIT_H

#include "tools/common/Tool.h"

namespace attn::tools {

/// The shared library that the system's C compiler links from `object`, and
/// from C `source` unless that is empty.
std::string linkLibrary(std::string_view object, std::string_view source);

/// C that defines `_mlir_ciface_<entry>` for each entry of `module`.
std::string makeMlirInterface(const AttnModule *module);

/// Comments for PTX: a line of JSON for each entry and GPU target.
std::string describeLaunches(const AttnModule *module, int multiprocessors);

/// Whether C allows `name` for a function or a variable.
bool isIdentifier(const std::string &name);

/// `text` with spaces for its control characters. An entry's name may hold any
/// character, and a line break would end a comment.
std::string oneLine(std::string text);

/// A C header that declares `symbol` and lists the entries of `module`.
std::string makeHeader(const AttnModule *module, const std::string &symbol);

/// attnArtifactReport's JSON, as a table.
std::string formatReport(std::string_view json);

} // namespace attn::tools

#endif // ATTN_TOOLS_COMPILE_EMIT_H
