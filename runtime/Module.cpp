//===- Module.cpp - A loaded module ---------------------------------------===//

#include "runtime/Module.h"

#include "runtime/Error.h"

#include <memory>

using namespace attn;

template <typename T>
static const T *elementOrNull(const std::vector<T> &items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

bool Part::runsOn(DLDevice device) const {
  return record.emulated ? device.device_type == kDLCPU
                         : record.target->runsOn(device);
}

const Part &AttnModule::partFor(DLDevice device) const {
  const Part *best = nullptr;
  for (const Part &part : parts)
    if (part.runsOn(device) &&
        (!best || part.record.target->isBetterThan(*best->record.target)))
      best = &part;
  if (best)
    return *best;

  std::vector<const Target *> targets;
  targets.reserve(parts.size());
  for (const Part &part : parts)
    targets.push_back(part.record.target);
  failToServe(device, targets);
}

AttnModule *attn::createModule(const void *const *table,
                               void (*release)(void *), void *owner) {
  auto module = std::make_unique<AttnModule>();
  for (Record &record : readRecords(table)) {
    size_t index = 0;
    for (AttnEntry &entry : record.entries) {
      entry.module = module.get();
      entry.index = index++;
    }
    module->parts.emplace_back().record = std::move(record);
  }
  module->release = release;
  module->owner = owner;
  return module.release();
}

AttnError *attnModuleCreate(const void *const *table, void (*release)(void *),
                            void *owner, AttnModule **module) {
  return guard([&] {
    requireNonNull(table, "table");
    requireNonNull(module, "module");
    *module = createModule(table, release, owner);
  });
}

void attnModuleDestroy(AttnModule *module) {
  if (module && module->release)
    module->release(module->owner);
  delete module;
}

size_t attnModuleNumTargets(const AttnModule *module) {
  return module->parts.size();
}

const char *attnModuleTarget(const AttnModule *module, size_t index) {
  return index < module->parts.size() ? module->parts[index].record.target->name
                                      : nullptr;
}

AttnError *attnModuleDeviceTarget(const AttnModule *module, DLDevice device,
                                  const char **target) {
  return guard([&] {
    requireNonNull(module, "module");
    requireNonNull(target, "target");
    *target = module->partFor(owningDevice(device)).record.target->name;
  });
}

int32_t attnModuleIsEmulated(const AttnModule *module) {
  return module->parts.front().record.emulated;
}

size_t attnModuleNumEntries(const AttnModule *module) {
  return module->entries().size();
}

const AttnEntry *attnModuleEntry(const AttnModule *module, size_t index) {
  return elementOrNull(module->entries(), index);
}

static const AttnEntry &findEntry(const std::vector<AttnEntry> &entries,
                                  const char *name) {
  for (const AttnEntry &entry : entries)
    if (entry.name == name)
      return entry;
  std::string names =
      join(entries, ", ", [](const AttnEntry &entry) { return entry.name; });
  fail(AttnErrorValue, "the module has no entry '", name, "'; it has ",
       entries.empty() ? "none" : names);
}

AttnError *attnModuleFindEntry(const AttnModule *module, const char *name,
                               const AttnEntry **entry) {
  return guard([&] {
    requireNonNull(module, "module");
    requireNonNull(name, "name");
    requireNonNull(entry, "entry");
    *entry = &findEntry(module->entries(), name);
  });
}

const char *attnEntryName(const AttnEntry *entry) {
  return entry->name.c_str();
}

size_t attnEntryNumInputs(const AttnEntry *entry) {
  return entry->inputs.size();
}

size_t attnEntryNumOutputs(const AttnEntry *entry) {
  return entry->outputs.size();
}

const AttnType *attnEntryInput(const AttnEntry *entry, size_t index) {
  return elementOrNull(entry->inputs, index);
}

const AttnType *attnEntryOutput(const AttnEntry *entry, size_t index) {
  return elementOrNull(entry->outputs, index);
}
