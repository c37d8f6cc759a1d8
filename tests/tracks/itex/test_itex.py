"""The plug-in in notebooks/projects/tf_plugin: built, loaded, and compared with the CPU."""

import concurrent.futures
import contextlib
import ctypes
import importlib
import os
import shutil
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

from tensortrail.content.projects.tf_tools.importing import quietly, without_installed_plugins
from tensortrail.course import tracks
from tensortrail.system import folders

PROJECTS = folders.notebooks() / "projects"

SUPPORTED = [
    ((2, 3), (2, 3)),
    ((2, 3), (3,)),
    ((3,), (4, 2, 3)),
    ((2, 3), ()),
    ((), (5,)),
    ((1,), (1,)),
    ((0, 3), (3,)),
    ((2, 0), (0,)),
    ((0,), ()),
    ((300, 1000), (1000,)),
]
# Stock TensorFlow broadcasts all but the last two.
UNSUPPORTED = [
    ((2, 3), (2, 1)),
    ((2, 3), (1, 3)),
    ((3, 1), (3,)),
    ((1,), (0,)),
    ((2, 3), (3, 2)),
    ((6,), (3,)),
]


def cmake(*arguments):
    done = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
    assert done.returncode == 0 and "warning" not in done.stdout, done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = shutil.copytree(PROJECTS / "tf_plugin", tmp_path_factory.mktemp("toy") / "my plug-in")
    cmake("-S", folder, "-B", folder / "build", "-GNinja", f"-DPython_EXECUTABLE={sys.executable}")
    cmake("--build", folder / "build")
    return folder


@pytest.fixture(scope="module")
def library(source):
    return str(shutil.copy(source / "build" / "libtoy.so", source.parent))


@pytest.fixture(scope="module")
def tf(library):
    with quietly(), without_installed_plugins():
        import tensorflow as tf
    from tensorflow.python.framework import load_library

    tf.load_op_library(library)
    load_library.load_pluggable_device_library(library)
    return tf


@pytest.fixture(scope="module")
def fused(tf, library):
    return tf.load_op_library(library).toy_add_softmax


@pytest.fixture(params=["add", "softmax of add", "fused by the pass", "fused by hand"])
def pair(request, tf, fused):
    """A function that runs on TOY, and what it should equal on the CPU."""

    def attend(a, b):
        return tf.nn.softmax(a + b)

    return {
        "add": (tf.add, tf.add),
        "softmax of add": (attend, attend),
        "fused by the pass": (tf.function(attend, autograph=False), attend),
        "fused by hand": (fused, attend),
    }[request.param]


def normal(*shapes, dtype="float32"):
    random = np.random.default_rng(0)
    return [np.asarray(random.normal(size=shape) * 5, dtype) for shape in shapes]


def on(tf, device, function, *arrays):
    with tf.device(device):
        return function(*map(tf.constant, arrays))


def assert_same(ours, stock):
    ours, stock = np.asarray(ours), np.asarray(stock)
    assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype)
    np.testing.assert_allclose(ours, stock, rtol=1e-5, atol=1e-6)


def ops_run(tf, function, *arrays):
    """The arithmetic in the optimised graph, once its results have matched the CPU's."""
    from tensorflow.python.eager import context

    with context.collect_graphs():  # takes away whatever a failed run left behind
        pass
    with context.collect_graphs(optimized=True) as graphs:
        ours = tf.function(function, autograph=False)(*map(tf.constant, arrays))
    tf.nest.map_structure(assert_same, ours, on(tf, "CPU", function, *arrays))
    plumbing = ("_Arg", "_Retval", "Identity", "Const", "NoOp")
    return sorted(node.op for node in graphs[-1].node if node.op not in plumbing)


def run_python(script, library):
    start = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    env = {**os.environ, "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": str(library)}
    env |= {"PYTHONPATH": str(PROJECTS / "tf_tools"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", start + script]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)


def test_the_device_is_listed_beside_a_stock_cpu(tf):
    from tensorflow.python.framework import op_def_registry

    assert [device.name for device in tf.config.list_logical_devices("TOY")] == ["/device:TOY:0"]
    assert op_def_registry.get("ToyAddSoftmax") and not op_def_registry.get("_ITEXSoftmax")


@pytest.mark.parametrize("shapes", SUPPORTED, ids=str)
def test_kernels_match_stock(tf, pair, shapes):
    ours = on(tf, "TOY", pair[0], *normal(*shapes))
    stock = on(tf, "CPU", pair[1], *normal(*shapes))
    assert ours.backing_device.endswith("TOY:0") and stock.backing_device.endswith("CPU:0")
    assert_same(ours, stock)


def test_extreme_values_match_stock(tf, pair):
    inf, nan = np.inf, np.nan
    a = np.array([[1e4, 1e4 - 1], [-1e4, -1e4], [0, -inf], [-inf, -inf], [inf, 0], [0, nan]], "f")
    b = np.zeros(2, "f")
    assert_same(on(tf, "TOY", pair[0], a, b), on(tf, "CPU", pair[1], a, b))


@pytest.mark.parametrize("shapes", UNSUPPORTED, ids=str)
def test_other_shapes_are_refused(tf, pair, shapes):
    # Inside tf.function, TensorFlow itself refuses shapes that cannot broadcast at all.
    errors = tf.errors.InvalidArgumentError, ValueError
    with pytest.raises(errors, match="TOY cannot broadcast|Dimensions must be equal"):
        on(tf, "TOY", pair[0], *normal(*shapes))


def test_single_numbers_add_but_have_no_softmax(tf, fused):
    a, b = normal((), ())
    assert_same(on(tf, "TOY", tf.add, a, b), a + b)
    for function in [fused, lambda a, _: tf.raw_ops.Softmax(logits=a)]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="needs a dimension"):
            on(tf, "TOY", function, a, b)


@pytest.mark.parametrize("dtype", ["float64", "float16"])
def test_other_dtypes_go_to_the_cpu_or_are_refused(tf, fused, dtype):
    arrays = normal((2, 3), (2, 3), dtype=dtype)
    assert ops_run(tf, lambda a, b: tf.nn.softmax(a + b), *arrays) == ["AddV2", "Softmax"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in the list of allowed values"):
        fused(*arrays)
    with contextlib.ExitStack() as undo:
        tf.config.set_soft_device_placement(False)
        undo.callback(tf.config.set_soft_device_placement, True)
        with pytest.raises(tf.errors.InvalidArgumentError, match="Could not satisfy device"):
            on(tf, "TOY", tf.add, *arrays)


@pytest.mark.parametrize(
    ("a", "b", "inferred"),
    [
        ([None, 3], [3], [None, 3]),
        ([3], [2, 3], [2, 3]),
        ([1, 3], [None, 3], None),
        (None, [], None),
    ],
)
def test_shape_inference_never_guesses(tf, fused, a, b, inferred):
    traced = tf.function(fused, autograph=False).get_concrete_function(*map(tf.TensorSpec, [a, b]))
    assert repr(traced.outputs[0].shape) == repr(tf.TensorShape(inferred))


def test_the_pass_fuses_only_where_it_may(tf):
    softmax, arrays = tf.nn.softmax, normal((2, 3), (3,))

    def used_twice(a, b):
        total = a + b
        return softmax(total) + total

    def also_returned(a, b):
        total = a + b
        return softmax(total), total

    def add_on_the_cpu(a, b):
        with tf.device("CPU"):
            total = a + b
        return softmax(total)

    expected = {
        (lambda a, b: softmax(a + b)): ["ToyAddSoftmax"],
        (lambda a, b: softmax(a + a)): ["ToyAddSoftmax"],
        (lambda a, b: softmax(softmax(a + b) + b)): ["ToyAddSoftmax", "ToyAddSoftmax"],
        (lambda a, b: softmax(a + b + a)): ["AddV2", "ToyAddSoftmax"],
        (lambda a, b: softmax(a + tf.unstack(a)[1])): ["ToyAddSoftmax"],
        (lambda a, b: softmax(a - b)): ["Softmax"],
        (lambda a, b: softmax(a + b, axis=0)): ["AddV2", "Softmax"],
        used_twice: ["AddV2", "AddV2", "Softmax"],
        also_returned: ["AddV2", "Softmax"],
        add_on_the_cpu: ["AddV2", "Softmax"],
    }
    for function, ops in expected.items():
        found = ops_run(tf, function, *arrays)
        assert [op for op in found if op in ("AddV2", "Softmax", "ToyAddSoftmax")] == ops


def test_grappler_puts_nothing_on_toy_that_it_cannot_run(tf):
    arrays = normal((2, 3), (2, 3), (2, 3))
    assert ops_run(tf, lambda a, b, c: a + b + c, *arrays) == ["AddV2", "AddV2"]
    assert ops_run(tf, lambda a: a + tf.zeros([4, 2, 3]), arrays[0]) == ["AddV2"]


def test_a_session_can_fetch_feed_or_wait_for_the_sum(tf):
    x, y = normal((2, 3), (3,))
    want = on(tf, "CPU", lambda a, b: tf.nn.softmax(a + b), x, y)
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        a, b = v1.placeholder("float32", [2, 3]), v1.placeholder("float32", [3])
        total = a + b
        counter = v1.placeholder("int32", [])
        with tf.control_dependencies([tf.Assert(counter > 0, ["ran first"])]):
            guarded = tf.nn.softmax(total)
        weights = tf.nn.softmax(total)
        with tf.control_dependencies([total]):
            later = tf.negative(a)

        def run(fetches, feeds):
            facts = v1.RunMetadata()
            options = v1.RunOptions(output_partition_graphs=True)
            results = session.run(fetches, feeds, options, facts)
            ops = [node.op for graph in facts.partition_graphs for node in graph.node]
            assert_same(results[0], want)
            return results, "ToyAddSoftmax" in ops

        assert run([weights], {a: x, b: y})[1]
        (_, fetched), is_fused = run([weights, total], {a: x, b: y})
        assert_same(fetched, x + y)
        assert not is_fused
        assert not run([weights], {total: x + y})[1]
        assert_same(run([weights, later], {a: x, b: y})[0][1], -x)
        assert run([guarded], {a: x, b: y, counter: 1})[1]
        with pytest.raises(tf.errors.InvalidArgumentError, match="ran first"):
            run([guarded], {a: x, b: y, counter: 0})


def test_gradients_pass_through_a_fused_function(tf):
    def gradients(a, b):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            loss = tf.nn.softmax(a + b)[0, 0]
        return tape.gradient(loss, [a, b])

    assert "ToyAddSoftmax" in ops_run(tf, gradients, *normal((2, 3), (3,)))


def test_queued_work_survives_its_tensors_being_freed(tf):
    """The host runs far ahead of the device here, and the allocator reuses every block."""
    step = tf.function(lambda x, y: tf.abs(x + y) + y, autograph=False)

    def count_up(start):
        x = tf.constant(np.full(100_000, start, "f"))
        for turn in range(60):
            one = tf.constant(np.ones(100_000, "f"))
            x = step(x, one) if turn % 10 == 0 else x + one + one
        return set(x.numpy())

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_up, range(4))) == [{120}, {121}, {122}, {123}]


def test_a_profile_has_the_devices_events_and_only_its_own(tf, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PROJECTS / "tf_tools")
    read_profile = importlib.import_module("profiles").read_profile
    attend = tf.function(lambda a, b: tf.nn.softmax(a + b), autograph=False)
    arrays = normal((64, 64), (64,))
    attend(*arrays).numpy()
    runs = [
        (lambda: attend(*arrays).numpy(), ["copy in", "copy in", "ToyAddSoftmax", "copy out"]),
        (lambda: on(tf, "TOY", tf.add, *arrays), ["copy in", "copy in", "AddV2"]),
        (lambda: on(tf, "CPU", tf.add, *arrays), []),
    ]
    for number, (work, names) in enumerate(runs):
        with tf.profiler.experimental.Profile(str(tmp_path / str(number))):
            work()
        events = read_profile(tmp_path / str(number))
        ours = [event for event in events if event.line.startswith("TOY stream")]
        assert [event.name for event in ours] == names
        # On another clock, they would be years away from the host's events.
        assert all(0 < event.start < 60_000 and event.duration > 0 for event in ours)


def test_a_paused_device_works_once_it_is_resumed_or_its_time_is_up(tf, library):
    toy = ctypes.CDLL(library)
    x = on(tf, "TOY", lambda a: a + a, np.ones(2, "f"))
    toy.toy_pause(600)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        result = pool.submit((x + x).numpy)
        finished, _ = concurrent.futures.wait([result], timeout=0.3)
        toy.toy_resume()
        assert not finished and result.result(60).tolist() == [4, 4]
    toy.toy_pause(1)
    assert (x + x + x).numpy().tolist() == [6, 6]


def test_a_file_of_ones_own_joins_the_plugin_and_the_variable_loads_it(source, tmp_path):
    mine = tmp_path / "my kernels.cpp"
    mine.write_text('#include "parts.h"\nvoid add_my_kernels() { register_mul_and_sigmoid(); }\n')
    cmake(source / "build", f"-DMINE={mine}")
    cmake("--build", source / "build", "--target", "mine")
    script = """
import numpy as np
from importing import without_installed_plugins
with without_installed_plugins():
    import tensorflow as tf
a, b = np.float32([[-100, 0, 1], [2, -3, 100]]), np.float32([2, -1, 3])
ours = tf.sigmoid(a), tf.multiply(b, a)
np.testing.assert_allclose(ours, [1 / (1 + np.exp(-np.float64(a))), a * b], atol=1e-6)
print(*(each.backing_device[-5:] for each in ours))
"""
    done = run_python(script, source / "build" / "libmine.so")
    assert (done.returncode, done.stdout) == (0, "TOY:0 TOY:0\n"), done.stderr


def test_beside_itex_it_crashes_as_the_lesson_warns(library):
    script = """
import tensorflow as tf
print("loaded", flush=True)
tf.function(lambda x: x @ x + x, autograph=False)(tf.eye(2))
"""
    done = run_python(script, library)
    assert done.stdout == "loaded\n" and done.returncode < 0, done.stderr


def test_the_track_says_what_it_lacks(monkeypatch):
    assert tracks.lacking("itex") == []
    monkeypatch.setattr(metadata, "distributions", lambda name: [])
    assert tracks.lacking("itex") == ["tensorflow 2.15", "intel-extension-for-tensorflow[cpu]"]
