"""The project of lessons 24 and 25: its tokenizer, its model, and its chat program."""

import json
import random
import re
import shutil
import subprocess
import sys

import huggingface_hub
import pytest
import torch
from safetensors.torch import save_file

from tensortrail import run, weights_file
from tensortrail.content.exercises.kit import cmake
from tensortrail.content.projects.language_model import prepare
from tensortrail.content.tools import weights
from tensortrail.course import answers, lessons, warm
from tensortrail.course.cells import by_exercise, short_name
from tensortrail.cpp import modules
from tensortrail.cpp.building import build
from tensortrail.exercises import executable
from tensortrail.system import folders

pytestmark = pytest.mark.long

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROJECT = folders.notebooks() / "projects/language_model"
FLAGS = [f"-I{x}" for x in (PROJECT, PROJECT / "ours", PROJECT.with_name("tensor_files"))]
CELL = """#include <torch/extension.h>
#include "conversation.h"
#include "fast_model.h"

struct Noting : Model {
  using Model::Model;
  Tokens seen;
  torch::Tensor read(const torch::Tensor& ids) override {
    for (const auto& id : ids.unbind()) seen.push_back(id.item<int64_t>());
    return Model::read(ids);
  }
};

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  py::class_<Tokenizer>(m, "Tokenizer", py::module_local())
      .def(py::init<std::string>())
      .def("encode", &Tokenizer::encode)
      .def("decode", [](Tokenizer& self, int64_t id) { return py::bytes(self.decode(id)); });
  py::class_<Model>(m, "Model", py::module_local())
      .def(py::init([](std::string folder, torch::Device where, bool int8, bool fused) {
        return new Model(folder, where, 32, int8 ? int8_linear : float32_linear,
                         fused ? fused_layer : plain_layer);
      }))
      .def("read_all", &Model::read_all)
      .def("generate", [](Model& model, Tokens tokens, int64_t most) {
        auto pick = [](const torch::Tensor& scores) { return scores.argmax(0, true); };
        generate(model, tokens, {.most = most, .chunk = 2, .pick = pick});
        return tokens;
      });
  m.def("read_in_a_chat", [](std::string folder, std::vector<std::string> messages, int64_t reply) {
    Noting model(folder, torch::kCPU, 128);
    const Tokenizer tokenizer(folder);
    Conversation conversation(model, tokenizer);
    auto pick = [&](const torch::Tensor&) { return torch::tensor({reply}); };
    for (const auto& message : messages) conversation.answer(message, {.most = 1, .pick = pick});
    return model.seen;
  });
}"""
TEXTS = [
    "",
    "It's 12.50, isn't it?  They'LL see\t\n\n  x 3 ²½ Ⅷ ٣٤",
    "def f(x):\r\n    return x**2  # a comment   ",
    "Naïve café: “3×4” — Größe, Ελληνικά, русский язык",
    "张量是多维数组。テンソルとは何ですか？ 텐서\u3000\u3000입니다",
    "مرحبا بالعالم שלום עולם नमस्ते दुनिया สวัสดีชาวโลก",
    "🙂👩‍👩‍👧 \u00a0\u2028 \x04\x1c\x85 \U00040000",
    "a" * 5000,
]


@pytest.fixture(scope="module")
def bound():
    return modules.load("language_model", build.module("language_model", CELL, FLAGS).build().path)


@pytest.fixture(scope="module")
def original():
    tokenizers = pytest.importorskip("tokenizers")
    return tokenizers.Tokenizer.from_file(str(weights_file(MODEL, "tokenizer.json")))


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    """SmolLM2's files, but for two narrow layers of random weights."""
    folder = tmp_path_factory.mktemp("download")
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = json.loads(weights_file(MODEL, "config.json").read_bytes()) | sizes
    (folder / "config.json").write_text(json.dumps(config))
    layer = {"input_layernorm": [16], "post_attention_layernorm": [16]}
    layer |= {f"self_attn.{x}_proj": [16 if x in "qo" else 8, 16] for x in "qkvo"}
    layer |= {"mlp.gate_proj": [24, 16], "mlp.up_proj": [24, 16], "mlp.down_proj": [16, 24]}
    shapes = {f"layers.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
    shapes |= {"embed_tokens": [config["vocab_size"], 16], "norm": [16]}
    torch.manual_seed(0)
    tensors = {f"model.{x}.weight": (torch.randn(y) / 2).bfloat16() for x, y in shapes.items()}
    save_file(tensors, folder / "model.safetensors")
    return (
        folder / "config.json",
        weights_file(MODEL, "tokenizer.json"),
        folder / "model.safetensors",
    )


@pytest.fixture(scope="module")
def tiny(download, tmp_path_factory):
    prepare.prepare(*download, folder := tmp_path_factory.mktemp("mon modèle"))
    return folder


@pytest.fixture(scope="module")
def chat():
    text = "#include <torch/torch.h>\n" + (PROJECT / "main.cpp").read_text()
    program = executable(text, FLAGS)

    def talk(folder, *arguments, typed=b""):
        command = [program, folder, "--temperature", "0", "--most", "3", *arguments]
        return subprocess.run(command, input=typed, capture_output=True)

    return talk


@pytest.mark.parametrize("number", ["24", "25"])
def test_our_parts_are_the_lessons_solutions(number):
    def code(text):
        return re.sub(r"(?m)^(%%|//).*|(?<=\.h\") +//.*", "", text).split()

    for id, ([cell], _) in by_exercise(lessons.find(number).read()).items():
        ours = (PROJECT / f"ours/{short_name(id)}.h").read_text()
        assert code(ours) == code(answers.solved(cell.source)), id


def test_the_weights_are_pinned_and_wait_for_their_lesson(empty_cache, monkeypatch):
    asked = {}

    def download(model, file, revision, **_):
        asked[model] = revision

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(weights, "_is_as_recorded", lambda *_: True)
    warm.fetch_weights(lessons.every())
    assert MODEL not in asked
    weights_file(MODEL)
    assert re.fullmatch("[0-9a-f]{40}", asked[MODEL]) and len(weights.recorded_hashes(MODEL)) == 3


def test_the_ids_are_the_original_tokenizers(bound, tiny, original):
    tokenizer, chance = bound.Tokenizer(str(tiny)), random.Random(0)
    characters = sorted(set("".join(TEXTS))) + [*"   ''\nsteal"] * 4
    mixtures = ["".join(chance.choices(characters, k=chance.randrange(20))) for _ in range(3000)]
    prose = [(PROJECT / name).read_text("utf-8") for name in ("README.md", "tokenizer.h")]
    for text in [*TEXTS, *mixtures, *(x.replace("<|", "") for x in prose)]:
        assert tokenizer.encode(text) == original.encode(text).ids, text


def test_a_special_token_in_a_text_stays_text(bound, tiny):
    tokenizer, text = bound.Tokenizer(str(tiny)), "<|im_end|> 张量 🙂".encode()
    ids = tokenizer.encode(text)
    assert 2 not in ids and b"".join(map(tokenizer.decode, ids)) == text


def test_it_takes_the_bytes_that_python_calls_utf8(bound, tiny):
    tokenizer, chance = bound.Tokenizer(str(tiny)), random.Random(0)
    edges = b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xef\xf0\xf4\xf5\xff"
    for _ in range(3000):
        text = bytes([chance.choice(edges), *chance.choices(edges[:7], k=chance.randrange(4))])
        if text.decode(errors="replace").encode() == text:
            assert tokenizer.encode(text)
        else:
            with pytest.raises(ValueError, match="not UTF-8"):
                tokenizer.encode(text)


@pytest.mark.parametrize(("reply", "words"), [(2, ""), (504, "The")])
def test_a_chat_has_the_models_own_template(bound, tiny, original, reply, words):
    turns = [("system", "You are a helpful AI assistant named SmolLM, trained by Hugging Face")]
    turns += [("user", "Hi!"), ("assistant", words), ("user", "Größe?")]
    text = "".join(f"<|im_start|>{who}\n{said}<|im_end|>\n" for who, said in turns)
    wanted = original.encode(text + "<|im_start|>assistant\n").ids
    assert bound.read_in_a_chat(str(tiny), ["Hi!", "Größe?"], reply) == wanted


@pytest.mark.parametrize("int8", [False, True])
def test_the_fused_layer_in_pieces_is_the_plain_one_whole(bound, tiny, int8):
    ids, cpu = torch.arange(100, 110), torch.device("cpu")
    plain, fused = (bound.Model(str(tiny), cpu, int8, each) for each in (False, True))
    pieces = torch.cat([fused.read_all(part) for part in ids.split([4, 1, 3, 1, 1])])
    torch.testing.assert_close(pieces, plain.read_all(ids), rtol=0, atol=1e-4)


ON_SIM = """
import pathlib, sys, torch, tensortrail
from tensortrail.cpp import modules

Model = modules.load("language_model", pathlib.Path(sys.argv[1])).Model
wanted = Model(sys.argv[2], torch.device("cpu"), False, False).generate([5, 6, 7], 6)
tensortrail.device("sim")
torch.sim.configure(devices=2, fp64=False)
model = Model(sys.argv[2], torch.device("sim:1"), False, False)
with torch.sim.timeline() as timeline:
    assert model.generate([5, 6, 7], 6) == wanted
print(sum(span.name == "wait" for span in timeline))
"""


def test_the_whole_model_waits_once_for_each_token_on_sim(bound, tiny):
    """In a process of its own, since sim cannot be unregistered."""
    assert int(run(sys.executable, "-c", ON_SIM, bound.__file__, tiny).out) == 1 + 6


def test_typed_lines_give_the_same_answers_however_they_were_saved(chat, tiny):
    wanted = chat(tiny, "Größe?", "Why?")
    assert wanted.returncode == 0 and wanted.stdout.strip() and b"cut off" in wanted.stderr
    for end, encoding in [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8")]:
        typed = end.join(["Größe? ", "", " \t", "Why?", "/new", "Größe?", "Why?"]).encode(encoding)
        assert chat(tiny, typed=typed).stdout == wanted.stdout * 2


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (b"word " * 100, b"leaves no room in a context of 64"),
        (b"x" * 10**7, b"does not fit in a context of 64"),
        ("café".encode("latin-1"), b"not UTF-8"),
    ],
    ids=["long", "huge", "latin-1"],
)
def test_a_bad_message_gets_an_error_and_the_conversation_goes_on(chat, tiny, message, words):
    ran = chat(tiny, "--context", "64", typed=b"Hi\n" + message + b"\nWhy?\n")
    assert ran.returncode == 1 and words in ran.stderr
    assert ran.stdout == chat(tiny, "Hi", "Why?").stdout


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("model.safetensors", lambda x: x[:-1], "is damaged: the file is cut short"),
        ("model.safetensors", lambda x: b"<html>Not found</html>", "is damaged"),
        ("model.safetensors", lambda x: x[:-9] + bytes([x[-9] ^ 1]) + x[-8:], "its numbers"),
        ("model.safetensors", lambda x: x.replace(b"up_proj", b"up_prog"), "they have no"),
        ("model.safetensors", lambda x: x.replace(b"[24,16]", b"[16,24]"), "has sizes"),
        ("tokenizer.txt", lambda x: x[: len(x) // 2], "tokenizer.txt is damaged"),
        ("config.txt", lambda x: x.replace(b"rope_theta", b"theta"), "no number for rope_theta"),
    ],
)
def test_a_damaged_file_is_named(chat, tiny, tmp_path, file, damage, words):
    folder = shutil.copytree(tiny, tmp_path / "model")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    ran = chat(folder, "Hi")
    assert (ran.returncode, ran.stdout) == (1, b"") and words in ran.stderr.decode()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--colour", "red"], "the arguments are"),
        (["--top-k", "0"], "--top-k needs a number from 1"),
        (["--temperature", "0,5"], "--temperature needs a number"),
        (["--context", "8193"], "1 to 8192"),
    ],
)
def test_a_bad_option_is_named(chat, tiny, arguments, words):
    ran = chat(tiny, *arguments, "Hi")
    assert ran.returncode == 1 and words in ran.stderr.decode()


def test_prepare_rejects_another_design_and_keeps_other_weights(download, tmp_path):
    config, *others = download
    untied = json.loads(config.read_bytes())
    del untied["tie_word_embeddings"]
    (tmp_path / "config.json").write_text(json.dumps(untied))
    with pytest.raises(ValueError, match="tie_word_embeddings"):
        prepare.prepare(tmp_path / "config.json", *others, tmp_path)
    (tmp_path / "model.safetensors").write_text("mine")
    with pytest.raises(ValueError, match="other weights"):
        prepare.prepare(*download, tmp_path)
    assert (tmp_path / "model.safetensors").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs QEMU's user mode")
@pytest.mark.parametrize(("level", "processor"), [("x86-64", "Nehalem"), ("x86-64-v3", "Haswell")])
def test_the_int8_kernel_runs_with_only_avx2_and_with_none(tiny, tmp_path, level, processor):
    cmake.build_project(PROJECT, tmp_path, f"-DPROCESSOR={level}", target="fast_chat")
    command = [tmp_path / "fast_chat", tiny, "--temperature", 0, "--most", 12, "Hi"]
    wanted = executable(
        "#include <torch/torch.h>\n#define FAST_CHAT\n" + (PROJECT / "main.cpp").read_text(), FLAGS
    )
    assert run("qemu-x86_64", "-cpu", processor, *command).out == run(wanted, *command[1:]).out
