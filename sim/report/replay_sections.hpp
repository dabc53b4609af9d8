#pragma once

/// What the reports of a replay have beside those of a simulated step.

#include "sim/analysis/op_table.hpp"
#include "sim/report/document.hpp"
#include "sim/report/json_output.hpp"
#include "sim/study/result.hpp"

namespace overlapsim {

/// The record beside the prediction, the straggler, and the kernels and host work that matter most.
void add_replay_sections(const Result& result, const std::vector<OpRow>& rows, Document& document);
void add_replay_fields(const ReplayFacts& facts, Json& document);

}  // namespace overlapsim
