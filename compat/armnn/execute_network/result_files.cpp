#include "result_files.h"

#include <utility>

#include "reports/output_files.h"
#include "reports/text.h"

namespace execute_network {
namespace {

namespace cli = tenon::cli;

cli::Paths SourceFiles(const Options& options) {
  cli::Paths files = {options.model};
  if (files[0].extension() == ".onnx") {
    // Arm NN's API cannot tell where a model's external data is.
    tenon::LoadOptions load;
    for (size_t index = 0; index < options.input_shapes.size(); ++index) {
      for (const unsigned size : options.input_shapes[index]) {
        load.input_shapes[options.input_names[index]].Append(size);
      }
    }
    files = cli::ModelFiles(options.model, tenon::Network::Load(options.model, load));
  }
  files.insert(files.end(), options.input_files.begin(), options.input_files.end());
  return files;
}

void WriteAlone(const std::filesystem::path& path, std::string_view text) {
  cli::OutputFiles files;
  files.Write(path, text);
  files.Commit();
}

}  // namespace

ResultFiles::ResultFiles(const Options& options)
    : graph_file_(std::filesystem::path(options.model).replace_extension("dot")),
      tensor_files_(options.output_files.begin(), options.output_files.end()),
      texts_(tensor_files_.size()) {
  cli::Paths destinations = tensor_files_;
  if (options.write_dot) {
    destinations.push_back(graph_file_);
  }
  if (!destinations.empty()) {
    cli::CheckDestinations(destinations, SourceFiles(options));
  }
}

void ResultFiles::RequireAllWritten(size_t tensor_count) const {
  for (size_t index = tensor_count; index < tensor_files_.size(); ++index) {
    std::error_code ignored;
    if (is_regular_file(tensor_files_[index], ignored) &&
        !cli::IsOpenStream(tensor_files_[index])) {
      cli::Fail(
          "no iteration would write '{}', which would keep its old contents; give -I an "
          "iteration for each set of files",
          tensor_files_[index].string());
    }
  }
}

void ResultFiles::AddTensor(std::string text) {
  const size_t index = added_++ % texts_.size();
  if (cli::IsOpenStream(tensor_files_[index])) {
    WriteAlone(tensor_files_[index], text);
  } else {
    texts_[index] = std::move(text);
  }
}

void ResultFiles::WriteTensors() const {
  cli::OutputFiles files;
  for (size_t index = 0; index < texts_.size(); ++index) {
    if (const std::optional<std::string>& text = texts_[index]) {
      files.Write(tensor_files_[index], *text);
    }
  }
  files.Commit();
}

void ResultFiles::WriteGraph(const std::string& text) const {
  WriteAlone(graph_file_, text);
}

}  // namespace execute_network
