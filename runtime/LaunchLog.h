//===- LaunchLog.h - Launches that are only described -----------*- C++ -*-===//

#ifndef ATTN_RUNTIME_LAUNCHLOG_H
#define ATTN_RUNTIME_LAUNCHLOG_H

#include "runtime/Record.h"

namespace attn {

/// A copy of a call whose addresses say which buffer they are in.
class MarkedCall {
public:
  /// `outputs` stand in if the call has none.
  MarkedCall(const AttnCall &original, std::vector<AttnType> outputs);
  MarkedCall(const MarkedCall &) = delete;

  AttnCall call;

private:
  std::vector<AttnType> outputTypes;
  std::vector<DLTensor> tensors;
  std::vector<AttnValue> inputs;
};

/// Takes the place of the driver for a MarkedCall.
class LaunchLog {
public:
  LaunchLog(const Record &record, int32_t multiprocessors)
      : multiprocessors(multiprocessors), record(record) {}

  /// These take the arguments of attnRtTensorMap and attnRtLaunch.
  void addTensorMap(void *map, void *data, int64_t rank, const int64_t *sizes,
                    const int64_t *strides, const int64_t *box);
  void addLaunch(int64_t kernel, int64_t blocks, void **parameters);

  std::string toJson(const AttnEntry &entry, size_t workspaceBytes) const;

  int32_t multiprocessors;

private:
  const Record &record;
  /// Each is JSON.
  std::vector<std::string> maps, launches;
};

} // namespace attn

#endif // ATTN_RUNTIME_LAUNCHLOG_H
