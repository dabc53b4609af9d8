#include "sim/sweep/sweep_file.hpp"

#include <cstring>
#include <fstream>
#include <iterator>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "sim/core/error.hpp"

namespace overlapsim {
namespace {

constexpr std::size_t longest_line = 1 << 20;

/// Reads lines that have their line break: LF, CRLF or CR.
class Lines {
 public:
  explicit Lines(const std::filesystem::path& path) : path_(path), file_(path, std::ios::binary) {
    std::error_code unreadable;
    if (!file_ || !std::filesystem::is_regular_file(path, unreadable))
      throw InputError(path.string(), "it is no file that can be read");
  }

  /// Passes over empty ones.
  std::optional<std::string> next() {
    while (read_line()) {
      if (number_ == 1) line_ = std::string(without_byte_order_mark(line_));
      if (line_.find_first_not_of(",; \t\"") != std::string::npos) return line_;
    }
    return std::nullopt;
  }

  std::string place() const { return fmt::format("{}: line {}", path_.string(), number_); }
  std::uintmax_t length() const { return length_; }
  /// What follows the last line break, once `next` has come to the end.
  const std::string& rest() const { return line_; }

 private:
  bool read_line() {
    line_.clear();
    for (std::istreambuf_iterator<char> letter(file_), end; letter != end;) {
      const char taken = *letter++;
      if (taken == '\n' || taken == '\r') {
        const bool is_crlf = taken == '\r' && letter != end && *letter == '\n';
        if (is_crlf) ++letter;
        ++number_;
        length_ += line_.size() + (is_crlf ? 2 : 1);
        return true;
      }
      if (line_.size() == longest_line) {
        throw InputError(path_.string(),
                         fmt::format("line {} is longer than the limit of {} MiB", number_ + 1, longest_line >> 20));
      }
      line_ += taken;
    }
    return false;
  }

  std::filesystem::path path_;
  std::ifstream file_;
  std::string line_;
  std::int64_t number_ = 0;
  std::uintmax_t length_ = 0;
};

}  // namespace

SweepFileEnd read_sweep_file(const std::filesystem::path& path, std::optional<SweepFormat>& format,
                             const OnRow& on_row) {
  Lines lines(path);
  SweepFileEnd end;
  std::optional<SweepRowReader> reader;
  while (const std::optional<std::string> line = lines.next()) {
    if (!reader) {  // What stands above the header is a title.
      end.header = *line;
      reader = SweepRowReader::under(*line);
    } else if (*line != end.header) {
      if (!format) format = reader->format_of(*line);
      on_row(reader->row_in(*line, *format, lines.place()));
    }
  }
  const bool is_cut_in_its_header = lines.length() == 0 && (format ? format->header() : "").starts_with(lines.rest());
  if (!reader && !is_cut_in_its_header)
    throw InputError(path.string(), "it lacks the header that sweep --out writes",
                     "keep all columns in their order, and save it as \"CSV UTF-8\"");
  end.length = lines.length();
  if (reader && format && reader->format_of(lines.rest()).identity == format->identity)
    end.without_break = reader->row_in(lines.rest(), *format, path.string());
  return end;
}

SweepFile::SweepFile(std::filesystem::path path, const SweepFormat& format, bool resumes, const OnRow& on_row)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open");
  try {
    take_over(format, resumes, on_row);
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

SweepFile::~SweepFile() { close(descriptor_); }

void SweepFile::take_over(const SweepFormat& format, bool resumes, const OnRow& on_row) {
  std::uintmax_t length = 0;
  if (lseek(descriptor_, 0, SEEK_END) > 0) {
    if (!resumes)
      throw InputError(path_.string(), "it exists already", "add --resume to go on with it, or write to another file");
    std::optional<SweepFormat> known = format;
    const SweepFileEnd end = read_sweep_file(path_, known, on_row);
    length = end.length;
    if (length > 0 && end.header != format.header())
      throw InputError(path_.string(), "its columns or separators are not this sweep's, so rows cannot be added",
                       "if it is from this sweep, resume the copy that overlapsim merge --out makes of it");
  }
  // After the reading, since closing any descriptor of a file gives up the lock. Some shared file systems have none.
  if (lockf(descriptor_, F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES))
    throw InputError(path_.string(), "another sweep is writing it", "give each shard a file of its own");
  if (lseek(descriptor_, 0, SEEK_END) > static_cast<off_t>(length) &&
      ftruncate(descriptor_, static_cast<off_t>(length)) != 0)
    fail("shorten");
  if (length == 0) append(format.header());
}

void SweepFile::append(std::string line) {
  line += '\n';
  for (std::string_view left = line; !left.empty();) {
    const ssize_t written = write(descriptor_, left.data(), left.size());
    if (written < 0 && errno != EINTR) fail("write");
    left.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void SweepFile::fail(std::string_view action) const {
  throw InputError(path_.string(), fmt::format("cannot {} it: {}", action, std::strerror(errno)));
}

}  // namespace overlapsim
