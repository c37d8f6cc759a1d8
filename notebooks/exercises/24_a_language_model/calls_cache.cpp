#include <torch/torch.h>

#include "answer.h"
#include "on_device.h"

// Appends each tensor in turn, and gives what each call returned, or None where it was rejected.
int main(int, char** argv) {
  trial::serve(argv[1], [](const kit::Values& given) -> c10::IValue {
    const torch::Tensor example = given[1].toTensor();
    const int64_t capacity = given[0].toInt();
    Cache cache(example.size(1), capacity, example.size(3), example.options());
    const size_t bytes_a_token = example.nbytes() / example.size(2);
    torch::Tensor first;
    kit::Values results;
    for (size_t i = 1; i < given.size(); ++i) {
      const torch::Tensor fresh = given[i].toTensor();
      try {
        const auto all = trial::watch({fresh}, [&] { return cache.append(fresh); });
        if (!first.defined()) first = all;
        kit::insist(all.is_alias_of(first) && !all.is_alias_of(fresh) &&
                        all.storage().nbytes() >= bytes_a_token * capacity,
                    "append returned other memory than the cache's. The constructor should "
                    "allocate all the room, and append should return a view of that.");
        results.push_back(all.clone().cpu());
      } catch (const c10::ValueError&) {
        results.emplace_back();
      }
    }
    return kit::tuple_of(results);
  });
}
