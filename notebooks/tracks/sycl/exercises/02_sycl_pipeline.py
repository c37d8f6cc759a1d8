import math
import re
import runpy
from pathlib import Path

import torch

from tensortrail import CompileError, open_photo
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, executable, same

TRIALS = runpy.run_path(str(Path(__file__).with_name("trials.py")))
FREE = r"\bfree\s*\("
MODEL = Path("out/resnet50.pt")
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def comes_first(pattern, other, code):
    """Whether the code has `pattern`, with no `other` above it."""
    found = re.search(pattern, code)
    return bool(found) and not re.search(other, code[: found.start()])


def watch_the_memory(adopt, n):
    code = TRIALS["code_of"](adopt)
    if re.search(r"\[\s*&\s*\]|[\[,]\s*&\s*(queue|data)\s*[\],]", code):
        raise Mistake("The deleter runs after `adopt` has returned, so it must capture by value.")
    # A notebook from the first release has its own test, which does not report on the device.
    count, wraps, allocated_in_use, allocated_after, waited, *passed_device = adopt(n)
    if count != n:
        raise Mistake(f"The tensor has {count} elements; it should have {n}.")
    if not wraps:
        raise Mistake("The tensor's data is not at `data`, so it is a copy.")
    if not allocated_in_use:
        raise Mistake("The memory was freed while the tensor was still in use.")
    if allocated_after:
        raise Mistake("The tensor has gone, but its memory is still allocated.")
    if not waited or comes_first(FREE, "wait", code):
        raise Mistake("The memory was freed while the queue still had work, which may use it.")
    if not all(passed_device):
        raise Mistake(
            "`from_blob` was not given `device`. On an XPU, this would be a CPU tensor over a "
            "GPU's memory."
        )


def watch_the_field(total, n):
    result, freed = total(n)
    if not math.isclose(result, expected := n * (n + 1) / 2, rel_tol=1e-5):
        raise Mistake(f"The total is {result:g}; it should be {expected:g}. Was the field ready?")
    if not freed:
        raise Mistake("The total is right, but the field is still allocated.")
    code = TRIALS["code_of"](total)
    if "before_torch_reads" in code and not re.search("wait|lend_to_torch", code):
        raise Mistake(
            "before_torch_reads is for torch's own queue, and does nothing on an XPU. There, torch "
            "would read the field before the solver has finished."
        )
    if comes_first(FREE, r"item|cpu\s*\(|kCPU|synchronize|(?s:sum.*wait)", code):
        raise Mistake("On an XPU, the sum is only queued. Get its value before you free the field.")


def fetches(fetch, scores):
    same(fetch(scores), scores.flatten().tolist())
    code, converts = TRIALS["code_of"](fetch), r"\.to\(\s*\w+::k(Float64|Double)"
    if comes_first(converts, r"\bcpu\s*\(|kCPU|memcpy|copy", code):
        raise Mistake("It converts on the device, and some GPUs have no doubles.")


def source_slot(slot, pixels):
    return torch.arange(3 * pixels).reshape(pixels, 3).t().flatten()[slot].item()


def camera_frame():
    """The portrait as 224 rows of 768 bytes: blue, green and red, and then padding."""
    from torchvision.transforms.v2 import functional as F

    resized = F.resize(open_photo(), 235, interpolation=F.InterpolationMode.BICUBIC)
    pixels = F.pil_to_tensor(F.center_crop(resized, 224)).flip(0).permute(1, 2, 0)
    return torch.nn.functional.pad(pixels.flatten(1), [0, 96], value=128)


def prepare(folder, kernel, header):
    if not MODEL.exists():
        raise Mistake(f"There is no {MODEL}. Run the cell near the top that saves it.")
    # The header is the start of the program, so that an error quotes its line as the cell has it.
    text = header.read_text("utf-8") + '#include "camera_trial.h"\n'
    text += "int main(int, char** argv) { trial::run(argv); }\n"
    folders = [f"-I{TRIALS['PROJECTS'] / name}" for name in ("sycl_pipeline", "sycl_exercises")]
    try:
        program = executable(text, [*folders, str(kernel)])
    except CompileError as error:
        if "camera_trial.h" in error.brief and "classify" in error.brief:
            raise Mistake(
                f"{header.name} has no function classify with the parameters that are given."
            ) from None
        if error.brief.startswith("line "):
            raise Mistake(f"In {header.name}, {error.brief}") from None
        raise
    camera_frame().numpy().tofile(folder / "frame.u8")
    return [program, MODEL, folder]


TRIAL = TRIALS["Trial"](prepare)


def what_the_model_saw(kernel, header):
    from matplotlib import pyplot
    from torchvision.models import ResNet50_Weights

    planes = torch.from_numpy(TRIAL.made["input"]).view(3, 224, 224)
    seen = planes.permute(1, 2, 0) * torch.tensor(DEVIATION) + torch.tensor(MEAN)
    best = torch.from_numpy(TRIAL.made["scores"]).nan_to_num(-999).softmax(0).topk(3)
    names = [ResNet50_Weights.DEFAULT.meta["categories"][index] for index in best.indices]
    _, (left, middle, right) = pyplot.subplots(1, 3, figsize=(8.5, 2.6), layout="tight")
    left.imshow(camera_frame().view(224, -1, 3))
    left.set(title="the frame, drawn as if RGB", xticks=[], yticks=[])
    middle.imshow(seen.nan_to_num().clamp(0, 1))
    middle.set(title="what the model got", xticks=[], yticks=[])
    right.barh(names[::-1], best.values.flip(0))
    right.set(title="your scores", xlabel="probability", xlim=(0, 1))
    return (
        "The camera's frame, with a blue face and grey padding; the image that your pipeline gave "
        f"the model; and the three best classes in your scores. The best is {names[0]}."
    )


INTERLEAVED = [
    """
void scale(sycl::queue& queue, Frame frame, float* out) {
  queue.parallel_for(frame.height * frame.width * 3, [=](sycl::id<1> i) {
    const float mean[] = {0.485f, 0.456f, 0.406f}, deviation[] = {0.229f, 0.224f, 0.225f};
    const size_t colour = i[0] % 3, pixel = i[0] / 3;
    const size_t start = pixel / frame.width * frame.pitch + pixel % frame.width * 3;
    out[i] = (frame.bytes[start + 2 - colour] / 255.0f - mean[colour]) / deviation[colour];
  });
}
""",
    """
void scale(sycl::queue& queue, Frame frame, float* out);

inline void classify(sycl::queue& queue, torch::Device device, const Model& model, Frame frame,
                     float* scores, int64_t classes) {
  torch::NoGradGuard no_grad;
  auto bytes = device_array<uint8_t>(frame.height * frame.pitch, queue);
  auto floats = device_array<float>(frame.height * frame.width * 3, queue);
  queue.copy(frame.bytes, bytes.get(), frame.height * frame.pitch);
  frame.bytes = bytes.get();
  scale(queue, frame, floats.get());
  auto lent = lend_to_torch(queue, device);
  auto pixels = torch::from_blob(floats.get(), {1, frame.height, frame.width, 3}, device);
  auto output = model(pixels.permute({0, 3, 1, 2}));
  TORCH_CHECK(output.numel() == classes && output.dtype() == torch::kFloat32, "other scores");
  torch::from_blob(scores, output.sizes(), device).copy_(output);
  queue.wait_and_throw();
}
""",
]
PLANES = "auto planes = device_array<float>(3 * frame.height * frame.width, queue);"
FREED_BY_HAND = {
    PLANES: "struct { float* p; float* get() { return p; } } planes{"
    "sycl::malloc_device<float>(3 * frame.height * frame.width, queue)};",
    ".wait_and_throw();": ".wait_and_throw();\n  sycl::free(planes.get(), queue);",
}
UNWRITTEN = (
    "The check puts NaN in new device memory, and 255 in the host's frame once it has been sent. "
    "So a red of 2.249, which is 255 scaled, can mean that your kernel read the host's frame."
)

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
            Wrong({"release, device)": "release)"}, "was not given `device`"),
            Wrong({"release, device)": "release).to(device)"}, "was not given `device`"),
            Wrong("return torch::from_blob(data, {n}, device);", "still allocated"),
            Wrong(
                """
                auto release = [queue](void* pointer) { sycl::free(pointer, queue); };
                return torch::from_blob(data, {n}, release, device);
                """,
                "the queue still had work",
            ),
            Wrong(
                {
                    "queue.wait(); sycl::free(pointer, queue);": (
                        "sycl::free(pointer, queue); queue.wait();"
                    )
                },
                "the queue still had work",
            ),
            Wrong({"[queue]": "[&queue]"}, "capture by value"),
        ],
        also_right=[
            """
            std::shared_ptr<float> owner(data, [queue](float* pointer) mutable {
              queue.wait();
              sycl::free(pointer, queue);
            });
            return torch::from_blob(data, {n}, [owner](void*) {}, torch::device(device));
            """
        ],
    ),
    Exercise(
        name="total",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [(4,), (70_000,)],
        use=watch_the_field,
        hints=[
            "`solve` returns an event, and the buggy version throws it away.",
            "Free the field once the sum is on the host, or let `device_array<float>` own it.",
        ],
        reasoning="""
            Waiting on the solver's event holds the host back, so torch is given its work only
            when the field is ready. The other direction matters too: torch must be done before
            the field is freed. Here `item` does that, as it waits for the sum. With
            `lend_to_torch`, the host does not wait for the solver on an XPU, but only for the sum.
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
            Wrong(
                {"n).wait();": "n);\n  before_torch_reads(solver.queue, device);"},
                "does nothing on an XPU",
            ),
            Wrong(
                """
                float* field = sycl::malloc_device<float>(n, solver.queue);
                solver.solve(field, n).wait();
                auto sum = torch::from_blob(field, {n}, device).sum();
                sycl::free(field, solver.queue);
                return sum.item<float>();
                """,
                "before you free the field",
            ),
        ],
        also_right=[
            """
            auto field = device_array<float>(n, solver.queue);
            solver.solve(field.get(), n);
            auto lent = lend_to_torch(solver.queue, device);
            return torch::from_blob(field.get(), {n}, device).sum().item<float>();
            """
        ],
    ),
    Exercise(
        name="source_slot",
        cases=lambda: [(slot, pixels) for pixels in (2, 4, 1, 5) for slot in range(3 * pixels)],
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
            (torch.randn(6)[::2],),
            (torch.tensor(0.5),),
        ],
        use=fetches,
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
            Wrong({"scores.contiguous()": "scores.flatten()"}, "Item 1 of the result"),
            Wrong(
                """
                auto dense = scores.to(torch::kFloat64).contiguous();
                std::vector<double> all(dense.numel());
                queue.memcpy(all.data(), dense.data_ptr(), dense.nbytes()).wait();
                return all;
                """,
                "converts on the device",
            ),
        ],
    ),
    Exercise(
        name="camera",
        cpp=True,
        takes=["file", "file"],
        stages=[
            Stage("The planes", use=TRIAL.passes(0, UNWRITTEN)),
            Stage(
                "Padded rows",
                use=TRIAL.passes(1),
                reminder="A row of the frame is `pitch` bytes long. The planes have no padding.",
            ),
            Stage(
                "The scores",
                use=TRIAL.passes(2),
                reminder="A score that was never written is -999.",
            ),
            Stage("No copy", use=TRIAL.passes(3)),
            Stage(
                "A busy queue",
                use=TRIAL.passes(4),
                reminder="On the CPU, torch does not wait for the queue, to read or to free.",
            ),
            Stage(
                "No leak",
                use=TRIAL.passes(5),
                reminder="An exception skips the rest of a function, but it runs destructors.",
            ),
            Stage("ResNet-50", use=TRIAL.passes(6)),
        ],
        picture=what_the_model_saw,
        hints=[
            "Start from the cell that ran ResNet-50, and from `normalise.sycl`. Give your kernel's "
            "function a name, and declare it again at the top of `camera.h`.",
            "Run the kernel over a `sycl::range<2>(height, width)`. The pixel at a row and a "
            "column starts at byte `row * pitch + column * 3`, and its red is two bytes further.",
            "A kernel can capture a `Frame`, which is only a pointer and numbers. But "
            "`frame.bytes` points into the host's memory. Give it the pointer to your copy.",
            "Keep `model(input).contiguous()` in a variable. Test its `numel()`, take its "
            "`data_ptr<float>()`, copy from there to `scores`, and wait for that copy.",
        ],
        reasoning="""
            The frame crosses to the device once, as bytes, and with its padding, so that one
            `memcpy` is enough. The kernel then removes the padding, reorders the colours and
            scales them in one pass. `from_blob` only wraps the result.

            The queue is in order, so our own steps need no events. The two waits are for torch
            on the CPU: it must not read the planes early, and it must not free `output` before
            the copy has read it. The owners wait too, but too late for `output`: variables are
            destroyed in reverse order, so it goes first. Since they do wait and free, on an
            exception too, no line of `classify` has to.

            `data_ptr<float>()` refuses any other dtype. Another right design leaves the floats
            interleaved, and lets `permute` describe them to the model, which is the layout that
            torch calls channels-last. For a video, allocate the two blocks once, and use them
            for every frame.
        """,
        wrong=[
            Wrong({"before_torch_reads(queue, device);": ""}, "The copy of the frame is late"),
            Wrong({"pixel[2 - colour]": "pixel[colour]"}, "Red and blue have changed places"),
            Wrong({"at[0] * frame.pitch": "at[0] * frame.width * 3"}, "with a pitch of 4"),
            Wrong({"frame.bytes = bytes.get();": ""}, "the model's input has 2.24891"),
            Wrong({"c10::InferenceMode guard;": ""}, "gradients on"),
            Wrong({"(input).contiguous()": "(input)"}, "output is transposed"),
            Wrong({"output.numel() == classes": "true"}, "past the end of scores"),
            Wrong({"model(input)": "model(input.clone())"}, "Is it a copy?"),
            Wrong({"frame.width}, device)": "frame.width})"}, "Tell from_blob the device"),
            Wrong({".wait_and_throw();": ";"}, "output was freed while a copy was queued"),
            Wrong(FREED_BY_HAND, "The model throws an exception"),
        ],
        also_right=[INTERLEAVED],
    ),
]
