#include "formats/onnx/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/narrow_types.h"
#include "base/paths.h"
#include "formats/decoded_constant.h"
#include "formats/onnx/fields.h"
#include "graph/constant_memo.h"
#include "graph/constant_views.h"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

struct ElementType {
  std::string_view name;
  std::optional<DataType> type{};
  /// Where the values are unless they are raw.
  Storage storage = Storage::Int32s;
};

/// By code.
constexpr ElementType kElementTypes[] = {
    {"UNDEFINED"},
    {"FLOAT", DataType::Float32, Storage::Floats},
    {"UINT8", DataType::UInt8},
    {"INT8", DataType::Int8},
    {"UINT16", DataType::UInt16},
    {"INT16", DataType::Int16},
    {"INT32", DataType::Int32},
    {"INT64", DataType::Int64, Storage::Int64s},
    {"STRING"},
    {"BOOL", DataType::Bool},
    {"FLOAT16", DataType::Float16},
    {"DOUBLE", DataType::Float64, Storage::Doubles},
    {"UINT32", DataType::UInt32, Storage::UInt64s},
    {"UINT64", DataType::UInt64, Storage::UInt64s},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DataType::BFloat16},
    {"FLOAT8E4M3FN", DataType::Float8E4M3FN},
    {"FLOAT8E4M3FNUZ", DataType::Float8E4M3FNUZ},
    {"FLOAT8E5M2", DataType::Float8E5M2},
    {"FLOAT8E5M2FNUZ", DataType::Float8E5M2FNUZ},
    {"UINT4", DataType::UInt4},
    {"INT4", DataType::Int4},
    {"FLOAT4E2M1", DataType::Float4E2M1},
    {"FLOAT8E8M0", DataType::Float8E8M0},
    {"UINT2", DataType::UInt2},
    {"INT2", DataType::Int2},
    {"FLOAT6E2M3", DataType::Float6E2M3},
    {"FLOAT6E3M2", DataType::Float6E3M2},
};

/// The tensor's field, which holds `info`.
Constant JoinPieces(const ModelBytes& model, const TensorProto& tensor, const TensorInfo& info) {
  if (tensor.pieces.size() == 1) {
    return model.ConstantAt(info, std::as_bytes(std::span(tensor.pieces[0])));
  }
  const auto joined = std::make_shared<std::string>();
  for (const std::string_view piece : tensor.pieces) {
    model.Fetch(piece.data(), piece.size());
    *joined += piece;
  }
  const auto bytes = std::as_bytes(std::span(*joined));
  return ModelBytes(bytes, joined).ConstantAt(info, bytes);
}

void DecodeVarints(const Tensor& stored, const TensorInfo& info, std::span<std::byte> values) {
  const size_t width = SizeOf(info.type);
  size_t count = 0;
  const auto store = [&](int64_t integer) {
    integer = info.type == DataType::Bool && integer != 0 ? 1 : integer;
    if (++count * width <= values.size()) {
      std::memcpy(&values[(count - 1) * width], &integer, width);
    }
  };
  Parse([&](std::string_view bytes) { ForEachVarint(bytes, store); },
        {static_cast<const char*>(stored.Data()), stored.Info().ByteSize()});
  Require(count * width == values.size(), "it holds {} values, and {} has {}", count, info,
          info.shape.ElementCount());
}

Constant ReadVarints(const ModelBytes& model, const TensorProto& tensor, const TensorInfo& info) {
  int64_t size = 0;
  for (const std::string_view piece : tensor.pieces) {
    size += std::ssize(piece);
  }
  Require(size >= info.shape.ElementCount(), "it holds {} values at most, and {} has {}", size,
          info, info.shape.ElementCount());
  const Constant stored = JoinPieces(model, tensor, {DataType::UInt8, {size}});
  if (IsFromMemory(stored)) {
    Tensor values(info);
    DecodeVarints(stored.Load(), info,
                  {static_cast<std::byte*>(values.MutableView().MutableData()), info.ByteSize()});
    return Constant(values);
  }
  const auto decode = [info](auto parts, auto values) { DecodeVarints(parts[0], info, values); };
  // No part can be decoded without all before it.
  return Memoized(ConstantRecipe::Make(
      info, Decoding(info, DigestOf("varints"), {stored}, Blaming(tensor.name, decode))));
}

/// The bytes that hold a tensor whose elements have fewer than eight bits. Those of four and two
/// bits are packed in every field, and those of six only as raw data.
std::optional<TensorInfo> PackedForm(const TensorProto& tensor, const TensorInfo& info) {
  const int bits = BitsOf(info.type);
  if (bits >= 8 || (8 % bits != 0 && !tensor.is_external && tensor.storage != Storage::Raw)) {
    return std::nullopt;
  }
  return TensorInfo{DataType::UInt8,
                    {DivideRoundingUp(CheckedMultiply(info.shape.ElementCount(), bits), 8)}};
}

/// A recipe, so that large weights stay packed in the file.
Constant Unpacked(const Constant& packed, const TensorInfo& info) {
  const auto unpack = [bits = BitsOf(info.type)](std::span<const Tensor> parts, auto values) {
    UnpackBits(parts[0].As<uint8_t>().data(), bits,
               {reinterpret_cast<uint8_t*>(values.data()), values.size()});
  };
  return ConstantRecipe::Make(info, Decoding(info, DigestOf("unpacked"), {packed}, unpack));
}

size_t ParseCount(std::string_view key, std::string_view text) {
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  Require(error == std::errc() && end == text.data() + text.size(),
          "the {} of its external data, '{}', is not a number of bytes", key, text);
  return count;
}

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

/// A Hugging Face cache has a model's files in snapshots/REVISION, as links into blobs.
bool IsCachedBlob(const fs::path& file, const fs::path& folder) {
  const fs::path store = file.parent_path();
  return store.filename() == "blobs" && IsWithin(folder, PathIn(store.parent_path(), "snapshots"));
}

/// By its words alone, before any link is followed.
bool StaysInside(const fs::path& location) {
  int64_t depth = 0;
  for (const fs::path& part : location) {
    depth += part == ".." ? -1 : (part == "." || part.empty() ? 0 : 1);
    if (depth < 0) {
      return false;
    }
  }
  return location.is_relative();
}

/// The file that `location` names, with links resolved. It is in `folder` or, as in a cache whose
/// files are all links into one store, in that store.
fs::path ResolveLocation(const fs::path& folder, const fs::path& model, std::string_view location) {
  Require(!location.empty() && location.find('\0') == std::string_view::npos,
          "its external data has no usable location");
  Require(StaysInside(location), "its external data '{}' is outside the model's folder", location);
  const std::string joined = PathIn(folder, location);
  const auto resolve = [&](const fs::path& path) {
    std::error_code error;
    fs::path resolved = fs::canonical(path, error);
    if (error) {
      Fail(ErrorCode::Io,
           "cannot find its external data '{}' ({}); keep that file beside the model", joined,
           error.message());
    }
    return resolved;
  };
  fs::path file = resolve(joined);
  const bool is_beside_model = !model.empty() && file.parent_path() == resolve(model).parent_path();
  Require(IsWithin(file, resolve(folder)) || is_beside_model || IsCachedBlob(file, resolve(folder)),
          "its external data '{}' is a link that leads outside the model's folder", location);
  std::error_code error;
  Require(fs::is_regular_file(file, error), "its external data '{}' is not a regular file",
          location);
  return file;
}

}  // namespace

DataType ToDataType(int64_t code) {
  Require(code > 0, "a tensor has no element type");
  RequireSupported(code < std::ssize(kElementTypes), "element type number {} is not supported",
                   code);
  const ElementType& element = kElementTypes[code];
  RequireSupported(element.type.has_value(), "the type {} is not supported", element.name);
  return *element.type;
}

DataType ToDataType(std::string_view name) {
  const auto* found = std::ranges::find(kElementTypes, name, &ElementType::name);
  Require(found != std::end(kElementTypes), "there is no type '{}'", name);
  return ToDataType(found - kElementTypes);
}

TensorInfo ToTensorInfo(const ValueInfoProto& declared) {
  Require(!declared.kind.empty(), "it has no type");
  RequireSupported(declared.kind == "tensor", "{} values are not supported", declared.kind);
  TensorInfo info{ToDataType(declared.element_type), declared.shape ? Shape() : Shape::Unranked()};
  if (declared.shape) {
    for (const DimensionProto& dimension : *declared.shape) {
      info.shape.Append(std::max(dimension.size, Shape::kUnknown));
    }
  }
  return info;
}

TensorStore::TensorStore(ModelBytes model, fs::path path, const LoadOptions& options)
    : model_(std::move(model)),
      path_(std::move(path)),
      folder_(options.external_data_folder),
      copies_files_(options.copy_file) {
  if (folder_.empty() && !path_.empty()) {
    folder_ = path_.has_parent_path() ? path_.parent_path() : ".";
  }
}

Constant TensorStore::Read(const TensorProto& tensor) {
  const TensorInfo info{ToDataType(tensor.data_type), Shape(tensor.dimensions)};
  Require(info.shape.IsKnown(), "a stored tensor has a negative dimension");
  RequireSupported(!tensor.is_segment, "tensors stored in segments are not supported");
  if (const std::optional<TensorInfo> packed = PackedForm(tensor, info)) {
    const auto read = [&] { return Unpacked(ReadStored(tensor, *packed), info); };
    return WithContext(read, [&] { return Format("{}, packed", info); });
  }
  return ReadStored(tensor, info);
}

std::set<std::string> TensorStore::ExternalFiles(const GraphProto& graph) const {
  std::set<std::string_view> locations;
  for (const TensorProto& initializer : graph.initializers) {
    for (const auto& [key, value] : initializer.external_data) {
      if (key == "location" && !folder_.empty() && StaysInside(value)) {
        locations.insert(value);
      }
    }
  }
  std::set<std::string> files;
  for (const std::string_view location : locations) {
    std::error_code error;
    if (const fs::path file = fs::canonical(PathIn(folder_, location), error); !error) {
      files.insert(file.native());
    }
  }
  for (const auto& [file, bytes] : external_files_) {
    files.insert(file);
  }
  return files;
}

Constant TensorStore::ReadStored(const TensorProto& tensor, const TensorInfo& info) {
  if (tensor.is_external) {
    return ReadExternal(tensor, info);
  }
  Require(tensor.storage == Storage::None || tensor.storage == Storage::Raw ||
              tensor.storage == kElementTypes[tensor.data_type].storage,
          "its values are not in the field for {}", info.type);
  const bool is_as_it_is = tensor.storage == Storage::Raw || tensor.storage == Storage::Floats ||
                           tensor.storage == Storage::Doubles;
  return is_as_it_is ? JoinPieces(model_, tensor, info) : ReadVarints(model_, tensor, info);
}

Constant TensorStore::ReadExternal(const TensorProto& tensor, const TensorInfo& info) {
  std::string_view location;
  size_t offset = 0;
  size_t length = info.ByteSize();
  for (const auto& [key, value] : tensor.external_data) {
    if (key == "location") {
      location = value;
    } else if (key == "offset") {
      offset = ParseCount(key, value);
    } else if (key == "length") {
      // Writers that do not know the length give 0.
      const size_t given = ParseCount(key, value);
      length = given != 0 ? given : length;
    }
  }
  const ModelBytes& file = OpenExternal(location);
  const size_t size = file.Bytes().size();
  Require(offset <= size && length <= size - offset,
          "its external data '{}' is truncated: that has {} bytes, and the tensor takes {} from "
          "offset {}",
          location, size, length, offset);
  return file.ConstantAt(info, file.Bytes().subspan(offset, length));
}

const ModelBytes& TensorStore::OpenExternal(std::string_view location) {
  if (folder_.empty()) {
    Fail(ErrorCode::Io,
         "its values are in the external file '{}'; load the model by its path, or give "
         "external_data_folder",
         location);
  }
  const fs::path file = ResolveLocation(folder_, path_, location);
  const auto open = [&]() -> const ModelBytes& {
    const auto [entry, is_new] = external_files_.try_emplace(file.native(), file, copies_files_);
    if (is_new) {
      opened_.push_back(entry->second.File());
    }
    return entry->second;
  };
  return WithContext(open, [&] { return Format("its external data '{}'", location); });
}

}  // namespace tenon::onnx
