#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "batch/entry.hpp"
#include "batch/ledger.hpp"

namespace mayfly::batch {

/// A batch's results, one JSON line for each verdict. The file is locked while this object exists.
/// One thread may use it at a time.
class ResultsFile {
 public:
  /// Opens or creates the file, adds its results to the ledger, and cuts off a torn last line.
  ///
  /// Fails with "results_in_use" if another process has it open, and with "invalid_results" if it
  /// holds anything but results. The file is then unchanged.
  [[nodiscard]] static Expected<ResultsFile> open(const std::string& path, Ledger& ledger);

  /// Appends a line that result_line has made. After one failure, every later call fails too.
  [[nodiscard]] Expected<void> append(const std::string& line);
  /// Waits until the results are on the disk.
  [[nodiscard]] Expected<void> sync();

 private:
  ResultsFile(std::string path, Fd file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  Fd file_;
  Expected<void> last_append_;
};

/// Hashes a request, so that a later run can tell whether a result still belongs to its line.
[[nodiscard]] std::uint32_t hash_request(const Json& request);

/// Returns the line for a grade, with its newline.
[[nodiscard]] std::string result_line(const Entry& entry, std::size_t line_number,
                                      std::uint32_t request_hash, Json grade);

}  // namespace mayfly::batch
