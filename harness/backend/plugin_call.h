#pragma once

#include <string>

#include "harness/backend/instance.h"

namespace lockstep {

struct Reply {
  LockstepStatus status = LOCKSTEP_DONE;
  std::string reason;   // the plugin's
  std::string trouble;  // what Lockstep failed to provide
};

// Lockstep's side of a LockstepCall: answers what the plugin asks during one pass.
class PluginCall {
 public:
  PluginCall(const Rig& rig, const Manner& manner, const Problem& problem, Workspace& workspace, void* stream);

  Reply invoke(Direction direction, void*& object);
  bool borrowed_blas() const { return blas_ != nullptr; }

 private:
  static PluginCall& of(const LockstepCall* call) { return *static_cast<PluginCall*>(call->harness); }
  static const char* option(const LockstepCall* call, const char* name);
  static const DLTensor* tensor(const LockstepCall* call, const char* name);
  static void* buffer(const LockstepCall* call, const char* name, size_t bytes, LockstepLifetime lifetime);
  static void* blas(const LockstepCall* call);
  static void explain(const LockstepCall* call, const char* reason);

  const Rig& rig_;
  const Manner& manner_;
  Workspace& workspace_;
  Options::Values options_;
  void* stream_;
  void* blas_ = nullptr;
  Reply reply_;
};

}  // namespace lockstep
