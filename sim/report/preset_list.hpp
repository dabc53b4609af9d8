#pragma once

#include <string>

#include "sim/report/document.hpp"

namespace overlapsim {

/// The platforms, models and runtimes that are built in.
struct PresetList {
  Document document;
  std::string json;
};

PresetList preset_list();

}  // namespace overlapsim
