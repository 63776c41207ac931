#pragma once

#include <string>
#include <variant>
#include <vector>

#include "armnn/BackendId.hpp"
#include "armnn/Exceptions.hpp"

namespace armnn {

struct BackendOptions {
  class Var {
   public:
    explicit Var(const char* text) : value_(std::string(text)) {}
    template <class Value>
    explicit Var(Value value) : value_(std::in_place_type<Value>, std::move(value)) {}

    bool IsBool() const { return std::holds_alternative<bool>(value_); }
    bool IsInt() const { return std::holds_alternative<int>(value_); }
    bool IsUnsignedInt() const { return std::holds_alternative<unsigned int>(value_); }
    bool IsFloat() const { return std::holds_alternative<float>(value_); }
    bool IsString() const { return std::holds_alternative<std::string>(value_); }
    bool AsBool() const { return As<bool>(); }
    int AsInt() const { return As<int>(); }
    unsigned int AsUnsignedInt() const { return As<unsigned int>(); }
    float AsFloat() const { return As<float>(); }
    std::string AsString() const { return As<std::string>(); }
    std::string ToString() const;

   private:
    template <class Value>
    Value As() const {
      const Value* value = std::get_if<Value>(&value_);
      return value != nullptr ? *value
                              : throw InvalidArgumentException("the option's value '" + ToString() +
                                                               "' is of the wrong type");
    }

    std::variant<bool, int, unsigned int, float, std::string> value_;
  };

  class BackendOption {
   public:
    template <class Value>
    BackendOption(std::string name, Value value)
        : name_(std::move(name)), value_(std::move(value)) {}

    std::string GetName() const { return name_; }
    Var GetValue() const { return value_; }

   private:
    std::string name_;
    Var value_;
  };

  explicit BackendOptions(BackendId backend) : backend_(std::move(backend)) {}
  BackendOptions(BackendId backend, std::initializer_list<BackendOption> options)
      : backend_(std::move(backend)), options_(options) {}

  void AddOption(const BackendOption& option) { options_.push_back(option); }
  const BackendId& GetBackendId() const noexcept { return backend_; }
  size_t GetOptionCount() const noexcept { return options_.size(); }
  const BackendOption& GetOption(size_t index) const { return options_.at(index); }

 private:
  BackendId backend_;
  std::vector<BackendOption> options_;
};

using NetworkOptions = std::vector<BackendOptions>;
using ModelOptions = std::vector<BackendOptions>;

template <class Visit>
void ParseOptions(const std::vector<BackendOptions>& groups, const BackendId& backend,
                  Visit visit) {
  for (const BackendOptions& group : groups) {
    for (size_t index = 0; group.GetBackendId() == backend && index < group.GetOptionCount();
         ++index) {
      visit(group.GetOption(index).GetName(), group.GetOption(index).GetValue());
    }
  }
}

}  // namespace armnn
