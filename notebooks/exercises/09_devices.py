import contextlib

import torch

from tensortrail import device
from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, same, same_settings


@contextlib.contextmanager
def a_plain_sim(devices=1):
    """Whatever settings the learner's own process has."""
    device("sim")
    with torch.sim.configure(devices=devices, memory=10**9), same_settings():
        yield


def vectors_and_devices():
    for where in ("cpu", "sim:0", "sim:1"):
        for values in ([1.0, 2.0, 3.0], [-0.3], []):
            yield values, where


def on_the_device(squares, values, where):
    with a_plain_sim(devices=2), torch.sim.timeline() as timeline:
        result = squares(values, torch.device(where))
    same(result, torch.tensor(values).square().tolist())
    if where == "cpu" or not values:
        return
    work = [span for span in timeline if span.lane != "host"]
    if not work:
        raise Mistake("Nothing was sent to sim. Compute the squares on `device`.")
    if not (lanes := {span.lane for span in work if span.name.startswith(("pow", "mul"))}):
        raise Mistake("The numbers went to sim and back, but they were squared on the host.")
    if not all(lane.startswith(where) for lane in lanes):
        raise Mistake(f"They were squared on another sim than {where}. Keep the device's index.")


def tensors_to_upload():
    others = [torch.float32, torch.bfloat16, torch.int32, torch.bool, torch.complex64]
    for dtype in [torch.float64, torch.float16, torch.int64, *others]:
        for has_fp64 in (True, False):
            yield torch.tensor([0.1, 2.0]).to(dtype), "sim:0", has_fp64
    yield torch.tensor(0.1, dtype=torch.float64), "sim:1", True
    yield torch.ones(0, 2, dtype=torch.float64), "sim:1", False


def on_such_a_device(upload, t, where, has_fp64):
    with a_plain_sim(devices=2), torch.sim.configure(fp64=has_fp64):
        result = upload(t, torch.device(where), has_fp64)
        if not torch.is_tensor(result):
            return result
        if result.device != torch.device(where):
            raise Mistake(f"The result is on {result.device}. It should be on {where}.")
        return result.cpu()


def on_a_pretend_device(seconds_for, each, already_queued):
    now, queued, calls = 100.0, already_queued, 0

    def run():
        nonlocal queued, calls
        queued += each if calls else 50 * each
        calls += 1

    def synchronize():
        nonlocal now, queued
        now, queued = now + queued, 0.0

    return {f"For work of {each} s, the result": seconds_for(run, synchronize, lambda: now)}


def seconds_for(run, synchronize, clock):
    times = [(run(), synchronize(), clock())[-1] for _ in range(2)]
    return times[1] - times[0]


def record_halves(sine_plus_cosine):
    with a_plain_sim():
        x = torch.linspace(0, 6, 500_000).to("sim")
        with torch.sim.timeline() as timeline:
            result = sine_plus_cosine(x.neg(), torch.sim.current_stream(), torch.sim.Stream())
        return timeline, result, -x.cpu()


def splits_and_joins(sine_plus_cosine):
    timeline, result, x = record_halves(sine_plus_cosine)
    same(result.cpu() if torch.is_tensor(result) else result, x.sin() + x.cos(), "The result")
    if any(span.name == "wait" for span in timeline):
        raise Mistake("The host waited. Make a stream wait for an event, and do not synchronize.")
    work = {span.name: span for span in timeline if span.lane != "host"}
    if not {"sin", "cos"} <= set(work):
        raise Mistake("Compute it with sin() and cos().")
    if work["sin"].lane == work["cos"].lane:
        raise Mistake("The sine and the cosine ran on the same stream.")
    if work["cos"].lane != work["neg"].lane:
        raise Mistake("The cosine should run on `current`, and the sine on `side`.")
    if work["sin"].end <= work["cos"].start or work["cos"].end <= work["sin"].start:
        raise Mistake(
            "One half waited for the other. Record the first event before you queue the cosine, "
            "and make `current` wait only after that."
        )


def record_pipeline(run_all, rows, where="sim", dtype=torch.float32):
    """Run it on batches of those lengths. Small whole numbers keep the results exact."""
    batches = [torch.randint(-3, 4, (count, 250)).to(dtype) for count in rows]
    layer = torch.randint(-3, 4, (250, 250)).float()
    on_device = layer.to(where)

    def model(x):
        if not x.is_sim:
            raise Mistake(f"The model was given a batch on {x.device}. Upload it first.")
        if x.dtype != dtype:
            raise Mistake(f"A batch of {dtype} reached the model as {x.dtype}.")
        return (x.float() @ on_device).relu().sum(1)

    with torch.sim.timeline() as timeline:
        results = run_all(batches, torch.device(where), model)
    return timeline, results, [(batch.float() @ layer).relu().sum(1) for batch in batches]


def checked_timeline(run_all, rows, where="sim", dtype=torch.float32):
    timeline, results, expected = record_pipeline(run_all, rows, where, dtype)
    tensors = [each for each in results or [] if torch.is_tensor(each) and each.is_cpu]
    early = [each.clone() for each in tensors]
    torch.sim.synchronize(where)
    if not all(map(torch.equal, early, tensors)):
        raise Mistake(
            "A result had not arrived when the function returned. Before you return, the host "
            f"must wait for the stream that copies the results from {where}."
        )
    same(results, expected, "The result")
    return timeline


def gives_right_results(run_all, rows):
    with a_plain_sim():
        for dtype in (torch.float32, torch.int64):
            checked_timeline(run_all, rows, dtype=dtype)


def lanes(timeline, name):
    return {span.lane for span in timeline if span.name == name and span.lane != "host"}


def uploads_apart(run_all, rows):
    with a_plain_sim():
        timeline = checked_timeline(run_all, rows)
    if lanes(timeline, "upload") & lanes(timeline, "mm"):
        raise Mistake("The uploads and the model share a stream, so they can only take turns.")


def leaves_no_gaps(run_all, rows):
    with a_plain_sim():
        timeline = checked_timeline(run_all, rows)
    work = [span for span in timeline if span.lane != "host"]
    uploads = [span.end - span.start for span in work if span.name == "upload"]
    rest = sum(span.end - span.start for span in work if span.name != "upload")
    if (idle := timeline.length - uploads[0] - rest) > min(uploads):
        raise Mistake(
            f"After the first upload, the model stood idle for {idle:.1f} ms. Something holds the "
            "next upload back until the last batch is done. Does the host wait inside the loop, "
            "as .cpu() does?"
        )


def fits_in_memory(run_all, rows):
    with a_plain_sim():
        room = torch.sim.memory_allocated() + 6 * max(rows) * 250 * 4 + 250 * 250 * 4
        with torch.sim.configure(memory=room):
            torch.sim.empty_cache()
            try:
                checked_timeline(run_all, rows)
            except torch.OutOfMemoryError:
                raise Mistake(
                    "The device ran out of memory. Let each batch die once its work is queued."
                ) from None


def works_elsewhere(run_all, rows):
    with a_plain_sim(devices=2), torch.sim.Stream("sim:1") as theirs, torch.sim.device(0):
        own = torch.sim.current_stream(0)
        timeline = checked_timeline(run_all, rows, "sim:1")
        with same_settings(), contextlib.suppress(ZeroDivisionError):  # a model that fails
            run_all([torch.ones(1)], torch.device("sim:1"), lambda x: 1 / 0)
        if torch.sim.current_device() != 0:
            raise Mistake("It left sim:1 as the current device. A guard puts the old one back.")
        if (torch.sim.current_stream(0), torch.sim.current_stream(1)) != (own, theirs):
            raise Mistake("It left another stream current. A guard puts the old one back.")
    if lanes(timeline, "upload") & lanes(timeline, "mm"):
        raise Mistake("On sim:1 the uploads and the model share a stream. Is yours on sim:1 too?")


def draw_pipeline(run_all):
    with a_plain_sim():
        return record_pipeline(run_all, [4000] * 4)[0]


RUN_ALL = """
std::vector<torch::Tensor> run_all(std::vector<torch::Tensor> batches, torch::Device device,
                                   std::function<torch::Tensor(torch::Tensor)> model) {
  c10::DeviceGuard on_device(device);
  c10::impl::VirtualGuardImpl backend(device.type());
  c10::Stream copying = backend.getNewStream(device);
  auto upload = [&](const torch::Tensor& batch) {
    c10::StreamGuard guard(copying);
    return batch.pin_memory().to(device, /*non_blocking=*/true);
  };
  std::vector<torch::Tensor> results;
BODY
  return results;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run_all", &run_all); }
"""
ONE_AHEAD = """\
  torch::Tensor next = batches.empty() ? torch::Tensor() : upload(batches[0]);
  for (size_t i = 0; i < batches.size(); ++i) {
    torch::Tensor x = next;
    copying.synchronize();   // x has arrived
    if (i + 1 < batches.size()) next = upload(batches[i + 1]);
    results.push_back(model(x).cpu());   // this waits, so x is finished with before it dies
  }"""
ALL_AT_FIRST = """\
  std::vector<torch::Tensor> uploaded;
  std::vector<c10::Event> arrived;
  for (const torch::Tensor& batch : batches) {
    uploaded.push_back(upload(batch));
    arrived.emplace_back(device.type()).record(copying);
  }
  for (size_t i = 0; i < batches.size(); ++i) {
    backend.getStream(device).wait(arrived[i]);
    results.push_back(model(uploaded[i]).cpu());
  }"""

EXERCISES = [
    Exercise(
        name="squares",
        cpp=True,
        bug_hunt=True,
        cases=vectors_and_devices,
        use=on_the_device,
        hints=[
            "`values.data()` is host memory, whatever you tell `from_blob`.",
            "`result` is on the device. What must happen before the host reads its pointer?",
        ],
        reasoning="""
            Each crossing needs a real copy: `.to(device)` on the way there, and `.cpu()` on the
            way back. On the CPU both do nothing, which is why CPU tests cannot tell whether
            they are there.
        """,
        wrong=[
            Wrong(
                """
                auto result = torch::from_blob(values.data(), {n}).to(device).square();
                return {result.data_ptr<float>(), result.data_ptr<float>() + n};
                """,
                "SIGSEGV",
            ),
            Wrong(
                """
                auto result = torch::from_blob(values.data(), {n}, device).square().cpu();
                return {result.data_ptr<float>(), result.data_ptr<float>() + n};
                """,
                "not to its memory",
            ),
            Wrong({".to(device)": ""}, "Nothing was sent to sim"),
            Wrong({".square().cpu()": ".cpu().square()"}, "squared on the host"),
            Wrong({".to(device)": ".to(device.type())"}, "Keep the device's index"),
        ],
    ),
    Exercise(
        name="upload",
        cases=tensors_to_upload,
        use=on_such_a_device,
        reference=lambda t, where, has_fp64: (
            t if has_fp64 or t.dtype != torch.float64 else t.float()
        ).to(where),
        hints=[
            "Only one combination of dtype and device needs converting.",
            "The order matters: convert while the tensor is still on the host.",
        ],
        reasoning="""
            Converting on the device would need the very arithmetic that it lacks. Converting
            first also halves the copy. Leave other dtypes alone: int64 indices do not survive
            float32.
        """,
        wrong=[
            Wrong(
                "t = t.to(where)\nreturn t if has_fp64 or t.dtype != torch.float64 else t.float()",
                "This sim has no float64",
            ),
            Wrong("return (t if has_fp64 else t.float()).to(where)", "should have torch.float16"),
            Wrong({"t.to(where)": "t.to(where.type)"}, "It should be on sim:1"),
        ],
    ),
    Exercise(
        name="seconds_for",
        reminder="Here, run() only queues its work, and its first call is 50 times slower.",
        cases=lambda: [(2.0, 0.0), (0.25, 7.0)],
        use=on_a_pretend_device,
        reference=seconds_for,
        hints=[
            "Call `run()` once before you start, and do not time that call.",
            "You need `synchronize()` twice: before each reading of the clock.",
        ],
        reasoning="""
            The second wait makes the clock include your work. The first makes it exclude
            everyone else's, your own warm-up included. For a real measurement, repeat the timed
            part and take the median, as `benchmark` does.
        """,
        wrong=[
            Wrong("run()\nbegin = clock()\nrun()\nreturn clock() - begin", "is 0.0; it should be"),
            Wrong("begin = clock()\nrun()\nsynchronize()\nreturn clock() - begin", "is 100.0;"),
            Wrong(
                "run()\nbegin = clock()\nrun()\nsynchronize()\nreturn clock() - begin", "is 102.0;"
            ),
        ],
    ),
    Exercise(
        name="sine_plus_cosine",
        cpp=True,
        cases=lambda: [()],
        use=splits_and_joins,
        picture=lambda answer: record_halves(answer)[0],
        hints=[
            "A tensor crosses streams twice: `x` goes to `side`, and the sine comes back. Each "
            "crossing needs an event, made with `c10::Event name(x.device().type());`.",
            "In order: record on `current`, and make `side` wait. Compute the sine inside braces "
            "with a `c10::StreamGuard`, into a variable declared outside them. Record on `side`. "
            "Compute the cosine. Only then make `current` wait, and add.",
        ],
        reasoning="""
            An event stands for the work that was queued before it, and a wait holds back only
            the work that is queued after it. So the cosine must come between the first record
            and the second wait.

            `x` needs no `record_stream`, because `current` has waited for the sine before `x`
            can die. The sine's block goes back to `side`, and this function always makes `side`
            wait for `current` before it uses `side` again. If other code shared `side`, you
            would need `sine.record_stream(current)`.
        """,
        wrong=[
            Wrong({"side.wait(x_is_ready);": ""}, "A race between streams: sin"),
            Wrong({"current.wait(sine_is_ready);": ""}, "A race between streams: add"),
            Wrong({"current.wait(sine_is_ready);": "side.synchronize();"}, "The host waited"),
            Wrong(
                {"auto cosine =": "current.wait(sine_is_ready);\nauto cosine ="},
                "One half waited for the other",
            ),
            Wrong("return x.sin() + x.cos();", "on the same stream"),
            Wrong(
                {"sine = x.sin();": "sine = x.cos();", "cosine = x.cos();": "cosine = x.sin();"},
                "should run on `current`",
            ),
        ],
    ),
    Exercise(
        name="run_all",
        cpp=True,
        stages=[
            Stage(
                "right results",
                lambda: [([2],), ([3, 3, 3, 1],), ([],), ([1, 0, 2],)],
                use=gives_right_results,
            ),
            Stage("a stream for uploads", lambda: [([3, 3, 3, 3, 1],)], use=uploads_apart),
            Stage("no gaps", lambda: [([4000] * 5,)], use=leaves_no_gaps),
            Stage("little memory", lambda: [([500] * 20,)], use=fits_in_memory),
            Stage(
                "another device",
                lambda: [([3, 3, 3],)],
                use=works_elsewhere,
                reminder="This stage also gives it a model that throws.",
            ),
        ],
        picture=draw_pipeline,
        hints=[
            "For stage 1, the loop's body is `results.push_back(model(batch.to(device)).cpu());`. "
            "End the cell with a `PYBIND11_MODULE` line, as in the last exercise.",
            "For stage 2, get both streams before the loop, as the lesson's last `%%cpp` cell "
            "does. Inside the loop, do what that cell does for `x`: upload under a guard, record "
            "an event, make the computing stream wait, and call `record_stream`.",
            "For stage 3, look at the red parts of your timeline. `.cpu()` stops the host, so it "
            "cannot queue the next upload. Make that copy `non_blocking`, and wait once, after "
            "the loop.",
            "Stage 4 needs only that no vector keeps the uploaded batches. For stage 5, get every "
            "stream from `device`, and synchronize the stream itself, not the current device.",
        ],
        reasoning="""
            The host never waits inside the loop, so it queues all the work at once, and the
            events keep the two streams in order. Three lines each prevent one race: `wait` for
            the batch's values, `record_stream` for its memory, and the last `synchronize` for
            the results.

            That design lets the uploads run far ahead, so a real allocator reserves more memory
            while it keeps their blocks back. For a list with no end, stay one batch ahead, as
            the other answer does: queue the next upload, and only then wait for this result.
            Because the host has waited before each batch dies, it needs no `record_stream`.

            An answer with no `pin_memory()` passes too. The host then waits for each upload,
            but the model's work on the batch before is already queued, so the two still overlap.
        """,
        wrong=[
            Wrong({"computing.synchronize();": ""}, "had not arrived"),
            Wrong({"computing.wait(arrived);": ""}, "Record an event"),
            Wrong({"x.record_stream(computing);": ""}, "call its record_stream"),
            Wrong({"c10::StreamGuard guard(copying);": ""}, "can only take turns"),
            Wrong({".to(torch::kCPU, /*non_blocking=*/true)": ".cpu()"}, "stood idle"),
            Wrong(RUN_ALL.replace("BODY", ALL_AT_FIRST), "ran out of memory"),
            Wrong(
                {"computing.synchronize();": "at::accelerator::synchronizeDevice(0);"},
                "copies the results from sim:1",
            ),
            Wrong(
                {"pin_memory().to(device, ": "pin_memory().to(device, torch::kFloat32, "},
                "reached the model as torch.float32",
            ),
            Wrong(
                {
                    "  for (": "  auto before = backend.exchangeDevice(copying.device());\nfor (",
                    "return results;": "backend.setDevice(before);\nreturn results;",
                },
                "the current device is 1",
            ),
        ],
        also_right=[RUN_ALL.replace("BODY", ONE_AHEAD)],
    ),
]
