// A Vulkan driver that poses as a GPU with no float64, and leaves the work to lavapipe.
#include <dlfcn.h>
#include <vulkan/vk_icd.h>

#include <cstdlib>
#include <cstring>

namespace {

template <typename Function>
Function real(const char* name) {
  static void* lavapipe = dlopen(LAVAPIPE, RTLD_NOW);
  return reinterpret_cast<Function>(dlsym(lavapipe, name));
}

PFN_vkGetPhysicalDeviceProperties real_properties;
PFN_vkGetPhysicalDeviceFeatures real_features;

void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* out) {
  real_properties(device, out);
  out->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  std::strcpy(out->deviceName, "Mock GPU");
}

void features(VkPhysicalDevice device, VkPhysicalDeviceFeatures* out) {
  real_features(device, out);
  out->shaderFloat64 = VK_FALSE;
}

}  // namespace

extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  if (std::getenv("MOCK_GPU_CRASHES")) std::abort();
  if (*version > 5) *version = 5;
  return real<PFN_vk_icdNegotiateLoaderICDInterfaceVersion>(__func__)(version);
}

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  auto found = real<PFN_vkGetInstanceProcAddr>(__func__)(instance, name);
  if (found && !std::strcmp(name, "vkGetPhysicalDeviceProperties")) {
    real_properties = reinterpret_cast<PFN_vkGetPhysicalDeviceProperties>(found);
    return reinterpret_cast<PFN_vkVoidFunction>(properties);
  }
  if (found && !std::strcmp(name, "vkGetPhysicalDeviceFeatures")) {
    real_features = reinterpret_cast<PFN_vkGetPhysicalDeviceFeatures>(found);
    return reinterpret_cast<PFN_vkVoidFunction>(features);
  }
  return found;
}
