//===- Record.h - A module's description of itself --------------*- C++ -*-===//
//
// The parsed form of the JSON that Abi.h describes.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_RECORD_H
#define ATTN_RUNTIME_RECORD_H

#include "runtime/Abi.h"
#include "runtime/Targets.h"

#include <string>
#include <string_view>
#include <vector>

struct AttnEntry {
  std::string name;
  std::vector<AttnType> inputs;
  std::vector<AttnType> outputs;
  attn::abi::EntryFunction shapes = nullptr;
  attn::abi::EntryFunction workspace = nullptr;
  attn::abi::EntryFunction launch = nullptr;
  const AttnModule *module = nullptr;
  /// Its place in each of the module's records.
  size_t index = 0;
};

namespace attn {

struct Kernel {
  std::string name;
  unsigned threads;
  unsigned sharedBytes;
  /// Whether it waits for the kernel before it, and so may start early.
  bool overlaps;
};

/// What a module holds for one target.
struct Record {
  const Target *target = nullptr;
  bool emulated = false;
  std::vector<AttnEntry> entries;
  std::vector<Kernel> kernels;
  /// Either may be empty.
  std::string_view cubin, ptx;
};

/// Reads the record of each target of a module. Fails if one is damaged or this
/// release or machine cannot run the module.
std::vector<Record> readRecords(const void *const *table);

} // namespace attn

#endif // ATTN_RUNTIME_RECORD_H
