// Where weights, K/V and scratch rows live.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

namespace dragoman {

struct alignas(64) Line {
  char bytes[64];
};

// Zeroed, 64-byte aligned arrays that live as long as the arena. A page takes memory only once it
// is written, and pages are huge where the system allows: a step streams through all the weights.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  ~Arena() {
    for (auto [address, size] : regions_) munmap(address, size);
  }

  template <class T>
  T* allocate(size_t count) {
    size_t bytes = (count * sizeof(T) + 63) / 64 * 64;
    bytes_ += bytes;
#if defined(__SANITIZE_ADDRESS__)  // Separate blocks let the sanitizer see each array's ends.
    return reinterpret_cast<T*>(guarded_.emplace_back(bytes / 64).data());
#endif
    if (bytes > left_) grow(std::max(bytes, kRegion));
    left_ -= bytes;
    return reinterpret_cast<T*>(std::exchange(next_, next_ + bytes));
  }

  size_t bytes() const { return bytes_; }

  // All arrays stay, but lose their contents.
  void discard() {
    for (auto [address, size] : regions_) madvise(address, size, MADV_DONTNEED);
  }

 private:
  static constexpr size_t kHugePage = size_t(2) << 20, kRegion = size_t(64) << 20;

  void grow(size_t bytes) {
    size_t size = bytes + kHugePage;
    void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) throw std::bad_alloc();
    regions_.emplace_back(address, size);
#if defined(MADV_HUGEPAGE)
    madvise(address, size, MADV_HUGEPAGE);
#endif
    next_ = static_cast<char*>(address) + (-reinterpret_cast<uintptr_t>(address) & (kHugePage - 1));
    left_ = bytes;
  }

  std::vector<std::vector<Line>> guarded_;
  std::vector<std::pair<void*, size_t>> regions_;
  char* next_ = nullptr;
  size_t left_ = 0, bytes_ = 0;
};

// This thread's room for `count` values, until it next asks for the same type. 64-byte aligned.
template <class T>
T* scratch(size_t count) {
  thread_local std::vector<Line> lines;
  if (lines.size() * sizeof(Line) < count * sizeof(T)) lines.resize(count * sizeof(T) / sizeof(Line) + 1);
  return reinterpret_cast<T*>(lines.data());
}

// A view of equally long rows.
template <class T>
struct Rows {
  T* data = nullptr;
  size_t stride = 0;

  Rows() = default;
  Rows(T* data, size_t stride) : data(data), stride(stride) {}
  Rows(Arena& arena, size_t count, size_t stride) : data(arena.allocate<T>(count * stride)), stride(stride) {}
  T* operator[](size_t row) const { return data + row * stride; }
  Rows from(size_t row) const { return {(*this)[row], stride}; }
};

}  // namespace dragoman
