//===- Npy.cpp - NumPy's file format --------------------------------------===//
//
// A file is a magic string, a version, the length of a header, the header (a
// Python dictionary) and the elements.
//
//===----------------------------------------------------------------------===//

#include "tools/attn-run/Npy.h"

#include "tools/common/Tool.h"

#include <algorithm>
#include <charconv>
#include <cstring>

using namespace attn;
using namespace attn::tools;
using namespace std::literals;

static constexpr std::string_view kMagic = "\x93NUMPY";

namespace {

struct Header {
  AttnType type{};
  bool bigEndian = false;
  bool fortranOrder = false;
};

/// Reads the few Python literals that a header can hold.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Header parse() {
    std::optional<std::string_view> descriptor;
    bool hasOrder = false, hasShape = false;
    parseList("{", "}", [&] {
      std::string_view key = parseString();
      expect(":");
      if (key == "descr") {
        if (take("["))
          refuse("it holds a structured array, not numbers");
        descriptor = parseString();
      } else if (key == "fortran_order") {
        hasOrder = true;
        header.fortranOrder = take("True");
        if (!header.fortranOrder)
          expect("False");
      } else if (key == "shape") {
        hasShape = true;
        parseList("(", ")", [&] { parseSize(); });
      } else {
        refuse("its header has the unknown key '", key, "'");
      }
    });
    if (!descriptor || !hasOrder || !hasShape)
      refuse("its header must have 'descr', 'fortran_order' and 'shape'");
    setType(*descriptor);
    return header;
  }

private:
  bool take(std::string_view token) {
    rest.remove_prefix(
        std::min(rest.find_first_not_of(" \t\r\n"), rest.size()));
    if (rest.substr(0, token.size()) != token)
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] static void malformed(std::string_view expected) {
    refuse("its header is damaged: expected ", expected);
  }

  void expect(std::string_view token) {
    if (!take(token))
      malformed(token);
  }

  template <typename ParseItem>
  void parseList(const char *open, const char *close, ParseItem parseItem) {
    expect(open);
    while (!take(close)) {
      parseItem();
      if (!take(","))
        return expect(close);
    }
  }

  std::string_view parseString() {
    size_t end = take("'")    ? rest.find('\'')
                 : take("\"") ? rest.find('"')
                              : std::string_view::npos;
    if (end == std::string_view::npos)
      malformed("a string");
    std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  void parseSize() {
    if (header.type.rank == AttnMaxRank)
      refuse("it has more than ", int{AttnMaxRank}, " axes");
    int64_t &size = header.type.shape[header.type.rank++];
    auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), size);
    if (error != std::errc() || size < 0)
      malformed("a size");
    rest.remove_prefix(end - rest.data());
    take("L"); // Python 2 wrote its long integers so.
  }

  void setType(std::string_view descriptor);

  std::string_view rest;
  Header header;
};

struct NumpyType {
  std::string_view name;
  DLDataType dtype;
};

} // namespace

static constexpr NumpyType kNumpyTypes[] = {
    {"b1", {kBoolCode, 8, 1}}, {"i1", {kDLInt, 8, 1}},
    {"i2", {kDLInt, 16, 1}},   {"i4", {kDLInt, 32, 1}},
    {"i8", {kDLInt, 64, 1}},   {"u1", {kDLUInt, 8, 1}},
    {"u2", {kDLUInt, 16, 1}},  {"u4", {kDLUInt, 32, 1}},
    {"u8", {kDLUInt, 64, 1}},  {"f2", {kDLFloat, 16, 1}},
    {"f4", {kDLFloat, 32, 1}}, {"f8", {kDLFloat, 64, 1}},
};

void HeaderParser::setType(std::string_view descriptor) {
  header.bigEndian = descriptor.substr(0, 1) == ">";
  std::string_view name = descriptor.substr(
      std::min(descriptor.find_first_not_of("<>=|"), descriptor.size()));
  for (const NumpyType &type : kNumpyTypes) {
    if (name == type.name) {
      header.type.dtype = type.dtype;
      return;
    }
  }
  refuse("it holds '", descriptor, "', not booleans, integers or floats of up ",
         "to 64 bits", name == "V2" ? "; save bf16 as float32" : "");
}

static std::string_view takeBytes(std::string_view &file, size_t count,
                                  const char *part) {
  if (count > file.size())
    refuse("it is cut off: its ", part, " needs ", count, " bytes, but ",
           file.size(), " are left");
  std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

static Header takeHeader(std::string_view &file) {
  if (file.substr(0, 2) == "PK")
    refuse("it is a zip archive (.npz or .pt), not a .npy file");
  if (file.substr(0, kMagic.size()) != kMagic)
    refuse("it is not a .npy file");
  file.remove_prefix(kMagic.size());
  int version = static_cast<uint8_t>(takeBytes(file, 2, "version")[0]);
  if (version < 1 || version > 3)
    refuse("it has .npy version ", version, ", and only 1 to 3 are known");
  uint32_t length = 0;
  std::string_view field = takeBytes(file, version == 1 ? 2 : 4, "header");
  std::memcpy(&length, field.data(), field.size());
  return HeaderParser(takeBytes(file, length, "header")).parse();
}

static Tensor takeElements(std::string_view file, const Header &header) {
  size_t width = bytesOf(header.type.dtype);
  std::string_view data =
      takeBytes(file, countElements(header.type) * width, "data");
  if (!file.empty())
    refuse("it has ", file.size(), " bytes after its array");
  std::vector<int> order = rowMajorOrder(header.type.rank);
  if (header.fortranOrder)
    std::reverse(order.begin(), order.end());
  Tensor tensor(header.type);
  tensor.gather(data.data(), denseStrides(header.type, order));
  for (int64_t i = 0; header.bigEndian && i < tensor.size(); ++i)
    std::reverse(tensor.at(i), tensor.at(i) + width);
  return tensor;
}

static bool convertInteger(const Tensor &from, Tensor &to, int64_t index) {
  if (from.type().dtype.code != kDLUInt)
    return to.setInteger(index, from.integer(index));
  auto value = static_cast<int64_t>(from.natural(index));
  return value >= 0 && to.setInteger(index, value);
}

static Tensor convert(Tensor from, DLDataType dtype) {
  AttnType type = from.type();
  if (isSame(type.dtype, dtype) && dtype.code != kBoolCode)
    return from;
  // Integers for a float might be its bits, and floats for a mask a bias.
  if (isFloat(type.dtype) != isFloat(dtype))
    refuse("it must hold ", isFloat(dtype) ? "floats" : "integers or booleans",
           " for ", spell(dtype), ", but holds ", spell(type.dtype));
  type.dtype = dtype;
  Tensor to(type);
  for (int64_t i = 0; i < to.size(); ++i)
    if (!(isFloat(dtype) ? to.setReal(i, from.real(i))
                         : convertInteger(from, to, i)))
      refuse("its element at ", from.spellIndex(i), " must fit ", spell(dtype),
             ", but is ", from.spellElement(i));
  return to;
}

Tensor tools::parseNpy(std::string_view file, DLDataType dtype) {
  Header header = takeHeader(file);
  return convert(takeElements(file, header), dtype);
}

std::string tools::formatNpy(const Tensor &tensor) {
  const AttnType &type = tensor.type();
  if (type.dtype.code == kDLBfloat)
    return formatNpy(convert(tensor, {kDLFloat, 32, 1}));

  const NumpyType *numpyType = std::find_if(
      std::begin(kNumpyTypes), std::end(kNumpyTypes),
      [&](const NumpyType &known) { return isSame(known.dtype, type.dtype); });
  std::string shape = join(rowMajorOrder(type.rank), " ", [&](int axis) {
    return concat(type.shape[axis], ",");
  });
  std::string header =
      concat("{'descr': '<", numpyType->name,
             "', 'fortran_order': False, 'shape': (", shape, ")}");

  // The elements start at a multiple of 64 bytes, after a line break.
  constexpr std::string_view version = "\x01\x00"sv;
  size_t before = kMagic.size() + version.size() + 2;
  header.append(63 - (before + header.size()) % 64, ' ').push_back('\n');
  return concat(kMagic, version, static_cast<char>(header.size()),
                static_cast<char>(header.size() >> 8), header) +
         tensor.bytes;
}
