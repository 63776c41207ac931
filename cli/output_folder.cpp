#include "output_folder.h"

#include <utility>

#include "files.h"
#include "npy.h"
#include "text.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "output_";

std::string FileName(size_t index) {
  return Format("{}{}.npy", kPrefix, index);
}

/// The files that a run with more than `count` outputs would have written too.
Paths FindLeftovers(const fs::path& folder, size_t count) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) {
    return {};
  }
  Paths leftovers;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    const auto index =
        name.starts_with(kPrefix)
            ? ParseNumber<size_t>(entry.path().stem().string().substr(kPrefix.size()))
            : std::nullopt;
    if (index && *index >= count && name == FileName(*index)) {
      leftovers.push_back(entry.path());
    }
  }
  if (error) {
    Fail("{}: cannot list the folder: {}; choose another --output-dir", folder.string(),
         error.message());
  }
  return leftovers;
}

bool IsOwnOutput(const fs::path& path) {
  try {
    return is_regular_file(fs::symlink_status(path)) && IsOwnNpy(ReadFile(path));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, size_t count, const Paths& sources)
    : folder_(std::move(folder)) {
  // A path such as "new/../old" leads to files only once its folders are made.
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) {
    Fail("{}: cannot make the folder: {}; choose another --output-dir", folder_.string(),
         error.message());
  }
  for (size_t index = 0; index < count; ++index) {
    files_.push_back(folder_ / FileName(index));
  }
  leftovers_ = FindLeftovers(folder_, count);
  Paths changed = files_;
  changed.insert(changed.end(), leftovers_.begin(), leftovers_.end());
  CheckDestinations(changed, sources);
  for (const fs::path& leftover : leftovers_) {
    if (!IsOwnOutput(leftover)) {
      Fail(
          "'{}' would pass for an output of this run, which has {}, and tenon did not write it; "
          "move it, or choose another --output-dir",
          leftover.string(), Counted(count, "output"));
    }
  }
}

void OutputFolder::Write(const Context& context) const {
  OutputFiles files;
  for (size_t index = 0; index < files_.size(); ++index) {
    files.Write(files_[index], EncodeNpy(context.Output(index)));
  }
  for (const fs::path& leftover : leftovers_) {
    files.Remove(leftover);
  }
  files.Commit();
}

}  // namespace tenon::cli
