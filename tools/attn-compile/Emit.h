//===- Emit.h - What attn-compile makes of an artifact ----------*- C++ -*-===//

#ifndef ATTN_TOOLS_COMPILE_EMIT_H
#define ATTN_TOOLS_COMPILE_EMIT_H

#include "tools/common/Tool.h"

namespace attn::tools {

/// The shared library that the system's C compiler links from `object`.
std::string linkLibrary(std::string_view object);

/// A C header that declares `symbol` and lists the entries of `module`.
std::string makeHeader(const AttnModule *module, const std::string &symbol);

/// attnArtifactReport's JSON, as a table.
std::string formatReport(std::string_view json);

} // namespace attn::tools

#endif // ATTN_TOOLS_COMPILE_EMIT_H
