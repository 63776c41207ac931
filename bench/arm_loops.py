"""Models the inner loops of the Arm kernels with llvm-mca, for want of the processors themselves.

Each loop is taken from the built object. Its share is the time that its multiplications alone would
keep a core's pipelines busy, over the time that the whole loop takes with every load in the cache.
The exit status is 1 if a GEMM's loop spills a register, or is under 90% on the core that it is for.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CORES = ("cortex-a55", "neoverse-n1", "neoverse-v1")
LEAST_SHARE = 0.9
ITERATIONS = 200
# The products in each instruction.
MULTIPLIERS = {
    "fmla": 4,
    "smlal": 4,
    "smlal2": 4,
    "smull": 8,
    "smlsl2": 8,
    "sdot": 16,
    "smmla": 32,
}


@dataclass(frozen=True)
class Kernel:
    name: str
    instruction_set: str
    # A pattern for the names of its tiles, and a part of the name of the usual one.
    tiles: str
    usual: str
    # The core on which it must reach LEAST_SHARE. None for a depthwise kernel.
    judge: str | None = None

    def runs_on(self, core: str) -> bool:
        return self.instruction_set != "neon_i8mm" or core == "neoverse-v1"


def depthwise_kernels() -> Iterator[Kernel]:
    for kind, taps in (("float32", "FloatTaps"), ("int8", "ByteTaps")):
        for width, stride in ((3, 1), (3, 2), (5, 1), (5, 2), (7, 1)):
            tiles = rf"SlidingTile<.*{taps}, {width}, {stride}, \d, .*Edges\)0, 1>::Run"
            name = f"Depthwise, {kind}, {width}x{width} at stride {stride}"
            yield Kernel(name, "neon", tiles, f"{stride}, 8, ")


KERNELS = (
    Kernel("GEMM, float32", "neon", "FloatTiles<.*>::Run", "<8, 2>", "neoverse-n1"),
    Kernel("GEMM, int8", "neon", "ByteTiles<.*>::Run", "false, 6, 2>", "neoverse-n1"),
    Kernel("GEMM, int8", "neon_dot", "ByteTiles<.*>::Run", "false, 8, 2>", "neoverse-n1"),
    Kernel("GEMM, int8", "neon_i8mm", "ByteTiles<.*>::Run", "false, 8, 2>", "neoverse-v1"),
    Kernel("Windows, int8", "neon", "ByteTiles<.*>::Run", "true, 6, 2>", "neoverse-n1"),
    Kernel("Windows, int8", "neon_dot", "ByteTiles<.*>::Run", "true, 8, 2>", "neoverse-n1"),
    Kernel("GEMM, int16", "neon", "PairTilesOf<.*>::Run", "<false, 8, 2>", "neoverse-n1"),
    *depthwise_kernels(),
    Kernel("Depthwise, int8, any window", "neon_dot", "QuadDepthwise<.*>::Run", "Run"),
)

# Instructions by their addresses.
Code = dict[int, str]


def read_functions(disassembly: str) -> dict[str, Code]:
    functions: dict[str, Code] = {}
    code: Code = {}
    for line in disassembly.splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            code = functions.setdefault(heading[1], {})
        elif instruction := re.fullmatch(r" *([0-9a-f]+):\s+(.*)", line):
            code[int(instruction[1], 16)] = " ".join(instruction[2].split("//")[0].split())
    return functions


def branch_target(instruction: str) -> int | None:
    branch = re.match(r"(?:b|b\.\w+|[ct]bn?z) (?:.*?, )*?([0-9a-f]+) <", instruction)
    return int(branch[1], 16) if branch else None


def multiplications(loop: list[str]) -> list[str]:
    return [line for line in loop if line.split()[0] in MULTIPLIERS]


def inner_loop(code: Code) -> list[str]:
    """Of the loops that have no branch but their last, the one that multiplies most."""
    loops = []
    for end, instruction in code.items():
        start = branch_target(instruction)
        if start is not None and start <= end:
            body = [line for address, line in code.items() if start <= address < end]
            if all(branch_target(line) is None for line in body):
                loops.append([*body, re.sub(r"[0-9a-f]+ <.*", "start", instruction)])
    loop = max(loops, key=lambda lines: len(multiplications(lines)), default=[])
    if not multiplications(loop):
        raise LookupError("it has no loop that multiplies")
    return loop


def count_spills(loop: list[str]) -> int:
    return sum("[sp" in line or "[x29" in line for line in loop)


def simulate(program: str, core: str, loop: list[str], figure: str) -> float:
    words = [program, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    report = subprocess.check_output(words, input="\n".join(["start:", *loop]), text=True)
    return float(re.findall(rf"{figure}: +([0-9.]+)", report)[0])


def model(program: str, core: str, loop: list[str]) -> tuple[float, float]:
    """The loop's share of the multipliers' throughput, and its products in a cycle."""
    cycles = simulate(program, core, loop, "Total Cycles") / ITERATIONS
    least = simulate(program, core, multiplications(loop), "Block RThroughput")
    products = sum(MULTIPLIERS[line.split()[0]] for line in multiplications(loop))
    return least / cycles, products / cycles


def find_loops(kernel: Kernel, functions: dict[str, Code]) -> tuple[list[str], int]:
    """The loop of the usual tile, and the most spills in that of any tile."""
    tiles = [name for name in functions if re.search(kernel.tiles + r"\(", name)]
    usual = [name for name in tiles if kernel.usual in name]
    if len(usual) != 1:
        raise LookupError(f"{len(usual)} functions have its name")
    spills = max(count_spills(inner_loop(functions[name])) for name in tiles)
    return inner_loop(functions[usual[0]]), spills


def report(kernel: Kernel, functions: dict[str, Code], program: str) -> list[str]:
    """Prints the kernel's row, and returns what is wrong with it."""
    loop, spills = find_loops(kernel, functions)
    results = {core: model(program, core, loop) for core in CORES if kernel.runs_on(core)}
    cells = ["{:.0%} ({:.1f})".format(*results[core]) if core in results else "-" for core in CORES]
    print(f"| {kernel.name} | `{kernel.instruction_set}` | {spills} | {' | '.join(cells)} |")
    faults = []
    if kernel.judge is not None and spills > 0:
        faults.append(f"it has {spills} spills")
    if kernel.judge is not None and results[kernel.judge][0] < LEAST_SHARE:
        faults.append(f"it is under {LEAST_SHARE:.0%} on {kernel.judge}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, required=True, help="a build for AArch64")
    parser.add_argument("--llvm-mca", default="llvm-mca-19")
    parser.add_argument("--objdump", default="aarch64-linux-gnu-objdump")
    arguments = parser.parse_args()

    objects = arguments.build_dir / "CMakeFiles/tenon_objects.dir/backends/cpu/kernels"
    functions = {}
    for name in {kernel.instruction_set for kernel in KERNELS}:
        words = [
            arguments.objdump,
            "-dC",
            "--no-show-raw-insn",
            *sorted((objects / name).glob("*.o")),
        ]
        functions[name] = read_functions(subprocess.check_output(words, text=True))
    print(f"| Loop | Set | Spills | {' | '.join(CORES)} |\n|---|---|--:|{'--:|' * len(CORES)}")
    faults = []
    for kernel in KERNELS:
        try:
            found = report(kernel, functions[kernel.instruction_set], arguments.llvm_mca)
        except LookupError as error:
            found = [str(error)]
        faults += [f"{kernel.name} in {kernel.instruction_set}: {fault}" for fault in found]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
