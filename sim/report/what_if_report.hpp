#pragma once

#include <string>

#include "sim/report/document.hpp"
#include "sim/study/what_if.hpp"

namespace overlapsim {

/// It refers to `study`.
Document what_if_document(const WhatIf& study);
std::string what_if_json(const WhatIf& study);

}  // namespace overlapsim
