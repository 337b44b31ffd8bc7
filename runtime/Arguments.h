//===- Arguments.h - Checking and packing a call's arguments ----*- C++ -*-===//

#ifndef ATTN_RUNTIME_ARGUMENTS_H
#define ATTN_RUNTIME_ARGUMENTS_H

#include "runtime/Record.h"

#include <array>
#include <iosfwd>
#include <vector>

namespace attn {

/// Room for 8-byte slots, on the stack for all but very long signatures.
class Slots {
public:
  explicit Slots(size_t count) {
    if (count > local.size())
      spilled.resize(count);
  }

  int64_t *data() { return spilled.empty() ? local.data() : spilled.data(); }

private:
  std::array<int64_t, 256> local;
  std::vector<int64_t> spilled;
};

/// Names an argument in an error message, as in "input 2".
struct Place {
  const char *role;
  size_t index;
};

std::ostream &operator<<(std::ostream &stream, Place place);

/// A call's arguments in the slots that compiled code reads. They are added in
/// the ABI's order, and each is checked against the signature on the way.
class Arguments {
public:
  Arguments(const AttnEntry &entry, const AttnCall &call);

  void addInputs();

  /// `sizes` is what the entry's `shapes` function wrote. Where the call has no
  /// outputs, row-major ones stand in.
  void addOutputs(const int64_t *sizes);

  void addWorkspace(void *data, int64_t bytes);

  bool hasEmptyTensor() const { return anyEmpty; }
  void pointEmptyTensorsAt(void *address);

  const int64_t *slots() { return storage.data(); }

private:
  void addTensor(const DLTensor &tensor);

  const AttnEntry &entry;
  const AttnCall &call;
  Slots storage;
  int64_t *next;
  bool anyEmpty = false;
};

/// Fails unless a call has the `expected` number of inputs or outputs.
void checkCount(size_t count, size_t expected, const char *role);

/// The type of `output` with its sizes taken from `sizes`, which advances.
AttnType takeSizes(AttnType output, const int64_t *&sizes);

/// The shapes and values of well-typed inputs, for an error message.
std::string describeInputs(const AttnCall &call);

} // namespace attn

#endif // ATTN_RUNTIME_ARGUMENTS_H
