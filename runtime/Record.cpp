//===- Record.cpp - A module's description of itself ----------------------===//

#include "runtime/Record.h"

#include "runtime/Failure.h"
#include "runtime/Types.h"

#include <nlohmann/json.hpp>

using namespace attn;
using Json = nlohmann::json;

template <typename... Parts>
[[noreturn]] static void damaged(const Parts &...parts) {
  fail(AttnErrorModule, "the module is damaged: ", parts...);
}

static const Json &field(const Json &object, const char *key,
                         bool (Json::*hasRightKind)() const noexcept) {
  if (!object.contains(key))
    damaged("its record lacks \"", key, "\"");
  const Json &value = object[key];
  if (!(value.*hasRightKind)())
    damaged("\"", key, "\" in its record is ", value);
  return value;
}

static const Json &array(const Json &object, const char *key) {
  return field(object, key, &Json::is_array);
}

static const Json &optionalArray(const Json &object, const char *key) {
  static const Json empty = Json::array();
  return object.contains(key) ? array(object, key) : empty;
}

/// False if it is left out.
static bool flag(const Json &object, const char *key) {
  return object.contains(key) &&
         field(object, key, &Json::is_boolean).get<bool>();
}

static std::string string(const Json &object, const char *key) {
  return field(object, key, &Json::is_string).get<std::string>();
}

static int64_t integer(const Json &object, const char *key, int64_t least,
                       int64_t most = INT32_MAX) {
  auto value = field(object, key, &Json::is_number_integer).get<int64_t>();
  if (value < least || value > most)
    damaged("\"", key, "\" in its record must be from ", least, " to ", most,
            ", but is ", value);
  return value;
}

static AttnType readType(const Json &json) {
  std::optional<DLDataType> dtype = parseElementType(string(json, "type"));
  if (!dtype)
    damaged("its record has the unknown type ", json);
  AttnType type{AttnValueTensor, *dtype, 0, {}};
  if (!json.contains("shape")) {
    if (dtype->bits < 32 && dtype->code != kBoolCode)
      damaged("its record has a scalar of type ", spell(*dtype));
    type.kind = isFloat(*dtype) ? AttnValueFloat : AttnValueInteger;
    return type;
  }
  for (const Json &size : array(json, "shape")) {
    if (type.rank == AttnMaxRank || !size.is_number_integer() ||
        size.get<int64_t>() < AttnDynamic)
      damaged("its record has the shape ", json["shape"]);
    type.shape[type.rank++] = size.get<int64_t>();
  }
  return type;
}

namespace {

/// The pointers that a record names by position.
struct Table {
  const void *const *pointers;
  int64_t last;

  const void *at(const Json &object, const char *key) const {
    const void *pointer = pointers[integer(object, key, 1, last)];
    if (!pointer)
      damaged("\"", key, "\" in its record names a null pointer");
    return pointer;
  }

  abi::EntryFunction function(const Json &object, const char *key) const {
    return reinterpret_cast<abi::EntryFunction>(
        const_cast<void *>(at(object, key)));
  }
};

} // namespace

static AttnEntry readEntry(const Json &json, const Table &table) {
  AttnEntry entry;
  entry.name = string(json, "name");
  for (const Json &type : array(json, "inputs"))
    entry.inputs.push_back(readType(type));
  for (const Json &type : array(json, "outputs")) {
    entry.outputs.push_back(readType(type));
    if (entry.outputs.back().kind != AttnValueTensor)
      damaged("an output of '", entry.name, "' is not a tensor");
  }
  entry.shapes = table.function(json, "shapes");
  entry.workspace = table.function(json, "workspace");
  entry.launch = table.function(json, "launch");
  return entry;
}

static void readImage(const Json &json, const Table &table, Record &record) {
  std::string_view bytes(static_cast<const char *>(table.at(json, "at")),
                         integer(json, "size", 1));
  std::string format = string(json, "format");
  if (format == "cubin")
    record.cubin = bytes;
  else if (format == "ptx")
    record.ptx = bytes;
  else
    damaged("its record has an image of the unknown format \"", format, "\"");
}

static Kernel readKernel(const Json &json) {
  return {string(json, "name"),
          static_cast<unsigned>(integer(json, "threads", 1, 1024)),
          static_cast<unsigned>(integer(json, "shared_bytes", 0)),
          flag(json, "overlaps")};
}

static Json parseRecord(const void *const *pointers) {
  if (!pointers || !pointers[0])
    damaged("it has no record");
  Json json = Json::parse(static_cast<const char *>(pointers[0]), nullptr,
                          /*allow_exceptions=*/false);
  if (!json.is_object())
    damaged("its record is not a JSON object");

  // First, since a later format may change everything else.
  int64_t format = integer(json, "format", 1);
  if (format > abi::kFormat)
    fail(AttnErrorModule, "the module is from a later release: it has format ",
         format, ", and this runtime reads formats up to ", abi::kFormat);
  return json;
}

static Record readRecord(const Json &json, const void *const *pointers) {
  Record record;
  record.target = &findTarget(string(json, "target"));
  record.emulated = flag(json, "emulated");
  requireCpuLevel(string(json, "cpu"));

  const Json &entries = array(json, "entries");
  const Json &images = optionalArray(json, "images");
  Table table{pointers,
              static_cast<int64_t>(3 * entries.size() + images.size())};
  for (const Json &entry : entries)
    record.entries.push_back(readEntry(entry, table));
  for (const Json &image : images)
    readImage(image, table, record);
  for (const Json &kernel : optionalArray(json, "kernels"))
    record.kernels.push_back(readKernel(kernel));
  if (!record.kernels.empty() && images.empty())
    damaged("it has kernels but no image of their code");
  return record;
}

static std::string spellSignatures(const Record &record) {
  auto spellAll = [](const std::vector<AttnType> &types) {
    return join(types, ",", [](const AttnType &type) { return spell(type); });
  };
  return join(record.entries, ";", [&](const AttnEntry &entry) {
    return concat(entry.name, ":", spellAll(entry.inputs), ":",
                  spellAll(entry.outputs));
  });
}

std::vector<Record> attn::readRecords(const void *const *table) {
  constexpr int64_t kMostParts = 16;
  Json json = parseRecord(table);
  if (!json.contains("parts"))
    return {readRecord(json, table)};

  std::vector<Record> records;
  for (int64_t i = 1, last = integer(json, "parts", 1, kMostParts); i <= last;
       ++i) {
    const auto *part = static_cast<const void *const *>(table[i]);
    records.push_back(readRecord(parseRecord(part), part));
    if (spellSignatures(records.back()) != spellSignatures(records.front()))
      damaged("its targets have different entries");
  }
  return records;
}
