#pragma once

/// `sweep` and `merge`, which write their output as the rows come.

#include "sim/cli/flags.hpp"

namespace overlapsim {

struct ViewRequest {
  std::optional<std::string> top;
  std::vector<std::string> most;
  std::vector<std::string> least;
};

struct SweepRequest {
  Request base;  // With no flags but those about output.
  std::vector<TypedFlag> flags;
  std::vector<std::string> toggles;
  std::optional<std::string> jobs;
  std::optional<std::string> out;
  std::optional<std::string> shard;
  ViewRequest view;
  bool resumes = false;
};

struct MergeRequest {
  std::vector<std::filesystem::path> files;
  std::optional<std::string> out;
  ViewRequest view;
  Output output;
};

/// Each returns the exit status. Throws InputError.
int carry_out(const SweepRequest& request, const Console& console);
int carry_out(const MergeRequest& request, const Console& console);

}  // namespace overlapsim
