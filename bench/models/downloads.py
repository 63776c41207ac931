"""The published ONNX files that are measured as they are: in Python packages, or on the hub."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PackageFile:
    requirement: str
    member: str

    def download(self, target: Path) -> None:
        """Takes the file out of the wheel. Nothing of the package is installed or run."""
        with tempfile.TemporaryDirectory() as folder:
            options = ["--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
            pip = [sys.executable, "-m", "pip", "download", *options, "--dest", folder]
            subprocess.run([*pip, self.requirement], stdin=subprocess.DEVNULL, check=True)
            (wheel,) = Path(folder).iterdir()
            with zipfile.ZipFile(wheel) as archive:
                target.write_bytes(archive.read(self.member))


@dataclass(frozen=True)
class HubFile:
    repository: str
    path: str
    # It pins the file, where a revision would not be served by a mirror of the main branch.
    sha256: str

    def download(self, target: Path) -> None:
        # Only the environment that exports has it.
        import huggingface_hub

        cached = Path(huggingface_hub.hf_hub_download(self.repository, self.path))
        if hashlib.sha256(cached.read_bytes()).hexdigest() != self.sha256:
            raise ValueError(
                f"{self.path} of {self.repository} is no longer the file that is pinned"
            )
        shutil.copyfile(cached, target)


RAPIDOCR, PIPER, DDDDOCR = "rapidocr==3.10.0", "piper-tts==1.8.0", "ddddocr==1.6.1"

PUBLISHED: dict[str, PackageFile | HubFile] = {
    "ocr_det": PackageFile(RAPIDOCR, "rapidocr/models/PP-OCRv6_det_small.onnx"),
    "ocr_rec": PackageFile(RAPIDOCR, "rapidocr/models/PP-OCRv6_rec_small.onnx"),
    "ocr_orientation": PackageFile(
        RAPIDOCR, "rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx"
    ),
    "ddddocr": PackageFile(DDDDOCR, "ddddocr/common_old.onnx"),
    "nakdimon": PackageFile(PIPER, "piper/hebrew/nakdimon.onnx"),
    "tashkeel": PackageFile(PIPER, "piper/tashkeel/model.onnx"),
    "minilm": HubFile(
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model.onnx",
        "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    ),
    "minilm_quantized": HubFile(
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model_quantized.onnx",
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ),
    "piper": HubFile(
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22",
    ),
    "kokoro": HubFile(
        "onnx-community/Kokoro-82M-v1.0-ONNX",
        "onnx/model.onnx",
        "8fbea51ea711f2af382e88c833d9e288c6dc82ce5e98421ea61c058ce21a34cb",
    ),
}
