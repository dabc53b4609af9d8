#include "sim/core/input_stream.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <optional>
#include <system_error>

#include <boost/iostreams/concepts.hpp>
#include <boost/iostreams/filter/gzip.hpp>
#include <fmt/core.h>

#include "sim/core/error.hpp"
#include "sim/core/text.hpp"
#include "sim/core/units.hpp"

namespace overlapsim {
namespace {

constexpr std::string_view gzip_magic = "\x1f\x8b";
constexpr int packed_block_bytes = 1 << 16;
// Profiler traces pack 10 to 100 times, and one byte repeated packs 1000 times.
constexpr std::int64_t most_packing = 500;
constexpr std::int64_t harmless_bytes = 64 << 20;

InputError unreadable(const std::string& name) {
  return InputError(name, "cannot read it: " + lowercase(std::generic_category().message(errno)));
}

InputError too_large(const std::string& name, std::int64_t most_bytes) {
  return InputError(name,
                    fmt::format("it holds more than the limit of {}", to_text(Bytes{static_cast<double>(most_bytes)})),
                    "record fewer steps");
}

struct FileSource : boost::iostreams::source {
  std::string name;
  std::ifstream file;
  std::int64_t taken = 0;
  std::uintmax_t size = 0;
  ReadProgress progress;
  std::string ahead;  // Read to tell the format, and not yet handed on: a pipe cannot go back.

  std::streamsize read(char* bytes, std::streamsize count) {
    const auto early = static_cast<std::streamsize>(ahead.copy(bytes, count));
    ahead.erase(0, early);
    file.read(bytes + early, count - early);
    if (file.bad()) throw unreadable(name);
    const std::streamsize got = early + file.gcount();
    taken += got;
    if (progress && size > 0) progress(name, std::min(1.0, static_cast<double>(taken) / static_cast<double>(size)));
    return got > 0 ? got : -1;
  }
};

}  // namespace

struct InputStream::State {
  FileSource source;
  std::optional<boost::iostreams::gzip_decompressor> gzip;
  std::int64_t most_bytes = 0;
  std::int64_t given = 0;
};

InputStream::InputStream(const std::filesystem::path& path, std::int64_t most_bytes, ReadProgress progress)
    : state_(std::make_unique<State>()) {
  FileSource& source = state_->source;
  state_->most_bytes = most_bytes;
  source.name = path.string();
  source.file.open(path, std::ios::binary);
  if (!source.file) throw unreadable(source.name);
  std::string start(gzip_magic.size(), '\0');
  start.resize(std::max<std::streamsize>(0, source.read(start.data(), std::ssize(start))));
  source.ahead = start;
  source.taken = 0;
  std::error_code no_size;
  const std::uintmax_t size = std::filesystem::file_size(path, no_size);
  if (!no_size && size > static_cast<std::uintmax_t>(most_bytes)) throw too_large(source.name, most_bytes);
  source.size = no_size ? 0 : size;
  source.progress = std::move(progress);
  if (start == gzip_magic) state_->gzip.emplace(boost::iostreams::gzip::default_window_bits, packed_block_bytes);
}

InputStream::~InputStream() = default;

std::size_t InputStream::read(std::span<char> block) {
  auto& [source, gzip, most_bytes, given] = *state_;
  std::streamsize count = 0;
  try {
    while (count == 0) {
      count = gzip ? gzip->read(source, block.data(), std::ssize(block)) : source.read(block.data(), std::ssize(block));
    }
  } catch (const boost::iostreams::gzip_error& error) {
    const bool ran_out = error.error() == boost::iostreams::gzip::zlib_error
                             ? error.zlib_error_code() == boost::iostreams::zlib::buf_error
                             : error.error() != boost::iostreams::gzip::bad_crc && source.file.eof();
    throw InputError(source.name, ran_out ? "it is truncated: its gzip data ends early" : "its gzip data is damaged",
                     "copy it again, once the program that writes it has finished");
  }
  if (count < 0) return 0;
  given += count;
  if (given > most_bytes) throw too_large(source.name, most_bytes);
  if (given > harmless_bytes && given > most_packing * source.taken) {
    throw InputError(source.name, fmt::format("it unpacks to more than {} times its size", most_packing),
                     "if that is as it should be, unpack it first");
  }
  return count;
}

}  // namespace overlapsim
