// Prints a cell's last expression: `Display(), value;`. It names no type of torch's, so it needs none.
#pragma once
#pragma GCC system_header

#include <iostream>
#include <type_traits>
#include <utility>

namespace tensortrail {

constexpr long most_elements = 200;

template <class Tensor>
void summarise(const Tensor& tensor) {
  std::cout << "tensor of sizes " << tensor.sizes() << ", " << tensor.dtype() << ", on " << tensor.device();
  if (tensor.is_meta() || tensor.layout() != decltype(tensor.layout())::Strided || tensor.is_quantized()) return;
  const auto flat = tensor.detach().cpu().flatten();
  for (long i : {0, 1, 2, -3, -2, -1}) {
    std::cout << (i == 0 ? "\n" : i == -3 ? ", ..., " : ", ") << flat[i].item();
  }
  if (tensor.is_complex()) return;
  const auto values = flat.to(decltype(flat.scalar_type())::Double);
  std::cout << "\nmin " << values.min().item() << ", mean " << values.mean().item() << ", max " << values.max().item();
}

template <class T>
void display(const T& value) {
  if constexpr (requires { value.defined(), value.storage_offset(); }) {
    if (value.defined() && (value.numel() > most_elements || value.is_meta())) summarise(value);
    else std::cout << value;
  } else if constexpr (std::is_same_v<T, bool>) {
    std::cout << (value ? "true" : "false");
  } else if constexpr (std::is_same_v<T, signed char> || std::is_same_v<T, unsigned char>) {
    std::cout << int(value);
  } else if constexpr (requires { value.has_value(), *value; }) {
    if (value) display(*value);
    else std::cout << "nullopt";
  } else if constexpr (requires { value.substr(0); } || std::is_convertible_v<T, const char*>) {
    std::cout << value;
  } else if constexpr (requires { value.key(), value.value(); }) {
    display(value.key()), std::cout << ": ", display(value.value());
  } else if constexpr (requires { std::begin(value); requires !requires { value.native(); }; }) {
    long count = 0;
    std::cout << "[";
    for (const auto& item : value) {
      if (count++ < most_elements) std::cout << (count > 1 ? ", " : ""), display(item);
    }
    if (count > most_elements) std::cout << ", ... " << count << " in all";
    std::cout << "]";
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::cout << "(";
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((std::cout << (I ? ", " : ""), display(get<I>(value))), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
    std::cout << ")";
  } else if constexpr (requires { std::cout << value; }) {
    std::cout << value;
  } else {
    static_assert(!sizeof(T), "this value cannot be displayed: end the line with a semicolon");
  }
}

struct Display {
  template <class T>
  Display operator,(const T& value) const {
    if constexpr (!std::is_base_of_v<std::ios_base, T>) {  // `std::cout << x` has printed already
      display(value);
      std::cout << "\n";
    }
    return {};
  }
};

}  // namespace tensortrail
