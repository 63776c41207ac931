// Fuzzes the cache of packed weights. An input is a list of harms to a warm folder, after which an
// engine must give the bits that it gives with no cache.
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>

#include "fuzz/dice.h"
#include "tenon/tenon.h"

namespace tenon::fuzz {
namespace {

namespace fs = std::filesystem;

/// Two layers of this width have weights that are just large enough to be cached.
constexpr int64_t kWidth = 128;
constexpr int kMostHarms = 6;

using Files = std::map<std::string, std::string>;

/// The fuzzer's bytes as a series of choices, with zeros after their end.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : bytes_(bytes) {}

  size_t Below(size_t bound) {
    size_t number = 0;
    for (size_t reach = 1; reach < bound; reach <<= 8) {
      number = number << 8 | static_cast<uint8_t>(Take(1)[0]);
    }
    return number % bound;
  }

  std::string Take(size_t count) {
    std::string taken(bytes_.substr(0, count));
    bytes_.remove_prefix(taken.size());
    return taken;
  }

 private:
  std::string_view bytes_;
};

class Subject {
 public:
  Subject() {
    Dice dice(1);
    std::vector<float> weights(kWidth * kWidth);
    TensorId tensor = network_.AddInput("x", {DataType::Float32, {1, kWidth}});
    for (int layer = 0; layer < 2; ++layer) {
      std::ranges::generate(weights, [&] { return static_cast<float>(dice.Between(-8, 8)); });
      const TensorId matrix = network_.AddConstant(TensorView(weights.data(), {kWidth, kWidth}));
      tensor = network_.Add(ops::MatMul{}, {tensor, matrix});
    }
    network_.AddOutput("y", tensor);
    expected_ = Run({.threads = 1});
    Check(SIZE_MAX);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
      std::ifstream file(entry.path(), std::ios::binary);
      warm_[entry.path().filename()] = {std::istreambuf_iterator<char>(file), {}};
    }
    if (warm_.size() != 2) {
      std::abort();
    }
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() { fs::remove_all(folder_); }

  const fs::path& Folder() const { return folder_; }
  const Files& Warm() const { return warm_; }

  void Check(size_t bound) const {
    if (Run({.threads = 1, .cache_dir = folder_, .max_cache_bytes = bound}) != expected_) {
      std::abort();
    }
  }

 private:
  std::vector<float> Run(const CompileOptions& options) const {
    const std::vector<float> input(kWidth, 1);
    Context context = Compile(network_, options).CreateContext();
    context.SetInput(0, TensorView(input.data(), {1, kWidth}));
    context.Run();
    const std::span<const float> output = context.Output(0).As<float>();
    return {output.begin(), output.end()};
  }

  const fs::path folder_ = fs::temp_directory_path() / ("tenon-fuzz-" + std::to_string(getpid()));
  Network network_;
  std::vector<float> expected_;
  Files warm_;
};

/// Writes over `text`, at a place that counts from its end, where a trailer or a size is.
void Overwrite(std::string& text, Choices& input) {
  const size_t reach = input.Below(2) == 0 ? std::min<size_t>(text.size(), 64) : text.size();
  const size_t place = text.size() - input.Below(reach + 1);
  const std::string patch = input.Take(input.Below(24));
  text.replace(place, input.Below(2) == 0 ? patch.size() : 1, patch);
}

void Harm(Files& files, Choices& input) {
  const auto pick = [&] {
    return std::next(files.begin(), static_cast<int>(input.Below(files.size())));
  };
  auto& [name, contents] = *pick();
  std::string other_name = name;
  switch (input.Below(4)) {
    case 0:
      Overwrite(contents, input);
      break;
    case 1:
      contents.resize(input.Below(contents.size() + 64));
      break;
    case 2:
      contents.swap(pick()->second);
      break;
    default:
      Overwrite(other_name, input);
      std::erase_if(other_name, [](char letter) { return letter == '/' || letter == '\0'; });
      files.emplace(other_name, contents);
  }
}

void Lay(const fs::path& path, const std::string& contents, Choices& input) {
  std::error_code ignored;
  switch (input.Below(16)) {
    case 1:
      break;
    case 2:
      fs::create_directory(path, ignored);
      break;
    case 3:
      fs::create_symlink(path.filename(), path, ignored);
      break;
    case 4:
      mkfifo(path.c_str(), S_IRWXU);
      break;
    default:
      std::ofstream(path, std::ios::binary) << contents;
  }
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Subject kSubject;
  Choices input(AsText(data, size));
  Files files = kSubject.Warm();
  for (size_t harm = input.Below(kMostHarms + 1); harm > 0; --harm) {
    Harm(files, input);
  }
  fs::remove_all(kSubject.Folder());
  fs::create_directory(kSubject.Folder());
  for (const auto& [name, contents] : files) {
    Lay(kSubject.Folder() / name, contents, input);
  }
  kSubject.Check(1 + input.Below(1 << 19));
  // It must have left nothing wrong behind, either.
  kSubject.Check(SIZE_MAX);
  return 0;
}
