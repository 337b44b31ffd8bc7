//===- Report.cpp - The table of a module's kernels -----------------------===//

#include "tools/attn-compile/Emit.h"

#include <algorithm>
#include <array>
#include <iomanip>
#include <nlohmann/json.hpp>
#include <vector>

using namespace attn;
using Json = nlohmann::json;
using Row = std::array<std::string, 8>;

static Row rowOf(const Json &kernel) {
  auto number = [&](const char *key) {
    return kernel.contains(key) ? kernel[key].dump() : "-";
  };
  std::string tile = kernel.contains("tile")
                         ? concat(kernel["tile"][0], "x", kernel["tile"][1])
                         : "-";
  return {kernel.at("name").get<std::string>(),
          kernel.at("target").get<std::string>(),
          tile,
          number("threads"),
          number("registers"),
          number("shared_bytes"),
          number("spill_bytes"),
          kernel.value("products", "-")};
}

static void printTable(std::ostream &out, const std::vector<Row> &rows) {
  std::array<int, std::tuple_size_v<Row>> widths{};
  for (const Row &row : rows)
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
  for (const Row &row : rows) {
    out << std::left << std::setw(widths[0]) << row[0] << std::right;
    for (size_t i = 1; i < row.size(); ++i)
      out << "  " << std::setw(widths[i]) << row[i];
    out << '\n';
  }
}

std::string tools::formatReport(std::string_view json) {
  const Json kernels = Json::parse(json);
  if (kernels.empty())
    return "The module has no GPU kernels.\n";

  std::vector<Row> rows = {{"kernel", "target", "tile", "threads", "registers",
                            "shared bytes", "spill bytes", "products"}};
  for (const Json &kernel : kernels)
    rows.push_back(rowOf(kernel));
  std::ostringstream out;
  printTable(out, rows);
  for (const Json &kernel : kernels)
    for (const Json &note : kernel.value("notes", Json::array()))
      out << "note: " << kernel["name"].get<std::string>() << " for "
          << kernel["target"].get<std::string>() << ": "
          << note.get<std::string>() << '\n';
  if (!kernels[0].contains("registers"))
    out << "Registers and spills are unknown, since ptxas was not found.\n";
  return out.str();
}
