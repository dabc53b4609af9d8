#pragma once

#include <string>

#include "sim/calibration/calibration.hpp"
#include "sim/report/document.hpp"

namespace overlapsim {

/// What was fitted, how far the fit is from the measurements, and what it predicts. It refers to `calibration`.
Document calibration_document(const Calibration& calibration);
std::string calibration_json(const Calibration& calibration);

}  // namespace overlapsim
