#pragma once

/// The flags of a launch script that are accepted and change nothing in the simulation. There are hundreds, so they
/// are looked up in tables: making each an option of the parser would slow every start.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/core/error.hpp"

namespace overlapsim {

/// Takes them out of `arguments`, with their values and the name of the Python script, and says what that left out.
/// A flag for which `is_own` holds stays, so a table may list what only some commands act on.
Warnings remove_inert_flags(std::vector<std::string>& arguments, const std::function<bool(const std::string&)>& is_own);

/// Whether `flag` is one of them that takes no value.
bool is_inert_switch(const std::string& flag);

/// Without their dashes.
std::vector<std::string_view> inert_flag_names();

}  // namespace overlapsim
