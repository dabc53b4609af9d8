#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>

namespace overlapsim {

/// Hears how much of a file has been read, from 0 to 1.
using ReadProgress = std::function<void(const std::filesystem::path&, double share)>;

/// The bytes of a file or pipe, unpacked if they are gzipped, whatever its name is.
class InputStream {
 public:
  /// Throws InputError if the file cannot be opened, or is longer than `most_bytes` as it stands. A pipe has no
  /// progress.
  InputStream(const std::filesystem::path& path, std::int64_t most_bytes, ReadProgress progress = {});
  ~InputStream();

  /// Fills the start of `block` and returns how much of it, which is 0 only at the end. Throws InputError if the
  /// packing is cut short or damaged, or unpacks to more than `most_bytes` or than any real content would.
  std::size_t read(std::span<char> block);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace overlapsim
