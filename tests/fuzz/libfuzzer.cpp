/// What libFuzzer calls. One program serves all targets, and the variable FUZZ_TARGET names the one to run.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <string>

#include "sim/core/error.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

constexpr std::string_view digits = "0123456789";

/// The ends of the types and of the limits.
constexpr auto edges = std::to_array<std::string_view>({"0",
                                                        "1",
                                                        "2",
                                                        "3",
                                                        "-1",
                                                        "0.5",
                                                        "64",
                                                        "4096",
                                                        "262143",
                                                        "262144",
                                                        "1000000000",
                                                        "2147483647",
                                                        "2147483648",
                                                        "4294967295",
                                                        "4000000000000000",
                                                        "9223372036854775807",
                                                        "-9223372036854775808",
                                                        "1e-9",
                                                        "1e-320",
                                                        "1e18",
                                                        "1e24",
                                                        "1e308",
                                                        "null"});

/// Most changes to single bytes end at the JSON parser. These keep the syntax, and so reach what lies behind it.
void change_a_number_or_line(std::string& text, std::minstd_rand& random) {
  const auto line_start = [&] { return text.rfind('\n', random() % text.size()) + 1; };
  if (const std::size_t at = text.find_first_of(digits, random() % text.size());
      at != std::string::npos && random() % 4 != 0) {
    const std::size_t start = text.find_last_not_of(digits, at) + 1;
    const std::string number =
        random() % 3 == 0 ? std::to_string(random() % 128) : std::string(edges[random() % edges.size()]);
    text.replace(start, text.find_first_not_of("0123456789.e", at) - start, number);
    return;
  }
  const std::size_t start = line_start();
  const std::string line = text.substr(start, text.find('\n', start) + 1 - start);
  random() % 2 == 0 ? text.erase(start, line.size()) : text.insert(line_start(), line);
}

const overlapsim::fuzz::Target& chosen_target() {
  const char* name = std::getenv("FUZZ_TARGET");
  const auto all = overlapsim::fuzz::targets();
  const auto found = std::ranges::find(all, name != nullptr ? name : "", &overlapsim::fuzz::Target::name);
  if (found == all.end()) throw overlapsim::InputError("FUZZ_TARGET", "it names no folder of tests/fuzz/seeds");
  return *found;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, data + size);
  change_a_number_or_line(text, random);
  return text.copy(reinterpret_cast<char*>(data), most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const overlapsim::fuzz::Target& target = chosen_target();
  try {
    target.run({reinterpret_cast<const char*>(data), size});
  } catch (const overlapsim::Error&) {
    // A refusal is an allowed outcome. Any other exception ends the process, which libFuzzer reports.
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
