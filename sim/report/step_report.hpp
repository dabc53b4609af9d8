#pragma once

#include "sim/report/document.hpp"
#include "sim/study/result.hpp"

namespace overlapsim {

/// The answer and what it is for, with no sections yet.
Document headline(const Result& result);
/// How far to trust the result, what it assumes, and its warnings.
void add_caveats(const Result& result, Document& document);

/// The answer, where the time went, the bottleneck, the memory, then the caveats. It refers to `result`.
Document step_document(const Result& result, bool with_ops);

}  // namespace overlapsim
