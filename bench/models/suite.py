"""The models that are measured: their groups, where they come from, and how they are used."""

import fnmatch
import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

from models import applications, pretrained

ROOT = Path(__file__).resolve().parents[2]
TEST_DATA = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))
MODELS_DIR = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon/models"

CLASSIFIERS = ("resnet18", "resnet50", "mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0")
SUITE = (
    *CLASSIFIERS,
    "yunet_n_dynamic",
    "face_detect_short_fp16",
    "selfie_segmentation_fp16",
    "mobilenet_v2_int8",
    "mobilenet_v2_uint8",
    "deeplabv3_dm05_uint8",
    "movenet_lightning_int8",
    "resnet50_int8",
)
# Other kinds of convolution, to see whether gains on the suite carry over.
CARRY_OVER = (
    "regnet_y_400mf",
    "lraspp_mobilenet_v3_large",
    "convnext_tiny",
    "squeezenet1_1",
    "densenet121",
    "unet_odd",
    "waveform_1d",
    "shufflenet_v2_x1_0",
    "resnext50_32x4d",
)
YOLO_SIDES = (320, 640)
ENCODER_TOKENS = (16, 128)
EXPORTED = (*CLASSIFIERS, *CARRY_OVER, *(f"yolo_{side}" for side in YOLO_SIDES))
# The exported model that each is made from.
QUANTIZED = {"resnet50_int8": "resnet50"} | {f"yolo_qdq_{n}": f"yolo_{n}" for n in YOLO_SIDES}
# Published models that are measured at another size than their recorded input's.
INPUT_SHAPES = {"yunet_n_dynamic": (1, 3, 640, 640)}

# Published models that run as streams.
SMALL = (
    "kws_int8",
    "resnet8_f32",
    "resnet8_int8",
    "vww_f32",
    "anomaly_int8",
    "dtln1",
    "silero_vad",
    "wakeword_okay_nabu_int8",
    "magika_v3_3",
)
STATE_PORTS = {"dtln1": 1, "silero_vad": 1}
DECODED_TOKENS = 64

# Each at a small and at a large size, which ends its name.
APPLICATIONS = (
    *("ocr_det_320x320", "ocr_det_736x992"),
    *("ocr_rec_1x320", "ocr_rec_6x640"),
    *("ddddocr_160", "ddddocr_640"),
    *("nakdimon_32", "nakdimon_256"),
    *("piper_33", "piper_257"),
    *("kokoro_12", "kokoro_48"),
    *("yolo_320", "yolo_640"),
    *("yolo_qdq_320", "yolo_qdq_640"),
    *("transformer_dynrange_16", "transformer_dynrange_128"),
)
# Never profile or tune on these: they show whether gains hold on models that nobody looked at.
HELD_OUT = (
    "ocr_orientation",
    "tashkeel",
    "dinov2",
    "wav2vec2",
    "t5_encoder",
    "basic_pitch",
    "traffic_ssd_uint8",
    "face_landmark_fp16",
    "ultraface_rfb320",
    "squeezenet_fp16",
)
# What --interfaces measures unless it is told otherwise: from next to no work up to milliseconds.
INTERFACE_MODELS = ("tiny_onnx", "tiny_tflite", "anomaly_int8", "dtln1", "mobilenet_v2_int8")

GROUPS = {
    "suite": SUITE,
    "carry-over": CARRY_OVER,
    "encoders": (
        "minilm_16",
        "minilm_128",
        "minilm_quantized_128",
        "vit.torchscript",
        "whisper_encoder.torchscript",
    ),
    "decoding": ("distilgpt2.torchscript",),
    "small": SMALL,
    "shapes": ("minilm_sentences",),
    "applications": APPLICATIONS,
    "held-out": HELD_OUT,
}


class SuiteError(Exception):
    pass


class Use(Enum):
    # One call, again and again.
    REPEATED = auto()
    # Short steps, each with new input arrays and the state of the step before.
    STREAM = auto()
    # A token a call, with a cache that grows.
    DECODING = auto()
    # Calls of many shapes, each made once, from an engine that has run nothing.
    FRESH_SHAPES = auto()


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    # For a model with one input: a shape in place of the recorded or declared one.
    input_shape: tuple[int, ...] | None = None
    use: Use = Use.REPEATED
    # For a pretrained model, in place of recorded or random inputs.
    calls: pretrained.Calls | None = field(default=None, compare=False)
    # For a stream: the index of both the input and the output that carry its state.
    state_port: int | None = None
    # For a dynamically quantized model: the float model that it was made from.
    unquantized: Path | None = None
    # Whether Tenon is also judged stage by stage: see stages.py.
    has_stages: bool = False
    # For a waveform whose phase is not reproducible: the nodes that make it so.
    phase_nodes: tuple[str, ...] = ()

    def format(self) -> str:
        with self.path.open("rb") as file:
            return "TFLite" if file.read(8)[4:] == b"TFL3" else "ONNX"

    def limits(self) -> list[dict[str, Any]] | None:
        """Each output's tolerance, for a model that lies in a folder with recorded outputs."""
        case = self.path.with_name("case.json")
        applies = case.exists() and self.input_shape is None
        return json.loads(case.read_text())["outputs"] if applies else None


def pretrained_models(folder: Path) -> Iterator[Model]:
    def sentence(length: int) -> pretrained.Calls:
        return partial(pretrained.sentences, sizes=[(1, length)])

    minilm, quantized = folder / "minilm.onnx", folder / "minilm_quantized.onnx"
    yield Model("minilm_16", minilm, calls=sentence(16))
    yield Model("minilm_128", minilm, calls=sentence(128))
    yield Model(
        "minilm_quantized_128", quantized, calls=sentence(128), unquantized=minilm, has_stages=True
    )
    yield Model("minilm_sentences", minilm, use=Use.FRESH_SHAPES, calls=pretrained.mixed_sentences)
    tokens = partial(pretrained.generation, texts=[(1, [1] * DECODED_TOKENS)])
    for stem, use, calls in (
        ("vit", Use.REPEATED, partial(pretrained.square_images, batches=[1])),
        ("whisper_encoder", Use.REPEATED, partial(pretrained.spectrograms, batches=[1])),
        ("distilgpt2", Use.DECODING, tokens),
    ):
        for name in (f"{stem}.torchscript", f"{stem}.dynamo"):
            yield Model(name, folder / f"{name}.onnx", use=use, calls=calls)


def application_models(folder: Path) -> Iterator[Model]:
    def sized(stem: str, size: object, calls: Any, **options: Any) -> Model:
        return Model(f"{stem}_{size}", folder / f"{stem}.onnx", calls=partial(calls, **options))

    text = applications.text_images
    for height, width in ((320, 320), (736, 992)):
        yield sized(
            "ocr_det", f"{height}x{width}", text, name="x", shape=(1, 3, height, width), dot=3
        )
    for batch, width in ((1, 320), (6, 640)):
        yield sized(
            "ocr_rec", f"{batch}x{width}", text, name="x", shape=(batch, 3, 48, width), dot=4
        )
    for width in (160, 640):
        yield sized("ddddocr", width, text, name="input1", shape=(1, 1, 64, width), dot=6)
    for length in (32, 256):
        yield sized("nakdimon", length, applications.hebrew_letters, length=length)
    for length in (33, 257):
        yield sized("piper", length, pretrained.phonemes, lengths=[length])
    for length in (12, 48):
        kokoro = sized("kokoro", length, applications.styled_phonemes, length=length)
        yield replace(kokoro, has_stages=True, phase_nodes=applications.KOKORO_PHASE_NODES)
    for length in ENCODER_TOKENS:
        name, names = f"transformer_dynrange_{length}", ("input_ids", "attention_mask")
        calls = partial(applications.masked_tokens, names=names, length=length, dtype="int32")
        unquantized = folder / f"transformer_float_{length}.tflite"
        yield Model(name, folder / f"{name}.tflite", calls=calls, unquantized=unquantized)


def held_out_models(folder: Path) -> Iterator[Model]:
    """Those that are not in the test data."""
    lines = partial(applications.text_images, name="x", shape=(6, 3, 48, 192), dot=4)
    tokens = partial(applications.masked_tokens, names=("tokens", "mask"), length=64, dtype="int64")
    for file, calls in (
        ("ocr_orientation", lines),
        ("tashkeel", partial(applications.arabic_letters, length=128)),
        ("dinov2.torchscript", partial(pretrained.square_images, batches=[1])),
        ("wav2vec2.torchscript", partial(applications.sound, samples=16000)),
        ("t5_encoder.torchscript", tokens),
    ):
        yield Model(file.removesuffix(".torchscript"), folder / f"{file}.onnx", calls=calls)


def published_model(path: Path) -> Model:
    name = path.parent.name
    use = Use.STREAM if name in SMALL else Use.REPEATED
    return Model(name, path, INPUT_SHAPES.get(name), use, state_port=STATE_PORTS.get(name))


def choose_models(patterns: list[str], exports: Path) -> tuple[list[Model], list[str]]:
    """The models that files or name patterns stand for, and the patterns that matched nothing."""
    known = [
        Model(name, exports / f"{name}.onnx", has_stages=name in QUANTIZED)
        for name in (*EXPORTED, *QUANTIZED)
    ]
    known += [*pretrained_models(exports), *application_models(exports), *held_out_models(exports)]
    known += [
        Model(f"tiny_{kind}", exports / f"tiny.{kind}", use=Use.STREAM)
        for kind in ("onnx", "tflite")
    ]
    known += [
        published_model(path)
        for group in ("core", "broad")
        for path in sorted(TEST_DATA.glob(f"cases/{group}/*/model.*"))
    ]
    models: list[Model] = []
    unmatched = []
    for pattern in patterns:
        matches = [model for model in known if fnmatch.fnmatchcase(model.name, pattern)]
        if Path(pattern).is_file():
            matches = [Model(pattern, Path(pattern))]
        if not matches:
            unmatched.append(pattern)
        models += [model for model in matches if model not in models]
    return models, unmatched


def narrow_group(group: str, patterns: list[str]) -> list[str]:
    """The names in the group that the patterns match."""
    names = []
    for pattern in patterns:
        matches = fnmatch.filter(GROUPS[group], pattern)
        if not matches:
            raise SuiteError(f"{pattern}: the group {group} has only {', '.join(GROUPS[group])}")
        names += matches
    return names


def inspect(model: Model, tenon: Path) -> dict[str, Any]:
    command = [str(tenon), "inspect", str(model.path), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SuiteError(result.stderr.strip())
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def is_quantized(report: dict[str, Any]) -> bool:
    """Whether any layer of the inspected model computes with 8-bit values."""

    def has_bytes(layer: dict[str, Any]) -> bool:
        return any(output["type"] in ("int8", "uint8") for output in layer["outputs"])

    def rounds_inside(layer: dict[str, Any]) -> bool:
        kinds = [layer["operator"], *(source["kind"] for source in layer["sources"])]
        return any(kind.startswith(("DynamicQuantize", "DynamicMatMul")) for kind in kinds)

    # A float model may end by casting its labels to bytes.
    return any(
        (has_bytes(layer) and layer["operator"] != "Cast") or rounds_inside(layer)
        for layer in report["layers"]
    )
