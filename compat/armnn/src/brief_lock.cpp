#include "brief_lock.h"

#include <pthread.h>

#include <mutex>

namespace armnn::detail {
namespace {

constinit std::mutex mutex;

void Lock() {
  mutex.lock();
}

void Unlock() {
  mutex.unlock();
}

[[gnu::constructor]] void LockAroundForks() {
  pthread_atfork(Lock, Unlock, Unlock);
}

}  // namespace

BriefLock::BriefLock() {
  Lock();
}

BriefLock::~BriefLock() {
  Unlock();
}

}  // namespace armnn::detail
