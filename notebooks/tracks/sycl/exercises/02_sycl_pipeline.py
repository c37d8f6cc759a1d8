import torch

from tensortrail.exercises import Exercise, Mistake, Wrong


def watch_the_memory(adopt, n):
    count, wraps, allocated_in_use, allocated_after, waited = adopt(n)
    if count != n:
        raise Mistake(f"The tensor has {count} elements; it should have {n}.")
    if not wraps:
        raise Mistake("The tensor's data is not at `data`, so it is a copy.")
    if not allocated_in_use:
        raise Mistake("The memory was freed while the tensor was still in use.")
    if allocated_after:
        raise Mistake("The tensor has gone, but its memory is still allocated.")
    if not waited:
        raise Mistake("The memory was freed while the queue still had work, which may use it.")


def watch_the_field(total, n):
    result, freed = total(n)
    if result != (expected := n * (n + 1) / 2):
        raise Mistake(f"The total is {result:g}; it should be {expected:g}. Was the field ready?")
    if not freed:
        raise Mistake("The total is right, but the field is still allocated.")


def source_slot(slot, pixels):
    return torch.arange(3 * pixels).reshape(pixels, 3).t().flatten()[slot].item()


EXERCISES = [
    Exercise(
        name="adopt",
        cpp=True,
        cases=lambda: [(4,), (100_000,)],
        use=watch_the_memory,
        hints=[
            "The deleter runs long after `adopt` has returned. Capture the queue by value.",
            "It starts `[queue](void* pointer) mutable {`, and `device` can be the options.",
        ],
        reasoning="""
            The storage calls the deleter when its last tensor or view goes, wherever that is.
            So the lambda must own a handle on the queue: `[&]` would refer to a variable that
            died when `adopt` returned. On an XPU, torch's kernels are on the same queue, so the
            wait also covers any of them that are still reading.
        """,
        wrong=[
            Wrong("return torch::from_blob(data, {n}, device);", "still allocated"),
            Wrong(
                """
                auto release = [queue](void* pointer) { sycl::free(pointer, queue); };
                return torch::from_blob(data, {n}, release, device);
                """,
                "the queue still had work",
            ),
        ],
    ),
    Exercise(
        name="source_slot",
        cases=lambda: [(slot, pixels) for pixels in (2, 4) for slot in range(3 * pixels)],
        reference=source_slot,
        hints=[
            "First turn `slot` into a colour and a pixel. Each plane is `pixels` slots long.",
            "In the interleaved frame, each pixel takes three slots, and its colours follow on.",
        ],
        reasoning="""
            Divide by one layout's strides to get the index, then multiply by the other's to get
            the slot. The planar strides are `pixels` for a colour and 1 for a pixel, and the
            interleaved ones are 1 and 3. The frame's height and width never matter.
        """,
        wrong=[
            Wrong("return slot % 3 * pixels + slot // 3", "is 2; it should be 3"),
            Wrong("return slot // pixels * 3 + slot % pixels", "is 1; it should be 3"),
        ],
    ),
    Exercise(
        name="fetch",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [
            (torch.tensor([[1.0, 2.0, 3.0, 4.0]]),),
            (torch.arange(6.0).reshape(2, 3).t(),),
            (torch.randn(3, 1000)[1:],),
        ],
        reference=lambda scores: scores.flatten().tolist(),
        reminder="`memcpy` converts nothing, and follows the storage's order, not the tensor's.",
        hints=[
            "Ask the tensor for its `numel()` and `nbytes()`, and copy into a vector of floats.",
            "`std::vector<double>(floats.begin(), floats.end())` converts each element.",
            "A copy of bytes follows the storage's order. Which call makes that the tensor's?",
        ],
        reasoning="""
            `memcpy` cannot convert, so the floats are fetched as floats, and the vector's
            constructor widens them. The result of `contiguous()` has a name, which keeps it
            alive until the copy is done. Letting torch do all of it, with
            `scores.cpu().to(torch::kFloat64).contiguous()`, is right too.
        """,
        wrong=[
            Wrong(
                """
                std::vector<double> all(scores.numel());
                queue.memcpy(all.data(), scores.data_ptr(), scores.nbytes()).wait();
                return all;
                """,
                "Item 0 of the result is 2.0000004",
            ),
            Wrong(
                """
                std::vector<float> floats(scores.numel());
                queue.memcpy(floats.data(), scores.data_ptr(), scores.nbytes()).wait();
                return {floats.begin(), floats.end()};
                """,
                "Item 1 of the result is 1.0; it should be 3.0",
            ),
        ],
    ),
    Exercise(
        name="total",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [(4,), (100,)],
        use=watch_the_field,
        hints=[
            "`solve` returns an event, and the buggy version throws it away.",
            "Free the field once the sum is on the host, or let `device_array<float>` own it.",
        ],
        reasoning="""
            Waiting on the solver's event holds the host back, so torch is given its work only
            when the field is ready. The other direction matters too: torch must be done before
            the field is freed. Here `item` sees to that, as it waits for the sum. To spare the
            host its wait on an XPU, pass the event to `ext_oneapi_submit_barrier` on torch's queue.
        """,
        wrong=[
            Wrong(
                """
                auto field = device_array<float>(n, solver.queue);
                solver.solve(field.get(), n);
                queue_for(device).wait();
                return torch::from_blob(field.get(), {n}, device).sum().item<float>();
                """,
                "The total is 0; it should be 10",
            ),
            Wrong(
                """
                float* field = sycl::malloc_device<float>(n, solver.queue);
                solver.solve(field, n).wait();
                return torch::from_blob(field, {n}, device).sum().item<float>();
                """,
                "still allocated",
            ),
        ],
    ),
]
