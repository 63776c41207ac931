// A TFLite model's entry points and their ports, and the search for all that must be refused.
#include "formats/tflite/reader.h"

#include <set>

#include "formats/refusals.h"
#include "formats/tflite/annotations.h"
#include "formats/tflite/subgraph.h"

namespace tenon::tflite {
namespace {

/// Calls `visit` for each operator of a subgraph and of all that it calls.
void ForEachOperator(const Reading& reading, const Subgraph& first,
                     const std::function<void(const OperatorEntry&)>& visit) {
  std::vector<const Subgraph*> found = {&first};
  std::set<const Subgraph*> seen = {&first};
  for (size_t index = 0; index < found.size(); ++index) {
    for (const OperatorEntry& entry : found[index]->operators) {
      visit(entry);
      for (const int32_t called : reading.CalledSubgraphs(entry)) {
        if (const Subgraph* callee = &reading.model.SubgraphAt(called);
            seen.insert(callee).second) {
          found.push_back(callee);
        }
      }
    }
  }
}

/// Reads the subgraphs that an application calls.
class EntryReader {
 public:
  explicit EntryReader(Reading& reading) : reading_(reading) {}

  /// The graph of the subgraph `main`, with the model's other entry points in its annotations.
  Graph Read(uint32_t main) {
    const Subgraph& subgraph = reading_.model.SubgraphAt(main);
    Require(!subgraph.outputs.empty(), "its subgraph has no outputs");
    Graph graph;
    do {
      is_outdated_ = false;
      graph = ReadEntry(subgraph, reading_.options.input_shapes);
      graph.EditAnnotations() = {MetadataOf(reading_.model, subgraph), ReadSignatures(main)};
    } while (is_outdated_);
    return graph;
  }

 private:
  /// A signature that cannot be read, as one for training often cannot, spoils no other.
  std::vector<EntryPoint> ReadSignatures(uint32_t main) {
    std::vector<EntryPoint> points;
    std::map<uint32_t, std::shared_ptr<const Graph>> graphs = {{main, nullptr}};
    for (const SignatureEntry& entry : reading_.model.signatures) {
      if (!reading_.options.signature.empty() && entry.subgraph != main) {
        continue;
      }
      EntryPoint& point = points.emplace_back(EntryPoint{{std::string(entry.name)}});
      try {
        const Subgraph& subgraph = reading_.model.SubgraphAt(entry.subgraph);
        point.signature = SignatureOf(entry, subgraph);
        if (!graphs.contains(entry.subgraph)) {
          graphs[entry.subgraph] = std::make_shared<Graph>(ReadEntry(subgraph, {}));
        }
        point.graph = graphs[entry.subgraph];
      } catch (const Error& error) {
        point.refusal = error.what();
      }
    }
    return points;
  }

  /// Gives variables their first values, by running each CALL_ONCE's subgraph now.
  void Initialize(const Subgraph& subgraph) {
    ForEachOperator(reading_, subgraph, [&](const OperatorEntry& entry) {
      const OperatorCode& code = reading_.model.codes[entry.code];
      if (code.is_custom || code.name != "CALL_ONCE") {
        return;
      }
      const Subgraph& callee = reading_.model.SubgraphAt(reading_.CalledSubgraphs(entry)[0]);
      if (!initializers_.contains(&callee)) {
        Block block;
        Variables variables(block);
        SubgraphReader(reading_, callee, block, variables).Call({});
        variables.Initialize();
        initializers_.insert(&callee);
        is_outdated_ = is_outdated_ || has_read_;
      }
    });
  }

  Graph ReadEntry(const Subgraph& subgraph, const std::map<std::string, Shape>& input_shapes) {
    Refusals refusals;
    ForEachOperator(reading_, subgraph, [&](const OperatorEntry& entry) {
      if (!reading_.IsKnown(entry.code)) {
        refusals.AddOperator(reading_.model.codes[entry.code].name);
      }
    });
    refusals.Try("its initialization", "", "", [&] { Initialize(subgraph); });
    Block block;
    Variables variables(block);
    SubgraphReader reader(reading_, subgraph, block, variables);
    reader.PublishNames();
    const auto add_input = [&](int32_t index, const std::string& name) {
      TensorInfo info = SignatureInfoOf(subgraph.tensors[index]);
      const auto given = input_shapes.find(name);
      info.shape = given != input_shapes.end() ? given->second : info.shape;
      reader.Bind(index, {block.GetGraph().AddInput({name, info})});
    };
    const auto require_real = [&](int32_t index, const std::string& /*name*/) {
      RequireSupported(!IsComplex(subgraph.tensors[index]), "complex ports are not supported");
    };
    ForEachPort(reader, subgraph.inputs, "input", refusals, require_real);
    ForEachPort(reader, subgraph.outputs, "output", refusals, require_real);
    ForEachPort(reader, subgraph.inputs, "input", refusals, add_input);
    for (const OperatorEntry& entry : subgraph.operators) {
      if (!refusals.Try("node", reader.NameOf(entry), reading_.model.codes[entry.code].name,
                        [&] { reader.AddOperator(entry); })) {
        // After a refusal, stand-ins let the search for others go on.
        ForEachPort(reader, entry.outputs, "tensor", refusals, add_input);
      }
    }
    ForEachPort(reader, subgraph.outputs, "output", refusals,
                [&](int32_t index, const std::string& name) {
                  const Value* value = reader.Resolve(index).value;
                  RequireSupported(value != nullptr, "a variable's handle cannot be an output");
                  block.GetGraph().AddOutput(name, value);
                });
    refusals.ThrowIfAny(reading_.options);
    is_outdated_ = !variables.UpdateStates() || is_outdated_;
    has_read_ = true;
    return std::move(block.GetGraph());
  }

  /// TFLite's names need not differ, and those of ports must.
  static void ForEachPort(const SubgraphReader& reader, const std::vector<int32_t>& indices,
                          std::string_view side, Refusals& refusals,
                          const std::function<void(int32_t, const std::string&)>& add) {
    std::set<std::string> taken;
    for (const int32_t index : indices) {
      std::string name(reader.TensorName(index));
      while (!taken.insert(name).second) {
        name += Format("_{}", taken.size());
      }
      refusals.Try(side, name, "", [&] { add(index, name); });
    }
  }

  Reading& reading_;
  std::set<const Subgraph*> initializers_;
  bool has_read_ = false;
  /// The graphs read so far are wrong about what a variable holds, or starts as.
  bool is_outdated_ = false;
};

uint32_t MainSubgraph(const Model& model, const std::string& signature) {
  if (signature.empty()) {
    return 0;
  }
  std::vector<std::string> names;
  for (const SignatureEntry& entry : model.signatures) {
    if (entry.name == signature) {
      return entry.subgraph;
    }
    names.push_back(Format("'{}'", entry.name));
  }
  Fail(ErrorCode::InvalidArgument, "there is no signature named '{}'; the model has: {}", signature,
       names.empty() ? "none" : Join(names));
}

}  // namespace

bool IsModel(std::string_view contents) {
  // The identifier follows the offset of the root table.
  return contents.size() >= 8 && contents.substr(4, 4) == "TFL3";
}

Graph Read(const ModelBytes& model, const LoadOptions& options) {
  const Model parsed = ParseModel(model);
  Reading reading{parsed, options};
  return EntryReader(reading).Read(MainSubgraph(parsed, options.signature));
}

}  // namespace tenon::tflite
