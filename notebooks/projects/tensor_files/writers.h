// Write files that survive a crash, and .safetensors files, on a little-endian POSIX machine.
#pragma once
#include <torch/torch.h>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>

using Weights = std::map<std::string, torch::Tensor>;

// Waits until a file, or a folder's list of names, is on the disk and not just in memory.
inline void sync_to_disk(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY);
  const int error = descriptor < 0 || ::fsync(descriptor) != 0 ? errno : 0;
  if (descriptor >= 0) ::close(descriptor);
  // EINVAL means that this file system has no way to do it.
  TORCH_CHECK(error == 0 || error == EINVAL, "cannot sync ", path, ": ", std::strerror(error));
}

// However this ends, `path` is the whole old file or the whole new one. Only one process may write
// to a path at a time. A link at `path` is replaced, not followed.
// [replace]
inline void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
  const std::string partial = path + ".partial";   // beside it, so on the same file system
  std::ofstream file(partial, std::ios::binary);
  TORCH_CHECK(file, "cannot create ", partial, ": ", std::strerror(errno));
  try {
    write(file);
    file.close();
    TORCH_CHECK(file, "cannot write ", partial, ": ", std::strerror(errno));
    sync_to_disk(partial);                    // calls fsync
    std::filesystem::rename(partial, path);
  } catch (...) {                             // any exception: tidy up, and throw it again
    std::remove(partial.c_str());
    throw;
  }
  sync_to_disk(std::filesystem::absolute(path).parent_path());   // the folder has the new name
}
// [/replace]

namespace safetensors_detail {

inline bool is_utf8(const std::string& text) {
  for (size_t at = 0; at < text.size();) {
    const uint8_t first = text[at++];
    if (first < 0x80) continue;
    if (first < 0xC0 || first >= 0xF8) return false;
    const int more = 1 + (first >= 0xE0) + (first >= 0xF0);   // further bytes
    uint32_t code = first & (0x3F >> more);
    for (int i = 0; i < more; ++i) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[at++] & 0x3F);
    }
    const uint32_t least[] = {0, 0x80, 0x800, 0x10000};   // or fewer bytes would have done
    if (code < least[more] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return false;
  }
  return true;
}

inline std::string in_json(const std::string& text) {
  TORCH_CHECK(is_utf8(text), "names and metadata must be UTF-8");
  const char* digits = "0123456789abcdef";
  std::string json = "\"";
  for (const unsigned char c : text) {
    if (c < 0x20) json += {'\\', 'u', '0', '0', digits[c / 16], digits[c % 16]};
    else if (c == '"' || c == '\\') json += {'\\', static_cast<char>(c)};
    else json += static_cast<char>(c);
  }
  return json + '"';
}

inline std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const auto& part : parts) text += (text.empty() ? "" : ",") + part;
  return text;
}

// The fields "dtype" and "shape", once it is sure that the format can hold the tensor.
inline std::string description(const std::string& name, const torch::Tensor& tensor) {
  using Type = torch::ScalarType;
  static const std::map<Type, std::string> known = {
      {Type::Double, "F64"}, {Type::Float, "F32"},  {Type::Half, "F16"},   {Type::BFloat16, "BF16"},
      {Type::Long, "I64"},   {Type::Int, "I32"},    {Type::Short, "I16"},  {Type::Char, "I8"},
      {Type::UInt64, "U64"}, {Type::UInt32, "U32"}, {Type::UInt16, "U16"}, {Type::Byte, "U8"},
      {Type::Bool, "BOOL"},                {Type::ComplexFloat, "C64"},
      {Type::Float8_e4m3fn, "F8_E4M3"},    {Type::Float8_e4m3fnuz, "F8_E4M3FNUZ"},
      {Type::Float8_e5m2, "F8_E5M2"},      {Type::Float8_e5m2fnuz, "F8_E5M2FNUZ"},
      {Type::Float8_e8m0fnu, "F8_E8M0"},   {Type::Float4_e2m1fn_x2, "F4"}};
  TORCH_CHECK(name != "__metadata__", "the format keeps the name __metadata__ for itself");
  TORCH_CHECK(tensor.defined(), name, " is an undefined tensor");
  TORCH_CHECK(tensor.layout() == torch::kStrided && !tensor.is_nested(), name, " is not dense");
  TORCH_CHECK(!tensor.is_meta(), name, " is a meta tensor, which has no values");
  const Type type = tensor.scalar_type();
  TORCH_CHECK(known.contains(type), name, " has the dtype ", type, ", which safetensors lacks");

  auto sizes = tensor.sizes().vec();
  if (type == Type::Float4_e2m1fn_x2) {   // torch counts pairs of values, and the format values
    TORCH_CHECK(!sizes.empty(), name, " is a pair of 4-bit values, so it needs a dimension");
    sizes.back() *= 2;
  }
  std::vector<std::string> shape;
  for (int64_t size : sizes) shape.push_back(std::to_string(size));
  return "\"dtype\":\"" + known.at(type) + "\",\"shape\":[" + joined(shape) + "]";
}

}  // namespace safetensors_detail

// The tensors may have any strides and any device. Those that share memory are each written whole.
inline void write_safetensors(const std::string& path, const Weights& weights,
                              const std::map<std::string, std::string>& metadata = {}) {
  using namespace safetensors_detail;
  std::vector<std::string> entries, notes;
  for (const auto& [key, value] : metadata) notes.push_back(in_json(key) + ":" + in_json(value));
  if (!notes.empty()) entries.push_back("\"__metadata__\":{" + joined(notes) + "}");

  std::vector<std::pair<std::string, torch::Tensor>> tensors;
  for (const auto& [name, tensor] : weights) {
    const std::string key = in_json(name);
    tensors.emplace_back(key + ":{" + description(name, tensor), tensor);
  }
  // The format allows no gaps. With the widest elements first, each tensor is still aligned.
  std::stable_sort(tensors.begin(), tensors.end(), [](const auto& a, const auto& b) {
    return a.second.element_size() > b.second.element_size();
  });
  size_t end = 0;
  for (const auto& [start_of_entry, tensor] : tensors) {
    const size_t begin = std::exchange(end, end + tensor.nbytes());
    const auto offsets = joined({std::to_string(begin), std::to_string(end)});
    entries.push_back(start_of_entry + ",\"data_offsets\":[" + offsets + "]}");
  }
  std::string header = "{" + joined(entries) + "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();
  TORCH_CHECK(length <= 100'000'000, "the names and metadata pass the format's limit of 100 MB");

  replace_file(path, [&](std::ostream& file) {
    file.write(reinterpret_cast<const char*>(&length), 8) << header;
    for (const auto& entry : tensors) {   // one at a time, so the host never holds a second model
      auto values = entry.second.detach().resolve_conj().resolve_neg();
      // Not every device can copy the narrow floats, but all can copy bytes.
      if (values.element_size() == 1) values = values.view(torch::kUInt8);
      values = values.cpu().contiguous();
      file.write(static_cast<const char*>(values.const_data_ptr()), values.nbytes());
    }
  });
}
