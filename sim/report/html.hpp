#pragma once

#include <filesystem>
#include <string_view>

#include "sim/report/document.hpp"

namespace overlapsim {

/// One page that needs no other file and no network. `command` is what made it. Throws InputError.
void write_html(const Document& document, std::string_view command, const std::filesystem::path& path);

}  // namespace overlapsim
