//===- Launches.cpp - The launch facts that go with PTX -------------------===//

#include "runtime/Types.h"
#include "tools/attn-compile/Emit.h"

#include <cstdlib>

using namespace attn;
using namespace attn::tools;

static bool isStaticTensor(const AttnType &type) {
  return type.kind == AttnValueTensor &&
         std::count(type.shape, type.shape + type.rank, AttnDynamic) == 0;
}

static std::string describe(const AttnEntry *entry, const std::string &target,
                            int multiprocessors) {
  std::vector<AttnType> types;
  for (size_t n = 0; const AttnType *type = attnEntryInput(entry, n); ++n)
    types.push_back(*type);
  if (!std::all_of(types.begin(), types.end(), isStaticTensor))
    return concat("// The launches of ", oneLine(attnEntryName(entry)), " on ",
                  target, " depend on its scalars or dynamic sizes; ",
                  "attnEntryDescribeLaunches gives them for a call.\n");

  std::vector<DLTensor> tensors(types.size());
  std::vector<AttnValue> inputs(types.size());
  for (size_t n = 0; n < types.size(); ++n) {
    tensors[n] = rowMajorTensor(types[n], nullptr);
    inputs[n] = {AttnValueTensor, {&tensors[n]}};
  }
  AttnCall call{};
  call.size = sizeof call;
  call.inputs = inputs.data();
  call.numInputs = inputs.size();
  char *json = nullptr;
  check(attnEntryDescribeLaunches(entry, &call, target.c_str(), multiprocessors,
                                  &json));
  std::unique_ptr<char, decltype(&std::free)> owner(json, std::free);
  return concat("// attn.launches ", json, "\n");
}

std::string tools::describeLaunches(const AttnModule *module,
                                    int multiprocessors) {
  std::string lines;
  for (const std::string &target : targetsOf(module))
    for (size_t i = 0; const AttnEntry *entry = attnModuleEntry(module, i); ++i)
      if (target != "cpu")
        lines += describe(entry, target, multiprocessors);
  return lines;
}
