"""Print Vulkan's devices as JSON. A program, since a missing or faulty driver ends the process."""

import ctypes
import json
import struct

import kp

KINDS = ["other", "integrated GPU", "discrete GPU", "virtual GPU", "CPU"]
VERSION_1_1 = 1 << 22 | 1 << 12  # what Kompute asks for, so the devices come in its order
SHADER_FLOAT64 = 39  # its place among the 55 members of VkPhysicalDeviceFeatures


def devices():
    """kp tells neither a device's kind nor its features, so ask the loader that kp loaded."""
    vulkan = ctypes.CDLL("libvulkan.so.1")
    application = ctypes.create_string_buffer(struct.pack("IPPIPII", *[0] * 6, VERSION_1_1))
    request = struct.pack("IPIPIPIP", 1, 0, 0, ctypes.addressof(application), 0, 0, 0, 0)
    instance, count = ctypes.c_void_p(), ctypes.c_uint32()
    if status := vulkan.vkCreateInstance(request, None, ctypes.byref(instance)):
        raise SystemExit(f"vkCreateInstance failed with status {status}")
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), None)
    handles = (ctypes.c_void_p * count.value)()
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)
    for index, handle in enumerate(map(ctypes.c_void_p, handles)):
        properties, features = ctypes.create_string_buffer(1024), (ctypes.c_uint32 * 55)()
        vulkan.vkGetPhysicalDeviceProperties(handle, properties)
        vulkan.vkGetPhysicalDeviceFeatures(handle, features)
        kind, name = struct.unpack_from("16xI256s", properties)
        yield index, name.partition(b"\0")[0].decode(), KINDS[kind], bool(features[SHADER_FLOAT64])


if __name__ == "__main__":
    found = list(devices())
    kp.Manager().tensor([0]).destroy()  # a device can be listed, and still not open
    print(json.dumps(found))
