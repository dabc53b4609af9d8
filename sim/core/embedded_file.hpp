#pragma once

#include <string_view>

namespace overlapsim {

/// A preset, or a source of the page, that the build compiled into the program, so that it runs from anywhere.
struct EmbeddedFile {
  std::string_view name;  // Without its extension.
  std::string_view text;
};

}  // namespace overlapsim
