#pragma once

/// What a sweep's rows rest on. Rows from different inputs must never meet in one file.

#include <filesystem>
#include <map>

#include "sim/sweep/grid.hpp"

namespace overlapsim {

class SweepInputs {
 public:
  void add_word(std::string word) { words_.push_back(std::move(word)); }
  /// Passes over a path that names no file, such as a preset's name.
  void add_file(const std::filesystem::path& path);

  std::vector<std::filesystem::path> files() const;
  /// Of the words, and of the files' contents.
  std::uint64_t hash() const;
  /// Throws InputError if a file was written since it was added.
  void require_unchanged() const;

 private:
  Texts words_;
  std::map<std::filesystem::path, std::filesystem::file_time_type> files_;
};

}  // namespace overlapsim
