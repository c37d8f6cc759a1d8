// The C++ half of --in and --out. transfer.py describes the files.
// It uses C's stdio and few templates, because it is compiled with each cell that needs it.
#pragma once
#pragma GCC system_header

#ifdef TORCH_CHECK  // which brings all of these, compiled
#define TENSORTRAIL_TENSORS
#else
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <type_traits>
#include <vector>
#endif

namespace tensortrail_transfer {

struct File {
  FILE* handle;
  File(const char* name, const char* mode) {
    char path[4096];
    const char* folder = std::getenv("TENSORTRAIL_TRANSFER");
    require(folder && std::snprintf(path, sizeof path, "%s/%s", folder, name) > 0);
    handle = std::fopen(path, mode);
    require(handle);
  }
  ~File() { std::fclose(handle); }

  static void require(bool ok) {
    if (ok) return;
    std::perror("Cannot pass values to or from Python");
    std::exit(1);
  }
  int64_t number() {
    long long value;
    require(std::fscanf(handle, "%lld", &value) == 1);
    return value;
  }
  std::string word() {
    char text[64];
    require(std::fscanf(handle, "%63s", text) == 1);
    return text;
  }
};

// Reads the values in the order they were named.
struct Reader {
  File manifest{"in.txt", "r"}, data{"in.bin", "rb"};

  template <class T>
  T next() {
    manifest.word();  // its kind, which T already says
    return read(static_cast<T*>(nullptr));
  }

  bool read(bool*) { return manifest.number(); }
  int64_t read(int64_t*) { return manifest.number(); }
  double read(double*) { return std::strtod(manifest.word().c_str(), nullptr); }
  std::string read(std::string*) {
    std::string text;
    File::require(std::fscanf(manifest.handle, " x") != EOF);
    for (char pair[3]; std::fscanf(manifest.handle, "%2[0-9a-f]", pair) == 1;) text += std::strtol(pair, nullptr, 16);
    return text;
  }
  template <class T>
  std::vector<T> read(std::vector<T>*) {
    std::vector<T> items;
    for (auto count = manifest.number(); count--;) items.push_back(next<T>());
    return items;
  }
  template <class T>
  std::map<std::string, T> read(std::map<std::string, T>*) {
    std::map<std::string, T> items;
    for (auto count = manifest.number(); count--;) {
      const auto key = next<std::string>();
      items.emplace(key, next<T>());
    }
    return items;
  }

#ifndef TENSORTRAIL_TENSORS
  void finish() {}
#else
  std::vector<at::Tensor> storages;
  void finish() { storages.clear(); }  // the cell's tensors are the only owners

  at::Device read(at::Device*) { return at::Device(manifest.word()); }
  at::ScalarType read(at::ScalarType*) {
    const std::string name = manifest.word();
    int8_t dtype = 0;
    while (c10::getDtypeNames(at::ScalarType(dtype)).first != name) ++dtype;
    return at::ScalarType(dtype);
  }
  at::Tensor filled(at::Tensor tensor) {
    if (tensor.nbytes()) File::require(std::fread(tensor.data_ptr(), tensor.nbytes(), 1, data.handle));
    return tensor;
  }
  at::Tensor read(at::Tensor*) {
    const size_t index = manifest.number();
    if (index == storages.size()) storages.push_back({});
    at::Tensor& bytes = storages[index];
    const int64_t nbytes = manifest.number();
    const at::Device device(manifest.word());
    const std::string follows = manifest.word();
    if (follows == "storage") {
      const at::Tensor whole = filled(at::empty({nbytes}, at::kByte)).to(device);
      bytes = bytes.defined() ? bytes.copy_(whole) : whole;
    } else if (!bytes.defined()) {
      bytes = at::zeros({nbytes}, at::device(device).dtype(at::kByte));
    }
    const auto dtype = read(static_cast<at::ScalarType*>(nullptr));
    const bool requires_grad = manifest.number(), conj = manifest.number(), neg = manifest.number();
    const int64_t offset = manifest.number();
    const size_t dim = manifest.number();
    int64_t* numbers = new int64_t[2 * dim];
    for (size_t i = 0; i < 2 * dim; ++i) numbers[i] = manifest.number();

    at::Tensor tensor = at::empty({0}, bytes.options().dtype(dtype));
    tensor.set_(bytes.storage(), offset, at::IntArrayRef(numbers, dim), at::IntArrayRef(numbers + dim, dim));
    if (follows == "values") {
      for (size_t i = 0; i < dim; ++i) {
        if (numbers[dim + i] == 0 && numbers[i] > 1) numbers[i] = 1;  // expanded: one value for all
      }
      const at::Tensor own = tensor.as_strided(at::IntArrayRef(numbers, dim), tensor.strides());
      own.copy_(filled(at::empty(own.sizes(), dtype)));
    }
    delete[] numbers;
    tensor._set_conj(conj);
    tensor._set_neg(neg);
    tensor.set_requires_grad(requires_grad);
    return tensor;
  }
#endif
};

struct Writer {
  File manifest{"out.txt", "w"}, data{"out.bin", "wb"};
  // With no buffer, the system reads the tensor's memory, and reports a bad address with no crash.
  Writer() { std::setvbuf(data.handle, nullptr, _IONBF, 0); }
  ~Writer() { File::require(!std::fflush(manifest.handle)); }

  template <class T>
  void add(const T& value) {
    FILE* const file = manifest.handle;
    if constexpr (std::is_same_v<T, bool>) {
      std::fprintf(file, "bool %d\n", value);
    } else if constexpr (std::is_integral_v<T>) {
      std::fprintf(file, "int %s\n", std::to_string(value).c_str());
    } else if constexpr (std::is_floating_point_v<T>) {
      std::fprintf(file, "float %a\n", double(value));
    } else if constexpr (requires { add_own(value); }) {
      add_own(value);
    } else if constexpr (requires { std::string(value); }) {
      std::fputs("str x", file);
      for (unsigned char byte : std::string(value)) std::fprintf(file, "%02x", byte);
      std::fputc('\n', file);
    } else if constexpr (requires { value.begin()->second; typename T::mapped_type; }) {
      std::fprintf(file, "dict %zu\n", value.size());
      for (const auto& item : value) add(item.first), add(item.second);
    } else if constexpr (requires { value.begin()->key(); }) {  // as named_parameters() gives
      std::fprintf(file, "dict %zu\n", value.size());
      for (const auto& item : value) add(item.key()), add(item.value());
    } else if constexpr (requires { value.begin(), value.size(); }) {
      std::fprintf(file, "list %zu\n", value.size());
      for (const auto& item : value) add(item);
    } else {
      static_assert(!sizeof(T), "a tensor, number, string, dtype or device, or a vector or map of those");
    }
  }

  void add_own() = delete;
#ifdef TENSORTRAIL_TENSORS
  std::vector<at::Tensor> stored;

  template <class T> requires std::is_same_v<T, at::Device>  // and not a string that converts to one
  void add_own(T device) { std::fprintf(manifest.handle, "device %s\n", device.str().c_str()); }
  void add_own(caffe2::TypeMeta dtype) { add_own(dtype.toScalarType()); }
  void add_own(at::ScalarType dtype) {
    std::fprintf(manifest.handle, "dtype %s\n", std::string(c10::getDtypeNames(dtype).first).c_str());
  }
  void add_own(const at::Tensor& tensor) {
    if (const char* kind = unsupported(tensor)) {
      std::fprintf(manifest.handle, "refused %s\n", kind);
      return;
    }
    const c10::Storage& storage = tensor.storage();
    size_t index = 0;
    while (index < stored.size() && !stored[index].is_alias_of(tensor)) ++index;
    if (index == stored.size()) {
      stored.push_back(tensor);
      if (!tensor.is_meta() && storage.nbytes()) {
        const auto options = at::device(tensor.device()).dtype(at::kByte);
        const at::Tensor bytes = at::empty({0}, options).set_(storage).cpu();
        if (!std::fwrite(bytes.data_ptr(), storage.nbytes(), 1, data.handle)) {
          File::require(errno == EFAULT);
          std::fputs("dangling\n", manifest.handle);
          return;
        }
      }
    }
    const std::string dtype(c10::getDtypeNames(tensor.scalar_type()).first);
    std::fprintf(manifest.handle, "tensor %zu %zu %s %s %d %d %d %lld %lld", index, storage.nbytes(),
                 tensor.device().str().c_str(), dtype.c_str(), tensor.requires_grad(), tensor.is_conj(),
                 tensor.is_neg(), (long long)tensor.storage_offset(), (long long)tensor.dim());
    for (long long size : tensor.sizes()) std::fprintf(manifest.handle, " %lld", size);
    for (long long stride : tensor.strides()) std::fprintf(manifest.handle, " %lld", stride);
    std::fputc('\n', manifest.handle);
  }

  static const char* unsupported(const at::Tensor& tensor) {
    if (!tensor.defined()) return "undefined";
    if (tensor.is_nested()) return "nested";
    if (tensor.is_quantized()) return "quantized";
    switch (tensor.layout()) {
      case at::kStrided: return nullptr;
      case at::kSparse: return "sparse_coo";
      case at::kSparseCsr: return "sparse_csr";
      case at::kSparseCsc: return "sparse_csc";
      case at::kSparseBsr: return "sparse_bsr";
      case at::kSparseBsc: return "sparse_bsc";
      case at::kMkldnn: return "mkldnn";
      default: return "jagged";
    }
  }
#endif
};

}  // namespace tensortrail_transfer
