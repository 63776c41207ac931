// Fuzzes TFLite and Arm NN models as FlatBuffers. It needs no schema: whatever looks like a table
// or a vector is taken for one. What must grow is copied to the end of the file.
#include <set>
#include <string>
#include <vector>

#include "fuzz/dice.h"
#include "fuzz/model_trial.h"

namespace tenon::fuzz {
namespace {

constexpr size_t kWord = 4;
constexpr size_t kMostFields = 64;

class FlatMutator {
 public:
  FlatMutator(std::string_view file, Dice& dice) : file_(file), dice_(dice) { Follow(0); }

  /// Empty if the file has no structure to speak of.
  std::string Mutate() && {
    if (scalars_.empty() || vectors_.empty() || tables_.empty()) {
      return {};
    }
    const size_t choice = dice_.Below(16);
    if (choice < 5) {
      const size_t width = dice_.OneIn(3) ? 1 : kWord;
      dice_.ChangeElement(std::span(file_).subspan(dice_.Pick(scalars_), width), width);
    } else if (choice < 10) {
      ChangeVector(Target(dice_.Pick(vectors_)));
    } else if (choice < 12) {
      ChangeEverywhere();
    } else if (choice < 14) {
      ResizeVector(dice_.Pick(vectors_));
    } else {
      ToggleField(dice_.Pick(tables_));
    }
    return std::move(file_);
  }

 private:
  /// Zero outside the file.
  template <class T = uint32_t>
  T Read(size_t at) const {
    T value{};
    if (at < file_.size() && sizeof(T) <= file_.size() - at) {
      std::memcpy(&value, &file_[at], sizeof(T));
    }
    return value;
  }

  template <class T = uint32_t>
  void Write(size_t at, size_t value) {
    file_.resize(std::max(file_.size(), at + sizeof(T)));
    std::memcpy(&file_[at], &value, sizeof(T));
  }

  size_t Target(size_t offset) const { return offset + Read(offset); }
  size_t VtableOf(size_t table) const { return table - Read<int32_t>(table); }

  /// Where each field is from the table's start, with 0 for an absent one.
  std::vector<size_t> FieldsOf(size_t table) const {
    std::vector<size_t> fields;
    const size_t vtable = VtableOf(table);
    for (size_t at = kWord; at < Read<uint16_t>(vtable) && fields.size() < kMostFields; at += 2) {
      fields.push_back(Read<uint16_t>(vtable + at));
    }
    return fields;
  }

  bool IsTable(size_t at) const {
    const size_t length = Read<uint16_t>(VtableOf(at));
    const size_t size = Read<uint16_t>(VtableOf(at) + 2);
    return VtableOf(at) != at && length >= kWord && length % 2 == 0 && length < 2 * kMostFields &&
           size >= kWord && at + size <= file_.size() &&
           std::ranges::all_of(FieldsOf(at), [&](size_t field) { return field < size; });
  }

  /// Explores what the word at `offset` points to, if it can point at all.
  void Follow(size_t offset) {
    const size_t target = Target(offset);
    if (target == offset || target % kWord != 0 || target + kWord > file_.size() ||
        !seen_.insert(target).second) {
      return;
    }
    if (IsTable(target)) {
      tables_.push_back(target);
      for (const size_t field : FieldsOf(target)) {
        if (field != 0 && target + field + kWord <= file_.size()) {
          Explore(target + field);
        }
      }
    } else if (Read(target) <= file_.size() - target - kWord) {
      vectors_.push_back(offset);
      const size_t end = target + kWord * (size_t{Read(target)} + 1);
      for (size_t item = target + kWord; item < end && IsTable(Target(item)); item += kWord) {
        Follow(item);
      }
    }
  }

  void Explore(size_t field) {
    const size_t objects = tables_.size() + vectors_.size();
    Follow(field);
    // A small number can pass for an offset.
    if (tables_.size() + vectors_.size() == objects || Read(field) <= 4 * kWord) {
      scalars_.push_back(field);
    }
  }

  /// The elements of a vector, if they have this width.
  std::span<char> Elements(size_t vector, size_t width) {
    const std::span rest = std::span(file_).subspan(vector + kWord);
    return rest.first(std::min(rest.size(), width * Read(vector)));
  }

  void ChangeVector(size_t vector) {
    // A buffer of bytes may hold wider numbers.
    const size_t count = Read(vector);
    const bool is_buffer = count > 8 || (count % kWord == 0 && dice_.OneIn(3));
    const size_t width = dice_.OneIn(6) ? (dice_.OneIn(2) ? 1 : 8) : kWord;
    dice_.ChangeElement(Elements(vector, is_buffer ? 1 : width), width);
  }

  /// A size changes in every shape at once, so that they still agree.
  void ChangeEverywhere() {
    const size_t vector = Target(dice_.Pick(vectors_));
    const uint32_t before = Read(vector + kWord * (1 + dice_.Below(Read(vector) + 1U)));
    const int64_t after = dice_.Integer(before);
    for (const size_t offset : vectors_) {
      const size_t start = Target(offset);
      for (size_t item = 1; Read(start) <= 8 && item <= Read(start); ++item) {
        if (before > 1 && Read(start + kWord * item) == before) {
          Write(start + kWord * item, after);
        }
      }
    }
  }

  void ResizeVector(size_t offset) {
    const size_t vector = Target(offset);
    const size_t count = Read(vector);
    if (count > 0 && dice_.OneIn(2)) {
      Write(vector, dice_.Below(count));
      return;
    }
    const std::span<const char> old = Elements(vector, kWord);
    const std::string elements(old.begin(), old.end());
    const size_t copy = (file_.size() + 7) / 8 * 8 + kWord;
    Write(copy, count + 1);
    file_ += elements;
    Write(file_.size(), dice_.Integer(1));
    Write(offset, copy - offset);
  }

  /// Gives a table a vtable of its own, with one scalar more or one field less.
  void ToggleField(size_t table) {
    std::vector<size_t> fields = FieldsOf(table);
    fields.resize(fields.size() + dice_.Below(4) + 1);
    const size_t scalar = (file_.size() + 7) / 8 * 8;
    const size_t vtable = scalar + sizeof(int64_t);
    size_t& field = dice_.Pick(fields);
    field = field != 0 ? 0 : scalar - table;
    Write<int64_t>(scalar, dice_.Integer(0));
    Write<uint16_t>(vtable, kWord + 2 * fields.size());
    Write<uint16_t>(vtable + 2, vtable - table);
    for (const size_t place : fields) {
      Write<uint16_t>(file_.size(), place);
    }
    Write(table, table - vtable);
  }

  std::string file_;
  Dice& dice_;
  std::set<size_t> seen_;
  std::vector<size_t> tables_;
  std::vector<size_t> scalars_;
  /// The offsets that point to them.
  std::vector<size_t> vectors_;
};

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  const std::string mutant = dice.OneIn(10) ? "" : FlatMutator(AsText(data, size), dice).Mutate();
  return mutant.empty() ? LLVMFuzzerMutate(data, size, max_size) : Deliver(mutant, data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  TryModel(AsText(data, size));
  return 0;
}
