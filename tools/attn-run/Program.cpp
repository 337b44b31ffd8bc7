//===- Program.cpp - A module, and where it runs --------------------------===//

#include "tools/attn-run/Program.h"

using namespace attn;
using namespace attn::tools;

static constexpr DLDevice kFirstGpu{kDLCUDA, 0};

static std::string defaultTarget() {
  if (attnDeviceCount() == 0)
    return "cpu";
  const char *target = nullptr;
  try {
    check(attnDeviceTarget(kFirstGpu, &target));
  } catch (const Failure &failure) {
    refuse(failure.what(), "; --target cpu runs on the CPU");
  }
  return target;
}

static bool isList(const std::string &target) {
  return target.find(',') != std::string::npos;
}

static Module compileFor(const Source &source, std::string target,
                         bool emulate) {
  if (target.empty())
    target = defaultTarget();
  bool lacksGpu = target != "cpu" && !isList(target) &&
                  !attnDeviceRuns(kFirstGpu, target.c_str());
  return load(compile(source, target, emulate || lacksGpu));
}

static Module openLibrary(const Source &source, const std::string &target,
                          bool emulate) {
  AttnModule *opened = nullptr;
  check(attnModuleOpen(source.name.c_str(), &opened));
  Module module(opened, attnModuleDestroy);
  if (!target.empty() && !holdsTarget(module, target))
    refuse("'", source.name, "' was compiled for ",
           join(targetsOf(opened), ", "), ", not for ", target);
  if (emulate && !attnModuleIsEmulated(opened))
    refuse("'", source.name, "' was not compiled for the emulator; give its ",
           "MLIR, or use attn-compile --emulate");
  return module;
}

/// The one of the module's targets that will run. It must be `wanted`, unless
/// that is empty.
static std::string chooseTarget(const Module &module,
                                const std::string &wanted) {
  if (attnModuleNumTargets(module.get()) == 1)
    return attnModuleTarget(module.get(), 0);
  if (wanted == "cpu" ||
      (wanted.empty() && attnDeviceCount() == 0 && holdsTarget(module, "cpu")))
    return "cpu";
  const char *chosen = nullptr;
  check(attnModuleDeviceTarget(module.get(), kFirstGpu, &chosen));
  if (!wanted.empty() && wanted != chosen)
    refuse("of the library's targets, this GPU runs ", chosen, ", not ",
           wanted);
  return chosen;
}

Program::Program(const Source &source, const std::string &wanted, bool emulate)
    : module(source.isLibrary() ? openLibrary(source, wanted, emulate)
                                : compileFor(source, wanted, emulate)),
      target(chooseTarget(module, isList(wanted) ? "" : wanted)),
      device(Device::forTarget(isOnGpu() ? target : "cpu")) {}

const AttnEntry *Program::findEntry(const char *name) const {
  const AttnEntry *entry = nullptr;
  check(attnModuleFindEntry(module.get(), name, &entry));
  return entry;
}

std::string Program::describe() const {
  return concat("target ", target,
                isEmulated() ? " in the emulator"
                             : " on " + device->describe());
}
