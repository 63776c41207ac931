#include "graph/constant_views.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "base/float16.h"
#include "base/memory_budget.h"
#include "base/strided_copy.h"
#include "graph/constant_recipe.h"

namespace tenon {
namespace {

using FourFloats = float __attribute__((vector_size(16)));

/// Whether a change may write over the bytes that it reads.
enum class InPlace { No, Yes };

/// `change(offset, size, from, to)` turns some bytes of `source` into the same ones of the result.
/// They are a multiple of `grain`, or the whole if that is 0. `how` must decide all that it does.
/// The offset and the size are the result's, whose elements may be wider than the source's.
template <class Change>
ConstantRecipe Derive(const Constant& source, const TensorInfo& info, const Digest& how,
                      size_t grain, InPlace in_place, const Change& change) {
  const size_t growth = SizeOf(info.type) / SizeOf(source.Info().type);
  const auto read = [=](size_t offset, size_t size, std::byte* buffer) {
    const ConstantRecipe& inner = ConstantRecipe::Of(source);
    const size_t room = inner.is_stored || in_place == InPlace::Yes ? 0 : size / growth;
    const Charge charge(room);
    const auto own = room > 0 ? std::make_unique_for_overwrite<std::byte[]>(room) : nullptr;
    change(offset, size, inner.read(offset / growth, size / growth, own ? own.get() : buffer),
           buffer);
    return buffer;
  };
  const auto load = [=] {
    const Tensor from = LoadUnaligned(source);
    Tensor to(info);
    change(0, info.ByteSize(), static_cast<const std::byte*>(from.Data()),
           static_cast<std::byte*>(to.MutableView().MutableData()));
    return to;
  };
  const ConstantRecipe& given = ConstantRecipe::Of(source);
  ConstantRecipe recipe =
      grain != 0 && given.read
          ? ConstantRecipe{.read = read, .grain = std::lcm(grain, growth * given.grain)}
          : ConstantRecipe{load};
  recipe.how = how;
  recipe.sources = {source};
  return recipe;
}

/// Either address may be unaligned. `factor(index)` gives a `T` for the floats from `index` on.
template <class T, class Factor>
size_t MultiplyFrom(size_t index, size_t count, const std::byte* from, std::byte* to,
                    const Factor& factor) {
  constexpr size_t kStep = sizeof(T) / 4;
  for (; index + kStep <= count; index += kStep) {
    T values;
    std::memcpy(&values, from + index * sizeof(float), sizeof(T));
    values *= factor(index);
    std::memcpy(to + index * sizeof(float), &values, sizeof(T));
  }
  return index;
}

void MultiplyByOne(size_t count, const std::byte* from, std::byte* to, float factor) {
  const auto same = [factor](size_t) { return factor; };
  MultiplyFrom<float>(MultiplyFrom<FourFloats>(0, count, from, to, same), count, from, to, same);
}

void MultiplyByEach(size_t count, const std::byte* from, std::byte* to, const float* factors) {
  const size_t done = MultiplyFrom<FourFloats>(0, count, from, to, [factors](size_t at) {
    return FourFloats{factors[at], factors[at + 1], factors[at + 2], factors[at + 3]};
  });
  MultiplyFrom<float>(done, count, from, to, [factors](size_t at) { return factors[at]; });
}

/// Either address may be unaligned. A fixed count lets the compiler use vectors.
template <float (*kWiden)(uint16_t), size_t kCount>
size_t WidenFrom(size_t index, size_t count, const std::byte* from, std::byte* to) {
  for (; index + kCount <= count; index += kCount) {
    std::array<uint16_t, kCount> halves;
    std::array<float, kCount> wide;
    std::memcpy(halves.data(), from + index * sizeof(uint16_t), sizeof(halves));
    for (size_t lane = 0; lane < kCount; ++lane) {
      wide[lane] = kWiden(halves[lane]);
    }
    std::memcpy(to + index * sizeof(float), wide.data(), sizeof(wide));
  }
  return index;
}

template <float (*kWiden)(uint16_t)>
void WidenEach(size_t /*offset*/, size_t size, const std::byte* from, std::byte* to) {
  const size_t count = size / sizeof(float);
  WidenFrom<kWiden, 1>(WidenFrom<kWiden, 8>(0, count, from, to), count, from, to);
}

/// Copies `rows` runs of `length` bytes to `target`, where they lie `step` apart. In the source
/// they start at `first`, in lines of `line` bytes from line `row` on.
struct RunCopy {
  size_t line;
  size_t first;
  size_t length;

  void Read(const Constant& source, size_t row, size_t rows, std::byte* target, size_t step) const {
    const ConstantRecipe& recipe = ConstantRecipe::Of(source);
    const size_t room = recipe.is_stored ? 0 : rows * line;
    const Charge charge(room);
    const auto own = std::make_unique_for_overwrite<std::byte[]>(room);
    Copy(recipe.read(row * line, rows * line, own.get()), rows, target, step);
  }

  void Copy(const std::byte* lines, size_t rows, std::byte* target, size_t step) const {
    for (size_t row = 0; row < rows; ++row) {
      std::memcpy(target + row * step, lines + row * line + first, length);
    }
  }
};

/// The sources' bytes, one after another.
ReadBytes ReadInTurn(const std::vector<Constant>& sources) {
  return [=](size_t offset, size_t size, std::byte* buffer) -> const std::byte* {
    for (size_t done = 0; const Constant& source : sources) {
      const size_t bytes = source.Info().ByteSize();
      const size_t count = std::min(size - done, bytes - std::min(offset, bytes));
      if (count == size) {
        return ConstantRecipe::Of(source).read(offset, size, buffer);
      }
      if (count > 0) {
        ConstantRecipe::Of(source).ReadInto(offset, {buffer + done, count});
      }
      done += count;
      offset -= std::min(offset, bytes);
    }
    return buffer;
  };
}

/// Each of the `rows` lines has one of every source's.
ReadBytes ReadSideBySide(const std::vector<Constant>& sources, size_t rows, size_t line) {
  return [=](size_t offset, size_t size, std::byte* buffer) {
    for (std::byte* target = buffer; const Constant& source : sources) {
      const size_t own = source.Info().ByteSize() / rows;
      RunCopy{own, 0, own}.Read(source, offset / line, size / line, target, line);
      target += own;
    }
    return buffer;
  };
}

}  // namespace

bool IsFromMemory(const Constant& constant) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  return recipe.is_stored ||
         (!recipe.sources.empty() && std::ranges::all_of(recipe.sources, IsFromMemory));
}

bool IsFinite(const Constant& constant) {
  const Tensor values = constant.Load();
  return std::ranges::all_of(values.As<float>(), [](float x) { return std::isfinite(x); });
}

Constant Reinterpreted(const Constant& source, const TensorInfo& info) {
  const ConstantRecipe& inner = ConstantRecipe::Of(source);
  ConstantRecipe recipe{.load = [=] { return LoadUnaligned(source).WithInfo(info); },
                        .grain = std::lcm(inner.grain, SizeOf(source.Info().type)),
                        .is_stored = inner.is_stored,
                        .how = DigestOf("reinterpreted"),
                        .sources = {source}};
  if (inner.read) {
    recipe.read = [=](size_t offset, size_t size, std::byte* buffer) {
      return ConstantRecipe::Of(source).read(offset, size, buffer);
    };
  }
  return ConstantRecipe::Make(info, std::move(recipe));
}

std::optional<Constant> Part(const Constant& source, int64_t first, const TensorInfo& info) {
  const size_t element = SizeOf(info.type);
  if (!ConstantRecipe::Of(source).read || ConstantRecipe::Of(source).grain > element) {
    return std::nullopt;
  }
  const auto read = [=](size_t offset, size_t size, std::byte* buffer) {
    return ConstantRecipe::Of(source).read(first * element + offset, size, buffer);
  };
  // A file keeps the whole's digest for all the parts. In memory, each part is hashed alone.
  const Digest how = Combine({DigestOf("part"), Digest{static_cast<uint64_t>(first), 0}});
  return ConstantRecipe::Make(info,
                              {.read = read,
                               .how = IsFromMemory(source) ? std::nullopt : std::optional(how),
                               .sources = {source}});
}

Constant Transposed(const Constant& source, const ops::Transpose& transpose,
                    const TensorInfo& info) {
  const Shape& shape = info.shape;
  const int rank = shape.Rank();
  const Strides dense = DenseStrides(source.Info().shape);
  Strides strides{};
  // The bytes stay as they are if the axes longer than 1 keep their strides.
  bool moves = false;
  for (int axis = 0; axis < rank; ++axis) {
    const int from = transpose.permutation.empty() ? rank - 1 - axis : transpose.permutation[axis];
    strides[axis] = dense[from < 0 ? from + rank : from];
    moves = moves || (shape[axis] > 1 && strides[axis] != DenseStrides(shape)[axis]);
  }
  if (!moves || shape.ElementCount() == 0) {
    return Reinterpreted(source, info);
  }
  const size_t element = SizeOf(info.type);
  const size_t row_bytes = info.ByteSize() / shape[0];
  const auto change = [=](size_t /*offset*/, size_t size, const std::byte* from, std::byte* to) {
    Shape rows = shape;
    rows[0] = static_cast<int64_t>(size / row_bytes);
    CopyStrided(rows, element, from, strides, to, DenseStrides(rows));
  };
  const bool keeps_rows = strides[0] * element == row_bytes;
  const Digest how = Combine({DigestOf("transposed"), DigestOfList<int64_t>(strides)});
  ConstantRecipe recipe =
      Derive(source, info, how, keeps_rows ? row_bytes : 0, InPlace::No, change);
  if (rank == 2) {
    recipe.transpose = source;
  }
  return ConstantRecipe::Make(info, std::move(recipe));
}

std::optional<Constant> Joined(const std::vector<Constant>& sources, int axis) {
  TensorInfo info = sources[0].Info();
  const auto rows = static_cast<size_t>(std::accumulate(
      info.shape.begin(), info.shape.begin() + axis, int64_t{1}, std::multiplies()));
  ConstantRecipe recipe{.how = Combine({DigestOf("joined"), Digest{rows, 0}}), .sources = sources};
  std::vector<Constant> transposes;
  info.shape[axis] = 0;
  for (const Constant& source : sources) {
    const ConstantRecipe& inner = ConstantRecipe::Of(source);
    info.shape[axis] += source.Info().shape[axis];
    recipe.grain = std::lcm(recipe.grain, inner.grain);
    recipe.work += inner.work;
    if (inner.transpose) {
      transposes.push_back(*inner.transpose);
    }
  }
  if (transposes.size() == sources.size()) {
    const std::optional<Constant> joined = Joined(transposes, 1 - axis);
    return joined ? std::optional(Transposed(*joined, {}, info)) : std::nullopt;
  }
  const bool is_readable = std::ranges::all_of(sources, [&](const Constant& source) {
    const ConstantRecipe& inner = ConstantRecipe::Of(source);
    return inner.read &&
           source.Info().ByteSize() / rows % (rows == 1 ? recipe.grain : inner.grain) == 0;
  });
  if (!is_readable) {
    return std::nullopt;
  }
  recipe.grain = rows == 1 ? recipe.grain : info.ByteSize() / rows;
  recipe.read = rows == 1 ? ReadInTurn(sources) : ReadSideBySide(sources, rows, recipe.grain);
  return ConstantRecipe::Make(info, std::move(recipe));
}

Constant Columns(const Constant& source, int64_t first, int64_t count) {
  TensorInfo info = source.Info();
  const size_t element = SizeOf(info.type);
  const RunCopy copy{std::exchange(info.shape[info.shape.Rank() - 1], count) * element,
                     first * element, count * element};
  const ConstantRecipe& inner = ConstantRecipe::Of(source);
  ConstantRecipe recipe{.how = Combine({DigestOf("columns"), Digest{copy.first, copy.length}}),
                        .sources = {source},
                        .work = inner.work};
  if (inner.read && copy.line % inner.grain == 0) {
    recipe.grain = copy.length;
    recipe.read = [=](size_t offset, size_t size, std::byte* buffer) {
      copy.Read(source, offset / copy.length, size / copy.length, buffer, copy.length);
      return buffer;
    };
  } else {
    recipe.load = [=] {
      Tensor part(info);
      copy.Copy(static_cast<const std::byte*>(LoadUnaligned(source).Data()),
                info.ByteSize() / copy.length,
                static_cast<std::byte*>(part.MutableView().MutableData()), copy.length);
      return part;
    };
  }
  return ConstantRecipe::Make(info, std::move(recipe));
}

Constant Widened(const Constant& source) {
  const TensorInfo info{DataType::Float32, source.Info().shape};
  const auto change = source.Info().type == DataType::Float16 ? WidenEach<Float16ToFloat>
                                                              : WidenEach<BFloat16ToFloat>;
  ConstantRecipe recipe =
      Derive(source, info, DigestOf("widened"), sizeof(float), InPlace::No, change);
  const ConstantRecipe& inner = ConstantRecipe::Of(source);
  recipe.transpose = inner.transpose ? std::optional(Widened(*inner.transpose)) : std::nullopt;
  recipe.work = inner.work;
  return ConstantRecipe::Make(info, std::move(recipe));
}

Constant Scaled(const Constant& source, int axis, std::vector<float> factors) {
  const TensorInfo& info = source.Info();
  const auto run = static_cast<size_t>(DenseStrides(info.shape)[axis]);
  const Digest how = Combine({DigestOf("scaled"), Digest{run, 0}, DigestOfList<float>(factors)});
  const size_t step = (run == 1 ? factors.size() : run) * sizeof(float);
  const auto shared = std::make_shared<const std::vector<float>>(std::move(factors));
  const auto change = [=](size_t offset, size_t size, const std::byte* from, std::byte* to) {
    for (size_t done = 0; done < size; done += step) {
      if (run == 1) {
        MultiplyByEach(shared->size(), from + done, to + done, shared->data());
      } else {
        MultiplyByOne(run, from + done, to + done,
                      (*shared)[(offset + done) / step % shared->size()]);
      }
    }
  };
  return ConstantRecipe::Make(info, Derive(source, info, how, step, InPlace::Yes, change));
}

}  // namespace tenon
