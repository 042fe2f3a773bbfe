#include <dlfcn.h>

#include <chrono>
#include <thread>

#include "harness/backend/cuda_device.h"
#include "support/error.h"

namespace lockstep {
namespace {

class RealDevice final : public CudaDevice {
 public:
  RealDevice(void* plugin, int first_ordinal) : CudaDevice(plugin, first_ordinal) {}

  std::string description() const override {
    // cudaDeviceProp starts with the name, and is about a kilobyte in every release.
    alignas(16) std::array<char, 8192> properties{};
    cuda().check(cuda().get_device_properties(properties.data(), ordinal(0)), "name the device");
    return properties.data();
  }

  double capacity() const override { return static_cast<double>(memory().free); }

  // The driver hands out memory in blocks of 2 MiB, and counts every process's.
  Usage usage() override {
    const auto [free, total] = memory();
    return {.amounts = {{"bytes of device memory", static_cast<int64_t>(total - free)}}, .calls_per_reading = 64};
  }

  void delay(void* stream) override {
    const auto sleep = [](void* /*unused*/) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
    cuda().check(cuda().launch_host_func(stream, sleep, nullptr), "delay a stream");
  }

 private:
  struct Bytes {
    size_t free = 0, total = 0;
  };

  Bytes memory() const {
    Bytes bytes;
    cuda().check(cuda().mem_get_info(&bytes.free, &bytes.total), "measure memory");
    return bytes;
  }
};

}  // namespace

void require_driver() {
  if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) {
    throw could_not_check("this machine has no NVIDIA driver (libcuda.so.1 was not found).");
  }
}

std::unique_ptr<Device> real_device(void* plugin, int ordinal) { return std::make_unique<RealDevice>(plugin, ordinal); }

}  // namespace lockstep
