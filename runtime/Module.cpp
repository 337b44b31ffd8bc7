//===- Module.cpp - A loaded module ---------------------------------------===//

#include "runtime/Module.h"

#include "runtime/Error.h"

#include <memory>

using namespace attn;

template <typename T>
static const T *elementOrNull(const std::vector<T> &items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

AttnModule *attn::createModule(const void *const *table,
                               void (*release)(void *), void *owner) {
  auto module = std::make_unique<AttnModule>();
  module->record = readRecord(table);
  for (AttnEntry &entry : module->record.entries)
    entry.module = module.get();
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

const char *attnModuleTarget(const AttnModule *module) {
  return module->record.target->name;
}

size_t attnModuleNumEntries(const AttnModule *module) {
  return module->record.entries.size();
}

const AttnEntry *attnModuleEntry(const AttnModule *module, size_t index) {
  return elementOrNull(module->record.entries, index);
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
    *entry = &findEntry(module->record.entries, name);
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
