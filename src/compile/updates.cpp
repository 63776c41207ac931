#include "compile/updates.h"

#include <algorithm>
#include <ranges>

namespace tenon {
namespace {

/// Walks backwards, and counts the reads of each variable from there to the end.
class ReaderCount {
 public:
  explicit ReaderCount(Program& program) : program_(program), reads_(program.labels.size()) {}

  void Visit(const Instructions& instructions) {
    for (const Instruction& instruction : std::views::reverse(instructions)) {
      std::visit([&](const auto& action) { Visit(action); }, instruction.action);
    }
  }

 private:
  void Visit(int stage_index) {
    Stage& stage = program_.stages[stage_index];
    for (const int variable : stage.input_variables) {
      Count(variable);
    }
    for (const int variable : stage.input_variables) {
      stage.is_last_reader.push_back(reads_[variable] == 1);
    }
  }

  /// One arm's reads never follow the other's.
  void Visit(const Branch& branch) {
    const size_t start = counted_.size();
    Visit(branch.if_true);
    const std::span other_arm = std::span(counted_).subspan(start);
    const std::vector<int> hidden(other_arm.begin(), other_arm.end());
    for (const int variable : hidden) {
      --reads_[variable];
    }
    Visit(branch.if_false);
    for (const int variable : hidden) {
      ++reads_[variable];
    }
    Count(branch.condition);
  }

  /// Each iteration starts with new carried tensors, whoever reads the last of them.
  void Visit(const Loop& loop) {
    for (const Carried& carried : loop.carried) {
      reads_[carried.current] = 0;
    }
    Visit(loop.body);
    for (const Loop::LookAhead& ahead : std::views::reverse(loop.look_aheads)) {
      Visit(ahead.instructions);
    }
    Visit(loop.invariants);
    for (const int variable : loop.initial) {
      Count(variable);
    }
    Count(loop.limit);
    Count(loop.first_condition);
  }

  void Count(int variable) {
    ++reads_[variable];
    counted_.push_back(variable);
  }

  Program& program_;
  std::vector<int> reads_;
  std::vector<int> counted_;
};

bool MayMakeViews(const Layer& layer) {
  return layer.Op().GetDefinition().is_reshape || layer.Op().Is<ops::Slice>() ||
         layer.Op().Is<ops::Split>();
}

/// Whether the values of a scatter's data, which a stage takes in, are needed by nothing after it.
bool IsLastUse(const Stage& stage, const Value& data, int scatter) {
  if (stage.tensors_of[data.Id()].size() > 1) {
    return false;
  }
  std::vector<const Value*> aliases = {&data};
  int uses_by_scatter = 0;
  while (!aliases.empty()) {
    const Value* value = aliases.back();
    aliases.pop_back();
    for (const Layer* reader : value->Consumers()) {
      if (!reader->Op().GetDefinition().reads_data) {
        continue;
      }
      const int task = stage.task_of[reader->Id()];
      if (task == kNone || task > scatter || (task == scatter && ++uses_by_scatter > 1)) {
        return false;
      }
      if (MayMakeViews(*reader) && reader->Input(0) == value) {
        aliases.insert(aliases.end(), reader->Outputs().begin(), reader->Outputs().end());
      }
    }
  }
  return true;
}

}  // namespace

void MarkLastReaders(const Instructions& instructions, Program& program) {
  ReaderCount(program).Visit(instructions);
}

std::vector<Update> FindUpdates(const Stage& stage, const TensorHandleFactory& host) {
  const auto is_plain = [&](int tensor, StageTensor::Kind kind) {
    return tensor != kNone && stage.tensors[tensor].kind == kind &&
           stage.tensors[tensor].factory == &host && !stage.tensors[tensor].padded;
  };
  std::vector<Update> updates;
  for (const BoundaryTensor& output : stage.Outputs()) {
    if (!is_plain(output.tensor, StageTensor::Kind::Written)) {
      continue;
    }
    const int task = stage.tensors[output.tensor].tasks.front();
    const Layer* layer = stage.tasks[task].SoleLayer();
    const int input_tensor = layer != nullptr ? stage.tasks[task].TensorOf(layer->Input(0)) : kNone;
    if (!is_plain(input_tensor, StageTensor::Kind::Input) ||
        layer->Input(0)->Info().GetEncoding() != layer->Output()->Info().GetEncoding()) {
      continue;
    }
    const int input = stage.tensors[input_tensor].source;
    const Carried variables{stage.input_variables[input], output.variable};
    const bool scatters =
        layer->Op().Is<ops::ScatterNd>() || layer->Op().Is<ops::ScatterElements>();
    if (const auto* concat = layer->Op().If<ops::Concat>()) {
      updates.push_back({variables, input_tensor, output.tensor, task, concat->axis});
    } else if (scatters && stage.is_last_reader[input] &&
               stage.tasks[task].TensorOf(layer->Input(1)) != kNone &&
               IsLastUse(stage, *layer->Input(0), task)) {
      updates.push_back({variables, input_tensor, output.tensor, task, std::nullopt});
    }
  }
  return updates;
}

}  // namespace tenon
