"""With `--save-seeds DIR`, keeps each small file that the tests give to Tenon, for the fuzzers."""

import hashlib
import os
from pathlib import Path

LARGEST_BYTES = 8 << 10


def fuzzer_for(contents):
    if contents[4:8] == b"TFL3":
        return "tflite"
    # Arm NN's files have no identifier, and start with a small offset.
    if contents[1:4] == bytes(3):
        return "armnn"
    if contents[:1] == b"\x08":
        return "onnx"
    return (
        "inputs" if contents[:4] in (b"\x93NUM", b"RIFF", b"\x89PNG", b"\xff\xd8\xff\xe0") else None
    )


class SeedFiles:
    """Only files that a test made count: bytes, or a file under `scratch`."""

    def __init__(self, folder, scratch):
        self.folder = Path(folder)
        self.scratch = scratch

    def offer(self, source):
        if isinstance(source, str | os.PathLike):
            is_own = os.fspath(source).startswith(str(self.scratch)) and os.path.isfile(source)
            if not is_own or os.path.getsize(source) > LARGEST_BYTES:
                return
            source = Path(source).read_bytes()
        if isinstance(source, bytes) and len(source) <= LARGEST_BYTES and fuzzer_for(source):
            folder = self.folder / fuzzer_for(source)
            folder.mkdir(parents=True, exist_ok=True)
            # Writing over a file waits for the disk.
            if not (seed := folder / hashlib.sha1(source).hexdigest()).exists():
                seed.write_bytes(source)
