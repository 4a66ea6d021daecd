// A pool that runs numbered tasks. Each thread starts on its own share of neighbouring tasks, so that
// what one task prefetches or writes is in the cache of the core that needs it next. It then helps
// with the other shares: a thread that loses its core to the HTTP process holds up only one task.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "isa.h"

namespace dragoman {

// A place to wait for a condition: spinning first, since the next job is usually microseconds
// away, then asleep, so that an idle server uses no CPU.
class Signal {
 public:
  template <class Ready>
  void wait(Ready ready) {
    auto give_up = std::chrono::steady_clock::now() + kSpin;
    do {
      for (int i = 0; i < 64; ++i) {
        if (ready()) return;
        isa::relax();
      }
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < give_up);
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  static constexpr std::chrono::microseconds kSpin{400};  // Outlasts Python's work between steps.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_{0};
};

class Threads {
 public:
  explicit Threads(int count) : shares_(count) {
    for (int i = 1; i < count; ++i) workers_.emplace_back([this, i] { serve(i); });
  }

  ~Threads() {
    closing_ = true;
    posted_.notify();
    for (auto& worker : workers_) worker.join();
  }

  // The process's pool of this size, which all its models use. They must be called one at a time.
  static std::shared_ptr<Threads> shared(int count) {
    static std::mutex mutex;
    static std::map<int, std::weak_ptr<Threads>> pools;
    std::lock_guard lock(mutex);
    std::shared_ptr<Threads> pool = pools[count].lock();
    if (!pool) pools[count] = pool = std::make_shared<Threads>(count);
    return pool;
  }

  int count() const { return int(shares_.size()); }

  // Calls task(0) ... task(tasks - 1), on this thread too, and returns when all are done.
  template <class Task>
  void run(int tasks, const Task& task) {
    if (tasks == 1) return task(0);
    job_ = {&task, [](const void* task, int index) { (*static_cast<const Task*>(task))(index); }, tasks};
    unfinished_ = tasks;
    for (int i = 0; i < count(); ++i)
      shares_[i].unclaimed.store(start_of(i + 1) - start_of(i), std::memory_order_release);
    ++jobs_posted_;
    posted_.notify();
    work(0);
    finished_.wait([this] { return unfinished_ == 0; });
  }

  // Calls task(row) for each row, handing out `grain` neighbouring rows at a time.
  template <class Task>
  void each_row(int rows, int grain, const Task& task) {
    run((rows + grain - 1) / grain, [&](int index) {
      for (int row = index * grain; row < std::min(rows, (index + 1) * grain); ++row) task(row);
    });
  }

 private:
  // The first task of that thread's share.
  int start_of(int thread) const { return int(int64_t(job_.tasks) * thread / count()); }

  void serve(int thread) {
    while (!closing_) {
      const unsigned seen = jobs_posted_;
      work(thread);
      posted_.wait([&] { return jobs_posted_ != seen || closing_; });
    }
  }

  void work(int thread) {
    int done = 0;
    for (int i = 0; i < count(); ++i) {
      const int owner = (thread + i) % count();
      std::atomic<int>& unclaimed = shares_[owner].unclaimed;
      // The job cannot change while a ticket is held.
      for (int ticket; unclaimed > 0 && (ticket = unclaimed--) > 0; ++done)
        job_.call(job_.task, start_of(owner + 1) - ticket);
    }
    if (done && (unfinished_ -= done) == 0) finished_.notify();
  }

  struct alignas(64) Share {
    std::atomic<int> unclaimed{0};
  };
  std::vector<Share> shares_;
  struct Job {
    const void* task;
    void (*call)(const void*, int);
    int tasks;
  } job_{};
  alignas(64) std::atomic<unsigned> jobs_posted_{0};
  alignas(64) std::atomic<int> unfinished_{0};
  alignas(64) std::atomic<bool> closing_{false};
  Signal posted_, finished_;
  std::vector<std::thread> workers_;
};

}  // namespace dragoman
