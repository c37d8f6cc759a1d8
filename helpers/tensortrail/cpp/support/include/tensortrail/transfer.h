// The C++ half of --in and --out. transfer.py describes the files.
// It uses C's stdio and few templates, because it is compiled with each cell that needs it.
#pragma once
#pragma GCC system_header

#include <cstdio>
#include <cstdlib>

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
    std::perror("Cannot pass tensors to or from Python");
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

// Reads the tensors in the order they were named.
template <int Count>
struct Reader {
  File manifest{"in.txt", "r"}, data{"in.bin", "rb"};
  at::Tensor storages[Count];
  int remaining = Count;

  at::Tensor next() {
    at::Tensor& bytes = storages[manifest.number()];
    const int64_t nbytes = manifest.number();
    const at::Device device(manifest.word());
    if (!bytes.defined()) {
      bytes = at::empty({nbytes}, at::device(device.is_meta() ? at::kMeta : at::kCPU).dtype(at::kByte));
      if (!device.is_meta() && nbytes) File::require(std::fread(bytes.data_ptr(), nbytes, 1, data.handle));
      bytes = bytes.to(device);
    }
    const std::string name = manifest.word();
    int8_t dtype = 0;
    while (c10::getDtypeNames(at::ScalarType(dtype)).first != name) ++dtype;
    const bool requires_grad = manifest.number(), conj = manifest.number(), neg = manifest.number();
    const int64_t offset = manifest.number();
    const size_t dim = manifest.number();
    int64_t* numbers = new int64_t[2 * dim];
    for (size_t i = 0; i < 2 * dim; ++i) numbers[i] = manifest.number();

    at::Tensor tensor = at::empty({0}, bytes.options().dtype(at::ScalarType(dtype)));
    tensor.set_(bytes.storage(), offset, at::IntArrayRef(numbers, dim), at::IntArrayRef(numbers + dim, dim));
    delete[] numbers;
    tensor._set_conj(conj);
    tensor._set_neg(neg);
    tensor.set_requires_grad(requires_grad);
    if (--remaining == 0) {
      for (auto& each : storages) each.reset();  // the cell's tensors are the only owners
    }
    return tensor;
  }
};

template <int Count>
struct Writer {
  File manifest{"out.txt", "w"}, data{"out.bin", "wb"};
  c10::Storage storages[Count];
  int stored = 0;

  void add(const at::Tensor& tensor) {
    if (const char* kind = unsupported(tensor)) {
      std::fprintf(manifest.handle, "refused %s\n", kind);
      return;
    }
    const c10::Storage& storage = tensor.storage();
    int index = 0;
    while (index < stored && !storages[index].is_alias_of(storage)) ++index;
    if (index == stored) {
      storages[stored++] = storage;
      if (!tensor.is_meta() && storage.nbytes()) {
        const auto options = at::device(tensor.device()).dtype(at::kByte);
        const at::Tensor bytes = at::empty({0}, options).set_(storage).cpu();
        File::require(std::fwrite(bytes.data_ptr(), storage.nbytes(), 1, data.handle));
      }
    }
    const std::string dtype(c10::getDtypeNames(tensor.scalar_type()).first);
    std::fprintf(manifest.handle, "%d %zu %s %s %d %d %d %lld %lld", index, storage.nbytes(),
                 tensor.device().str().c_str(), dtype.c_str(), tensor.requires_grad(), tensor.is_conj(),
                 tensor.is_neg(), (long long)tensor.storage_offset(), (long long)tensor.dim());
    for (long long size : tensor.sizes()) std::fprintf(manifest.handle, " %lld", size);
    for (long long stride : tensor.strides()) std::fprintf(manifest.handle, " %lld", stride);
    File::require(std::fputc('\n', manifest.handle) != EOF && !std::fflush(data.handle) &&
                  !std::fflush(manifest.handle));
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
};

}  // namespace tensortrail_transfer
