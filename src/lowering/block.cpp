#include "lowering/block.h"

#include <algorithm>
#include <limits>

#include "base/check.h"
#include "base/limits.h"
#include "graph/evaluation.h"
#include "tenon/ops/control.h"

namespace tenon {
namespace {

/// Widens `infos` until they cover `next`, and says whether they did already.
bool Cover(std::vector<TensorInfo>& infos, std::span<const Value* const> next) {
  bool covered = true;
  for (size_t index = 0; index < infos.size(); ++index) {
    TensorInfo& info = infos[index];
    const TensorInfo& given = next[index]->Info();
    Require(given.GetEncoding() == info.GetEncoding(),
            "carried tensor {} enters as {} with {}, and leaves as {} with {}", index, info.type,
            info.quantization, given.type, given.quantization);
    covered = covered && Fits(given.shape, info.shape);
    info.shape = CommonShape(info.shape, given.shape);
  }
  return covered;
}

}  // namespace

const Value* Block::AddParameter(TensorInfo info) {
  if (knowledge_ != Knowledge::Sizes && !info.quantization.IsPerAxis()) {
    const bool ranked = knowledge_ == Knowledge::Rank && info.shape.HasRank();
    info.shape = ranked ? Shape::OfRank(info.shape.Rank()) : Shape::Unranked();
  }
  return graph_.AddInput({Format("argument {}", graph_.InputPorts().size()), std::move(info)});
}

Term Block::Capture(const Value* value) {
  if (value == nullptr || graph_.Owns(value)) {
    return {*this, value};
  }
  const Value*& inner = captured_[value];
  if (inner == nullptr && value->GetConstant() != nullptr && knowledge_ != Knowledge::Nothing) {
    inner = graph_.ShareConstant(*value->GetConstant());
  } else if (inner == nullptr) {
    arguments_.push_back(outer_->Capture(value));
    inner = AddParameter(arguments_.back()->Info());
  }
  return {*this, inner};
}

std::unique_ptr<Block> Block::WriteBody(const std::function<void(Block& body)>& write) {
  std::exception_ptr first_failure;
  for (const Knowledge knowledge : {Knowledge::Sizes, Knowledge::Rank, Knowledge::Nothing}) {
    auto body = std::make_unique<Block>();
    body->outer_ = this;
    body->knowledge_ = knowledge;
    body->graph_.AdoptSource(graph_);
    const size_t lent = body->graph_.FoldAllowance() = graph_.FoldAllowance();
    // Writing a body may add layers to this block too, so both have spent from what was lent.
    const auto take_back = [&] {
      const size_t left = graph_.FoldAllowance() + body->graph_.FoldAllowance();
      graph_.FoldAllowance() = left - std::min(left, lent);
    };
    try {
      write(*body);
      take_back();
      return body;
    } catch (const Error& error) {
      take_back();
      first_failure = first_failure ? first_failure : std::current_exception();
      if (error.Code() != ErrorCode::InvalidArgument) {
        break;
      }
    }
  }
  std::rethrow_exception(first_failure);
}

Network Block::Finish(const Values& results) {
  for (const Value* result : results) {
    graph_.AddOutput(Format("result {}", graph_.OutputPorts().size()), Capture(result));
  }
  return NetworkOf(std::move(graph_));
}

Values Block::AddBranch(const Value* condition, Block& if_true, const Values& true_results,
                        Block& if_false, const Values& false_results) {
  if (true_results.empty() && false_results.empty()) {
    return {};
  }
  const Operator op = ops::If{if_true.Finish(true_results), if_false.Finish(false_results)};
  Values inputs = {condition};
  for (const Block* arm : {&if_true, &if_false}) {
    inputs.insert(inputs.end(), arm->arguments_.begin(), arm->arguments_.end());
  }
  return AddLayer(op, std::move(inputs));
}

std::optional<Values> Block::AddLoop(const Value* limit, const Value* condition,
                                     const Values& initial, const Step& step) {
  std::vector<TensorInfo> infos;
  for (const Value* value : initial) {
    infos.push_back(value->Info());
  }
  std::optional<Values> results;
  const auto write = [&](Block& body) {
    const Term iteration(body, body.graph_.AddInput({"iteration", {DataType::Int64}}));
    Values carried;
    for (const TensorInfo& info : infos) {
      carried.push_back(body.AddParameter(info));
    }
    results = step(body, iteration, carried);
    Require(!results || results->size() > infos.size(), "its body has too few outputs");
  };
  std::unique_ptr<Block> body;
  do {
    body = WriteBody(write);
  } while (results && !Cover(infos, std::span(*results).subspan(1)));
  if (!results || results->size() == 1) {
    return results ? std::optional(Values()) : std::nullopt;
  }
  const Operator op = ops::Loop{body->Finish(*results), static_cast<int>(initial.size())};
  Values inputs = {limit != nullptr ? limit : Integers({std::numeric_limits<int64_t>::max()}),
                   condition != nullptr ? condition : Boolean(true)};
  inputs.insert(inputs.end(), initial.begin(), initial.end());
  inputs.insert(inputs.end(), body->arguments_.begin(), body->arguments_.end());
  return AddLayer(op, std::move(inputs));
}

Expansion::Level::Level(Expansion& expansion) : depth_(expansion.depth_) {
  RequireSupported(depth_ < kMaxNesting,
                   "its bodies and functions are recursive, or nested more than {} deep",
                   kMaxNesting);
  ++depth_;
}

void Expansion::CountOperator(size_t operands) {
  RequireSupported(++operators_ <= kMaxOperators,
                   "its bodies and functions expand to more than {} operators", kMaxOperators);
  operands_ += static_cast<int64_t>(operands);
  RequireSupported(operands_ <= kMaxOperands,
                   "its operators have more than {} inputs and outputs in all", kMaxOperands);
}

void RequireOperatorCount(size_t count) {
  RequireSupported(count <= kMaxOperators, "it has more than {} operators", kMaxOperators);
}

std::optional<bool> KnownCondition(const Value* condition) {
  Require(TypeOf(condition) == DataType::Bool, "the condition is {}, and must be bool",
          TypeOf(condition));
  if (condition->GetConstant() == nullptr) {
    return std::nullopt;
  }
  return ConstantInteger(condition, "condition") != 0;
}

}  // namespace tenon
