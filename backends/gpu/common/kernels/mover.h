#pragma once

#include "gpu/common/epilogue.h"
#include "gpu/common/kernel.h"

namespace tenon::gpu {

/// A kernel that moves elements as they are. Unless a subclass says otherwise it takes no epilogue,
/// so that the runtime can make views of its layer instead.
class Mover : public Kernel {
 public:
  explicit Mover(const Node& node) : Kernel(node) {
    RefuseUnless(Data().info.GetEncoding() == Result().info.GetEncoding(),
                 "it changes the encoding");
  }

  bool Finishes() const override { return false; }

 protected:
  /// Adds `Finish`, the types, and the data both as the quads of `data` and as `elements`.
  void WriteAccess(Source& source) const {
    if (!Finishes()) {
      WriteFinish(source, Result(), {});
    }
    source.DefineTypes(Data().info);
    source.ReadQuads("data", Data());
    source.ReadElements("elements", Data(), Data().info);
  }
};

}  // namespace tenon::gpu
